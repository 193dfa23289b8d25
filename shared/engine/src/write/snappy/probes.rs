//! Looks up about a quarter of a block's positions, to find where their bytes last stood.
//!
//! The bytes themselves choose the positions, so a repeat is probed at the same places as its original, and only those
//! need be remembered.

use std::hint::select_unpredictable;

use fearless_simd::{i16x32, prelude::*, u8x32, u8x64};

use super::picking::pick;
use super::{BLOCK, Block, Content, Entries, LEAD};
use crate::write::rle::bit_width;

const MOST_TABLE_BITS: usize = 15;
const NO_SLOT: usize = 1 << MOST_TABLE_BITS;
/// A probe compares this many bytes before its position, and this many from it on.
pub(super) const BEFORE: usize = 8;
pub(super) const AFTER: usize = 24;
/// Numbers repeat their low bytes, as prices do, or their high ones, as counts and times do.
const LOW_AND_HIGH_BYTES: u64 = u64::from_le_bytes([1 | 1 << 3; 8]);

#[repr(C, align(64))]
pub(super) struct Probes {
    pub positions: Entries<i16>,
    pub distances: Entries<u16>,
    /// One bit for each byte compared, set where it equals the byte that distance back.
    pub agreements: Entries<u32>,
    /// The low bits of the position where each hash was last seen, which is enough to tell the distance.
    table: [u16; NO_SLOT + 1],
    table_bits: usize,
    /// Whether any probe may lie inside a run of one byte.
    has_runs: bool,
    pub count: usize,
}

impl Probes {
    pub fn new() -> Self {
        Self {
            positions: [0; _],
            distances: [0; _],
            agreements: [0; _],
            table: [0; _],
            table_bits: 0,
            has_runs: false,
            count: 0,
        }
    }

    /// No position before `BEFORE` is ever found, so no match reaches back out of the page.
    pub fn start_page(&mut self, length: usize) {
        self.table_bits = bit_width(length).min(MOST_TABLE_BITS);
        self.table[..1 << self.table_bits].fill(BEFORE as u16);
    }

    #[inline(always)]
    pub fn place<S: Simd>(&mut self, simd: S, block: Block, content: Content) {
        let (window, left, mut count, mut runs) = (block.window(), block.page_length - block.start, 0, 0);
        for first in (0..BLOCK.min(left)).step_by(64) {
            let (chosen, in_runs) = match content {
                Content::EightByteNumbers => (LOW_AND_HIGH_BYTES.rotate_left(left as u32 % 8), 0),
                Content::Other => low_points(simd, &window[LEAD + first - 1..]),
            };
            runs |= in_runs;
            for half in [0, 32] {
                let (wanted, positions) = ((chosen >> half) as u32, i16x32::from_fn(simd, |lane| lane as i16));
                pick(wanted, positions + (first + half) as i16, &mut self.positions[count % BLOCK..]);
                count += wanted.count_ones() as usize;
            }
        }
        (self.count, self.has_runs) = (count, runs != 0);
    }

    #[inline(always)]
    pub fn look_up<S: Simd>(&mut self, simd: S, block: Block, key_length: u32) {
        let (window, multiplier) = (block.window(), 0x9e37_79b1_85eb_ca87u64 << (64 - 8 * key_length));
        let (slots, has_runs) = ((1 << self.table_bits) - 1, self.has_runs);
        for probe in 0..self.count.min(BLOCK) {
            let offset = self.positions[probe] as usize % BLOCK;
            let (at, position) = (LEAD + offset, (block.start + offset) as u16);
            let key = u64::from_le_bytes(window[at..].first_chunk().copied().unwrap_or_default());
            let slot = (key.wrapping_mul(multiplier) >> (64 - MOST_TABLE_BITS)) as usize & slots;
            let distance = position.wrapping_sub(self.table[slot]);
            // A run is remembered by its first byte, so that the next like it can match what follows it too.
            let is_in_run = has_runs && window[at - 1..at + 3] == window[at..at + 4];
            self.table[select_unpredictable(is_in_run, NO_SLOT, slot)] = position;
            self.distances[probe] = distance;
            self.agreements[probe] = agreement(simd, window, at - BEFORE, distance.into());
        }
    }
}

/// For each of 64 bytes after the first, whether it differs from the one before and is the least of the four that
/// it starts. In prose, these are mostly the spaces. Also returns which bytes lie inside runs.
#[inline(always)]
fn low_points<S: Simd>(simd: S, text: &[u8]) -> (u64, u64) {
    let (previous, own, fourth) = (bytes_at(simd, text, 0), bytes_at(simd, text, 1), bytes_at(simd, text, 4));
    let is_least = own.simd_le(bytes_at(simd, text, 2).min(bytes_at(simd, text, 3)).min(fourth)).to_bitmask();
    let repeats = own.simd_eq(previous).to_bitmask();
    let in_runs = is_least & repeats & (own.simd_eq(fourth) & own.simd_eq(bytes_at(simd, text, 2))).to_bitmask();
    // A run repeats itself from its second byte on. The first of the 64 counts too, for the sake of long runs.
    ((is_least & !repeats) | (in_runs & !(repeats << 1)) | 1, in_runs)
}

#[inline(always)]
fn bytes_at<S: Simd>(simd: S, text: &[u8], at: usize) -> u8x64<S> {
    u8x64::from_slice(simd, &text[at..at + 64])
}

#[inline(always)]
pub(super) fn agreement<S: Simd>(simd: S, text: &[u8], at: usize, distance: usize) -> u32 {
    let (here, there) = (&text[at..][..32], &text[at - distance..][..32]);
    u8x32::from_slice(simd, here).simd_eq(u8x32::from_slice(simd, there)).to_bitmask() as u32
}
