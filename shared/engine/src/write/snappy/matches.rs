//! Picks, among the matches that a block's probes found, those that each cover at least four new bytes.

use fearless_simd::{i16x32, prelude::*, u16x32};

use super::picking::pick;
use super::probes::{AFTER, BEFORE, Probes, agreement};
use super::{BLOCK, Block, Entries, GROUP};

/// The shortest copy that Snappy has.
const SHORTEST: i16 = 4;
/// Keeps positions within 16 bits.
const FARTHEST_END: usize = 8 * BLOCK;
/// If the last match ended further than this before the block, it is said to have ended here.
pub(super) const EARLIEST_END: i16 = -64;

#[repr(C, align(64))]
pub(super) struct Matches {
    /// For each probe. One that found nothing ends at `EARLIEST_END`.
    found_starts: Entries<i16>,
    found_ends: Entries<i16>,
    /// A match may start inside the one before it.
    pub starts: Entries<i16>,
    /// One more than the matches, since the first is that of an earlier block.
    pub ends: Entries<i16>,
    pub distances: Entries<u16>,
    pub count: usize,
}

impl Matches {
    pub fn new() -> Self {
        Self { found_starts: [0; _], found_ends: [0; _], starts: [0; _], ends: [0; _], distances: [0; _], count: 0 }
    }

    /// `pending` is the page's first byte that no match covers yet.
    #[inline(always)]
    pub fn choose<S: Simd>(&mut self, simd: S, block: Block, probes: &Probes, pending: usize) {
        let (count, limit) = (probes.count.min(BLOCK), (block.page_length - block.start).min(FARTHEST_END));
        self.measure(probes, count, limit as i16);
        self.lengthen(simd, block, probes, count, limit);
        self.ends[0] = -((block.start - pending).min(-EARLIEST_END as usize) as i16);
        let (mut taken, mut covered) = (0, i16x32::splat(simd, self.ends[0]));
        for first in (0..count).step_by(GROUP) {
            let (starts, ends) = (group(simd, &self.found_starts, first), group(simd, &self.found_ends, first));
            // Two bytes of literal cost no more than the copy that would spare them.
            let is_outdone = group(simd, &self.found_starts, first + 1).simd_le(starts + 2)
                & group(simd, &self.found_ends, first + 1).simd_gt(ends);
            let ends = is_outdone.select(i16x32::splat(simd, EARLIEST_END), ends);
            let reached = running_max(ends).max(covered);
            let is_taken = ends.simd_ge(covered.slide::<{ GROUP - 1 }>(reached) + SHORTEST);
            covered = i16x32::splat(simd, reached[GROUP - 1]);
            let (wanted, to) = (is_taken.to_bitmask() as u32, taken % BLOCK);
            let distances = u16x32::from_slice(simd, &probes.distances[first..][..GROUP]).cast_signed();
            pick(wanted, starts, &mut self.starts[to..]);
            pick(wanted, ends, &mut self.ends[to + 1..]);
            pick(wanted, distances, bytemuck::cast_slice_mut(&mut self.distances[to..]));
            taken += wanted.count_ones() as usize;
        }
        self.count = taken;
    }

    /// How far each probe's bytes agree, either way.
    #[inline(always)]
    fn measure(&mut self, probes: &Probes, count: usize, limit: i16) {
        // Unlike a count of bits, a float's exponent comes in every vector unit.
        let highest_bit = |bits: u32| ((bits as i32 as f32).to_bits() >> 23) as i16 - 127;
        for first in (0..count).step_by(GROUP) {
            for probe in first..first + GROUP {
                let (at, agreement) = (probes.positions[probe], probes.agreements[probe]);
                let differing = !(agreement >> BEFORE);
                let end = at.wrapping_add(highest_bit(differing & differing.wrapping_neg())).min(limit);
                // A position can find itself, 64 KiB ago.
                let is_match = (end.wrapping_sub(at) >= SHORTEST) & (probes.distances[probe] != 0);
                self.found_ends[probe] = if is_match { end } else { EARLIEST_END };
                self.found_starts[probe] = at.wrapping_sub(BEFORE as i16 - highest_bit((!agreement & 0xff) << 1 | 1));
            }
        }
        self.found_ends[count..][..=GROUP].fill(EARLIEST_END);
    }

    /// Follows the matches that go on past what their probe compared, unless an earlier one has gone as far.
    #[inline(always)]
    fn lengthen<S: Simd>(&mut self, simd: S, block: Block, probes: &Probes, count: usize, limit: usize) {
        let mut reached = 0;
        for first in (0..count).step_by(GROUP) {
            let ends = group(simd, &self.found_ends, first);
            let is_long = (ends - group(simd, &probes.positions, first)).simd_eq(AFTER as i16);
            let mut left = (is_long & ends.simd_gt(reached)).to_bitmask();
            while left != 0 {
                let probe = first + left.trailing_zeros() as usize;
                let (mut end, mut more) = (self.found_ends[probe] as usize, 32);
                while more == 32 && end < limit {
                    more = agreement(simd, block.page(), block.start + end, probes.distances[probe].into())
                        .trailing_ones();
                    end += more as usize;
                }
                reached = end.min(limit) as i16;
                self.found_ends[probe] = reached;
                left &= ends.simd_gt(reached).to_bitmask();
            }
        }
    }
}

#[inline(always)]
fn group<S: Simd>(simd: S, entries: &Entries<i16>, first: usize) -> i16x32<S> {
    i16x32::from_slice(simd, &entries[first..][..GROUP])
}

#[inline(always)]
fn running_max<S: Simd>(mut ends: i16x32<S>) -> i16x32<S> {
    ends = ends.max(ends.shift_elements_right::<1>(EARLIEST_END));
    ends = ends.max(ends.shift_elements_right::<2>(EARLIEST_END));
    ends = ends.max(ends.shift_elements_right::<4>(EARLIEST_END));
    ends = ends.max(ends.shift_elements_right::<8>(EARLIEST_END));
    ends.max(ends.shift_elements_right::<16>(EARLIEST_END))
}
