//! Writes an object of unknown size: one PUT if it stays small, otherwise parts that go out while the writer works.

use std::io::{self, Write};
use std::mem;

use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use inlay_lake::store::{Condition, Store, Upload};
use inlay_lake::{Error, Result};
use tokio::task::{JoinError, JoinSet};

use super::conditional::{self, Attempts};
use super::{Address, S3Store};
use crate::failure::Refusal;
use crate::sdk::{RUNTIME, block_on};

const PART_BYTES: usize = 8 << 20;

pub(super) struct S3Upload {
    store: S3Store,
    address: Address,
    condition: Condition,
    buffer: Vec<u8>,
    /// Set from the first part until completion: while it is, there is something to abort.
    upload_id: Option<String>,
    sending: JoinSet<Result<CompletedPart>>,
    sent: Vec<CompletedPart>,
    /// Kept, so that an upload which lost a part can never be finished.
    failure: Option<Error>,
}

impl S3Upload {
    pub(super) fn new(store: S3Store, address: Address, condition: Condition) -> Self {
        let (buffer, sending, sent) = Default::default();
        Self { store, address, condition, buffer, upload_id: None, sending, sent, failure: None }
    }

    /// Makes the object a copy of another, as its only part, which the store fetches by itself.
    pub(super) fn copy(mut self, from: &Address) -> Result<()> {
        self.upload_id = block_on(self.begin())?;
        let request = (self.store.client.upload_part_copy().bucket(&self.address.bucket).key(&self.address.key))
            .set_upload_id(self.upload_id.clone())
            .part_number(1)
            .copy_source(from.as_copy_source());
        let copied = match block_on(request.send()).map_err(Refusal::from) {
            Ok(reply) => reply.copy_part_result,
            // To the caller, these would mean that the destination exists, or that the source is gone for good.
            Err(refusal) => match refusal.error(&format!("copy {from}")) {
                Error::Conflict(message) | Error::NotFound(message) => return Err(Error::Transient(message)),
                other => return Err(other),
            },
        };
        self.sent.push(CompletedPart::builder().part_number(1).set_e_tag(copied.and_then(|part| part.e_tag)).build());
        block_on(self.complete())
    }

    fn check_intact(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    async fn begin(&self) -> Result<Option<String>> {
        let address = &self.address;
        let request = (self.store.client.create_multipart_upload().bucket(&address.bucket).key(&address.key))
            .set_server_side_encryption(self.store.encryption())
            .set_ssekms_key_id(self.store.kms_key.clone());
        Ok(request.send().await.map_err(|error| Refusal::from(error).error(&format!("write {address}")))?.upload_id)
    }

    /// Sends the buffer as the next part. Waits only if the store has too many parts in flight.
    async fn send_part(&mut self) -> Result<()> {
        if self.upload_id.is_none() {
            self.upload_id = self.begin().await?;
        }
        let slot = self.store.part_slots.clone().acquire_owned().await;
        while let Some(joined) = self.sending.try_join_next() {
            self.note_sent(joined)?;
        }
        let number = i32::try_from(self.sent.len() + self.sending.len() + 1).unwrap_or(i32::MAX);
        let action = format!("write part {number} of {}", self.address);
        let request = (self.store.client.upload_part().bucket(&self.address.bucket).key(&self.address.key))
            .set_upload_id(self.upload_id.clone())
            .part_number(number)
            .body(mem::take(&mut self.buffer).into());
        let send = async move {
            let reply = request.send().await.map_err(|error| Refusal::from(error).error(&action))?;
            drop(slot);
            Ok(CompletedPart::builder().part_number(number).set_e_tag(reply.e_tag).build())
        };
        self.sending.spawn_on(send, RUNTIME.handle());
        Ok(())
    }

    fn note_sent(&mut self, joined: Result<Result<CompletedPart>, JoinError>) -> Result<()> {
        let part = joined.map_err(|error| Error::Transient(format!("could not write {}: {error}", self.address)))??;
        self.sent.push(part);
        Ok(())
    }

    async fn send_remaining_parts(&mut self) -> Result<()> {
        self.send_part().await?;
        while let Some(joined) = self.sending.join_next().await {
            self.note_sent(joined)?;
        }
        self.sent.sort_by_key(CompletedPart::part_number);
        Ok(())
    }

    async fn complete(&mut self) -> Result<()> {
        let attempts = Attempts::default();
        let address = &self.address;
        let request = (self.store.client.complete_multipart_upload().bucket(&address.bucket).key(&address.key))
            .set_upload_id(self.upload_id.clone())
            .multipart_upload(CompletedMultipartUpload::builder().set_parts(Some(mem::take(&mut self.sent))).build())
            .set_if_match(conditional::if_match(&self.condition))
            .set_if_none_match(conditional::if_none_match(&self.condition));
        let sent = request.customize().mutate_request(attempts.counter()).send().await;
        sent.map_err(|error| attempts.explain(&error.into(), address, &self.condition))?;
        self.upload_id = None;
        Ok(())
    }
}

impl Write for S3Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check_intact()?;
        // A full buffer waits for more bytes, so that the last part is never empty.
        if self.buffer.len() == PART_BYTES && !bytes.is_empty() {
            block_on(self.send_part()).inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        let count = bytes.len().min(PART_BYTES - self.buffer.len());
        let needed = self.buffer.len() + count;
        if needed > self.buffer.capacity() {
            // Plain doubling could pass the size of a part.
            let capacity = if self.upload_id.is_some() { PART_BYTES } else { needed.next_power_of_two() };
            self.buffer.reserve_exact(capacity - self.buffer.len());
        }
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.check_intact()?)
    }
}

impl Upload for S3Upload {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.check_intact()?;
        let url = self.address.to_string();
        if self.upload_id.is_none() {
            let contents = mem::take(&mut self.buffer).into();
            return self.store.put(&url, contents, self.condition.clone()).map(drop);
        }
        block_on(self.send_remaining_parts())?;
        self.store.check_before_writing(&url, &self.condition)?;
        block_on(self.complete())
    }
}

impl Drop for S3Upload {
    fn drop(&mut self) {
        let Some(upload_id) = self.upload_id.take() else { return };
        let request = self.store.client.abort_multipart_upload().bucket(&self.address.bucket).key(&self.address.key);
        block_on(async {
            self.sending.shutdown().await;
            // If this fails too, the bucket's lifecycle rule removes the parts.
            request.upload_id(upload_id).send().await.ok();
        });
    }
}
