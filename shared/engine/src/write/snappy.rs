//! A Snappy compressor. Any reader's decompressor takes its output.
//!
//! Compressing is the largest single cost of a conversion. The usual search spends it on mispredicted branches, and on
//! waiting for each match's length before it can look for the next. This one takes no branch on whether it has found
//! a match, and searches several parts of the page in turn, so that the processor overlaps their waits.

use std::hint::select_unpredictable;

use wide::u8x16;

const LANES: usize = 4;
const TABLE_BITS: u32 = 13;
/// The search stays this far from both ends, so that fixed-size loads and copies stay inside the input.
const MARGIN: usize = 24;
/// Each lane takes this many steps before its matches are written.
const STEPS: usize = 256;
/// A page shorter than this has too little history to share out.
const SHORTEST_SHARED: usize = 128 << 10;

#[derive(Clone, Copy, Default)]
struct Match {
    start: u32,
    end: u32,
    distance: u16,
}

/// The search of one part of the page.
struct Lane {
    /// The low bits of the position where each hash was last seen, which is enough to tell the distance.
    table: [u16; 1 << TABLE_BITS],
    found: [Match; STEPS],
    /// The first byte that the output doesn't cover yet, and the end of the lane's part.
    pending: usize,
    end: usize,
    output: Vec<u8>,
    written: usize,
}

#[derive(Clone, Copy)]
struct Cursor {
    at: usize,
    last_match: usize,
    count: usize,
}

/// `at` is always in range. Clamping it anyway costs less than the bounds check that it removes.
#[inline(always)]
fn bytes<const LENGTH: usize>(input: &[u8], at: usize) -> [u8; LENGTH] {
    debug_assert!(at + 16 <= input.len());
    input[at.min(input.len() - 16)..].first_chunk().copied().unwrap_or([0; LENGTH])
}

#[inline(always)]
fn agreeing(input: &[u8], at: usize, distance: usize) -> usize {
    let same = u8x16::from_array(bytes(input, at)).simd_eq(u8x16::from_array(bytes(input, at - distance)));
    same.to_bitmask().trailing_ones() as usize
}

/// Appends the compressed form.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) {
    super::rle::write_varint(input.len(), out);
    if input.len() < SHORTEST_SHARED { search::<1>(input, out) } else { search::<LANES>(input, out) }
}

#[inline(always)]
fn search<const COUNT: usize>(input: &[u8], out: &mut Vec<u8>) {
    if input.len() < MARGIN {
        let mut literal = [0; 2 * MARGIN];
        let end = write_long_literal(input, &mut literal, 0);
        return out.extend_from_slice(&literal[..end]);
    }
    let mut lanes: [Lane; COUNT] =
        std::array::from_fn(|lane| Lane::new(input.len() * lane / COUNT, input.len() * (lane + 1) / COUNT));
    let mut cursors = lanes.each_ref().map(|lane| Cursor { at: lane.pending + 1, last_match: lane.pending, count: 0 });
    let limits = lanes.each_ref().map(|lane| lane.end.saturating_sub(MARGIN));
    while (0..COUNT).any(|lane| cursors[lane].at < limits[lane]) {
        for _ in 0..STEPS {
            // Written out, so that the cursors stay in registers.
            macro_rules! step {
                ($($lane:literal)*) => {$(
                    if $lane < COUNT && cursors[$lane % COUNT].at < limits[$lane % COUNT] {
                        lanes[$lane % COUNT].step(input, &mut cursors[$lane % COUNT], limits[$lane % COUNT]);
                    }
                )*};
            }
            step!(0 1 2 3);
        }
        for (lane, cursor) in lanes.iter_mut().zip(&mut cursors) {
            lane.write_matches(input, std::mem::take(&mut cursor.count));
        }
    }
    for mut lane in lanes {
        let end = write_long_literal(&input[lane.pending..lane.end], &mut lane.output, lane.written);
        out.extend_from_slice(&lane.output[..end]);
    }
}

impl Lane {
    fn new(start: usize, end: usize) -> Self {
        let output = vec![0; (end - start) * 7 / 6 + 2 * MARGIN];
        Self { table: [start as u16; _], found: [Match::default(); _], pending: start, end, output, written: 0 }
    }

    /// Remembers two positions and looks for a match at the first. One that starts a byte earlier is found when it is
    /// written.
    #[inline(always)]
    fn step(&mut self, input: &[u8], cursor: &mut Cursor, limit: usize) {
        let at = cursor.at;
        let here = u64::from_le_bytes(bytes(input, at));
        let slot = |word: u64| (word.wrapping_mul(0x9e37_79b1_85eb_ca87 << 24) >> (64 - TABLE_BITS)) as usize;
        let distance = (at as u16).wrapping_sub(std::mem::replace(&mut self.table[slot(here)], at as u16));
        self.table[slot(here >> 8)] = (at + 1) as u16;
        let mut length = agreeing(input, at, distance.into());
        if length == 16 {
            length = extend(input, at, distance.into(), limit);
        }
        let is_match = length >= 4;
        self.found[cursor.count % STEPS] = Match { start: at as u32, end: (at + length) as u32, distance };
        cursor.count += usize::from(is_match);
        // The longer nothing has matched, the less closely it looks.
        cursor.at += select_unpredictable(is_match, length, 2 + ((at - cursor.last_match) >> 5));
        cursor.last_match = select_unpredictable(is_match, cursor.at, cursor.last_match);
    }

    #[inline(always)]
    fn write_matches(&mut self, input: &[u8], count: usize) {
        let (mut pending, mut written) = (self.pending, self.written);
        for found in &self.found[..count] {
            let (mut start, end, distance) = (found.start as usize, found.end as usize, usize::from(found.distance));
            if let Some(before) = start.checked_sub(distance + 8) {
                let differing = u64::from_le_bytes(bytes(input, before)) ^ u64::from_le_bytes(bytes(input, start - 8));
                start = pending.max(start - differing.leading_zeros() as usize / 8);
            }
            written = write_literal(input, pending, start - pending, &mut self.output, written);
            written = write_copy(end - start, distance, &mut self.output, written);
            pending = end;
        }
        (self.pending, self.written) = (pending, written);
    }
}

/// The length of a match of at least sixteen bytes. A position that has found itself has none.
#[inline(never)]
fn extend(input: &[u8], start: usize, distance: usize, limit: usize) -> usize {
    if distance == 0 {
        return 0;
    }
    let mut at = start + 16;
    while at < limit {
        let length = agreeing(input, at, distance);
        at += length;
        if length < 16 {
            break;
        }
    }
    at - start
}

#[inline(always)]
fn write_literal(input: &[u8], start: usize, length: usize, output: &mut [u8], end: usize) -> usize {
    if length > 16 {
        return write_long_literal(&input[start..start + length], output, end);
    }
    let room = &mut output[end..end + 17];
    room[0] = (length.wrapping_sub(1) << 2) as u8;
    room[1..].copy_from_slice(&bytes::<16>(input, start));
    end + length + usize::from(length > 0)
}

fn write_long_literal(literal: &[u8], output: &mut [u8], end: usize) -> usize {
    let Some(coded) = literal.len().checked_sub(1) else { return end };
    let length_bytes = if coded < 60 { 0 } else { super::rle::bit_width(coded).div_ceil(8) };
    output[end] = (if coded < 60 { coded } else { 59 + length_bytes } << 2) as u8;
    output[end + 1..end + 5].copy_from_slice(&(coded as u32).to_le_bytes());
    let start = end + 1 + length_bytes;
    output[start..start + literal.len()].copy_from_slice(literal);
    start + literal.len()
}

#[inline(always)]
fn write_copy(mut length: usize, distance: usize, output: &mut [u8], mut end: usize) -> usize {
    let far = |length: usize| (length - 1) << 2 | 2 | distance << 8;
    // Sixty at a time never leaves fewer than the four bytes that the near form needs.
    while length > 64 {
        output[end..end + 4].copy_from_slice(&(far(60) as u32).to_le_bytes());
        (length, end) = (length - 60, end + 3);
    }
    let is_near = (length < 12) & (distance < 2048);
    let near = (length - 4) << 2 | 1 | (distance >> 8) << 5 | (distance & 0xff) << 8;
    output[end..end + 4]
        .copy_from_slice(&(std::hint::select_unpredictable(is_near, near, far(length)) as u32).to_le_bytes());
    end + 3 - usize::from(is_near)
}
