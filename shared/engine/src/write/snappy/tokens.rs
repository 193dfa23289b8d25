//! Writes each match as Snappy spells it: the literal bytes before it, if any, and then a copy.

use super::matches::{EARLIEST_END, Matches};
use super::{BLOCK, Block, Entries, GROUP, LEAD};
use crate::write::rle::bit_width;

/// A usual match has no more literal bytes than this, and needs only one copy.
const SHORT_LITERAL: usize = 32;
const LONGEST_COPY: u16 = 64;
/// Writing needs this much of the output beyond its end.
pub(super) const ROOM: usize = 260;

#[repr(C, align(64))]
pub(super) struct Tokens {
    /// For each match, its copy. The last byte is the length of that and the literal, or zero if the match is unusual.
    copies: Entries<u32>,
    /// With the tag.
    literal_lengths: Entries<u8>,
}

impl Tokens {
    pub fn new() -> Self {
        Self { copies: [0; _], literal_lengths: [0; _] }
    }

    /// Takes and returns the page's first byte that isn't covered, and the end of the output.
    #[inline(always)]
    pub fn write(
        &mut self,
        block: Block,
        matches: &Matches,
        (pending, mut written): (usize, usize),
        output: &mut [u8],
    ) -> (usize, usize) {
        let count = matches.count.min(BLOCK);
        self.spell(matches, count);
        let text = &block.window()[LEAD - -EARLIEST_END as usize..];
        let end_before = |index: usize| if index == 0 { pending } else { block.start + matches.ends[index] as usize };
        for index in 0..count {
            let (copy, literal_length) = (self.copies[index], self.literal_lengths[index]);
            if copy >> 24 == 0 {
                std::hint::cold_path();
                let start = block.start.wrapping_add_signed(matches.starts[index].into()).max(end_before(index));
                written = write_literal(&block.page()[end_before(index)..start], output, written);
                written = write_copies(end_before(index + 1) - start, matches.distances[index], output, written);
                continue;
            }
            let (room, from) = (&mut output[written..written + ROOM], (matches.ends[index] - EARLIEST_END) as usize);
            room[0] = literal_length.wrapping_sub(2) << 2;
            room[1..=SHORT_LITERAL].copy_from_slice(&text[from % (2 * BLOCK)..][..SHORT_LITERAL]);
            room[literal_length.into()..][..4].copy_from_slice(&copy.to_le_bytes());
            written += (copy >> 24) as usize;
        }
        (end_before(count), written)
    }

    /// The entries after the last match hold rubbish, whose sums may wrap.
    #[inline(always)]
    fn spell(&mut self, matches: &Matches, count: usize) {
        for first in (0..count).step_by(GROUP) {
            for index in first..first + GROUP {
                let (previous, end, distance) =
                    (matches.ends[index], matches.ends[index + 1], matches.distances[index]);
                let start = matches.starts[index].max(previous);
                let (literal, copied) = (start.wrapping_sub(previous) as u16, end.wrapping_sub(start) as u16);
                let ((tag, copy_length), literal_length) =
                    (tag_of(copied, distance), literal.wrapping_add(u16::from(literal > 0)));
                let is_usual = (literal <= SHORT_LITERAL as u16) & (copied <= LONGEST_COPY);
                let length = if is_usual { literal_length + copy_length } else { 0 };
                self.copies[index] =
                    u32::from(tag & 0xff | distance << 8) | u32::from(distance >> 8 | length << 8) << 16;
                self.literal_lengths[index] = literal_length as u8;
            }
        }
    }
}

/// A copy's first byte, and how many it has. The others are the low ones of its distance.
#[inline(always)]
fn tag_of(length: u16, distance: u16) -> (u16, u16) {
    let is_near = (length < 12) & (distance < 2048);
    let (near, far) = (length.wrapping_sub(4) << 2 | 1 | (distance >> 8) << 5, length.wrapping_sub(1) << 2 | 2);
    (if is_near { near } else { far }, 3 - u16::from(is_near))
}

/// Returns the end of the output.
pub(super) fn write_literal(literal: &[u8], output: &mut [u8], end: usize) -> usize {
    let Some(coded) = literal.len().checked_sub(1) else { return end };
    let length_bytes = if coded < 60 { 0 } else { bit_width(coded).div_ceil(8) };
    output[end] = (if coded < 60 { coded } else { 59 + length_bytes } << 2) as u8;
    output[end + 1..end + 5].copy_from_slice(&(coded as u32).to_le_bytes());
    let start = end + 1 + length_bytes;
    output[start..start + literal.len()].copy_from_slice(literal);
    start + literal.len()
}

fn write_copies(mut length: usize, distance: u16, output: &mut [u8], mut end: usize) -> usize {
    while length > 0 {
        // Sixty at a time never leaves fewer than the four bytes that a copy needs.
        let copied = if length > LONGEST_COPY.into() { 60 } else { length };
        let (tag, copy_length) = tag_of(copied as u16, distance);
        output[end] = tag as u8;
        output[end + 1..end + 3].copy_from_slice(&distance.to_le_bytes());
        (length, end) = (length - copied, end + usize::from(copy_length));
    }
    end
}
