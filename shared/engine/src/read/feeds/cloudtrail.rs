//! CloudTrail's events, which are plain JSON apart from the types that inference would get wrong.

use super::suggest;
use crate::schema::{Column, FieldPath, Type};
use crate::value::Rules;

/// Their shape depends on the service and the call.
const VARYING: &str = "requestparameters responseelements additionaleventdata serviceeventdetails insightdetails
    edgedevicedetails addendum eventcontext useridentity.sessioncontext.webidfederationdata";

/// Some events have a date here, or nothing, and others have text.
const TEXTS: &str = "apiversion errorcode errormessage requestid useragent useridentity.username
    useridentity.sessioncontext.sourceidentity useridentity.sessioncontext.attributes.creationdate";

/// The most that `limits.nesting` allows. Requests nest as deeply as their service lets them.
const DEEPEST: usize = 100;

/// By the keys that it `has`. Version 1.0 has no `eventID`, and an aggregated event no `eventTime`.
pub(super) fn is_event(has: impl Fn(&str) -> bool) -> bool {
    let is_call = || has("eventTime") && (has("eventID") || (has("userAgent") && has("awsRegion")));
    has("eventVersion") && (is_call() || (has("eventCategory") && has("timeWindow")))
}

pub(super) fn suggest_types(rules: &mut Rules, columns: &[Column]) {
    rules.limits.nesting = DEEPEST;
    let types =
        [(VARYING, Type::Json), (TEXTS, Type::String), ("eventtime", Type::Timestamp), ("readonly", Type::Boolean)];
    for (paths, ty) in types {
        for path in paths.split_whitespace() {
            suggest(rules, columns, &FieldPath(path.split('.').map(String::from).collect()), ty.clone());
        }
    }
}
