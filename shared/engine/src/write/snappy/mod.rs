//! A Snappy compressor. Any reader's decompressor takes its output.
//!
//! Compressing is the largest single cost of a conversion. The usual search spends it on mispredicted branches, and on
//! waiting for each match's length before it can look for the next. This one takes a block through three stages, none of
//! which waits for its own results: `probes` looks some positions up, `matches` picks among what they found, and
//! `tokens` writes those out.

mod matches;
mod picking;
mod probes;
mod tokens;

use bytes::Bytes;
use fearless_simd::{Level, dispatch, prelude::*};

use self::matches::Matches;
use self::probes::{BEFORE, Probes};
use self::tokens::{Tokens, write_literal};
use crate::varint;

const BLOCK: usize = 2048;
/// The stages work on this many probes or matches at a time, and so run past the last of them.
const GROUP: usize = 32;
/// One entry for each of a block's probes or matches. Positions count from the block's start.
type Entries<T> = [T; BLOCK + 2 * GROUP];

/// The stages read this far before and after a page, so that they need no checks at either end.
pub(super) const LEAD: usize = BEFORE + (1 << 16);
const TRAIL: usize = 2 * BLOCK + 64;

/// What a page ends with, which tells where its repeats start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    EightByteNumbers,
    Other,
}

pub(super) struct Snappy {
    stages: Box<(Probes, Matches, Tokens)>,
    /// Used again, once the caller has dropped the last page.
    output: Bytes,
}

/// A page, and where a block of it starts.
#[derive(Clone, Copy)]
struct Block<'a> {
    /// With `LEAD` and `TRAIL`.
    padded: &'a [u8],
    page_length: usize,
    start: usize,
}

impl Snappy {
    pub fn new() -> Self {
        Self { stages: Box::new((Probes::new(), Matches::new(), Tokens::new())), output: Bytes::new() }
    }

    /// The page follows `LEAD` bytes of `buffer`, and is itself followed by padding afterwards.
    pub fn compress(&mut self, buffer: &mut Vec<u8>, content: Content) -> Bytes {
        self.compress_at(Level::new(), buffer, content)
    }

    fn compress_at(&mut self, level: Level, buffer: &mut Vec<u8>, content: Content) -> Bytes {
        let page_length = buffer.len() - LEAD;
        buffer.resize(buffer.len() + TRAIL, 0);
        let mut header = Vec::new();
        varint::write_unsigned(page_length as u128, &mut header);
        let mut output = Vec::from(std::mem::take(&mut self.output));
        output.resize(output.len().max(page_length * 7 / 6 + tokens::ROOM + header.len()), 0);
        output[..header.len()].copy_from_slice(&header);
        let first = Block { padded: buffer, page_length, start: BEFORE };
        let length = dispatch!(level, simd => self.write_blocks(simd, first, content, &mut output[header.len()..]));
        self.output = output.into();
        self.output.slice(..header.len() + length)
    }

    /// Returns the length of the output.
    #[inline(always)]
    fn write_blocks<S: Simd>(&mut self, simd: S, mut block: Block, content: Content, output: &mut [u8]) -> usize {
        let (probes, matches, tokens) = &mut *self.stages;
        probes.start_page(block.page_length);
        // Longer keys find longer matches, but miss what little there is in codes and identifiers.
        let mut key_length = if content == Content::Other { 6 } else { 5 };
        // `pending` is the first byte that the output doesn't cover yet.
        let (mut pending, mut written, mut poor_blocks) = (0, 0, 0);
        while block.start + 4 <= block.page_length {
            probes.place(simd, block, content);
            probes.look_up(simd, block, key_length);
            matches.choose(simd, block, probes, pending);
            let before = (pending, written);
            (pending, written) = tokens.write(block, matches, before, output);
            // The longer that searching has saved next to nothing, the more blocks it passes over.
            let is_poor = pending - before.0 < written - before.1 + BLOCK / 32;
            poor_blocks = if is_poor { poor_blocks + 1 } else { 0 };
            key_length = if poor_blocks < 3 { key_length } else { 5 };
            block.start = pending.max(block.start + BLOCK * (1 + poor_blocks / 2));
        }
        write_literal(&block.page()[pending..block.page_length], output, written)
    }
}

impl<'a> Block<'a> {
    /// With its padding after it.
    fn page(self) -> &'a [u8] {
        &self.padded[LEAD..]
    }

    /// From `LEAD` before the block. With a length that the compiler knows, no load from it needs a check.
    #[inline(always)]
    fn window(self) -> &'a [u8] {
        &self.padded[self.start..][..LEAD + TRAIL]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_snap_crate_reads_back_pages_of_any_length_and_repetition() {
        let (mut rng, mut snappy) = (fastrand::Rng::with_seed(1), Snappy::new());
        let edges = (BLOCK - 8..BLOCK + 40).chain(65_530..65_550).chain([140_000; 6]);
        for length in (0..700).chain(edges) {
            let (mut buffer, alphabet) = (vec![0; LEAD], rng.choice([1, 2, 20, 255]).unwrap_or(1));
            let [longest_copy, longest_literal] = [(); 2].map(|()| rng.choice([9, 40, 100, 40_000]).unwrap_or(1));
            while buffer.len() < LEAD + length {
                let start = rng.usize(LEAD - 8..buffer.len());
                buffer.extend_from_within(start..buffer.len().min(start + rng.usize(..longest_copy)));
                buffer.extend((0..rng.usize(..longest_literal)).map(|_| rng.u8(..alphabet)));
            }
            buffer.truncate(LEAD + length);
            let content = if rng.bool() { Content::Other } else { Content::EightByteNumbers };
            let compressed = snappy.compress(&mut buffer.clone(), content);
            assert_eq!(snap::raw::Decoder::new().decompress_vec(&compressed).ok().as_deref(), Some(&buffer[LEAD..]));
            // Neither earlier pages nor the CPU may change a file.
            assert_eq!(Snappy::new().compress_at(Level::baseline(), &mut buffer, content), compressed);
        }
    }

    #[test]
    fn padding_shrinks_as_well_as_the_snap_crate_shrinks_it() {
        let page: String = (0..5000).map(|number| format!("{number:<100}")).collect();
        let compressed = Snappy::new().compress(&mut [&[0; LEAD], page.as_bytes()].concat(), Content::Other);
        let theirs = snap::raw::Encoder::new().compress_vec(page.as_bytes()).unwrap_or_default();
        assert!(compressed.len() < theirs.len() * 11 / 10, "{} and {}", compressed.len(), theirs.len());
    }

    #[test]
    fn rising_bytes_are_probed_everywhere_and_still_shrink() {
        let page: Vec<u8> = (0..=255).cycle().take(100_000).collect();
        let compressed = Snappy::new().compress(&mut [&[0; LEAD], &page[..]].concat(), Content::Other);
        assert!(compressed.len() < page.len() / 15);
        assert_eq!(snap::raw::Decoder::new().decompress_vec(&compressed).ok(), Some(page));
    }
}
