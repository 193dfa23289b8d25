//! One store over S3 and the local disk, so that sources and the lake may lie in either.

use std::io::Read;
use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use inlay_lake::store::{Condition, Lease, LocalStore, Object, Store, Upload};
use inlay_lake::{Error, Result};

use crate::s3::{S3Store, SCHEME};

/// One for the process, so that its connections and its cap on parts in flight are shared.
static S3: OnceLock<S3Store> = OnceLock::new();

pub(crate) struct Router;

fn store_of(url: &str) -> Result<&'static dyn Store> {
    if url.starts_with(SCHEME) {
        Ok(S3.get_or_init(S3Store::from_env))
    } else if !url.starts_with('/') && url.contains("://") {
        Err(Error::Usage(format!("{url} is neither a path nor an s3:// URL")))
    } else {
        Ok(&LocalStore)
    }
}

impl Store for Router {
    fn head(&self, url: &str) -> Result<Option<Object>> {
        store_of(url)?.head(url)
    }

    fn get(&self, url: &str) -> Result<Option<(Bytes, String)>> {
        store_of(url)?.get(url)
    }

    fn read(&self, object: &Object, range: Range<u64>) -> Result<Box<dyn Read + Send>> {
        store_of(&object.url)?.read(object, range)
    }

    fn put(&self, url: &str, contents: Bytes, condition: Condition) -> Result<String> {
        store_of(url)?.put(url, contents, condition)
    }

    fn upload(&self, url: &str, condition: Condition) -> Result<Box<dyn Upload>> {
        store_of(url)?.upload(url, condition)
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        if from.starts_with(SCHEME) != to.starts_with(SCHEME) {
            return Err(Error::Usage(format!("can't copy {from} to {to}: a table must lie in the store of its lake")));
        }
        store_of(to)?.copy(from, to)
    }

    fn delete(&self, urls: &[String]) -> Result<()> {
        urls.chunk_by(|a, b| a.starts_with(SCHEME) == b.starts_with(SCHEME))
            .try_for_each(|urls| store_of(&urls[0])?.delete(urls))
    }

    fn list<'a>(&'a self, prefix: &str) -> Box<dyn Iterator<Item = Result<Object>> + 'a> {
        match store_of(prefix) {
            Ok(store) => store.list(prefix),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    fn lease(&self, url: &str) -> Result<Lease> {
        store_of(url)?.lease(url)
    }

    fn is_leased(&self, url: &str, since: DateTime<Utc>) -> Result<bool> {
        store_of(url)?.is_leased(url, since)
    }

    /// Once S3 is in use, its latency is what there is to hide.
    fn concurrency(&self) -> usize {
        S3.get().map_or_else(|| LocalStore.concurrency(), S3Store::concurrency)
    }
}
