//! The fields of each feed that is written in lines, as the items that `Layout::new` takes.

use crate::options::Format;

/// The feeds that need no header: some text that every line has, and the items of their layout.
pub const FIXED: [(Format, &str, &str); 6] = [
    (
        Format::Alb,
        " app/",
        r#"type time:timestamp elb client:address target:address request_processing_time:double
        target_processing_time:double response_processing_time:double elb_status_code:bigint target_status_code:bigint
        received_bytes:bigint sent_bytes:bigint request_verb,request_url,request_proto,request_raw:request "user_agent"
        ssl_cipher ssl_protocol | target_group_arn "trace_id" "domain_name" "chosen_cert_arn"
        matched_rule_priority:bigint request_creation_time:timestamp "actions_executed" "redirect_url" "error_reason"
        "target_port_list" "target_status_code_list" "classification" "classification_reason" conn_trace_id
        "transformed_host" "transformed_uri" "request_transform_status""#,
    ),
    (
        Format::Nlb,
        " net/",
        "type version time:timestamp elb listener client:address destination:address connection_time:bigint
        tls_handshake_time:bigint received_bytes:bigint sent_bytes:bigint incoming_tls_alert chosen_cert_arn
        chosen_cert_serial tls_cipher tls_protocol_version tls_named_group domain_name | alpn_fe_protocol
        alpn_be_protocol alpn_client_preference_list tls_connection_creation_time:timestamp",
    ),
    (
        Format::Clb,
        "Z ",
        r#"time:timestamp elb client:address backend:address request_processing_time:double
        backend_processing_time:double response_processing_time:double elb_status_code:bigint backend_status_code:bigint
        received_bytes:bigint sent_bytes:bigint request_verb,request_url,request_proto,request_raw:request |
        "user_agent" ssl_cipher ssl_protocol"#,
    ),
    (
        Format::S3Access,
        "] ",
        r#"bucket_owner bucket [time] remote_ip requester request_id operation key "request_uri" http_status:bigint
        error_code bytes_sent:bigint object_size:bigint total_time:bigint turn_around_time:bigint "referer" "user_agent"
        | version_id host_id signature_version cipher_suite authentication_type host_header tls_version access_point_arn
        acl_required source_region"#,
    ),
    (Format::Apache, "] \"", APACHE),
    (Format::VpcFlow, " eni-", VPC_DEFAULT),
];

pub const APACHE: &str = r#"clientip ident auth [timestamp] verb,request,httpversion,rawrequest:http_request response:bigint bytes:bigint |
    "referrer" "agent""#;

pub const VPC_DEFAULT: &str =
    "version:bigint account-id interface-id srcaddr dstaddr srcport:bigint dstport:bigint protocol:bigint
    packets:bigint bytes:bigint start:epoch end:epoch action log-status";

/// What a flow log's header may name beside the default fields. Any other field's type is inferred.
pub const VPC_OTHERS: &str = "vpc-id subnet-id instance-id tcp-flags:bigint type pkt-srcaddr pkt-dstaddr region az-id
    sublocation-type sublocation-id pkt-src-aws-service pkt-dst-aws-service flow-direction traffic-path:bigint
    ecs-cluster-arn ecs-cluster-name ecs-container-instance-arn ecs-container-instance-id ecs-container-id
    ecs-second-container-id ecs-service-name ecs-task-definition-arn ecs-task-arn ecs-task-id reject-reason resource-id
    resource-type tgw-id tgw-attachment-id tgw-src-vpc-account-id tgw-dst-vpc-account-id tgw-src-vpc-id tgw-dst-vpc-id
    tgw-src-subnet-id tgw-dst-subnet-id tgw-src-eni tgw-dst-eni tgw-src-az-id tgw-dst-az-id tgw-pair-attachment-id
    packets-lost-no-route:bigint packets-lost-blackhole:bigint packets-lost-mtu-exceeded:bigint
    packets-lost-ttl-expired:bigint";

pub const CLOUDFRONT: &str = "date:date time x-edge-location sc-bytes:bigint c-ip cs-method cs(Host) cs-uri-stem
    sc-status:bigint cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id
    x-host-header cs-protocol cs-bytes:bigint time-taken:double x-forwarded-for ssl-protocol ssl-cipher
    x-edge-response-result-type cs-protocol-version fle-status fle-encrypted-fields:bigint c-port:bigint
    time-to-first-byte:double x-edge-detailed-result-type sc-content-type sc-content-len:bigint sc-range-start:bigint
    sc-range-end:bigint";

/// What the header of a log delivered by version 2 of standard logging may also name.
pub const CLOUDFRONT_V2: &str = "timestamp:epoch timestamp(ms):epoch origin-fbl:double origin-lbl:double asn:bigint
    c-country cache-behavior-path-pattern";

/// What IIS and other servers may name. `time-taken` is milliseconds in IIS, and seconds with a fraction elsewhere.
pub const W3C: &str = "date:date time s-sitename s-computername s-ip s-port:bigint c-ip c-port:bigint cs-username
    cs-method cs-uri cs-uri-stem cs-uri-query cs-version cs-host cs(User-Agent) cs(Cookie) cs(Referer) sc-status:bigint
    sc-substatus:bigint sc-win32-status:bigint sc-bytes:bigint cs-bytes:bigint time-taken:double";
