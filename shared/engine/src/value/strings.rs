//! Cells to a column of text.

use arrow::array::{NullBufferBuilder, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use fearless_simd::{Level, dispatch};

use super::Reader;
use super::cell::{Cell, Kind};
use crate::Result;

impl Reader<'_> {
    /// With `as_json`, JSON strings keep their quotes and escapes.
    pub(crate) fn strings(&self, cells: &[Cell], as_json: bool) -> Result<StringArray> {
        // Unescaping never lengthens a value.
        let room = dispatch!(Level::new(), _ => cells.iter().map(|cell| cell.len()).sum::<usize>())
            + if as_json { 2 * cells.len() } else { 0 };
        let (offsets, bytes, nulls) = match room / cells.len().max(1) {
            0..12 => self.copy_strings::<16>(cells, room, as_json),
            12..24 => self.copy_strings::<32>(cells, room, as_json),
            24..44 => self.copy_strings::<64>(cells, room, as_json),
            _ => self.copy_strings::<128>(cells, room, as_json),
        };
        let offsets = OffsetBuffer::new(offsets.into());
        let starts_a_character =
            |&offset: &i32| bytes.get(offset as usize).is_none_or(|byte| !(0x80..0xc0).contains(byte));
        if bytes.is_ascii() || (simdutf8::basic::from_utf8(&bytes).is_ok() && offsets.iter().all(starts_a_character)) {
            // Arrow's own form of these checks takes 3% of a conversion.
            // SAFETY: each value is UTF-8, the last offset is the length of `bytes`, and `nulls` has a bit for each value.
            #[expect(unsafe_code)]
            return Ok(unsafe { StringArray::new_unchecked(offsets, bytes.into(), nulls) });
        }
        Ok(StringArray::try_new(offsets, bytes.into(), nulls)?)
    }

    fn copy_strings<const BLOCK: usize>(
        &self,
        cells: &[Cell],
        room: usize,
        as_json: bool,
    ) -> (Vec<i32>, Vec<u8>, Option<NullBuffer>) {
        let mut nulls = NullBufferBuilder::new(cells.len());
        let mut offsets = vec![0i32; cells.len() + 1];
        let mut bytes = vec![0u8; room + BLOCK];
        let mut scratch = Vec::new();
        // One bit for each kind whose text is its value.
        let verbatim: u8 = match self.doubled_quote {
            _ if as_json || self.rules.read.nulls.is_some() => 0,
            quote => ((1 << Kind::EscapedString as u8) - 1) & !(u8::from(quote.is_some()) << Kind::Quoted as u8),
        };
        let mut row = 0;
        loop {
            row += copy_usual::<BLOCK>(self.text, &cells[row..], verbatim, &mut offsets[row..], &mut bytes);
            let Some(&cell) = cells.get(row) else { break };
            let (start, value) = (offsets[row] as usize, self.unusual_string(cell, as_json, &mut scratch));
            if value.is_none() {
                nulls.append_n_non_nulls(row - nulls.len());
                nulls.append_null();
            }
            let value = value.unwrap_or_default();
            bytes[start..start + value.len()].copy_from_slice(value);
            row += 1;
            offsets[row] = (start + value.len()) as i32;
        }
        nulls.append_n_non_nulls(offsets.len() - 1 - nulls.len());
        bytes.truncate(offsets[cells.len()] as usize);
        (offsets, bytes, nulls.finish())
    }

    /// `None` is a null.
    fn unusual_string<'s>(&'s self, cell: Cell, as_json: bool, scratch: &'s mut Vec<u8>) -> Option<&'s [u8]> {
        if as_json && cell.is_json_string() {
            return Some(&self.text[cell.start as usize - 1..=cell.end as usize]);
        }
        let mut value = cell.bytes(self.text);
        let has_doubled = |quote| cell.kind == Kind::Quoted && memchr::memchr(quote, value).is_some();
        if cell.kind >= Kind::EscapedString || self.doubled_quote.is_some_and(has_doubled) {
            scratch.clear();
            cell.write_text(self.text, self.doubled_quote, scratch);
            value = scratch;
        }
        let is_null_word = self.rules.read.nulls.is_some() && self.rules.is_null_word(value);
        (!is_null_word && (cell.kind != Kind::Bare || !value.is_empty())).then_some(value)
    }
}

/// Copies cells as fixed blocks, which is cheaper than a call to `memcpy`, up to the first that is empty, too long or
/// not of a `verbatim` kind. Returns how many it copied.
fn copy_usual<const BLOCK: usize>(
    text: &[u8],
    cells: &[Cell],
    verbatim: u8,
    offsets: &mut [i32],
    bytes: &mut [u8],
) -> usize {
    dispatch!(Level::new(), _ => {
        // Copies, which a store to `bytes` can't change, stay in registers.
        let (mut end, text, verbatim, bytes) = (offsets[0] as u32, text, u32::from(verbatim), bytes);
        for (row, (&cell, offset)) in cells.iter().zip(&mut offsets[1..]).enumerate() {
            let is_usual = (verbatim >> cell.kind as u8) & 1 == 1 && cell.len().wrapping_sub(1) < BLOCK;
            let Some(block) = text.get(cell.start as usize..cell.start as usize + BLOCK).filter(|_| is_usual) else { return row };
            bytes[end as usize..end as usize + BLOCK].copy_from_slice(block);
            end += cell.len() as u32;
            *offset = end as i32;
        }
        cells.len()
    })
}
