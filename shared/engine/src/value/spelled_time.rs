//! Dates and times as people write them: `25.04.2024`, `4/25/2024 3:05 PM`, `Thu, 25 Apr 2024 15:05:00 +0200`.

use chrono::{Month, NaiveDate, Weekday};

use super::MICROS_PER_DAY;

/// A date with an optional time, in microseconds since 1970.
#[derive(Debug)]
pub(super) struct Moment {
    /// With the day first, and with the month first. Equal where the spelling leaves no doubt.
    pub readings: [Option<i64>; 2],
    pub has_time: bool,
    /// The year has two digits, so its century is a guess.
    pub short_year: bool,
    pub finer_than_micros: bool,
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(wanted).count());
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_digit)
    }

    fn letters(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_alphabetic)
    }

    #[inline(always)]
    fn two_digits(&mut self) -> Option<u32> {
        Some(self.digits()).filter(|digits| digits.len() == 2).and_then(small)
    }

    #[inline(always)]
    fn eat(&mut self, prefixes: &[&str]) -> bool {
        let start = |length: usize| self.0.as_bytes().get(..length).unwrap_or_default();
        let found = prefixes.iter().find(|prefix| start(prefix.len()).eq_ignore_ascii_case(prefix.as_bytes()));
        found.inspect(|prefix| self.0 = &self.0[prefix.len()..]).is_some()
    }

    #[inline(always)]
    fn date_part(&mut self) -> &'a str {
        let digits = self.digits();
        if digits.is_empty() {
            return self.letters();
        }
        if is_word(self.0) {
            self.eat(&["st", "nd", "rd", "th"]);
        }
        digits
    }

    fn date_gap(&mut self) -> &'a str {
        self.take_while(|byte| matches!(byte, b'-' | b'/' | b'.' | b',' | b' '))
    }
}

#[inline(always)]
fn is_word(text: &str) -> bool {
    text.as_bytes().first().is_some_and(u8::is_ascii_alphabetic)
}

/// A number of one or two digits.
#[inline(always)]
fn small(part: &str) -> Option<u32> {
    match *part.as_bytes() {
        [ones @ b'0'..=b'9'] => Some((ones - b'0').into()),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => Some(((tens - b'0') * 10 + (ones - b'0')).into()),
        _ => None,
    }
}

impl Moment {
    pub fn sole_instant(self) -> Option<i64> {
        self.readings[0].filter(|_| !self.short_year && self.readings[0] == self.readings[1])
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text);
        if is_word(text) && cursor.letters().parse::<Weekday>().is_ok() {
            cursor.date_gap();
        } else {
            cursor.0 = text;
        }
        let (first, gap, second, next_gap, third) =
            (cursor.date_part(), cursor.date_gap(), cursor.date_part(), cursor.date_gap(), cursor.digits());
        let named = |part: &str| Some(is_word(part).then(|| part.parse::<Month>())?.ok()?.number_from_month());
        let numeric = matches!((gap, next_gap), ("-", "-") | ("/", "/") | (".", ".") | (". ", ". "));
        let (year, orders) = match (named(first), named(second)) {
            (Some(month), _) => (third, [(month, small(second)?); 2]),
            (_, Some(month)) if first.len() == 4 => (first, [(month, small(third)?); 2]),
            (_, Some(month)) => (third, [(month, small(first)?); 2]),
            _ if !numeric => return None,
            // Without its zeros, `2024.1.5` is more often a release than a date.
            _ if first.len() == 4 && gap == "." && second.len() + third.len() < 4 => return None,
            _ if first.len() == 4 => (first, [(small(second)?, small(third)?); 2]),
            _ => (third, [(small(second)?, small(first)?), (small(first)?, small(second)?)]),
        };
        let short_year = year.len() == 2;
        let year = match (year.len(), year.parse::<i32>().ok()?) {
            (4, year @ 1..) => year,
            (2, year) => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        // In syslog's `Oct 11 22:14:15`, what follows the day is an hour.
        if short_year && cursor.0.starts_with(':') {
            return None;
        }
        let has_time = !cursor.0.is_empty();
        let (time, finer_than_micros) = if has_time { time_of_day(cursor)? } else { (0, false) };
        let readings = orders.map(|(month, day)| {
            Some(i64::from(NaiveDate::from_ymd_opt(year, month, day)?.to_epoch_days()) * MICROS_PER_DAY + time)
        });
        (readings != [None; 2]).then_some(Self { readings, has_time, short_year, finer_than_micros })
    }
}

/// Microseconds from the date's midnight in UTC, and whether finer digits were dropped.
fn time_of_day(mut cursor: Cursor) -> Option<(i64, bool)> {
    cursor.eat(&["T", ", ", " ", ":"]).then_some(())?;
    let mut hour = small(cursor.digits())?;
    let minute = cursor.eat(&[":"]).then(|| cursor.two_digits())??;
    let (mut second, mut fraction) = (0, "0");
    if cursor.eat(&[":"]) {
        second = cursor.two_digits()?;
        if cursor.eat(&[".", ","]) {
            fraction = Some(cursor.digits()).filter(|digits| !digits.is_empty())?;
        }
    }
    cursor.eat(&[" ", "\u{202f}"]);
    let afternoon = cursor.eat(&["PM"]);
    if afternoon || cursor.eat(&["AM"]) {
        hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + if afternoon { 12 } else { 0 };
        cursor.eat(&[" "]);
    }
    cursor.eat(&["Z", "UTC", "GMT"]);
    let offset = offset_minutes(&mut cursor)?;
    if !cursor.0.is_empty() || hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let (kept, dropped) = fraction.split_at(fraction.len().min(6));
    let micros = kept.parse::<i64>().ok()? * 10i64.pow(6 - kept.len() as u32);
    let seconds = i64::from(hour * 3600 + minute * 60 + second) - offset * 60;
    Some((seconds * 1_000_000 + micros, dropped.bytes().any(|digit| digit != b'0')))
}

fn offset_minutes(cursor: &mut Cursor) -> Option<i64> {
    let behind = cursor.eat(&["-"]);
    if !behind && !cursor.eat(&["+"]) {
        return Some(0);
    }
    let digits = cursor.digits();
    let (hours, minutes): (u32, u32) = match digits.len() {
        2 => (digits.parse().ok()?, if cursor.eat(&[":"]) { cursor.two_digits()? } else { 0 }),
        4 => (digits[..2].parse().ok()?, digits[2..].parse().ok()?),
        _ => return None,
    };
    (hours < 24 && minutes < 60).then(|| i64::from(hours * 60 + minutes) * if behind { -1 } else { 1 })
}

/// The instant of a time that is too fine to store, which is still good enough to choose its partition.
pub(crate) fn coarse_instant(text: &str) -> Option<i64> {
    Moment::parse(text)?.sole_instant()
}
