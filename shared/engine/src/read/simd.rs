//! Finds bytes many at a time, with the widest vectors that the CPU has.

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u8x64};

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

pub(super) fn count(text: &[u8], byte: u8) -> usize {
    let (blocks, rest) = text.as_chunks();
    let mut count = rest.iter().filter(|&&other| other == byte).count();
    dispatch!(Level::new(), simd => for block in blocks {
        count += u8x64::load_array_ref(simd, block).simd_eq(byte).to_bitmask().count_ones() as usize;
    });
    count
}
