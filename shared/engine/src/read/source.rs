//! What every format's reader offers, and the choice of one for a source.

use std::sync::Arc;

use super::avro::AvroFile;
use super::contents::{Contents, Fetch, SMALL, Spool};
use super::identify::{Identified, identify};
use super::input::{Stream, peek};
use super::orc::OrcFile;
use super::parquet::ParquetFile;
use super::stored::{StoredFile, StoredReader};
use super::{Bookmark, Chunk, ObjectReader, STREAMED_ENDING, archive, excel, streamed, xml};
use crate::convert::{Habits, Host, Plan, Reject, Source};
use crate::options::Format;
use crate::pool::Pool;
use crate::schema::{Column, Schema};
use crate::value::Rules;
use crate::{Error, Result};

/// The table's habits, which an object sets if it is the first, and its columns.
pub(super) type Known<'k> = (&'k mut Habits, &'k [Column]);
pub(super) type Opened<'a> = Result<Box<dyn SourceReader + 'a>>;

pub(crate) trait SourceReader {
    /// The next rows, after growing `schema` to hold them.
    fn next(&mut self, pool: &Pool, schema: &mut Arc<Schema>) -> Result<Option<Chunk>>;

    /// Where to go on from, if it has read only a stretch.
    fn bookmark(&self) -> Option<Bookmark> {
        None
    }

    /// For the records of a stream, those that were set aside unread. They come from many senders, so no share of
    /// rejects casts doubt on the others.
    fn take_unreadable(&mut self) -> Option<Vec<Reject>> {
        None
    }

    fn into_notices(self: Box<Self>) -> Vec<String>;
}

impl SourceReader for ObjectReader {
    fn next(&mut self, pool: &Pool, schema: &mut Arc<Schema>) -> Result<Option<Chunk>> {
        ObjectReader::next(self, pool, schema)
    }

    fn bookmark(&self) -> Option<Bookmark> {
        ObjectReader::bookmark(self)
    }

    fn into_notices(self: Box<Self>) -> Vec<String> {
        self.findings.notices
    }
}

pub(crate) fn open_source<'a>(
    host: &'a dyn Host,
    index: usize,
    source: &Source,
    plan: &'a Plan,
    known: Known,
) -> Opened<'a> {
    let stream = host.open(index).map_err(Error::Source)?;
    let source = Source { size: host.size(index).unwrap_or(source.size), ..source.clone() };
    let (object, fetch) =
        (Object { source, plan, is_member: false }, Box::new(move |range| host.open_range(index, range)));
    let Some(stretch) = host.stretch(index) else { return object.open(stream, Some(fetch), known) };
    let mut reader = object.open_text(stream, &plan.rules, known)?;
    reader.confine(stretch, object.source.size, fetch)?;
    Ok(reader)
}

/// A source, or a member of one.
#[derive(Clone)]
pub(super) struct Object<'a> {
    pub source: Source,
    pub plan: &'a Plan,
    pub is_member: bool,
}

impl<'a> Object<'a> {
    pub fn open(self, stream: Stream, ranges: Option<Fetch<'a>>, known: Known) -> Opened<'a> {
        if self.source.url.ends_with(STREAMED_ENDING) {
            return streamed::open(self, stream, known);
        }
        let (rules, memory, size) = (&self.plan.rules, self.memory(), self.source.size);
        let Identified { format, compression, mut stream } = identify(stream, &self.source.url, rules)?;
        let contents = |stream| match ranges.filter(|_| compression.is_empty() && size > SMALL) {
            Some(fetch) => Ok(Contents::Remote(fetch, size)),
            None => Spool::of(stream, memory).map(Contents::Held),
        };
        let file: Box<dyn StoredFile> = match format {
            Some(Format::Parquet) => Box::new(ParquetFile::open(contents(stream)?, memory)?),
            Some(Format::Orc) => Box::new(OrcFile::open(contents(stream)?, memory, &rules.limits)?),
            Some(Format::Avro) => Box::new(AvroFile::open(stream, &rules.limits)?),
            Some(Format::Xml) => return xml::open(self, Spool::of(stream, memory)?, known),
            Some(Format::Excel) if !peek(&mut stream, 2)?.starts_with(b"PK") => {
                return excel::open(self, Spool::of(stream, memory)?, excel::Kind::Xls, known);
            }
            Some(Format::Excel) | None => return archive::open(self, Spool::of(stream, memory)?, known),
            Some(_) => return Ok(self.open_text(stream, rules, known)?),
        };
        Ok(Box::new(StoredReader::open(file, &self.source.constants, rules, self.plan.threads)?))
    }

    pub fn open_text(&self, stream: Stream, rules: &Arc<Rules>, known: Known) -> Result<Box<ObjectReader>> {
        ObjectReader::open(stream, &self.source, rules, known, self.plan.chunk_size).map(Box::new)
    }

    /// How many stored bytes may wait in memory rather than on disk.
    fn memory(&self) -> u64 {
        SMALL.max(self.plan.memory as u64 / 8)
    }
}
