//! Takes the escapes out of a JSON string, 64 bytes at a time. Only the rare kinds go one by one.
//!
//! JSON inside a string is full of `\"`. Python writes every letter outside ASCII as `\uXXXX`.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use super::scan::{escape, escape_starts};
use crate::read::simd::{append_kept, block_at};

/// An escape that starts after this byte may not end within its block.
const LAST_START: usize = 64 - 6;

/// Appends the contents of a string that `scan::string` has accepted.
pub(crate) fn write_unescaped(contents: &[u8], out: &mut Vec<u8>) {
    dispatch!(Level::new(), simd => {
        let mut at = 0;
        while at < contents.len() {
            let mut block = u8x64::load_array(simd, block_at(contents, at));
            let backslashes = block.simd_eq(b'\\');
            let starts = escape_starts(backslashes.to_bitmask());
            let units = starts & block.simd_eq(b'u').to_bitmask() >> 1;
            let (mut others, mut kept) = (starts & !(block.simd_eq(b'"').to_bitmask() >> 1), !starts);
            if others != units {
                let mut is_simple = backslashes | block.simd_eq(b'/');
                for (letter, byte) in [(b'n', b'\n'), (b'r', b'\r'), (b't', b'\t')] {
                    let is_letter = block.simd_eq(letter) & mask8x64::from_bitmask(simd, starts << 1);
                    (block, is_simple) = (is_letter.select(u8x64::splat(simd, byte), block), is_simple | is_letter);
                }
                others &= !(is_simple.to_bitmask() >> 1);
            }
            if units != 0 {
                let next = u8x64::load_array(simd, block_at(contents, at + 1));
                let (decoded, spare) = decode(&mut block, next, units & u64::MAX >> (63 - LAST_START));
                (others, kept) = (others & !decoded, kept & !spare);
            }
            let length = (others.trailing_zeros() as usize).min(contents.len() - at);
            append_kept(block, kept & u64::MAX.unbounded_shr(64 - length as u32), out);
            at += length;
            if others != 0 && length <= LAST_START {
                let Ok((character, next)) = escape(contents, at) else { return };
                let mut bytes = [0; 4];
                let end = out.len() + character.encode_utf8(&mut bytes).len();
                out.extend_from_slice(&bytes);
                out.truncate(end);
                at = next;
            }
        }
    })
}

/// Writes UTF-8 over the digits of each `\uXXXX` that starts at a bit of `units`, unless it is half a surrogate pair.
/// `next` is the block one byte on. Returns the bits of those that it decoded, and of their bytes that are now spare.
#[inline(always)]
fn decode<S: Simd>(block: &mut u8x64<S>, next: u8x64<S>, units: u64) -> (u64, u64) {
    let digits = digit_values(*block);
    let pairs = digits << 4 | digit_values(next);
    let firsts = units << 2 & !(pairs & 0xf8).simd_eq(0xd8).to_bitmask();
    // By the length of their UTF-8.
    let threes = firsts & pairs.simd_gt(0x07).to_bitmask();
    let ones = firsts & pairs.simd_eq(0).to_bitmask() & pairs.simd_lt(0x80).to_bitmask() >> 2;
    let twos = firsts & !threes & !ones;
    for (places, bytes) in [
        (threes, digits | 0xe0),
        (threes << 1, pairs >> 2 | 0x80),
        (twos << 1, pairs >> 2 | 0xc0),
        ((threes | twos) << 2, pairs & 0x3f | 0x80),
        (ones << 2, pairs),
    ] {
        *block = mask8x64::from_bitmask(block.simd, places).select(bytes, *block);
    }
    (firsts >> 2, firsts >> 1 | twos | ones | ones << 1 | firsts << 3)
}

/// Each byte's value, if it is a hexadecimal digit.
#[inline(always)]
fn digit_values<S: Simd>(block: u8x64<S>) -> u8x64<S> {
    block.simd_gt(b'9').select(block + 9, block) & 0x0f
}
