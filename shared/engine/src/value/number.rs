//! Plainly spelled numbers, eight digits at a time. `None` only means "take the slow path".

const ZEROS: u64 = 0x3030_3030_3030_3030;
const HIGH_BITS: u64 = 0x8080_8080_8080_8080;
/// Added to a digit's value, sets the high bit of anything above nine.
const PAST_NINE: u64 = 0x7676_7676_7676_7676;

const TENS: [u64; 20] = powers(10);
const FIVES: [u64; 20] = powers(5);
const FLOAT_TENS: [f64; 20] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19];

const fn powers(base: u64) -> [u64; 20] {
    let mut table = [1; 20];
    let mut exponent = 1;
    while exponent < table.len() {
        table[exponent] = table[exponent - 1] * base;
        exponent += 1;
    }
    table
}

#[inline(always)]
pub(crate) fn word_at(text: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(text.get(at..at + 8)?.try_into().ok()?))
}

#[inline(always)]
pub(super) fn non_digits(values: u64) -> u64 {
    (values.wrapping_add(PAST_NINE) | values) & HIGH_BITS
}

/// How many of the word's first bytes are digits.
#[inline(always)]
pub(crate) fn digit_run(word: u64) -> usize {
    non_digits(word ^ ZEROS).trailing_zeros() as usize / 8
}

/// The value of eight digits, given as their values, and whether they all are digits.
#[inline(always)]
fn eight_digits(digits: u64) -> (u64, bool) {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32, non_digits(digits) == 0)
}

/// The value of the word's first one to eight bytes.
#[inline(always)]
pub(super) fn word_value(word: u64, length: usize) -> Option<u64> {
    let (value, is_valid) = eight_digits((word ^ ZEROS) << (64 - 8 * length));
    is_valid.then_some(value)
}

/// The value of the one to nineteen digits before `end`. It takes no branch on their number, which is hard to predict.
#[inline(always)]
fn digits_before(text: &[u8], end: usize, length: usize) -> Option<u64> {
    /// From index `n`, a mask for the last `n` of 24 bytes.
    const MASKS: [[u8; 24]; 2] = [[0; 24], [0xff; 24]];
    let window: &[u8; 24] = text.get(..end)?.last_chunk()?;
    let mask: &[u8; 24] = MASKS.as_flattened().get(length..)?.first_chunk().filter(|_| (1..20).contains(&length))?;
    let (mut value, mut is_valid) = (0u64, true);
    for (word, mask) in window.as_chunks::<8>().0.iter().zip(mask.as_chunks::<8>().0) {
        let (part, is_digits) = eight_digits((u64::from_le_bytes(*word) ^ ZEROS) & u64::from_le_bytes(*mask));
        (value, is_valid) = (value.wrapping_mul(TENS[8]).wrapping_add(part), is_valid & is_digits);
    }
    is_valid.then_some(value)
}

#[inline(always)]
pub(super) fn whole(text: &[u8], start: usize, length: usize) -> Option<i64> {
    if length.wrapping_sub(1) < 8 {
        // The sign becomes a leading zero, so that short numbers take no branch on it.
        let word = word_at(text, start)?;
        let negative = word as u8 == b'-';
        let first_digit = (word >> (8 * u32::from(negative))) as u8;
        let count = length - usize::from(negative);
        let magnitude = word_value(word + u64::from(b'0' - b'-') * u64::from(negative), length)? as i64;
        let is_plain = (count == 1) | ((count > 1) & (first_digit != b'0'));
        return is_plain.then_some((magnitude ^ -i64::from(negative)) + i64::from(negative));
    }
    let negative = *text.get(start)? == b'-';
    let (at, length) = (start + usize::from(negative), length.checked_sub(negative.into())?);
    if (*text.get(at)? == b'0') & (length > 1) {
        return None;
    }
    let magnitude = i64::try_from(digits_before(text, at + length, length)?).ok()?;
    Some(if negative { -magnitude } else { magnitude })
}

/// A number without an exponent, if a double prints it back.
#[inline(always)]
pub(super) fn double(text: &[u8], start: usize, length: usize, mark: u8) -> Option<f64> {
    let negative = *text.get(start)? == b'-';
    let (at, length) = (start + usize::from(negative), length.checked_sub(negative.into())?);
    let word = word_at(text, at)?;
    let before = digit_run(word).min(length);
    if (before == 0) | ((word as u8 == b'0') & (before > 1)) {
        return None;
    }
    let magnitude = if before == length {
        word_value(word, length)? as i64 as f64
    } else if *text.get(at + before)? != mark {
        return None;
    } else if length <= 8 {
        let integer_part = (1 << (8 * before)) - 1;
        let joined = (word & integer_part) | ((word >> 8) & !integer_part);
        word_value(joined, length - 1)? as i64 as f64 / FLOAT_TENS[length - 1 - before]
    } else {
        let places = length - 1 - before;
        let fraction = digits_before(text, at + length, places)?;
        let significand = word_value(word, before)?.checked_mul(TENS[places])?.checked_add(fraction)?;
        if significand < TENS[15] { significand as i64 as f64 / FLOAT_TENS[places] } else { long(significand, places)? }
    };
    Some(f64::from_bits(magnitude.to_bits() | u64::from(negative) << 63))
}

/// The double whose shortest spelling is `significand / 10^places`, for 16 or 17 digits.
///
/// Scaled by `10^places * 2^shift`, both numbers are integers and their difference is small, so wrapping arithmetic
/// finds it exactly. That corrects the division's last bit, and proves the spelling without printing anything.
#[inline(always)]
fn long(significand: u64, places: usize) -> Option<f64> {
    const IMPLIED_BIT: u64 = 1 << 52;
    let guess = (significand as i64 as f64 / FLOAT_TENS[places]).to_bits();
    let mantissa = (guess % IMPLIED_BIT) | IMPLIED_BIT;
    let shift = 1075 - (guess >> 52) as i64 - places as i64;
    // Next to a power of two, the gaps on either side of a double differ.
    if significand >= TENS[17]
        || !(0..56).contains(&shift)
        || !(IMPLIED_BIT + 2..2 * IMPLIED_BIT - 1).contains(&mantissa)
    {
        return None;
    }
    let (gap, last_digit) = (FIVES[places] as i64, 1i64 << shift);
    let error = (significand << shift).wrapping_sub(mantissa.wrapping_mul(FIVES[places])) as i64;
    let step = i64::from(2 * error > gap) - i64::from(2 * error < -gap);
    let error = error - step * gap;
    let shorter_below = error - (significand % 10) as i64 * last_digit;
    let shorter_above = shorter_below + 10 * last_digit;
    let nearest = 2 * error.abs() < gap.min(last_digit);
    let shortest = 2 * shorter_below.abs().min(shorter_above.abs()) > gap;
    (nearest & shortest).then_some(f64::from_bits(guess.wrapping_add_signed(step)))
}
