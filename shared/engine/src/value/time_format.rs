//! A declared format of dates or times: an epoch unit or a `strftime` pattern, or the first of several that fits.

use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};

use super::joda::{OR, USUAL};
use super::spelled_number::Number;
use super::spelled_time::Moment;

pub(crate) struct TimeFormat {
    pub written: String,
    choices: Vec<Choice>,
}

enum Choice {
    Epoch { scale: u8 },
    Pattern(Vec<Item<'static>>),
    Usual,
}

pub(super) fn is_format(format: &str) -> bool {
    Choice::of(format).is_some()
}

impl TimeFormat {
    pub fn of(written: &str) -> Self {
        let choices = match written.ends_with(USUAL) {
            true => written
                .split(OR)
                .filter_map(|one| (one == USUAL).then_some(Choice::Usual).or(Choice::of(one)))
                .collect(),
            false => Vec::from_iter(Choice::of(written)),
        };
        Self { written: written.to_owned(), choices }
    }

    /// Microseconds since 1970.
    pub fn read(&self, text: &str) -> Option<i64> {
        self.choices.iter().find_map(|choice| match choice {
            Choice::Epoch { scale } => read_epoch(text, *scale),
            Choice::Pattern(items) => read_pattern(text, items),
            Choice::Usual => Moment::parse(text).filter(|moment| !moment.finer_than_micros)?.sole_instant(),
        })
    }
}

impl Choice {
    fn of(format: &str) -> Option<Self> {
        match format {
            "epoch_seconds" => Some(Self::Epoch { scale: 6 }),
            "epoch_millis" => Some(Self::Epoch { scale: 3 }),
            "epoch_micros" => Some(Self::Epoch { scale: 0 }),
            _ => StrftimeItems::new(format).parse_to_owned().ok().filter(|_| format.contains('%')).map(Self::Pattern),
        }
    }
}

/// `scale` is the decimal places between the unit and microseconds.
pub(super) fn read_epoch(text: &str, scale: u8) -> Option<i64> {
    let micros = i64::try_from(Number::parse(text, '.', true)?.scaled(scale)?).ok()?;
    // Past the year 9999, the unit is surely wrong.
    (-62_135_596_800_000_000..253_402_300_800_000_000).contains(&micros).then_some(micros)
}

fn read_pattern(text: &str, items: &[Item]) -> Option<i64> {
    let mut parsed = Parsed::new();
    let (mut rest, mut zone) = (text, "UTC");
    for item in items {
        let digits = || rest.bytes().take_while(u8::is_ascii_digit).count();
        match item {
            // To `chrono`, the `5` of `.5` would be five nanoseconds.
            Item::Numeric(Numeric::Nanosecond, _) => {
                let fraction;
                (fraction, rest) = rest.split_at(digits().min(9));
                parsed.set_nanosecond(fraction.parse::<i64>().ok()? * 10i64.pow(9 - fraction.len() as u32)).ok()?;
            }
            // It would take `24` for the year 24.
            Item::Numeric(Numeric::Year | Numeric::IsoYear, _) if (1..4).contains(&digits()) => return None,
            Item::Fixed(Fixed::TimezoneName) => (zone, rest) = rest.split_at(rest.find(' ').unwrap_or(rest.len())),
            _ => rest = parse_and_remainder(&mut parsed, rest, std::iter::once(item)).ok()?,
        }
    }
    // A name such as `CST` stands for several offsets.
    let is_utc = || ["UTC", "GMT", "Z"].iter().any(|name| zone.eq_ignore_ascii_case(name));
    (rest.is_empty() && (parsed.offset().is_some() || is_utc())).then_some(())?;
    if parsed.timestamp().is_none() {
        // Each of these changes nothing where the pattern has the field.
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0).ok()?;
        }
        parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
        if parsed.month().is_some() {
            parsed.set_day(parsed.day().unwrap_or(1).into()).ok()?;
        }
    }
    let offset = parsed.offset().unwrap_or(0);
    let local = parsed.to_naive_datetime_with_offset(offset).ok()?.and_utc();
    (local.timestamp_subsec_nanos() % 1000 == 0).then(|| local.timestamp_micros() - i64::from(offset) * 1_000_000)
}
