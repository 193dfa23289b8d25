//! Lists a prefix a page at a time.

use aws_sdk_s3::Client;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::types::EncodingType;
use inlay_lake::store::Object;
use inlay_lake::{Error, Result};

use super::{Address, decode_key, object};
use crate::failure::Refusal;
use crate::sdk::block_on;

pub(super) fn list(client: &Client, prefix: Address) -> impl Iterator<Item = Result<Object>> + use<> {
    // XML can't carry control characters, so keys are asked for in escaped form.
    let request = client.list_objects_v2().bucket(&prefix.bucket).prefix(&prefix.key).encoding_type(EncodingType::Url);
    let mut pages = request.into_paginator().send();
    std::iter::from_fn(move || block_on(pages.next())).flat_map(move |page| match page {
        Ok(page) => objects(&page, &prefix),
        Err(error) => vec![Err(Refusal::from(error).error(&format!("list {prefix}")))],
    })
}

fn objects(page: &ListObjectsV2Output, prefix: &Address) -> Vec<Result<Object>> {
    let is_escaped = page.encoding_type() == Some(&EncodingType::Url);
    let entries = page.contents().iter().map(|entry| {
        let key = entry.key().and_then(|key| if is_escaped { decode_key(key) } else { Some(key.to_owned()) });
        let key = key.ok_or_else(|| Error::Permanent(format!("the listing of {prefix} has a key that isn't UTF-8")))?;
        object(&Address { bucket: prefix.bucket.clone(), key }, entry.e_tag(), entry.size(), entry.last_modified())
    });
    entries.collect()
}
