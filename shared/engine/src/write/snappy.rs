//! A Snappy compressor. Any reader's decompressor takes its output.
//!
//! Compressing is the largest single cost of a conversion, and nearly all of it is mispredicted branches. This one
//! takes fewer: it looks only for longer matches, and writes the usual literal and copy without testing their sizes.

const TABLE_BITS: u32 = 14;
/// The search stops this far from the end, so that fixed-size loads and copies stay inside the input.
const MARGIN: usize = 32;
const FARTHEST: usize = u16::MAX as usize;

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap_or_default())
}

#[inline(always)]
fn slot<const HASHED: u32>(word: u64) -> usize {
    ((word << (64 - 8 * HASHED)).wrapping_mul(0x9e37_79b1_85eb_ca87) >> (64 - TABLE_BITS)) as usize
}

/// Appends the compressed form. `HASHED` bytes must agree for a match to be found.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2"))]
pub(super) fn compress<const HASHED: u32>(input: &[u8], out: &mut Vec<u8>) {
    super::rle::write_varint(input.len(), out);
    let mut end = out.len();
    out.resize(end + input.len() + input.len() / 6 + 2 * MARGIN, 0);
    let output = out.as_mut_slice();
    // The low bits of the position where each hash was last seen, which is enough to tell the distance.
    let mut table = [0u16; 1 << TABLE_BITS];
    let (mut at, mut pending) = (1, 0);
    while at + MARGIN < input.len() {
        let here = word(input, at);
        let mut distance_at = |skip: usize| {
            let position = (at + skip) as u16;
            usize::from(
                position.wrapping_sub(std::mem::replace(&mut table[slot::<HASHED>(here >> (8 * skip))], position)),
            )
        };
        let (first, second) = (distance_at(0), distance_at(1));
        let agrees = |skip: usize, distance: usize| {
            (word(input, at + skip - distance) as u32 == (here >> (8 * skip)) as u32) & (distance > 0)
        };
        let (first_agrees, second_agrees) = (agrees(0, first), agrees(1, second));
        if !(first_agrees | second_agrees) {
            // The longer nothing has matched, the less closely it looks.
            at += 2 + ((at - pending) >> 5);
            continue;
        }
        let (start, distance) = if first_agrees { (at, first) } else { (at + 1, second) };
        at = start + 4;
        loop {
            let differing = word(input, at) ^ word(input, at - distance);
            at += differing.trailing_zeros() as usize / 8;
            if differing != 0 || at + MARGIN >= input.len() {
                break;
            }
        }
        end = write_literal(input, pending, start - pending, output, end);
        end = write_copy(at - start, distance, output, end);
        pending = at;
        table[slot::<HASHED>(word(input, at - 2))] = (at - 2) as u16;
    }
    end = write_long_literal(&input[pending..], output, end);
    out.truncate(end);
}

#[inline(always)]
fn write_literal(input: &[u8], start: usize, length: usize, output: &mut [u8], end: usize) -> usize {
    if length > 16 {
        return write_long_literal(&input[start..start + length], output, end);
    }
    let room = &mut output[end..end + 17];
    room[0] = (length.wrapping_sub(1) << 2) as u8;
    room[1..].copy_from_slice(&input[start..start + 16]);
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
    debug_assert!(distance <= FARTHEST);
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
