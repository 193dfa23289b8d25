//! S3 as the real service can behave: races, lost replies, cut bodies and errors inside a 200.

use std::io::{Read, Write};
use std::sync::{Arc, RwLock};

use chrono::Utc;
use inlay_aws::{Provider, S3Store};
use inlay_lake::Result;
use inlay_lake::store::{Condition, Object, Store};

use crate::scripted::{Reply, Request, Server};
use crate::store::read;
use crate::{assert_fails, noise};

const URL: &str = "s3://bucket/key";
const MB: usize = 1 << 20;

fn store(server: &Server) -> S3Store {
    S3Store::new(&server.config(), Provider::Amazon, None)
}

fn object(size: usize) -> Object {
    Object { url: URL.into(), version: "v1".into(), size: size as u64, modified: Utc::now() }
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::new(status, format!("<Error><Code>{code}</Code><Message>No.</Message></Error>"))
}

fn stored() -> Reply {
    Reply::new(200, "").header("ETag", "\"v1\"")
}

fn range_of(contents: &[u8], request: &Request) -> Reply {
    let (first, last) = request.header("range").trim_start_matches("bytes=").split_once('-').unwrap();
    Reply::new(206, &contents[first.parse().unwrap()..=last.parse().unwrap()]).header("ETag", "\"v1\"")
}

fn multipart(request: &Request) -> Reply {
    match request.method.as_str() {
        "POST" if request.target.contains("uploads") => {
            Reply::new(200, "<InitiateMultipartUploadResult><UploadId>u1</UploadId></InitiateMultipartUploadResult>")
        }
        "POST" => Reply::new(200, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>"),
        _ => stored(),
    }
}

fn is_completion(request: &Request) -> bool {
    request.method == "POST" && request.target.contains("uploadId")
}

fn upload(store: &S3Store, size: usize, condition: Condition) -> Result<()> {
    let mut upload = store.upload(URL, condition)?;
    // A failed write must also fail `finish`.
    upload.write_all(&vec![0; size]).ok();
    upload.finish()
}

#[test]
fn a_409_is_retried_and_never_taken_for_an_existing_object() {
    let racing = refusal(409, "ConditionalRequestConflict");
    let put = |server| store(&server).put(URL, "x".into(), Condition::Absent);
    assert_eq!(put(Server::replying([racing.clone(), stored()])).unwrap(), "v1");
    assert_fails!(put(Server::replying([racing.clone(), refusal(412, "PreconditionFailed")])), Conflict);
    assert_fails!(put(Server::replying([racing.clone()])), Transient, URL);
    assert_fails!(store(&Server::replying([racing])).copy("s3://bucket/from", URL), Transient);
}

#[test]
fn a_412_after_a_lost_reply_may_be_our_own_write() {
    let server = Server::replying([refusal(500, "InternalError"), refusal(412, "PreconditionFailed")]);
    assert_fails!(store(&server).put(URL, "x".into(), Condition::Absent), Transient, "may have succeeded");
}

#[test]
fn a_404_under_if_match_is_a_conflict() {
    let server = Server::replying([refusal(404, "NoSuchKey")]);
    assert_fails!(store(&server).put(URL, "x".into(), Condition::Version("v1".into())), Conflict, URL);
    assert_eq!(server.requests()[0].header("if-match"), "\"v1\"");
}

#[test]
fn throttling_is_retried_then_handed_back() {
    let server = Server::replying([refusal(503, "SlowDown")]);
    assert_fails!(store(&server).get(URL), Transient, "SlowDown");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn hopeless_reads_say_what_to_do() {
    let read = |reply| read(&store(&Server::replying([reply])), &object(9), 0..9);
    assert_fails!(read(refusal(403, "InvalidObjectState")), Permanent, URL, "restore it");
    assert_fails!(read(refusal(403, "AccessDenied")), Permanent, URL, "s3:ListBucket");
    assert_fails!(read(refusal(404, "NoSuchBucket")), Permanent, "bucket's name");
    let moved = refusal(301, "PermanentRedirect").header("x-amz-bucket-region", "eu-west-1");
    assert_fails!(read(moved), Permanent, "AWS_REGION to eu-west-1");
    assert_fails!(store(&Server::replying([Reply::new(403, "")])).head(URL), Permanent, "s3:ListBucket");
}

#[test]
fn a_cut_body_resumes_where_it_stopped() {
    let server = Server::start(|request, earlier| match range_of(&noise(1000), request) {
        reply if earlier < 2 => reply.cut_after(300),
        reply => reply,
    });
    assert_eq!(read(&store(&server), &object(1000), 0..1000).unwrap(), noise(1000));
    let requests = server.requests();
    let ranges: Vec<_> = requests.iter().map(|request| request.header("range")).collect();
    assert_eq!(ranges, ["bytes=0-999", "bytes=300-999", "bytes=600-999"]);
    assert!(requests.iter().all(|request| request.header("if-match") == "\"v1\""));
}

#[test]
fn a_failed_read_never_looks_like_the_end() {
    let cut = Reply::new(206, [7; 10]).header("ETag", "\"v1\"").cut_after(4);
    let server = Server::replying([cut, refusal(412, "PreconditionFailed")]);
    let mut reader = store(&server).read(&object(10), 0..10).unwrap();
    assert!(reader.read_to_end(&mut Vec::new()).unwrap_err().to_string().contains("was replaced"));
    assert!(reader.read(&mut [0]).is_err());
}

#[test]
fn a_store_that_ignores_conditions_or_ranges_is_caught() {
    let read = |etag| read(&store(&Server::replying([Reply::new(200, [0; 9]).header("ETag", etag)])), &object(9), 2..5);
    assert_fails!(read("\"v2\""), Conflict);
    assert_fails!(read("\"v1\""), Permanent, "byte ranges");
}

#[test]
fn the_first_bytes_arrive_before_their_range_has() {
    let server = Server::start(|request, _| range_of(&noise(1000), request).stall_after(10));
    let mut first = [0; 10];
    store(&server).read(&object(1000), 0..1000).unwrap().read_exact(&mut first).unwrap();
    assert_eq!(first, noise(1000)[..10]);
    server.expect_requests(1);
}

#[test]
fn a_reader_stays_four_ranges_ahead() {
    let contents = vec![0; 64 * MB];
    let server = Server::start(move |request, _| range_of(&contents, request));
    let mut reader = store(&server).read(&object(64 * MB), 0..64 * MB as u64).unwrap();
    server.expect_requests(4);
    // The first range is a quarter as long as the later ones.
    reader.read_exact(&mut vec![0; 2 * MB + 1]).unwrap();
    server.expect_requests(5);
}

#[test]
fn a_small_upload_is_one_put_under_the_kms_key() {
    let server = Server::start(|request, _| multipart(request));
    let store = S3Store::new(&server.config(), Provider::Amazon, Some("alias/lake".into()));
    upload(&store, MB, Condition::Absent).unwrap();
    assert_eq!(server.requests().len(), 1);
    upload(&store, 9 * MB, Condition::Absent).unwrap();
    for put_or_start in &server.requests()[..2] {
        assert_eq!(put_or_start.header("x-amz-server-side-encryption"), "aws:kms");
        assert_eq!(put_or_start.header("x-amz-server-side-encryption-aws-kms-key-id"), "alias/lake");
    }
}

#[test]
fn a_refused_completion_aborts_the_upload() {
    let complete = |reply: Reply| {
        let server =
            Server::start(move |request, _| if is_completion(request) { reply.clone() } else { multipart(request) });
        let outcome = upload(&store(&server), 9 * MB, Condition::Version("v0".into()));
        let requests = server.requests();
        assert_eq!(requests.iter().find(|request| is_completion(request)).unwrap().header("if-match"), "\"v0\"");
        assert_eq!(requests.last().unwrap().method, "DELETE");
        outcome
    };
    assert_fails!(complete(refusal(412, "PreconditionFailed")), Conflict);
    assert_fails!(complete(refusal(404, "NoSuchKey")), Conflict);
    assert_fails!(complete(refusal(409, "ConditionalRequestConflict")), Transient);
    assert_fails!(complete(refusal(200, "InternalError")), Transient);
}

#[test]
fn an_upload_that_lost_a_part_is_never_completed() {
    let server = Server::start(|request, _| match request.target.contains("partNumber=1") {
        true => refusal(403, "AccessDenied"),
        false => multipart(request),
    });
    assert_fails!(upload(&store(&server), 17 * MB, Condition::Always), Permanent, "part 1");
    assert!(!server.requests().iter().any(is_completion));
}

#[test]
fn writers_wait_while_three_parts_are_in_flight() {
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let server = Server::start({
        let gate = gate.clone();
        move |request, _| {
            let _passed = (request.method == "PUT").then(|| gate.read().unwrap());
            multipart(request)
        }
    });
    let store = store(&server);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| upload(&store, 25 * MB, Condition::Always).unwrap());
        }
        server.expect_requests(2 + 3);
        drop(closed);
    });
    server.expect_requests(2 + 8 + 2);
}

#[test]
fn copy_object_carries_its_condition() {
    let server = Server::replying([refusal(412, "PreconditionFailed")]);
    assert_fails!(store(&server).copy("s3://bucket/from", URL), Conflict, URL);
    assert_eq!(server.requests()[0].header("if-none-match"), "*");
}

#[test]
fn only_a_missing_source_makes_a_copy_not_found() {
    let copy = |reply| store(&Server::replying([reply])).copy("s3://bucket/from", URL);
    assert_fails!(copy(refusal(404, "NoSuchKey")), NotFound, "s3://bucket/from");
    assert_fails!(copy(Reply::new(404, "")), Transient);
}

#[test]
fn deletes_are_batched_and_each_key_is_checked() {
    let denied = "<DeleteResult><Error><Key>k1500</Key><Code>AccessDenied</Code></Error></DeleteResult>";
    let server = Server::replying([Reply::new(200, "<DeleteResult></DeleteResult>"), Reply::new(200, denied)]);
    let urls: Vec<_> = (0..1700).map(|number| format!("s3://bucket/k{number}")).collect();
    assert_fails!(store(&server).delete(&urls), Permanent, "s3://bucket/k1500");
    let keys_in = |request: &Request| String::from_utf8_lossy(&request.body).matches("<Key>").count();
    assert_eq!(server.requests().iter().map(keys_in).collect::<Vec<_>>(), [1000, 700]);
}

#[test]
fn a_listing_follows_its_pages_as_they_are_consumed() {
    let page = |key: &str, next: &str| {
        let entry = format!("<Contents><Key>{key}</Key><ETag>\"e\"</ETag><Size>1</Size></Contents>");
        let entry = if key.is_empty() { "" } else { &entry };
        let next = format!(
            "<IsTruncated>{}</IsTruncated><NextContinuationToken>{next}</NextContinuationToken>",
            !next.is_empty()
        );
        Reply::new(200, format!("<ListBucketResult><EncodingType>url</EncodingType>{next}{entry}</ListBucketResult>"))
    };
    let server = Server::replying([page("a+b%2Bc", "t1"), page("", "t2"), page("%01", "")]);
    let store = store(&server);
    let mut urls = store.list("s3://bucket/").map(|object| object.unwrap().url);
    assert_eq!((urls.next().unwrap().as_str(), server.requests().len()), ("s3://bucket/a b+c", 1));
    assert_eq!(urls.collect::<Vec<_>>(), ["s3://bucket/\u{1}"]);
    assert!(server.requests()[2].target.contains("continuation-token=t2"));
}

#[test]
fn a_short_lease_costs_no_request_and_a_stale_beat_holds_nothing() {
    let server = Server::replying([stored().header("Last-Modified", "Wed, 01 Jan 2020 00:00:00 GMT")]);
    let store = store(&server);
    drop(store.lease(URL).unwrap());
    assert!(store.is_leased(URL, Utc::now()).unwrap());
    server.expect_requests(0);
    assert!(!store.is_leased(URL, Utc::now() - chrono::TimeDelta::seconds(16)).unwrap());
}
