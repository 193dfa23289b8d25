//! The spellings of time that feeds use beside ISO's, as microseconds since 1970.

use chrono::NaiveDate;

pub(super) const MONTHS: [&[u8; 3]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];

/// Of at most nine digits.
#[inline(always)]
pub(super) fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |number, digit| digit.is_ascii_digit().then(|| number * 10 + u32::from(digit - b'0')))
}

/// The time of day is `13:55:36`.
#[inline(always)]
fn micros(year: u32, month: u32, day: u32, time: &[u8]) -> Option<i64> {
    let [h1, h2, b':', m1, m2, b':', s1, s2] = *time else { return None };
    let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
    Some(date.and_hms_opt(number(&[h1, h2])?, number(&[m1, m2])?, number(&[s1, s2])?)?.and_utc().timestamp_micros())
}

/// `10/Oct/2000:13:55:36 -0700`.
pub(super) fn common_log(text: &[u8]) -> Option<i64> {
    let text: &[u8; 26] = text.try_into().ok()?;
    if [text[2], text[6], text[11], text[20]] != *b"//: " {
        return None;
    }
    let month = MONTHS.iter().position(|month| **month == [text[3], text[4], text[5]])? as u32 + 1;
    let local = micros(number(&text[7..11])?, month, number(&text[..2])?, &text[12..20])?;
    let (hours, minutes) = (number(&text[22..24])?, number(&text[24..])?);
    let offset = (hours < 24 && minutes < 60).then(|| i64::from(hours * 60 + minutes) * 60_000_000)?;
    match text[21] {
        b'+' => Some(local - offset),
        b'-' => Some(local + offset),
        _ => None,
    }
}

/// `2019-12-04`, any one byte, and `21:02:31`, `21:02:31.5` or `21:02`.
pub(super) fn date_and_time(text: &[u8]) -> Option<i64> {
    let (date, time) = text.split_first_chunk::<11>().filter(|(date, _)| date[4] == b'-' && date[7] == b'-')?;
    let at = |time: &[u8]| micros(number(&date[..4])?, number(&date[5..7])?, number(&date[8..10])?, time);
    match time.split_at_checked(8) {
        Some((_, [])) => at(time),
        Some((whole, [b'.', digits @ ..])) if (1..=6).contains(&digits.len()) => {
            Some(at(whole)? + i64::from(number(digits)? * 10_u32.pow(6 - digits.len() as u32)))
        }
        _ => at(&[time, b":00"].concat()),
    }
}

/// Seconds since 1970, or the milliseconds or microseconds that some deliveries have instead. Read in a smaller unit,
/// the same number would fall before 1974.
pub(super) fn epoch(text: &[u8]) -> Option<i64> {
    let number: f64 = fast_float2::parse(text).ok()?;
    let (scale, _) =
        [(1e6, 1e11), (1e3, 1e14), (1.0, 9e15)].into_iter().find(|(_, end)| (0.0..*end).contains(&number))?;
    Some((number.trunc() as i64) * scale as i64 + (number.fract() * scale).round() as i64)
}
