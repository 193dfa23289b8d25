//! Compresses pages.

use std::cell::RefCell;
use std::io::{self, Write};

use bytes::Bytes;
use parquet::basic::Compression as Codec;

use super::snappy::{Content, LEAD, Snappy};
use crate::options::Compression;
use crate::pool::Helpers;

/// A compressor that has held a larger page than this isn't kept.
const LARGEST_IDLE: usize = 4 << 20;

thread_local! {
    /// Making one takes longer than compressing a small page.
    static IDLE: RefCell<Vec<Compressor>> = const { RefCell::new(Vec::new()) };
}

/// Compresses pages several at a time if there are threads to spare, since one column can be most of a file.
pub(super) struct Compressors {
    compression: Compression,
    helpers: Helpers,
}

/// A compressed page, and its length before.
pub(super) type Compressed = (Bytes, usize);

impl Compressors {
    pub fn new(compression: Compression, helpers: Helpers) -> Self {
        Self { compression, helpers }
    }

    pub fn codec(&self) -> Codec {
        match self.compression {
            Compression::Snappy => Codec::SNAPPY,
            Compression::Zstd => Codec::ZSTD(Default::default()),
            Compression::Gzip => Codec::GZIP(Default::default()),
            Compression::None => Codec::UNCOMPRESSED,
        }
    }

    /// How many pages are worth passing to one call of `compress`.
    pub fn at_once(&self) -> usize {
        1 + 3 * self.helpers.count.min(3)
    }

    pub fn compress_one(&self, page: &[u8], content: Content) -> io::Result<Compressed> {
        Ok(self.compress(&[page], content, |page, buffer| buffer.extend_from_slice(page))?.remove(0))
    }

    /// `append` adds a page's bytes to the buffer that it is given.
    pub fn compress<P>(
        &self,
        pages: &[P],
        content: Content,
        mut append: impl FnMut(&P, &mut Vec<u8>),
    ) -> io::Result<Vec<Compressed>> {
        let fill = |page| {
            let idle = IDLE.with_borrow_mut(Vec::pop).filter(|idle| idle.compression == self.compression);
            let mut compressor = idle.map_or_else(|| Compressor::new(self.compression), Ok)?;
            append(page, compressor.start());
            compressor.content = content;
            Ok(compressor)
        };
        let filled = pages.iter().map(fill).collect::<io::Result<_>>()?;
        let (compressed, used): (Vec<_>, Vec<_>) =
            self.helpers.map(filled, |mut compressor| (compressor.compress(), compressor)).into_iter().unzip();
        IDLE.with_borrow_mut(|idle| {
            idle.extend(used.into_iter().filter(|used| used.buffer.capacity() <= LARGEST_IDLE))
        });
        compressed.into_iter().collect()
    }
}

pub(crate) struct Compressor {
    compression: Compression,
    method: Method,
    content: Content,
    /// The page, after the room that Snappy needs.
    buffer: Vec<u8>,
}

enum Method {
    Snappy(Snappy),
    Zstd(zstd::bulk::Compressor<'static>),
    Gzip,
    None,
}

impl Compressor {
    pub fn new(compression: Compression) -> io::Result<Self> {
        let method = match compression {
            Compression::Snappy => Method::Snappy(Snappy::new()),
            Compression::Zstd => Method::Zstd(zstd::bulk::Compressor::new(1)?),
            Compression::Gzip => Method::Gzip,
            Compression::None => Method::None,
        };
        Ok(Self { compression, method, content: Content::Other, buffer: Vec::new() })
    }

    /// The buffer to append the next page to.
    pub fn start(&mut self) -> &mut Vec<u8> {
        self.buffer.resize(LEAD, 0);
        &mut self.buffer
    }

    pub fn compress(&mut self) -> io::Result<Compressed> {
        let page = &self.buffer[LEAD..];
        let length = page.len();
        let compressed = match &mut self.method {
            Method::Snappy(snappy) => return Ok((snappy.compress(&mut self.buffer, self.content), length)),
            Method::Zstd(encoder) => encoder.compress(page)?,
            Method::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(page)?;
                encoder.finish()?
            }
            Method::None => page.to_vec(),
        };
        Ok((compressed.into(), length))
    }
}
