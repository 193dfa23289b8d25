//! Cells to a column of text.

use arrow::array::StringArray;
use arrow::buffer::OffsetBuffer;
use fearless_simd::{Level, dispatch, prelude::*, u8x16};

use super::Reader;
use super::cell::{Cell, Kind};
use super::validity::Nulls;
use crate::Result;

impl Reader<'_> {
    /// With `as_json`, JSON strings keep their quotes and escapes.
    pub(crate) fn strings(&self, cells: &[Cell], as_json: bool) -> Result<StringArray> {
        // Unescaping never lengthens a value.
        let (total, shortest) = dispatch!(Level::new(), _ => {
            let lengths = cells.iter().map(|cell| cell.end - cell.start);
            lengths.fold((0, u32::MAX), |(total, shortest), length| (total + length as usize, shortest.min(length)))
        });
        let (room, mut nulls) = (total + if as_json { 2 * cells.len() } else { 0 }, Nulls::default());
        for (block, first_row) in cells.chunks(64).zip((0..).step_by(64)).take_while(|_| shortest == 0) {
            nulls.mark_empty(first_row, block);
        }
        let (offsets, bytes) = match room / cells.len().max(1) {
            0..12 => self.copy_strings::<16>(cells, room, as_json, &mut nulls),
            12..24 => self.copy_strings::<32>(cells, room, as_json, &mut nulls),
            24..44 => self.copy_strings::<64>(cells, room, as_json, &mut nulls),
            _ => self.copy_strings::<128>(cells, room, as_json, &mut nulls),
        };
        let (offsets, nulls) = (OffsetBuffer::new(offsets.into()), nulls.finish(cells.len()));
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
        nulls: &mut Nulls,
    ) -> (Vec<i32>, Vec<u8>) {
        let mut offsets = vec![0i32; cells.len() + 1];
        let mut bytes = vec![0u8; room + BLOCK];
        let mut scratch = Vec::new();
        let null_words = self.rules.read.nulls.iter().flatten();
        let verbatim = Verbatim {
            first_other_kind: if as_json { Kind::Bare } else { Kind::EscapedString },
            other_lengths: null_words.fold(0, |lengths, word| lengths | 1 << (word.len() % 64)),
            doubled_quote: self.doubled_quote,
        };
        let mut row = 0;
        loop {
            row += copy_usual::<BLOCK>(self.text, &cells[row..], verbatim, &mut offsets[row..], &mut bytes);
            let Some(&cell) = cells.get(row) else { break };
            let (start, value) = (offsets[row] as usize, self.unusual_string(cell, as_json, &mut scratch));
            if value.is_none() {
                nulls.mark(row);
            }
            let value = value.unwrap_or_default();
            bytes[start..start + value.len()].copy_from_slice(value);
            row += 1;
            offsets[row] = (start + value.len()) as i32;
        }
        bytes.truncate(offsets[cells.len()] as usize);
        (offsets, bytes)
    }

    /// `None` is a null word.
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
        (!is_null_word).then_some(value)
    }
}

/// Tells the cells whose text is surely their value.
#[derive(Clone, Copy)]
struct Verbatim {
    first_other_kind: Kind,
    /// One bit for each length that a null word has, modulo 64.
    other_lengths: u64,
    doubled_quote: Option<u8>,
}

/// Copies cells as fixed blocks, which is cheaper than a call to `memcpy`, up to the first that is too long or not
/// verbatim. Returns how many it copied.
fn copy_usual<const BLOCK: usize>(
    text: &[u8],
    cells: &[Cell],
    verbatim: Verbatim,
    offsets: &mut [i32],
    bytes: &mut [u8],
) -> usize {
    dispatch!(Level::new(), simd => {
        // Copies, which a store to `bytes` can't change, stay in registers.
        let (mut end, text, bytes) = (offsets[0] as u32, text, bytes);
        let Verbatim { first_other_kind, other_lengths, doubled_quote } = verbatim;
        for (row, (&cell, offset)) in cells.iter().zip(&mut offsets[1..]).enumerate() {
            let is_usual = cell.kind < first_other_kind && cell.len() <= BLOCK && (other_lengths >> (cell.len() % 64)) & 1 == 0;
            let Some(block) = text.get(cell.start as usize..cell.start as usize + BLOCK).filter(|_| is_usual) else { return row };
            if let Some(quote) = doubled_quote && position(simd, block, quote) < cell.len() {
                return row;
            }
            bytes[end as usize..end as usize + BLOCK].copy_from_slice(block);
            end += cell.len() as u32;
            *offset = end as i32;
        }
        cells.len()
    })
}

/// Where the byte first is in a block of at most 128, or else 128.
#[inline(always)]
fn position<S: Simd>(simd: S, block: &[u8], byte: u8) -> usize {
    let mut found = 0;
    for part in block.as_chunks().0.iter().rev() {
        found = found << 16 | u128::from(u8x16::load_array_ref(simd, part).simd_eq(byte).to_bitmask());
    }
    found.trailing_zeros() as usize
}
