//! Undoes compression and character encoding.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::value::Rules;
use crate::{Error, Result};

/// Below this size, any expansion is harmless.
const UNCHECKED_EXPANSION: u64 = 128 << 20;
/// Firehose compresses logs that CloudWatch has compressed already.
const MOST_LAYERS: usize = 2;

type Stream = Box<dyn Read + Send>;

/// An object as UTF-8, or as what claims to be.
pub(super) struct Input {
    stream: Stream,
    compression: &'static str,
    stored_bytes: Arc<AtomicU64>,
    text_bytes: u64,
    most_expansion: u64,
    /// The decoder has put U+FFFD wherever it met bytes that it couldn't read.
    pub is_transcoded: bool,
}

/// Counts the store's bytes, and marks its errors so that they aren't blamed on the object.
struct Stored(Stream, Arc<AtomicU64>);

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct StoreFailure(io::Error);

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer).map_err(|error| io::Error::new(error.kind(), StoreFailure(error)))?;
        self.1.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}

impl Input {
    pub fn open(source: Stream, rules: &Rules) -> Result<Self> {
        let stored_bytes = Arc::<AtomicU64>::default();
        let mut stream: Stream = Box::new(Stored(source, stored_bytes.clone()));
        let mut compression = "text";
        let mut magic = peek(&mut stream).map_err(|error| explain(error, compression))?;
        for _ in 0..MOST_LAYERS {
            (compression, stream) = match magic[..] {
                [0x1f, 0x8b, ..] => {
                    ("gzip", Box::new(flate2::bufread::MultiGzDecoder::new(buffered(stream))) as Stream)
                }
                [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                    ("zstd", Box::new(zstd::Decoder::with_buffer(buffered(stream))?) as Stream)
                }
                _ => break,
            };
            magic = peek(&mut stream).map_err(|error| explain(error, compression))?;
        }
        let marked = Encoding::for_bom(&magic).map(|(encoding, _)| encoding);
        let charset = marked.or(rules.read.charset()).filter(|charset| *charset != UTF_8);
        let mut decoder = DecodeReaderBytesBuilder::new();
        let stream = Box::new(decoder.encoding(charset).utf8_passthru(true).strip_bom(true).build(stream));
        let most_expansion = rules.limits.expansion;
        Ok(Self { stream, compression, stored_bytes, text_bytes: 0, most_expansion, is_transcoded: charset.is_some() })
    }

    /// Appends `wanted` bytes, or returns true after appending the last ones.
    pub fn fill(&mut self, buffer: &mut Vec<u8>, wanted: usize) -> Result<bool> {
        let mut filled = buffer.len();
        let (start, end) = (filled, filled + wanted);
        buffer.resize(end, 0);
        while filled < end {
            match self.stream.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(explain(error, self.compression)),
            }
        }
        buffer.truncate(filled);
        self.text_bytes += (filled - start) as u64;
        if self.text_bytes
            > UNCHECKED_EXPANSION.max(self.stored_bytes.load(Relaxed).saturating_mul(self.most_expansion))
        {
            return Err(Error::BadObject(format!(
                "it expands to over {} times its compressed size; raise `limits.expansion` if that is expected",
                self.most_expansion
            )));
        }
        Ok(filled < end)
    }
}

fn buffered(stream: Stream) -> impl BufRead + Send {
    BufReader::with_capacity(64 << 10, stream)
}

fn peek(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut magic)?;
    *stream = Box::new(Cursor::new(magic.clone()).chain(std::mem::replace(stream, Box::new(io::empty()))));
    Ok(magic)
}

fn explain(error: io::Error, compression: &str) -> Error {
    match error.downcast::<StoreFailure>() {
        Ok(StoreFailure(error)) => Error::Source(error),
        Err(error) => {
            Error::BadObject(format!("its {compression} stream is damaged or cut short ({error}); upload it again"))
        }
    }
}
