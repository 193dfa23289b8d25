//! What one value could be, judged from its text alone.

use super::cell::Kind;
use super::spelled_number::Number;
use super::spelled_time::Moment;
use crate::schema::{Family, Reading};

/// No number or date is longer, which keeps long text off the slow path.
const LONGEST_SPELLING: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Value {
    Whole(i64),
    Fraction(f64),
    /// Microseconds since 1970.
    Instant(i64),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Token {
    Boolean(bool),
    Spelled(Spelled),
    /// With the reason, if it looks like something more.
    Text(Option<&'static str>),
}

/// A number or a date.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spelled {
    pub family: Family,
    /// Its value under each of the family's readings.
    pub values: [Option<Value>; 2],
    /// Its value where nothing says which reading holds, if that is safe to assume.
    pub plain: Option<Value>,
    /// The reading that this value proves.
    pub settles: Option<Reading>,
}

impl Family {
    pub(crate) fn readings(self) -> [Reading; 2] {
        match self {
            Self::Number => [Reading::DecimalPoint, Reading::DecimalComma],
            Self::Date | Self::Timestamp => [Reading::DayFirst, Reading::MonthFirst],
        }
    }
}

impl Spelled {
    pub fn under(&self, reading: Option<Reading>) -> Option<Value> {
        match self.family.readings().iter().position(|&own| Some(own) == reading) {
            Some(index) => self.values[index],
            None => self.plain,
        }
    }

    fn sole_reading(family: Family, fits: [bool; 2]) -> Option<Reading> {
        (fits[0] != fits[1]).then(|| family.readings()[usize::from(fits[1])])
    }
}

impl Token {
    /// `text` is trimmed. A two-digit year counts only where the user has said that these are dates.
    pub fn of(text: &str, kind: Kind, short_years: bool) -> Self {
        let is_csv = kind <= Kind::Quoted;
        if (is_csv || kind == Kind::Boolean)
            && (text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"))
        {
            return Self::Boolean(text.len() == 4);
        }
        if text.len() > LONGEST_SPELLING || kind >= Kind::Object {
            return Self::Text(None);
        }
        let number = (is_csv || kind == Kind::Number).then(|| Self::number(text, is_csv)).flatten();
        number.or_else(|| Self::moment(text, short_years)).unwrap_or(Self::Text(None))
    }

    fn number(text: &str, is_csv: bool) -> Option<Self> {
        let point = Number::parse(text, '.', false);
        // An exponent without a comma is a program's spelling, and JSON has only the one.
        let comma = Number::parse(text, ',', false)
            .filter(|_| is_csv && (text.contains(',') || !text.bytes().any(|byte| byte | 0x20 == b'e')));
        point.as_ref().or(comma.as_ref())?;
        let is_plain = point.as_ref().is_some_and(|number| !number.grouped);
        let fractional = point.iter().chain(&comma).any(Number::is_fractional);
        let settles = Spelled::sole_reading(Family::Number, [point.is_some(), comma.is_some()]).filter(|_| fractional);
        let mut values = [point, comma].map(|number| number?.exact());
        if values == [None; 2] {
            return Some(Self::Text(Some(
                "a number has more digits than a bigint or a double keeps; declare it `decimal`",
            )));
        }
        if !is_csv {
            values[1] = values[0];
        }
        Some(Self::Spelled(Spelled { family: Family::Number, values, plain: values[0].filter(|_| is_plain), settles }))
    }

    fn moment(text: &str, short_years: bool) -> Option<Self> {
        let moment = Moment::parse(text)?;
        if moment.finer_than_micros {
            return Some(Self::Text(Some("its times are finer than microseconds; `columns` can declare a type")));
        }
        if moment.short_year && !short_years {
            return Some(Self::Text(Some("if these are dates with two-digit years, set `read.date_order`")));
        }
        let family = if moment.has_time { Family::Timestamp } else { Family::Date };
        let values = moment.readings.map(|micros| micros.map(Value::Instant));
        let plain = values[0].filter(|_| values[0] == values[1]);
        let settles = Spelled::sole_reading(family, values.map(|value| value.is_some()));
        Some(Self::Spelled(Spelled { family, values, plain, settles }))
    }
}
