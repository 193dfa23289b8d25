//! Compresses the blocks of ORC and Avro files, which have the same codecs.

use std::io::{self, Write};

use crate::options::Compression;
use crate::write::Compressor;

pub(super) enum Blocks {
    /// Where Parquet has gzip, they have its stream without a header.
    Deflate,
    AsPages(Compressor),
}

impl Blocks {
    pub fn new(compression: Compression) -> io::Result<Self> {
        Ok(if compression == Compression::Gzip { Self::Deflate } else { Self::AsPages(Compressor::new(compression)?) })
    }

    pub fn compress(&mut self, block: &[u8]) -> io::Result<bytes::Bytes> {
        match self {
            Self::Deflate => {
                let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(block)?;
                Ok(encoder.finish()?.into())
            }
            Self::AsPages(compressor) => {
                compressor.start().extend_from_slice(block);
                Ok(compressor.compress()?.0)
            }
        }
    }
}
