//! S3, and stores that speak its protocol, as a [`Store`].

mod address;
mod bucket;
mod conditional;
mod delete;
mod lease;
mod list;
mod read;
mod upload;

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use aws_config::{Region, SdkConfig};
use aws_sdk_s3::Client;
use aws_sdk_s3::config::{RequestChecksumCalculation, ResponseChecksumValidation};
use aws_sdk_s3::primitives::DateTime as S3Time;
use aws_sdk_s3::types::ServerSideEncryption;
use aws_types::service_config::ServiceConfigKey;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use inlay_lake::store::{Condition, Lease, Object, Store, Upload};
use inlay_lake::{Error, Result};
use tokio::sync::Semaphore;

use crate::failure::{Refusal, causes};
use crate::sdk::{self, Backoff, block_on};
pub(crate) use address::{Address, SCHEME, decode_key};
pub use bucket::{Bucket, Events, Lifecycle, Notification};
use conditional::Attempts;

const CALLS_IN_FLIGHT: usize = 16;
/// Across all open uploads, which bounds the memory of a writer that outruns the network.
const PARTS_IN_FLIGHT: usize = 3;
/// A store copies a larger object by itself, at the price of one more request.
const LARGEST_RELAYED: u64 = 1 << 20;

/// Who answers the requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Amazon,
    /// Gets no optional checksums, and isn't trusted to honour every condition.
    Compatible,
}

#[derive(Clone)]
pub struct S3Store {
    client: Client,
    provider: Provider,
    kms_key: Option<String>,
    part_slots: Arc<Semaphore>,
}

impl S3Store {
    /// Objects are written under `kms_key` if there is one, and under the bucket's own encryption otherwise.
    pub fn new(config: &SdkConfig, provider: Provider, kms_key: Option<String>) -> Self {
        let mut builder = aws_sdk_s3::config::Builder::from(config);
        if provider == Provider::Compatible {
            builder = builder
                .force_path_style(true)
                .region(config.region().cloned().unwrap_or(Region::from_static("us-east-1")))
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        }
        let part_slots = Arc::new(Semaphore::new(PARTS_IN_FLIGHT));
        Self { client: Client::from_conf(builder.build()), provider, kms_key, part_slots }
    }

    pub(crate) fn from_env() -> Self {
        let provider = match custom_endpoint(&sdk::CONFIG) {
            Some(endpoint) if !endpoint.contains(".amazonaws.com") => Provider::Compatible,
            _ => Provider::Amazon,
        };
        Self::new(&sdk::CONFIG, provider, sdk::setting("INLAY_KMS_KEY"))
    }

    fn encryption(&self) -> Option<ServerSideEncryption> {
        self.kms_key.as_ref().map(|_| ServerSideEncryption::AwsKms)
    }

    fn check_version(&self, url: &str, version: &str) -> Result<()> {
        match self.head(url)? {
            Some(current) if current.version == version => Ok(()),
            Some(_) => Err(replaced(url)),
            None => Err(gone(url)),
        }
    }

    /// MinIO ignores If-Match on a key that is gone, and moto on a completion. Looking first narrows that race.
    fn check_before_writing(&self, url: &str, condition: &Condition) -> Result<()> {
        let (Provider::Compatible, Condition::Version(version)) = (self.provider, condition) else { return Ok(()) };
        match self.check_version(url, version) {
            Err(Error::NotFound(message)) => Err(Error::Conflict(message)),
            other => other,
        }
    }

    async fn get_object(&self, address: &Address) -> Result<Option<(Bytes, String)>> {
        let mut backoff = Backoff::default();
        loop {
            let sent = self.client.get_object().bucket(&address.bucket).key(&address.key).send().await;
            let Some(reply) = unless_missing(sent.map_err(Refusal::from), address)? else { return Ok(None) };
            let version = version_of(reply.e_tag(), address)?;
            match reply.body.collect().await {
                Ok(contents) => return Ok(Some((contents.into_bytes(), version))),
                Err(_) if backoff.pause().await => {}
                Err(error) => return Err(Error::Transient(format!("could not read {address}: {}", causes(&error)))),
            }
        }
    }

    async fn put_object(&self, address: &Address, contents: Bytes, condition: &Condition) -> Result<String> {
        let mut backoff = Backoff::default();
        loop {
            let attempts = Attempts::default();
            let request = (self.client.put_object().bucket(&address.bucket).key(&address.key))
                .body(contents.clone().into())
                .set_if_match(conditional::if_match(condition))
                .set_if_none_match(conditional::if_none_match(condition))
                .set_server_side_encryption(self.encryption())
                .set_ssekms_key_id(self.kms_key.clone());
            match request.customize().mutate_request(attempts.counter()).send().await.map_err(Refusal::from) {
                Ok(reply) => return version_of(reply.e_tag(), address),
                // A 409 means that a rival's write was under way, and that this one did nothing.
                Err(refusal) if refusal.status == Some(409) && attempts.was_single() && backoff.pause().await => {}
                Err(refusal) => return Err(attempts.explain(&refusal, address, condition)),
            }
        }
    }

    async fn copy_object(&self, from: &Address, to: &Address) -> Result<()> {
        let attempts = Attempts::default();
        let request = (self.client.copy_object().bucket(&to.bucket).key(&to.key))
            .copy_source(from.as_copy_source())
            .if_none_match("*")
            .set_server_side_encryption(self.encryption())
            .set_ssekms_key_id(self.kms_key.clone());
        match request.customize().mutate_request(attempts.counter()).send().await.map_err(Refusal::from) {
            Ok(_) => Ok(()),
            Err(refusal) if refusal.code == "NoSuchKey" => Err(gone(from)),
            Err(refusal) => Err(attempts.explain(&refusal, to, &Condition::Absent)),
        }
    }

    /// Some stores ignore a condition on CopyObject, and a late copy would then bring back superseded rows.
    fn copy_by_upload(&self, from: &str, to: &str) -> Result<()> {
        let source = self.head(from)?.ok_or_else(|| gone(from))?;
        let mut upload = Box::new(upload::S3Upload::new(self.clone(), Address::of_object(to)?, Condition::Absent));
        if source.size > LARGEST_RELAYED {
            return upload.copy(&Address::of_object(from)?);
        }
        match io::copy(&mut self.read(&source, 0..source.size)?, &mut upload).map_err(|e| Error::from_io(&e, from)) {
            Ok(_) => upload.finish(),
            // To the caller, a conflict would mean that the destination exists.
            Err(Error::Conflict(message)) => Err(Error::Transient(message)),
            Err(error) => Err(error),
        }
    }
}

impl Store for S3Store {
    fn head(&self, url: &str) -> Result<Option<Object>> {
        let address = Address::of_prefix(url)?;
        if address.key.is_empty() {
            return Ok(None);
        }
        let sent = block_on(self.client.head_object().bucket(&address.bucket).key(&address.key).send());
        let reply = unless_missing(sent.map_err(Refusal::from), &address)?;
        reply.map(|reply| object(&address, reply.e_tag(), reply.content_length(), reply.last_modified())).transpose()
    }

    fn get(&self, url: &str) -> Result<Option<(Bytes, String)>> {
        block_on(self.get_object(&Address::of_object(url)?))
    }

    fn read(&self, object: &Object, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        let range = range.start..range.end.min(object.size);
        if range.is_empty() {
            self.check_version(&object.url, &object.version)?;
            return Ok(Box::new(io::empty()));
        }
        Ok(Box::new(read::Reader::start(self.client.clone(), object, range)?))
    }

    fn put(&self, url: &str, contents: Bytes, condition: Condition) -> Result<String> {
        self.check_before_writing(url, &condition)?;
        block_on(self.put_object(&Address::of_object(url)?, contents, &condition))
    }

    fn upload(&self, url: &str, condition: Condition) -> Result<Box<dyn Upload>> {
        Ok(Box::new(upload::S3Upload::new(self.clone(), Address::of_object(url)?, condition)))
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        match self.provider {
            Provider::Amazon => block_on(self.copy_object(&Address::of_object(from)?, &Address::of_object(to)?)),
            Provider::Compatible => self.copy_by_upload(from, to),
        }
    }

    fn delete(&self, urls: &[String]) -> Result<()> {
        block_on(delete::delete(&self.client, urls))
    }

    fn list<'a>(&'a self, prefix: &str) -> Box<dyn Iterator<Item = Result<Object>> + 'a> {
        match Address::of_prefix(prefix) {
            Ok(prefix) => Box::new(list::list(&self.client, prefix)),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    fn lease(&self, url: &str) -> Result<Lease> {
        Ok(Box::new(lease::Heartbeat::start(self.clone(), Address::of_object(url)?)))
    }

    fn is_leased(&self, url: &str, since: DateTime<Utc>) -> Result<bool> {
        Ok(lease::is_recent(since) || self.head(url)?.is_some_and(|beat| lease::is_recent(beat.modified)))
    }

    fn concurrency(&self) -> usize {
        CALLS_IN_FLIGHT
    }
}

/// The endpoint that the environment or the profile sets, for S3 alone or for all services.
fn custom_endpoint(config: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id("S3").env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
    let for_s3 = config.service_config().zip(key.ok()).and_then(|(services, key)| services.load_config(key));
    for_s3.or_else(|| config.endpoint_url().map(Into::into))
}

fn unless_missing<T>(sent: Result<T, Refusal>, address: &Address) -> Result<Option<T>> {
    match sent.map_err(|refusal| refusal.error(&format!("read {address}"))) {
        Err(Error::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

fn object(address: &Address, etag: Option<&str>, size: Option<i64>, modified: Option<&S3Time>) -> Result<Object> {
    let size = size.and_then(|size| u64::try_from(size).ok());
    Ok(Object {
        url: address.to_string(),
        version: version_of(etag, address)?,
        size: size.ok_or_else(|| Error::Permanent(format!("the store gave no size for {address}")))?,
        // Whole seconds, because a listing may be more precise than a header.
        modified: modified.and_then(|time| DateTime::from_timestamp(time.secs(), 0)).unwrap_or_default(),
    })
}

fn version_of(etag: Option<&str>, address: &Address) -> Result<String> {
    etag.map(|etag| etag.trim_matches('"').to_owned())
        .ok_or_else(|| Error::Permanent(format!("the store gave no ETag for {address}, and Inlay needs one")))
}

fn replaced(url: impl std::fmt::Display) -> Error {
    Error::Conflict(format!("{url} was replaced while it was in use"))
}

fn gone(url: impl std::fmt::Display) -> Error {
    Error::NotFound(format!("{url} no longer exists"))
}
