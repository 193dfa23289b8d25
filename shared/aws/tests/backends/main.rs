//! One suite for both forms of the store and of the catalog, and scripted replies for what moto can't show.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod catalog;
mod glue_faults;
mod moto;
mod s3_faults;
mod scripted;
mod store;

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider};

/// Reads nothing from the environment, so that no test can reach a real account.
fn loopback_config(port: u16) -> SdkConfig {
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .endpoint_url(format!("http://127.0.0.1:{port}"))
        .region(Region::from_static("us-east-1"))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "test")))
        .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(1)))
        .build()
}

/// Bytes in which a misplaced part or range shows.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// Runs each named function, which takes a `&Fixture`, as a test for each named constructor of `Fixture`.
macro_rules! for_each_backend {
    ([$($backend:ident),+] $tests:tt) => { $(crate::for_each_backend!(@one $backend $tests);)+ };
    (@one $backend:ident [$($test:ident),+ $(,)?]) => {
        mod $backend {
            $(#[test] fn $test() { super::$test(&super::Fixture::$backend()); })+
        }
    };
}
use for_each_backend;

macro_rules! assert_fails {
    ($outcome:expr, $kind:ident $(, $words:expr)*) => {
        match $outcome {
            Err(inlay_lake::Error::$kind(_message)) => { $(assert!(_message.contains($words), "{_message}");)* }
            Err(other) => panic!("expected {}, got {other:?}", stringify!($kind)),
            Ok(_) => panic!("expected {}, but the call succeeded", stringify!($kind)),
        }
    };
}
use assert_fails;
