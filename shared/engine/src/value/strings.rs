//! Cells to a column of text.

use arrow::array::{NullBufferBuilder, StringArray};
use arrow::buffer::OffsetBuffer;

use super::Reader;
use super::cell::{Cell, Kind};
use crate::Result;

/// Values up to this long are copied as one fixed block, which is cheaper than a call to `memcpy`.
const BLOCK: usize = 32;

impl Reader<'_> {
    /// With `as_json`, JSON strings keep their quotes and escapes.
    pub(crate) fn strings(
        &self,
        cells: impl ExactSizeIterator<Item = Cell> + Clone,
        as_json: bool,
    ) -> Result<StringArray> {
        let text = self.text;
        let mut nulls = NullBufferBuilder::new(cells.len());
        let mut offsets = vec![0i32; cells.len() + 1];
        // Unescaping never lengthens a value.
        let room = cells.clone().map(Cell::len).sum::<usize>() + if as_json { 2 * cells.len() } else { 0 };
        let mut bytes = vec![0u8; room + BLOCK];
        let mut scratch = Vec::new();
        let mut end = 0;
        let unusual = as_json || self.rules.read.nulls.is_some();
        for (index, (cell, offset)) in cells.zip(&mut offsets[1..]).enumerate() {
            let (start, length) = (cell.start as usize, cell.len());
            let verbatim = match cell.kind {
                Kind::Bare => length > 0,
                Kind::Quoted => {
                    self.doubled_quote.is_none_or(|quote| memchr::memchr(quote, cell.bytes(text)).is_none())
                }
                kind => kind < Kind::EscapedString,
            };
            if verbatim && !unusual {
                match text.get(start..start + BLOCK) {
                    Some(block) if length <= BLOCK => bytes[end..end + BLOCK].copy_from_slice(block),
                    _ => bytes[end..end + length].copy_from_slice(cell.bytes(text)),
                }
                end += length;
            } else if self.write_unusual(cell, as_json, &mut scratch) {
                bytes[end..end + scratch.len()].copy_from_slice(&scratch);
                end += scratch.len();
            } else {
                nulls.append_n_non_nulls(index - nulls.len());
                nulls.append_null();
            }
            *offset = end as i32;
        }
        nulls.append_n_non_nulls(offsets.len() - 1 - nulls.len());
        bytes.truncate(end);
        Ok(StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls.finish())?)
    }

    /// Returns false for a null.
    fn write_unusual(&self, cell: Cell, as_json: bool, out: &mut Vec<u8>) -> bool {
        out.clear();
        if as_json && cell.is_json_string() {
            out.extend_from_slice(&self.text[cell.start as usize - 1..=cell.end as usize]);
            return true;
        }
        cell.write_text(self.text, self.doubled_quote, out);
        let null_word = self.rules.read.nulls.is_some() && self.rules.is_null_word(out);
        !(null_word || (cell.kind == Kind::Bare && out.is_empty()))
    }
}
