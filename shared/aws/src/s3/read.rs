//! Reads one version of an object as a few ranges at once, so that download and decoding overlap.
//!
//! Each range has its own task, which hands on bytes as they arrive and never waits for the reader.
//! Memory is bounded because a new range starts only when the reader has used up an old one.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use aws_sdk_s3::Client;
use aws_sdk_s3::primitives::ByteStream;
use bytes::{Buf, Bytes};
use inlay_lake::store::Object;
use inlay_lake::{Error, Result};
use tokio::task::JoinHandle;

use super::{Address, conditional, replaced, version_of};
use crate::failure::{Refusal, causes};
use crate::sdk::{Backoff, RUNTIME};

const RANGE_BYTES: u64 = 8 << 20;
/// Enough to keep the link busy while a small function encodes a row group.
const RANGES_AHEAD: usize = 4;

pub(super) struct Reader {
    source: Arc<Source>,
    unrequested: Range<u64>,
    fetches: VecDeque<Fetch>,
    chunk: Bytes,
    /// Kept, so that a read after a failure can't skip the missing bytes.
    failure: Option<Error>,
}

struct Fetch {
    chunks: Receiver<Result<Bytes>>,
    awaited: u64,
    task: JoinHandle<()>,
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Reader {
    pub(super) fn start(client: Client, object: &Object, range: Range<u64>) -> Result<Self> {
        let source = Source { client, address: Address::of_object(&object.url)?, version: object.version.clone() };
        let mut reader = Self {
            source: Arc::new(source),
            unrequested: range,
            fetches: VecDeque::new(),
            chunk: Bytes::new(),
            failure: None,
        };
        reader.fetch_ahead();
        Ok(reader)
    }

    fn fetch_ahead(&mut self) {
        while self.fetches.len() < RANGES_AHEAD && !self.unrequested.is_empty() {
            // The first ranges are shorter, so that they end in turn. Ending together would leave the decoder a backlog.
            let staggered = RANGE_BYTES * (self.fetches.len() + 1) as u64 / RANGES_AHEAD as u64;
            let Range { start, end } = self.unrequested;
            let range = start..if end - start <= RANGE_BYTES { end } else { start + staggered };
            self.unrequested.start = range.end;
            let awaited = range.end - range.start;
            let (sender, chunks) = channel();
            let source = self.source.clone();
            let task = RUNTIME.spawn(async move {
                if let Err(error) = source.fetch(range, &sender).await {
                    sender.send(Err(error)).ok();
                }
            });
            self.fetches.push_back(Fetch { chunks, awaited, task });
        }
    }

    /// Empty at the end.
    fn next_chunk(&mut self) -> Result<Bytes> {
        if self.fetches.front().is_some_and(|fetch| fetch.awaited == 0) {
            self.fetches.pop_front();
            self.fetch_ahead();
        }
        let Some(fetch) = self.fetches.front_mut() else { return Ok(Bytes::new()) };
        let stopped = |_| Error::Transient(format!("could not read {}: the download stopped", self.source.address));
        let chunk = fetch.chunks.recv().map_err(stopped)??;
        fetch.awaited -= chunk.len() as u64;
        Ok(chunk)
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone().into());
        }
        if self.chunk.is_empty() {
            self.chunk = self.next_chunk().inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        let count = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

struct Source {
    client: Client,
    address: Address,
    version: String,
}

impl Source {
    /// Sends exactly the bytes of `range`, in chunks that are never empty. Asks for the rest if a body is cut.
    async fn fetch(&self, mut range: Range<u64>, chunks: &Sender<Result<Bytes>>) -> Result<()> {
        let mut backoff = Backoff::default();
        loop {
            let mut body = self.request(&range).await?;
            let reason = loop {
                match body.try_next().await {
                    Ok(Some(chunk)) if chunk.is_empty() => {}
                    Ok(Some(chunk)) => {
                        // The HTTP client holds a body to its stated length, which `request` has checked.
                        range.start += chunk.len() as u64;
                        chunks.send(Ok(chunk)).ok();
                        backoff = Backoff::default();
                    }
                    Ok(None) => break "the reply ended early".to_owned(),
                    Err(error) => break causes(&error),
                }
                if range.is_empty() {
                    // Seeing the end of the body is what returns the connection to the pool.
                    body.try_next().await.ok();
                    return Ok(());
                }
            };
            if !backoff.pause().await {
                return Err(Error::Transient(format!("could not read {}: {reason}", self.address)));
            }
        }
    }

    async fn request(&self, range: &Range<u64>) -> Result<ByteStream> {
        let address = &self.address;
        let request = (self.client.get_object().bucket(&address.bucket).key(&address.key))
            .range(format!("bytes={}-{}", range.start, range.end - 1))
            .if_match(conditional::etag(&self.version));
        let reply = match request.send().await.map_err(|error| Refusal::from(error).error(&format!("read {address}"))) {
            Err(Error::Conflict(_)) => return Err(replaced(address)),
            other => other?,
        };
        if version_of(reply.e_tag(), address)? != self.version {
            return Err(replaced(address));
        }
        if reply.content_length() != i64::try_from(range.end - range.start).ok() {
            return Err(Error::Permanent(format!("could not read {address}: the store doesn't honour byte ranges")));
        }
        Ok(reply.body)
    }
}
