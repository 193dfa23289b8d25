//! Numbers without grouping or leading zeros.
//!
//! `head` starts with a cell's first two bytes, and `tail` holds its last bytes, the last word first.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, i8x64};

use super::lanes::{Flags, Lanes, all, each_byte, eight_digits, excess, following, last_digits, one_if, spread};

/// For a cell that its last word holds whole.
#[inline(always)]
pub(super) fn head_of<S: Simd>(last: Lanes<S>, length: Lanes<S>) -> Lanes<S> {
    last >> ((all(last, 64) - (length << 3)) & 63)
}

/// Whether there is a minus sign, and whether the first digit is a zero.
#[inline(always)]
fn opening<S: Simd>(head: Lanes<S>) -> (Flags<S>, Flags<S>) {
    let negative = (head & 0xff).simd_eq(u64::from(b'-'));
    (negative, (negative.select(head >> 8, head) & 0xff).simd_eq(u64::from(b'0')))
}

/// The value of the last `count` bytes, and whether they are digits that make less than `10^19`.
#[inline(always)]
fn digits<S: Simd, const WORDS: usize>(tail: [Lanes<S>; WORDS], count: Lanes<S>) -> (Lanes<S>, Flags<S>) {
    let (mut value, mut wrong, count) = (all(count, 0), all(count, 0), spread(count));
    for word in (0..WORDS).rev() {
        let digits = last_digits(tail[word], word, count);
        wrong |= excess(digits, if word == 2 { each_byte(9) << 40 } else { each_byte(9) });
        value = if word + 1 == WORDS { eight_digits(digits) } else { value * 100_000_000 + eight_digits(digits) };
    }
    (value, wrong.simd_eq(0))
}

#[inline(always)]
pub(super) fn whole<S: Simd, const WORDS: usize>(
    length: Lanes<S>,
    head: Lanes<S>,
    tail: [Lanes<S>; WORDS],
    least: i64,
    most: i64,
) -> (Lanes<S>, Flags<S>) {
    let (negative, starts_with_zero) = opening(head);
    let count = length - one_if(negative);
    let (magnitude, is_digits) = digits(tail, count);
    let (count, magnitude) = (count.cast_signed(), magnitude.cast_signed());
    let value = negative.select(-magnitude, magnitude);
    let is_plain = count.simd_gt(0) & count.simd_lt(20) & !(starts_with_zero & count.simd_gt(1));
    let fits = !(magnitude.simd_lt(0) | value.simd_lt(least) | value.simd_gt(most));
    (value.cast_unsigned(), is_digits & is_plain & fits)
}

/// A number that may have a decimal mark.
struct Fraction<S: Simd> {
    is_valid: Flags<S>,
    negative: Flags<S>,
    /// All its digits, as a whole number.
    significand: Lanes<S>,
    /// How many of them come before the mark, and after it.
    before: Lanes<S>,
    places: Lanes<S>,
}

#[inline(always)]
fn fraction<S: Simd, const WORDS: usize>(
    length: Lanes<S>,
    head: Lanes<S>,
    tail: [Lanes<S>; WORDS],
    mark: u8,
) -> Fraction<S> {
    let simd = length.simd;
    let (negative, starts_with_zero) = opening(head);
    let unsigned = length - one_if(negative);
    // The mark and what follows it. A second mark spoils the sum, but then one of the two is left among the digits.
    let (inside, mut marked) = (spread(unsigned), i8x64::splat(simd, 0));
    for (word, text) in tail.iter().enumerate() {
        let is_mark = text.bitcast::<i8x64<S>>().simd_eq(mark as i8) & inside.simd_gt(following(simd, word));
        marked = is_mark.select(following(simd, word) + 1, marked);
    }
    let mut marked: Lanes<S> = marked.bitcast();
    for shift in [32, 16, 8] {
        marked |= marked >> shift;
    }
    let marked = marked & 0xff;
    let has_mark = marked.simd_ne(0);
    let (places, count) = (marked - one_if(has_mark), unsigned - one_if(has_mark));
    let staying = spread(has_mark.select(places, count));
    let mut joined = tail;
    for word in 0..WORDS {
        let moved = if word + 1 < WORDS { (tail[word] << 8) | (tail[word + 1] >> 56) } else { tail[word] << 8 };
        joined[word] = staying.simd_gt(following(simd, word)).select(tail[word].to_bytes(), moved.to_bytes()).bitcast();
    }
    let (significand, is_digits) = digits(joined, count);
    let before = (count - places).cast_signed();
    let is_plain = before.simd_gt(0)
        & !(starts_with_zero & before.simd_gt(1))
        & marked.simd_ne(1)
        & unsigned.cast_signed().simd_lt(8 * WORDS as i64 + 1);
    Fraction { is_valid: is_digits & is_plain, negative, significand, before: before.cast_unsigned(), places }
}

/// In units of its last place, which must number under `10^18`.
#[inline(always)]
pub(super) fn decimal<S: Simd, const WORDS: usize>(
    length: Lanes<S>,
    head: Lanes<S>,
    tail: [Lanes<S>; WORDS],
    mark: u8,
    (precision, scale): (u8, u8),
) -> (Lanes<S>, Flags<S>) {
    let Fraction { is_valid, negative, significand: mut units, before, places } = fraction(length, head, tail, mark);
    let zeros = all(places, scale.into()) - places;
    for bit in (0..5).take_while(|bit| scale >> bit != 0) {
        units = (zeros & (1 << bit)).simd_eq(0).select(units, units * 10u64.pow(1 << bit));
    }
    let fits = places.simd_le(u64::from(scale)) & (before + u64::from(scale)).simd_le(u64::from(precision.min(18)));
    (negative.select(all(units, 0) - units, units), is_valid & fits)
}

/// Only a number that its double prints back. Any exponent has been taken off its text.
#[inline(always)]
pub(super) fn double<S: Simd, const WORDS: usize>(
    length: Lanes<S>,
    head: Lanes<S>,
    tail: [Lanes<S>; WORDS],
    mark: u8,
    exponent: Option<Lanes<S>>,
) -> (Lanes<S>, Flags<S>) {
    let Fraction { mut is_valid, negative, significand, mut places, .. } = fraction(length, head, tail, mark);
    let mut is_divided = places.simd_ne(0);
    if let Some(exponent) = exponent {
        let net = (places - exponent).cast_signed();
        (places, is_divided) = (net.abs().cast_unsigned(), net.simd_gt(0));
        // A double holds no higher power of ten.
        is_valid &= places.simd_le(22);
    }
    let mut fives = f64x8::splat(length.simd, 1.0);
    let powers = [5.0, 25.0, 625.0, 390_625.0, 152_587_890_625.0];
    for (bit, power) in powers.into_iter().enumerate().take(if exponent.is_some() { 5 } else { 2 + WORDS }) {
        fives = (places & (1 << bit)).simd_eq(0).select(fives, fives * power);
    }
    let (whole, tens) = (significand.to_float::<f64x8<S>>(), f64x8::from_bits(fives.to_bits() + (places << 52)));
    // Under 16 digits, both operands are exact, and so the result is rounded correctly.
    let mut bits =
        if exponent.is_some() { is_divided.select(whole / tens, whole * tens) } else { whole / tens }.to_bits();
    let mut is_exact = significand.simd_lt(1_000_000_000_000_000);
    if WORDS > 1 && is_exact.any_false() {
        let (corrected, is_proven) = long(significand, (tail[0] >> 56) & 0xf, places, fives, bits);
        bits = is_exact.select(bits, corrected);
        is_exact |= is_proven & is_divided;
    }
    (bits | (one_if(negative) << 63), is_valid & is_exact)
}

/// The double whose shortest spelling is `significand / 10^places`, for 16 or 17 digits.
///
/// Scaled by `10^places * 2^shift`, both numbers are integers and their difference is small, so wrapping arithmetic
/// finds it exactly. That corrects the last bit of `guess`, and proves the spelling without printing anything.
#[inline(always)]
fn long<S: Simd>(
    significand: Lanes<S>,
    last_digit: Lanes<S>,
    places: Lanes<S>,
    fives: f64x8<S>,
    guess: Lanes<S>,
) -> (Lanes<S>, Flags<S>) {
    const IMPLIED_BIT: u64 = 1 << 52;
    let fives = (fives + IMPLIED_BIT as f64).to_bits() & (IMPLIED_BIT - 1);
    let fraction = guess & (IMPLIED_BIT - 1);
    let shift = all(guess, 1075) - (guess >> 52) - places;
    // Next to a power of two, the gaps on either side of a double differ.
    let is_regular =
        significand.simd_lt(100_000_000_000_000_000) & shift.simd_lt(56) & (fraction - 2).simd_lt(IMPLIED_BIT - 3);
    let shift = shift & 63;
    let (gap, unit) = (fives.cast_signed(), (all(guess, 1) << shift).cast_signed());
    let error = ((significand << shift) - (fraction | IMPLIED_BIT) * fives).cast_signed();
    let (up, down) = ((error + error).simd_gt(gap), (error + error).simd_lt(-gap));
    let error = up.select(error - gap, down.select(error + gap, error));
    let shorter_below = error - (last_digit << shift).cast_signed();
    let shorter_above = shorter_below + (all(guess, 10) << shift).cast_signed();
    let nearest = (error.abs() << 1).simd_lt(gap.min(unit));
    let shortest = (shorter_below.abs().min(shorter_above.abs()) << 1).simd_gt(gap);
    (guess + one_if(up) - one_if(down), is_regular & nearest & shortest)
}
