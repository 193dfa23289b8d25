//! Deletes objects in as few requests as S3 allows.

use aws_sdk_s3::Client;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use inlay_lake::{Error, Result};

use super::Address;
use crate::failure::Refusal;

const KEYS_PER_REQUEST: usize = 1000;

pub(super) async fn delete(client: &Client, urls: &[String]) -> Result<()> {
    let addresses = urls.iter().map(|url| Address::of_object(url)).collect::<Result<Vec<_>>>()?;
    let (singles, batched): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| urls.len() == 1 || !survives_xml(&address.key));
    for address in singles {
        let sent = client.delete_object().bucket(&address.bucket).key(&address.key).send().await;
        unless_gone(sent.map(drop).map_err(Refusal::from), &address)?;
    }
    for batch in batched.chunk_by(|a, b| a.bucket == b.bucket).flat_map(|bucket| bucket.chunks(KEYS_PER_REQUEST)) {
        delete_batch(client, batch).await?;
    }
    Ok(())
}

/// XML has no way to write most control characters, and some parsers trim spaces.
fn survives_xml(key: &str) -> bool {
    key.trim() == key && !key.contains(|c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}'))
}

async fn delete_batch(client: &Client, batch: &[Address]) -> Result<()> {
    let bucket = &batch[0].bucket;
    let action = format!("delete {} and {} more", batch[0], batch.len() - 1);
    let keys = batch.iter().map(|address| ObjectIdentifier::builder().key(&address.key).build());
    let body = (keys.collect::<Result<_, _>>())
        .and_then(|keys| Delete::builder().set_objects(Some(keys)).quiet(true).build())
        .map_err(|error| Error::Permanent(format!("could not {action}: {error}")))?;
    let sent = client.delete_objects().bucket(bucket).delete(body).send().await;
    let reply = sent.map_err(|error| Refusal::from(error).error(&action))?;
    reply.errors().iter().try_for_each(|item| {
        let address = Address { bucket: bucket.clone(), key: item.key().unwrap_or_default().into() };
        unless_gone(Err(Refusal::of_item(item.code(), item.message())), &address)
    })
}

fn unless_gone(outcome: Result<(), Refusal>, address: &Address) -> Result<()> {
    match outcome {
        Err(refusal) if refusal.code != "NoSuchKey" => Err(refusal.error(&format!("delete {address}"))),
        _ => Ok(()),
    }
}
