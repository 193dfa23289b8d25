//! JSON, whether in lines, concatenated, indented or in one array.
//!
//! `frame` finds the records, `tree` sorts their values by path as it checks the syntax, and `build` types each path.

mod build;
mod documents;
mod embedded;
mod fragments;
mod frame;
mod lead;
mod rewritten;
mod scan;
mod tree;
mod unescape;
pub(super) mod walk;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;

use self::build::Members;
pub(super) use self::documents::documents;
use self::fragments::Gap;
pub(crate) use self::frame::parse_records_path;
use self::frame::{Framer, Step};
pub(super) use self::rewritten::{Rewrite, RewritingDecoder, Rewritten, RowWriter, is_json_object};
use self::scan::skip_space;
use self::tree::{ROOT, Tree};
pub(crate) use self::unescape::write_unescaped;
use super::members::read_root;
use super::{Context, Decoder, Position, Records, Split, Unsplit, retain_by};
use crate::schema::{Column, Schema};
use crate::value::{Reader, Rules};
use crate::{Error, Result};

pub(super) struct JsonDecoder {
    /// The way from the top of a document to its records.
    steps: Vec<Step>,
    /// The text around the gap between two records, from the last byte of the first.
    boundary: Vec<u8>,
    /// Where in the document such a gap lies.
    between_records: Position,
    gap: Gap,
}

impl JsonDecoder {
    /// The records are where the job says, or else in the array under `key`, or at the top.
    pub fn recognise(key: Option<&str>, head: &[u8], is_whole: bool, rules: &Arc<Rules>) -> Result<Self> {
        let steps = match (&rules.read.records, key) {
            (Some(path), _) => parse_records_path(path).map_err(Error::BadObject)?,
            (None, Some(key)) => vec![Step::Key(key.to_owned()), Step::Each],
            _ if is_array_of_records(head, rules) => vec![Step::Each],
            _ => Vec::new(),
        };
        let mut decoder =
            Self { steps, boundary: b"\n".to_vec(), between_records: Position::default(), gap: Gap::default() };
        let context = Context { rules: rules.clone(), constants: Vec::new(), is_transcoded: false };
        let input = Unsplit {
            text: head,
            position: Position::default(),
            is_last: is_whole,
            known_leaves: 0,
            context: &context,
        };
        let (split, records) = Framer::new(&decoder, input).run(2)?;
        if let [first, second] = &records.spans[..] {
            let (end, start) = (first.end as usize, second.start as usize);
            // On one line, only the first key tells the gap between records from the gaps in nested arrays.
            let key = head[start..second.end as usize].iter().take(40).position(|&byte| byte == b':');
            let telling = if head[end..start].contains(&b'\n') || end == start { 0 } else { key.unwrap_or(0) };
            if head[start] == b'{' && head[end - 1] == b'}' && split.bad.iter().all(|bad| bad.span.end <= first.start) {
                decoder.boundary = head[end - 1..=start + telling].to_vec();
            }
            decoder.between_records = split.position;
        }
        decoder.gap = records.spans.first().map_or(decoder.gap, |first| Gap::at(head, first.end as usize));
        Ok(decoder)
    }
}

/// Lines that are each an array of plain values are records themselves.
fn is_array_of_records(head: &[u8], rules: &Rules) -> bool {
    let start = skip_space(head, 0);
    let followed =
        || Tree::new(head, rules).value(ROOT, start, 0, 0).is_ok_and(|end| skip_space(head, end) < head.len());
    head.get(start) == Some(&b'[')
        && (matches!(head.get(skip_space(head, start + 1)), Some(b'{' | b']')) || !followed())
}

impl Decoder for JsonDecoder {
    fn guess_cut(&self, text: &[u8]) -> (usize, Position) {
        let gap = memchr::memmem::rfind(text, &self.boundary);
        // A record is judged by what follows it too, so a blind cut doesn't come right after one.
        let blind = || text.iter().rposition(|byte| !b"}], \t".contains(byte));
        (gap.or_else(blind).map_or(text.len(), |at| at + 1), self.between_records)
    }

    fn split<'a>(&'a self, input: Unsplit<'a>) -> Result<(Split, Box<dyn Records + 'a>)> {
        let (split, records) = Framer::new(self, input).run(usize::MAX)?;
        Ok((split, Box::new(records)))
    }
}

struct JsonRecords<'a> {
    tree: Tree<'a>,
    spans: Vec<Range<u32>>,
    /// The tree also holds values from records that were given up.
    is_stale: bool,
}

impl Records for JsonRecords<'_> {
    fn spans(&self) -> &[Range<u32>] {
        &self.spans
    }

    fn retain(&mut self, keep: &[bool]) {
        retain_by(&mut self.spans, keep, 1);
        self.is_stale = true;
    }

    fn columns(
        &mut self,
        reader: &mut Reader,
        schema: &mut Schema,
        constants: &[(String, String)],
    ) -> Result<Vec<ArrayRef>> {
        if std::mem::take(&mut self.is_stale) {
            self.tree.clear();
            for (span, row) in self.spans.iter().zip(0..) {
                self.tree.record(span.start as usize, row).map_err(|stop| stop.into_error(reader.rules))?;
            }
        }
        let rows = self.spans.len();
        if self.tree.nodes[ROOT].overflowed {
            return Err(super::chunk::too_many_columns(reader.rules));
        }
        // Parquet can't hold rows without a column.
        if rows > 0 && schema.is_empty() && self.tree.nodes[ROOT].members.is_empty() {
            schema.push(Column::provisional("value"));
        }
        read_root(&mut Members::of(&mut self.tree, ROOT, rows), schema, rows, constants, reader)
    }
}
