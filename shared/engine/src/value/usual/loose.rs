//! Takes off what often surrounds a usual spelling: spaces, and an exponent.

use super::{BLOCK, Words};
use crate::value::cell::{Cell, Kind};

/// What is left of each cell, and its exponent in two's complement.
pub(super) fn cores(text: &[u8], block: &[Cell], has_exponents: bool) -> ([Cell; BLOCK], Words) {
    let (mut cores, mut exponents) = ([Cell::new(0, 0, Kind::Bare); BLOCK], [0; BLOCK]);
    for ((&cell, core), exponent) in block.iter().zip(&mut cores).zip(&mut exponents) {
        let (mut start, mut bytes) = (cell.start as usize, cell.bytes(text));
        if cell.is_csv() {
            while let [b' ', rest @ ..] = bytes {
                (start, bytes) = (start + 1, rest);
            }
            while let [rest @ .., b' '] = bytes {
                bytes = rest;
            }
        }
        if has_exponents && let Some((before, power)) = split_exponent(bytes) {
            (bytes, *exponent) = (before, power as u64);
        }
        *core = Cell::new(start, start + bytes.len(), cell.kind);
    }
    (cores, exponents)
}

#[inline(always)]
fn split_exponent(bytes: &[u8]) -> Option<(&[u8], i64)> {
    let (rest, power) = match bytes {
        [rest @ .., tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => (rest, i64::from((tens - b'0') * 10 + (ones - b'0'))),
        [rest @ .., ones @ b'0'..=b'9'] => (rest, i64::from(ones - b'0')),
        _ => return None,
    };
    match rest {
        // The comma lies between the two signs.
        [before @ .., b'e' | b'E', sign] if sign.wrapping_sub(b'+') & !2 == 0 => {
            Some((before, power * (i64::from(b',') - i64::from(*sign))))
        }
        [before @ .., b'e' | b'E'] => Some((before, power)),
        _ => None,
    }
}
