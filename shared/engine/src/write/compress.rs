//! Compresses pages.

use std::io::{self, Write};

use bytes::Bytes;
use parquet::basic::Compression as Codec;

use super::snappy;
use crate::options::Compression;

pub(super) enum Compressor {
    Snappy,
    Zstd(zstd::bulk::Compressor<'static>),
    Gzip,
    None,
}

impl Compressor {
    pub fn new(compression: Compression) -> io::Result<Self> {
        Ok(match compression {
            Compression::Snappy => Self::Snappy,
            Compression::Zstd => Self::Zstd(zstd::bulk::Compressor::new(1)?),
            Compression::Gzip => Self::Gzip,
            Compression::None => Self::None,
        })
    }

    pub fn codec(&self) -> Codec {
        match self {
            Self::Snappy => Codec::SNAPPY,
            Self::Zstd(_) => Codec::ZSTD(Default::default()),
            Self::Gzip => Codec::GZIP(Default::default()),
            Self::None => Codec::UNCOMPRESSED,
        }
    }

    pub fn compress(&mut self, page: &[u8]) -> io::Result<Bytes> {
        let mut out = Vec::with_capacity(page.len() + 64);
        match self {
            Self::Snappy => snappy::compress(page, &mut out),
            Self::Zstd(encoder) => out = encoder.compress(page)?,
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::default());
                encoder.write_all(page)?;
                out = encoder.finish()?;
            }
            Self::None => out.extend_from_slice(page),
        }
        Ok(out.into())
    }
}
