//! ISO dates and timestamps. The rare 29 February is left to the slow path.

use fearless_simd::prelude::*;

use super::lanes::{Flags, Lanes, all, each_byte, eight_digits, excess, one_if, times};

/// From 1 March of the year 0 to 1970.
const DAYS_TO_EPOCH: u64 = 719_468;

/// Matches eight bytes against a pattern whose digits are the highest allowed, and in which `?` is any byte. Byte `n`
/// of the result is the two-digit number that starts at byte `n`.
#[inline(always)]
fn pairs<S: Simd>(text: Lanes<S>, pattern: &[u8; 8]) -> (Lanes<S>, Flags<S>) {
    let word = |of: fn(u8) -> u8| u64::from_le_bytes(pattern.map(of));
    let zeros = word(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    let digits = (text ^ zeros) & word(|byte| if byte == b'?' { 0 } else { 0xff });
    let is_match = excess(digits, word(|byte| if byte.is_ascii_digit() { byte - b'0' } else { 0 })).simd_eq(0);
    ((digits << 3) + (digits << 1) + (digits >> 8), is_match)
}

#[inline(always)]
pub(super) fn byte<S: Simd>(word: Lanes<S>, index: u32) -> Lanes<S> {
    (word >> (8 * index)) & 0xff
}

/// Days since 1970, from the eight bytes that start the date and the eight that end it.
#[inline(always)]
fn days<S: Simd>([head, tail]: [Lanes<S>; 2]) -> (Lanes<S>, Flags<S>) {
    let ((head, has_month), (tail, has_day)) = (pairs(head, b"9999-19-"), pairs(tail, b"??????39"));
    let (year, month, day) = (times(byte(head, 0), 100) + byte(head, 2), byte(head, 5), byte(tail, 6) - 1);
    let is_early = month.simd_lt(3);
    let since_march = is_early.select(month + 9, month - 3);
    let scaled = times(since_march, 979) + 15;
    let (first, next) = (scaled >> 5, (scaled + 979) >> 5);
    let length = month.simd_eq(2).select(all(day, 28), next - first);
    let is_real = year.simd_ne(0) & (month - 1).simd_lt(12) & day.simd_lt(length);
    let year = year - one_if(is_early);
    let centuries = times(year, 5243) >> 19;
    let days = (times(year, 1461) >> 2) - centuries + (centuries >> 2) + first + day - DAYS_TO_EPOCH;
    (days, has_month & has_day & is_real)
}

#[inline(always)]
pub(super) fn date<S: Simd>(length: Lanes<S>, date: [Lanes<S>; 2]) -> (Lanes<S>, Flags<S>) {
    let (days, is_date) = days(date);
    (days, is_date & length.simd_eq(10))
}

/// Microseconds since 1970, in UTC, from the date and the words at bytes 3, 11 and 19 and the last.
#[inline(always)]
pub(super) fn timestamp<S: Simd>(
    length: Lanes<S>,
    date: [Lanes<S>; 2],
    [day, clock, fraction]: [Lanes<S>; 3],
    last: Lanes<S>,
) -> (Lanes<S>, Flags<S>) {
    let (days, is_date) = days(date);
    let is_parted = byte(day, 7).simd_eq(u64::from(b'T')) | byte(day, 7).simd_eq(u64::from(b' '));
    let (clock, is_clock) = pairs(clock, b"29:59:59");
    let seconds = times(byte(clock, 0), 3600) + times(byte(clock, 3), 60) + byte(clock, 6);
    let (offset, zone_length) = zone(last);

    // The point and its digits, if any.
    let between = length - 19 - zone_length;
    let digits = ((fraction ^ each_byte(b'0')) & !(all(last, u64::MAX) << ((between << 3) & 63))) >> 8;
    let has_fraction = byte(fraction, 0).simd_eq(u64::from(b'.')) & (between - 2).simd_lt(6);
    let is_whole = (between.simd_eq(0) | has_fraction) & excess(digits, each_byte(9)).simd_eq(0);
    let micros = (days * 86_400 + seconds - offset) * 1_000_000 + eight_digits(digits << 16);
    (micros, is_date & is_parted & is_clock & byte(clock, 0).simd_lt(24) & is_whole)
}

/// The seconds east of UTC and the length of a final `Z`, `+01` or `+01:00`. Both are zero if there is none.
#[inline(always)]
fn zone<S: Simd>(last: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let zero = all(last, 0);
    let is_short = byte(last, 5).simd_ne(u64::from(b':'));
    let text = is_short.select((last >> 24) | u64::from_le_bytes(*b"\0\0\0\0\0:00"), last);
    let (values, is_clock) = pairs(text, b"???19:59");
    let is_west = byte(text, 2).simd_eq(u64::from(b'-'));
    let is_offset = is_clock & (is_west | byte(text, 2).simd_eq(u64::from(b'+')));
    let seconds = times(byte(values, 3), 3600) + times(byte(values, 6), 60);
    let length = is_offset
        .select(all(last, 6) - is_short.select(all(last, 3), zero), one_if(byte(last, 7).simd_eq(u64::from(b'Z'))));
    (is_offset.select(is_west.select(zero - seconds, seconds), zero), length)
}
