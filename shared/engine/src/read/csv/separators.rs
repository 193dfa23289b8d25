//! Finds the delimiters and line breaks that are outside quotes, 64 bytes at a time.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use super::record::Syntax;
use crate::read::simd::{block_at, running_parity};

#[derive(Clone, Copy)]
pub(super) struct Separators {
    syntax: Syntax,
    at: usize,
    /// The positions written so far, and how many of them are line breaks.
    pub count: usize,
    pub line_breaks: usize,
    pub has_quotes: bool,
    pub has_doubled_quotes: bool,
    /// All ones while a quote is open.
    inside: u64,
    /// Whether the last block ended with a separator, a closing quote and a carriage return.
    after_separator: u64,
    after_close: u64,
    after_return: u64,
    /// How many groups of sixteen positions to write for each block.
    groups: usize,
}

impl Separators {
    /// Starts at a record, with `count` positions written already.
    pub fn new(syntax: Syntax, at: usize, count: usize) -> Self {
        let (line_breaks, has_quotes, has_doubled_quotes, inside, after_close, after_return) = Default::default();
        Self {
            syntax,
            at,
            count,
            line_breaks,
            has_quotes,
            has_doubled_quotes,
            inside,
            after_separator: 1,
            after_close,
            after_return,
            groups: 1,
        }
    }

    /// Writes the positions in the next `length` bytes, and rubbish after them. Returns false if it has come to the
    /// end, or to a quote or carriage return that is out of place.
    pub fn find(&mut self, text: &[u8], length: usize, ends: &mut Vec<u32>) -> bool {
        dispatch!(Level::new(), simd => {
            // A copy can stay in registers.
            let mut copy = *self;
            let has_more = copy.find_with(simd, text, length, ends);
            *self = copy;
            has_more
        })
    }

    #[inline(always)]
    fn find_with<S: Simd>(&mut self, simd: S, text: &[u8], length: usize, ends: &mut Vec<u32>) -> bool {
        let (start, end) = (self.at, text.len().min(self.at + length));
        self.groups = (self.groups - 1).max(1);
        for base in (start..end).step_by(64) {
            let block = u8x64::load_array(simd, block_at(text, base));
            let mut delimiters = block.simd_eq(self.syntax.delimiter).to_bitmask();
            let (mut breaks, mut returns) = (block.simd_eq(b'\n').to_bitmask(), block.simd_eq(b'\r').to_bitmask());
            let quotes = block.simd_eq(self.syntax.quote).to_bitmask();
            let mut misplaced = 0;
            self.has_quotes |= quotes != 0;
            if self.has_quotes {
                let quoted = running_parity(quotes) ^ self.inside;
                self.inside = ((quoted as i64) >> 63) as u64;
                (delimiters, breaks, returns) = (delimiters & !quoted, breaks & !quoted, returns & !quoted);
                let after_close = after(quotes & !quoted, &mut self.after_close);
                self.has_doubled_quotes |= after_close & quotes != 0;
                let field_starts = ((delimiters | breaks) << 1) | self.after_separator;
                misplaced = (quotes & quoted & !(field_starts | after_close))
                    | (after_close & !(delimiters | breaks | returns | quotes));
            }
            misplaced |= after(returns, &mut self.after_return) & !breaks;
            if misplaced != 0 {
                let before = misplaced.wrapping_sub(1) & !misplaced;
                self.write(simd, base, delimiters & before, breaks & before, ends);
                return false;
            }
            self.after_separator = (delimiters | breaks) >> 63;
            self.write(simd, base, delimiters, breaks, ends);
        }
        self.at = end;
        end < text.len()
    }

    #[inline(always)]
    fn write<S: Simd>(&mut self, simd: S, base: usize, delimiters: u64, breaks: u64, ends: &mut Vec<u32>) {
        if ends.len() < self.count + 64 {
            ends.resize(self.count + 1024, 0);
        }
        let found = (delimiters | breaks).count_ones() as usize;
        let offsets = u8x64::from_fn(simd, |offset| offset as u8)
            .compress(mask8x64::from_bitmask(simd, delimiters | breaks))
            .to_array();
        // Writing as many positions as busy blocks have, wanted or not, avoids a mispredicted branch for each block.
        self.groups = self.groups.max(found.div_ceil(16));
        let groups = ends[self.count..][..64].as_chunks_mut::<16>().0.iter_mut().zip(offsets.as_chunks::<16>().0);
        for (ends, offsets) in groups.take(self.groups) {
            for (end, offset) in ends.iter_mut().zip(offsets) {
                *end = base as u32 + u32::from(*offset);
            }
        }
        self.count += found;
        self.line_breaks += breaks.count_ones() as usize;
    }
}

/// Shifts a block's bits to the following byte, carrying the last into the next block.
#[inline(always)]
fn after(bits: u64, carry: &mut u64) -> u64 {
    (bits << 1) | std::mem::replace(carry, bits >> 63)
}
