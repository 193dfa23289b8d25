//! `s3://bucket/key` URLs, whose keys are never escaped, and the escaped forms that S3 sends and expects.

use std::fmt;

use inlay_lake::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub(crate) const SCHEME: &str = "s3://";

const ESCAPED_IN_HEADERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

#[derive(Debug, Clone)]
pub(crate) struct Address {
    pub(crate) bucket: String,
    pub(crate) key: String,
}

impl Address {
    /// The key may be empty.
    pub(crate) fn of_prefix(url: &str) -> Result<Self> {
        match url.strip_prefix(SCHEME).map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
            Some((bucket, key)) if !bucket.is_empty() => Ok(Self { bucket: bucket.into(), key: key.into() }),
            _ => Err(Error::Usage(format!("{url} names no bucket: write s3://BUCKET/KEY"))),
        }
    }

    pub(crate) fn of_object(url: &str) -> Result<Self> {
        let address = Self::of_prefix(url)?;
        if address.key.is_empty() {
            return Err(Error::Usage(format!("{url} names no object: write s3://BUCKET/KEY")));
        }
        Ok(address)
    }

    pub(crate) fn as_copy_source(&self) -> String {
        format!("{}/{}", self.bucket, utf8_percent_encode(&self.key, ESCAPED_IN_HEADERS))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{SCHEME}{}/{}", self.bucket, self.key)
    }
}

/// Listings and notifications write a space as `+`, and a plus as `%2B`. `None` if the result isn't UTF-8.
pub(crate) fn decode_key(encoded: &str) -> Option<String> {
    percent_decode_str(&encoded.replace('+', " ")).decode_utf8().ok().map(Into::into)
}
