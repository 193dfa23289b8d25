//! The headers of a conditional write, and what its refusal means.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use aws_sdk_s3::config::http::HttpRequest;
use inlay_lake::Error;
use inlay_lake::store::Condition;

use super::Address;
use crate::failure::Refusal;

pub(super) fn etag(version: &str) -> String {
    format!("\"{version}\"")
}

pub(super) fn if_match(condition: &Condition) -> Option<String> {
    match condition {
        Condition::Version(version) => Some(etag(version)),
        Condition::Always | Condition::Absent => None,
    }
}

pub(super) fn if_none_match(condition: &Condition) -> Option<String> {
    (*condition == Condition::Absent).then(|| "*".to_owned())
}

/// How often the SDK sent one write. A repeat can be refused because of its own first attempt, whose reply was lost.
#[derive(Default)]
pub(super) struct Attempts(Arc<AtomicU32>);

impl Attempts {
    pub(super) fn counter(&self) -> impl Fn(&mut HttpRequest) + Send + Sync + 'static {
        let count = self.0.clone();
        move |_| {
            count.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(super) fn was_single(&self) -> bool {
        self.0.load(Ordering::Relaxed) <= 1
    }

    /// Gives `Conflict` only when the write certainly did nothing.
    pub(super) fn explain(&self, refusal: &Refusal, address: &Address, condition: &Condition) -> Error {
        let message = match (refusal.error(&format!("write {address}")), condition) {
            (Error::Conflict(message), _) | (Error::NotFound(message), Condition::Version(_)) => message,
            // From a copy, `NotFound` says that the source is gone, which the lake takes for work already done.
            (Error::NotFound(message), _) => return Error::Transient(message),
            (other, _) => return other,
        };
        if self.was_single() {
            Error::Conflict(message)
        } else {
            Error::Transient(format!("{message}; an earlier attempt may have succeeded"))
        }
    }
}
