//! Undoes the common ways of straying from a usual spelling, such as padding, an exponent or another order of date.

use fearless_simd::prelude::*;

use super::lanes::{Lanes, all};
use super::time::byte;
use super::{BLOCK, Order, Usual, Words};
use crate::schema::Reading;
use crate::value::cell::{Cell, Kind};

/// What is left of each cell, and its exponent in two's complement.
pub(super) fn cores(text: &[u8], block: &[Cell], usual: Usual) -> ([Cell; BLOCK], Words) {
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
        match usual {
            Usual::Double { mark: b'.' } | Usual::Float { mark: b'.' }
                if let Some((before, power)) = split_exponent(bytes) =>
            {
                (bytes, *exponent) = (before, power as u64);
            }
            Usual::Timestamp(_) => bytes = without_zeros(bytes).unwrap_or(bytes),
            _ => {}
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

/// A timestamp without a zone that is UTC, or zeros past its microseconds.
#[inline(always)]
fn without_zeros(bytes: &[u8]) -> Option<&[u8]> {
    let (b"" | b"Z" | b" UTC" | b"+0000" | b"+00:00", digits) = (match bytes.get(19..)? {
        [b'.', rest @ ..] => {
            let (digits, zone) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
            (zone, Some(digits))
        }
        zone => (zone, None),
    }) else {
        return None;
    };
    let (kept, finer) =
        digits.map_or((0, &[][..]), |digits| (1 + digits.len().min(6), digits.get(6..).unwrap_or_default()));
    matches!(finer, b"" | b"0" | b"00" | b"000").then(|| &bytes[..19 + kept])
}

/// Respells a date of ten bytes, given as its first eight and its last. One that is none stays none.
#[inline(always)]
pub(super) fn as_iso<S: Simd>([head, tail]: [Lanes<S>; 2], order: Order) -> [Lanes<S>; 2] {
    let dashes = |byte: u8| u64::from_le_bytes([0, 0, 0, 0, byte, 0, 0, byte]);
    let head = (head & dashes(0xff)).simd_eq(dashes(b'/')).select(head ^ dashes(b'/' ^ b'-'), head);
    let Some(order) = order else { return [head, tail] };
    let (first, second, year) = (head & 0xffff, (tail >> 8) & 0xffff, tail >> 32);
    let (day, month) = if order == Reading::DayFirst { (first, second) } else { (second, first) };
    // The dash, the point and the slash are neighbours.
    let ends_with_year = byte(tail, 0).simd_eq(byte(tail, 3)) & (byte(tail, 0) - u64::from(b'-')).simd_lt(3);
    [ends_with_year.select(year | (month << 40) | dashes(b'-'), head), ends_with_year.select(day << 48, tail)]
}

/// A timestamp's length and its time of day, if that ends at the minute.
#[inline(always)]
pub(super) fn with_seconds<S: Simd>(length: Lanes<S>, clock: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let (is_short, seconds) = (length.simd_eq(16), u64::from_le_bytes(*b"\0\0\0\0\0:00"));
    (is_short.select(all(length, 19), length), is_short.select((clock & (u64::MAX >> 24)) | seconds, clock))
}
