//! Moves the wanted lanes of a vector to its front.

use fearless_simd::{i16x8, i16x32, mask16x32, prelude::*, u8x16};

/// For each choice among eight lanes, the bytes that they hold.
static ORDERS: [[u8; 16]; 256] = {
    let (mut table, mut byte) = ([[0; 16]; 256], 0usize);
    while byte < 256 {
        let (mut left, mut found) = (byte, 0);
        while left != 0 {
            table[byte][found] = 2 * left.trailing_zeros() as u8;
            table[byte][found + 1] = table[byte][found] + 1;
            (left, found) = (left & (left - 1), found + 2);
        }
        byte += 1;
    }
    table
};

/// Writes the wanted values, and rubbish after them up to the 32nd place.
#[inline(always)]
pub(super) fn pick<S: Simd>(wanted: u32, values: i16x32<S>, out: &mut [i16]) {
    let (simd, out) = (values.simd, &mut out[..32]);
    // Only AVX-512 has an instruction for this. Elsewhere the library's stand-in costs a fifth of all compressing.
    if S::u8s::LEN == 64 {
        return values.compress(mask16x32::from_bitmask(simd, wanted.into())).store_slice(out);
    }
    let mut written = 0;
    for (wanted, values) in wanted.to_le_bytes().into_iter().zip(values.as_array().as_chunks().0) {
        let order = u8x16::load_array_ref(simd, &ORDERS[usize::from(wanted)]);
        i16x8::load_array_ref(simd, values).swizzle_dyn_within_blocks(order).store_slice(&mut out[written..][..8]);
        written += wanted.count_ones() as usize;
    }
}
