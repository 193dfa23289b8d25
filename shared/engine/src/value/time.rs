//! ISO dates and timestamps in their usual form. `None` only means "take the slow path".

use super::MICROS_PER_DAY;
use super::number::{digit_run, non_digits, word_at, word_value};

const DAYS_IN_MONTH: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const DAYS_SINCE_MARCH: [u16; 13] = [0, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275];
/// From 1 March of the year 0 to 1970.
const DAYS_TO_EPOCH: i32 = 719_468;

/// Matches eight bytes against a pattern whose zeros stand for digits. Byte `n` of the result is the two-digit
/// number that starts at byte `n`.
#[inline(always)]
fn pairs(text: &[u8], at: usize, pattern: &[u8; 8]) -> Option<[u8; 8]> {
    let marks = u64::from_le_bytes(pattern.map(|byte| if byte == b'0' { 0 } else { 0xff }));
    let values = word_at(text, at)? ^ u64::from_le_bytes(*pattern);
    (non_digits(values) | (values & marks) == 0).then(|| (values * 10 + (values >> 8)).to_le_bytes())
}

/// Days since 1970 of the ten bytes at `at`. The rare 29 February is left to the slow path.
#[inline(always)]
pub(super) fn date(text: &[u8], at: usize) -> Option<i32> {
    let (head, tail) = (pairs(text, at, b"0000-00-")?, pairs(text, at + 2, b"00-00-00")?);
    let (year, month, day) = (u32::from(head[0]) * 100 + u32::from(head[2]), usize::from(head[5]), tail[6]);
    if (day.wrapping_sub(1) >= *DAYS_IN_MONTH.get(month)?) | (year == 0) {
        return None;
    }
    let year = year - u32::from(month < 3);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + u32::from(DAYS_SINCE_MARCH[month]) + u32::from(day);
    Some(days as i32 - 1 - DAYS_TO_EPOCH)
}

/// Microseconds since 1970, in UTC.
#[inline(always)]
pub(super) fn timestamp(text: &[u8], start: usize, length: usize) -> Option<i64> {
    if length < 19 || !matches!(text.get(start + 10)?, b'T' | b' ') {
        return None;
    }
    let [hour, _, _, minute, _, _, second, _] = pairs(text, start + 11, b"00:00:00")?.map(i64::from);
    if (hour > 23) | (minute > 59) | (second > 59) {
        return None;
    }
    let mut micros = i64::from(date(text, start)?) * MICROS_PER_DAY + (hour * 3600 + minute * 60 + second) * 1_000_000;
    let (mut at, end) = (start + 19, start + length);
    if at < end && text[at] == b'.' {
        let word = word_at(text, at + 1)?;
        let places = digit_run(word).min(end - at - 1);
        let unit = [100_000, 10_000, 1000, 100, 10, 1].get(places.checked_sub(1)?)?;
        micros += word_value(word, places)? as i64 * unit;
        at += 1 + places;
    }
    match text[at..end] {
        [] | [b'Z'] => Some(micros),
        [sign @ (b'+' | b'-'), h1 @ b'0'..=b'1', h2 @ b'0'..=b'9', ref rest @ ..] => {
            let two_digits = |tens: u8, ones: u8| i64::from((tens - b'0') * 10 + (ones - b'0'));
            let minutes = match *rest {
                [] => 0,
                [b':', m1 @ b'0'..=b'5', m2 @ b'0'..=b'9'] => two_digits(m1, m2),
                _ => return None,
            };
            let offset = (two_digits(h1, h2) * 60 + minutes) * 60_000_000;
            Some(if sign == b'+' { micros - offset } else { micros + offset })
        }
        _ => None,
    }
}
