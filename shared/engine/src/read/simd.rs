//! Finds bytes many at a time, with the widest vectors that the CPU has.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x32, u8x64};

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, text: &[u8], at: usize) -> Option<u8x32<S>> {
    // Positions fit in 32 bits, and saying so saves the check for overflow.
    let at = at as u32 as usize;
    Some(u8x32::from_slice(simd, text.get(at..at + 32)?))
}

/// Past the end of the text, the block holds a byte that UTF-8 never uses.
#[inline(always)]
pub(super) fn block_at(text: &[u8], at: usize) -> [u8; 64] {
    let rest = &text[at..];
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0xff; 64];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

/// Bit `n` of the result is the parity of bits `0..=n`.
#[inline(always)]
pub(super) fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ (bits << shift))
}

/// Appends the block's bytes whose bits are set.
#[inline(always)]
pub(super) fn append_kept<S: Simd>(block: u8x64<S>, kept: u64, out: &mut Vec<u8>) {
    let end = out.len() + kept.count_ones() as usize;
    out.extend_from_slice(block.compress(mask8x64::from_bitmask(block.simd, kept)).as_slice());
    out.truncate(end);
}

/// Appends the text of a quoted CSV field, in which every quote is doubled.
pub(crate) fn write_undoubled(text: &[u8], quote: u8, out: &mut Vec<u8>) {
    let mut in_pair = 0;
    dispatch!(Level::new(), simd => for at in (0..text.len()).step_by(64) {
        let block = u8x64::load_array(simd, block_at(text, at));
        let quotes = block.simd_eq(quote).to_bitmask();
        let open = running_parity(quotes) ^ in_pair;
        in_pair = ((open as i64) >> 63) as u64;
        append_kept(block, (open | !quotes) & u64::MAX >> 64usize.saturating_sub(text.len() - at), out);
    })
}

pub(super) fn count(text: &[u8], byte: u8) -> usize {
    let (blocks, rest) = text.as_chunks();
    let mut count = rest.iter().filter(|&&other| other == byte).count();
    dispatch!(Level::new(), simd => for block in blocks {
        count += u8x64::load_array_ref(simd, block).simd_eq(byte).to_bitmask().count_ones() as usize;
    });
    count
}
