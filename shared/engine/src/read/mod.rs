//! An object's bytes to batches of typed rows.

mod archive;
mod avro;
mod chunk;
mod compression;
mod contents;
mod csv;
mod excel;
mod feeds;
mod guard;
mod hadoop;
mod identify;
mod inflate;
mod input;
pub mod inspect;
pub(crate) mod json;
mod members;
mod object;
mod orc;
mod parquet;
mod parts;
mod renamed;
mod simd;
mod source;
mod stored;
mod streamed;
mod stretch;
mod xml;

use std::ops::Range;

use arrow::array::ArrayRef;

pub(crate) use self::chunk::{BadRecord, Context};
pub use self::compression::Codec;
pub use self::contents::Fetch;
pub use self::csv::{full_load_names, is_full_load};
pub(crate) use self::feeds::Pattern;
pub use self::feeds::{FeedDescription, LineDescription, SKIPPED_FILES, describe_feed};
pub use self::identify::{Identified, identify};
pub use self::json::walk::{elements as json_elements, members as json_members};
pub(crate) use self::object::{Chunk, ObjectReader};
pub use self::parquet::NumberedFile;
pub(crate) use self::simd::write_undoubled;
pub(crate) use self::source::{SourceReader, open_source};
pub use self::stored::{StoredSchema, read_table_file, stored_schema};
pub use self::streamed::{STREAMED_ENDING, pack_records};
pub use self::stretch::{Bookmark, Stretch, is_splittable};
use crate::Result;
use crate::schema::Schema;
use crate::value::Reader;

/// Rows times columns in one batch, which bounds the memory that sparse records can take.
const MOST_CELLS: usize = 2_000_000;

/// Where in a document's structure a chunk starts. Only JSON has any.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Position {
    depth: usize,
    found_records: bool,
}

/// One text format.
pub(crate) trait Decoder: Send + Sync {
    /// Guesses where the last whole record of `text` ends. A wrong guess costs time, and nothing else.
    fn guess_cut(&self, text: &[u8]) -> (usize, Position);

    /// Only delimited text has one.
    fn dialect(&self) -> Option<inspect::Dialect> {
        None
    }

    /// Finds the records at the start of `input.text`.
    fn split<'a>(&'a self, input: Unsplit<'a>) -> Result<(Split, Box<dyn Records + 'a>)>;
}

#[derive(Clone, Copy)]
pub(crate) struct Unsplit<'a> {
    text: &'a [u8],
    position: Position,
    /// Nothing follows this text.
    is_last: bool,
    known_leaves: usize,
    context: &'a Context,
}

#[derive(Default)]
pub(crate) struct Split {
    /// The bytes used. The rest must be offered again, with whatever follows.
    consumed: usize,
    position: Position,
    /// Whole records are left, because the batch is full.
    stopped_early: bool,
    /// The next record is broken, and none after it can be told apart.
    is_dead_end: bool,
    bad: Vec<BadRecord>,
    /// What was passed over on purpose, and how often.
    tally: Option<(&'static str, u64)>,
}

/// The well-formed records of a chunk.
pub(crate) trait Records {
    fn spans(&self) -> &[Range<u32>];

    fn retain(&mut self, keep: &[bool]);

    /// One array for each column of `schema`, which grows as the values demand.
    fn columns(
        &mut self,
        reader: &mut Reader,
        schema: &mut Schema,
        constants: &[(String, String)],
    ) -> Result<Vec<ArrayRef>>;
}

fn retain_by<T>(items: &mut Vec<T>, keep: &[bool], per_record: usize) {
    let mut keep = keep.iter().flat_map(|&keep| std::iter::repeat_n(keep, per_record));
    items.retain(|_| keep.next() == Some(true));
}
