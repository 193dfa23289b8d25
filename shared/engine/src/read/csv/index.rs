//! Finds the end of every field in a chunk.
//!
//! Regular records are indexed 64 bytes at a time. The first irregular one (a stray quote, another width, a blank)
//! goes to `record`, and the fast loop resumes after it.

use std::ops::Range;

use super::CsvDecoder;
use super::record::{Flaw, end_of_line};
use crate::read::simd::Block;
use crate::read::{BadRecord, MOST_CELLS, Split, Unsplit};

/// Files that are joined end to end bring their marks with their headers.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Index {
    pub width: usize,
    pub spans: Vec<Range<u32>>,
    /// `width` positions for each record.
    pub ends: Vec<u32>,
    pub has_quotes: bool,
    pub has_doubled_quotes: bool,
}

impl Index {
    pub fn build(decoder: &CsvDecoder, input: Unsplit) -> (Split, Self) {
        let width = (decoder.spellings.len() + usize::from(decoder.trailing_delimiter)).max(1);
        let ends = Vec::with_capacity(input.text.len().min(MOST_CELLS) / 3);
        let mut index = Self { width, spans: Vec::new(), ends, has_quotes: false, has_doubled_quotes: false };
        let most_rows = (MOST_CELLS / input.known_leaves.max(width)).max(1);
        let mut split = Split::default();
        let mut fields = Vec::new();
        loop {
            split.consumed = index_regular(&mut index, decoder, input.text, split.consumed, most_rows);
            if split.consumed == input.text.len() {
                break;
            }
            split.stopped_early = index.spans.len() + split.bad.len() * 8 >= most_rows;
            if split.stopped_early || index.add_irregular(decoder, input, &mut split, &mut fields).is_err() {
                break;
            }
        }
        (split, index)
    }

    /// Takes, passes over or rejects one record. Fails if it needs more text to tell which.
    fn add_irregular(
        &mut self,
        decoder: &CsvDecoder,
        input: Unsplit,
        split: &mut Split,
        ends: &mut Vec<u32>,
    ) -> Result<(), Flaw> {
        let (text, start, syntax) = (input.text, split.consumed, decoder.syntax);
        let mut reject = |end: usize, reason: String| {
            split.bad.push(BadRecord { span: start as u32..end as u32, column: None, reason });
        };
        let next = match syntax.split_record(text, start, input.is_last, ends) {
            Ok(next) => next,
            Err(Flaw::Incomplete) => return Err(Flaw::Incomplete),
            Err(flaw) => {
                // Only this line is given up, so that one bad quote can't swallow the records after it.
                let (end, next) = end_of_line(text, start, input.is_last)?;
                if flaw == Flaw::UnclosedQuote && !input.is_last && !self.gives_up_on_quote(decoder, input, next, ends)
                {
                    return Err(Flaw::Incomplete);
                }
                reject(
                    end,
                    "a quoted field doesn't close where it should; a quote inside one must be doubled, not escaped \
                     with a backslash, and if quotes are plain text, set `read.quote: none`"
                        .into(),
                );
                split.consumed = next;
                return Ok(());
            }
        };
        let end = ends.last().map_or(start, |&end| end as usize);
        let (line, named) = (&text[start..end], decoder.spellings.len());
        let ends_empty = line.last() == Some(&syntax.delimiter);
        let fields = ends.len() - usize::from(decoder.trailing_delimiter && ends_empty);
        if syntax.is_blank(line) {
        } else if line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line) == decoder.header_line {
            reject(end, "repeats the header".into());
        } else if fields != named {
            reject(end, format!("has {fields} field(s), not {named}"));
        } else {
            ends.resize(self.width, end as u32);
            self.ends.extend_from_slice(ends);
            self.spans.push(start as u32..end as u32);
            self.has_quotes |= line.contains(&syntax.quote);
            self.has_doubled_quotes |= self.has_quotes;
        }
        split.consumed = next;
        Ok(())
    }

    /// A quote that stays open past the record limit was a mistake if ordinary records follow its line.
    fn gives_up_on_quote(&self, decoder: &CsvDecoder, input: Unsplit, next_line: usize, ends: &mut Vec<u32>) -> bool {
        (input.text.len() - next_line) as u64 > input.context.rules.limits.record_size.as_u64() / 2
            && self.width > 1
            && decoder.syntax.split_record(input.text, next_line, false, ends).is_ok()
            && ends.len() == self.width
    }
}

/// Bit `n` of the result is the parity of bits `0..=n`.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

/// Shifts a block's bits to the following byte, carrying the last into the next block.
#[inline(always)]
fn after(bits: u64, carry: &mut u64) -> u64 {
    (bits << 1) | std::mem::replace(carry, bits >> 63)
}

/// Returns the start of the first record that it didn't take.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+popcnt+lzcnt"))]
fn index_regular(index: &mut Index, decoder: &CsvDecoder, text: &[u8], start: usize, most_rows: usize) -> usize {
    let (syntax, width) = (decoder.syntax, index.width);
    let mut row_start = start;
    let (mut count, mut groups) = (index.ends.len(), 1);
    let (mut inside, mut boundary_carry, mut close_carry, mut return_carry) = (0u64, 1, 0, 0);
    'blocks: for base in (start..text.len()).step_by(64) {
        let block = Block::at(text, base);
        let (mut delimiters, mut newlines, mut returns) =
            (block.find(syntax.delimiter), block.find(b'\n'), block.find(b'\r'));
        let quotes = block.find(syntax.quote);
        let mut irregular = 0;
        if quotes | inside | close_carry != 0 {
            index.has_quotes = true;
            let quoted = running_parity(quotes) ^ inside;
            inside = ((quoted as i64) >> 63) as u64;
            (delimiters, newlines, returns) = (delimiters & !quoted, newlines & !quoted, returns & !quoted);
            let after_close = after(quotes & !quoted, &mut close_carry);
            index.has_doubled_quotes |= after_close & quotes != 0;
            let field_starts = ((delimiters | newlines) << 1) | boundary_carry;
            irregular = (quotes & quoted & !(field_starts | after_close))
                | (after_close & !(delimiters | newlines | returns | quotes));
        }
        let separators = delimiters | newlines;
        boundary_carry = separators >> 63;
        irregular |= after(returns, &mut return_carry) & !newlines;

        if index.ends.len() < count + 64 {
            index.ends.resize(count + 1024, 0);
        }
        // Writing as many positions as busy blocks have, wanted or not, avoids a mispredicted branch for each block.
        let found = separators.count_ones() as usize;
        groups = (groups - usize::from((base - start).is_multiple_of(8192))).max(found.div_ceil(4)).max(1);
        let mut bits = separators;
        for group in index.ends[count..count + 64].as_chunks_mut::<4>().0.iter_mut().take(groups) {
            for end in group {
                *end = base as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
        }
        newlines &= irregular.wrapping_sub(1) & !irregular;
        while newlines != 0 {
            let newline = base + newlines.trailing_zeros() as usize;
            let fields = count + (separators & (newlines ^ (newlines - 1))).count_ones() as usize;
            let end = newline - usize::from(newline > row_start && text[newline - 1] == b'\r');
            let line = &text[row_start..end];
            if fields != (index.spans.len() + 1) * width
                || index.spans.len() >= most_rows
                || line.starts_with(BYTE_ORDER_MARK)
                || line
                    .first()
                    .is_none_or(|&first| (first <= b' ' || first == syntax.delimiter) && syntax.is_blank(line))
                || (decoder.trailing_delimiter && line.last() != Some(&syntax.delimiter))
                || (line.len() == decoder.header_line.len() && *line == *decoder.header_line)
            {
                break 'blocks;
            }
            index.ends[fields - 1] = end as u32;
            index.spans.push(row_start as u32..end as u32);
            row_start = newline + 1;
            newlines &= newlines - 1;
        }
        count += found;
        if irregular != 0 || count > (index.spans.len() + 1) * width {
            break;
        }
    }
    index.ends.truncate(index.spans.len() * width);
    row_start
}
