//! Which of two changes to a key is the later, by their `order_by` columns. Null is the earliest.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, StringArray};
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::row::{RowConverter, SortField};
use chrono::{SecondsFormat, Utc};

use crate::Result;

/// Some rows' `order_by` columns.
pub(super) struct Order(Vec<Values>);

enum Values {
    Text(StringArray),
    /// Bytes that order as the values do.
    Typed(BinaryArray),
}

impl Order {
    pub fn of(columns: &[ArrayRef]) -> Result<Self> {
        let values = |array: &ArrayRef| {
            if let Some(text) = array.as_string_opt() {
                return Ok(Values::Text(text.clone()));
            }
            let converter = RowConverter::new(vec![SortField::new(array.data_type().clone())])?;
            Ok(Values::Typed(converter.convert_columns(std::slice::from_ref(array))?.try_into_binary()?))
        };
        columns.iter().map(values).collect::<Result<_>>().map(Self)
    }

    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let mut orderings = self.0.iter().zip(&other.0).map(|pair| match pair {
            (Values::Typed(own), Values::Typed(theirs)) => own.value(row).cmp(theirs.value(other_row)),
            (Values::Text(own), Values::Text(theirs)) => match (own.is_valid(row), theirs.is_valid(other_row)) {
                (true, true) => compare_text(own.value(row), theirs.value(other_row)),
                (own, theirs) => own.cmp(&theirs),
            },
            _ => unreachable!("both are read as the table's types"),
        });
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }
}

/// Numbers and times keep their order when their column becomes text, or was too long for a number from the start.
///
/// Each text has a rank of its own, whatever it meets, so the latest of several doesn't depend on their arrival.
fn compare_text(one: &str, other: &str) -> Ordering {
    Rank::of(&in_utc(one)).cmp(&Rank::of(&in_utc(other)))
}

/// Gives every ISO time one spelling.
fn in_utc(text: &str) -> Cow<'_, str> {
    let may_be_time = text.trim().as_bytes().get(4) == Some(&b'-');
    let time = may_be_time.then(|| string_to_datetime(&Utc, text.trim()).ok()).flatten();
    time.map_or(text.into(), |time| time.to_rfc3339_opts(SecondsFormat::Nanos, true).into())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank<'a> {
    BeforeDigits(&'a str),
    Negative(Reverse<Size<'a>>),
    /// Whatever starts with a digit, since `1009` may be a number, or lie beside `100A`.
    Figure(Size<'a>),
    AfterDigits(&'a str),
}

/// The length of the first letters and digits without their leading zeros, those, and the rest.
type Size<'a> = (usize, &'a str, &'a str);

impl<'a> Rank<'a> {
    fn of(text: &'a str) -> Self {
        match text.trim().as_bytes() {
            [b'0'..=b'9', ..] => Self::Figure(size(text.trim())),
            [b'-', b'0'..=b'9', rest @ ..] if rest.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.')) => {
                Self::Negative(Reverse(size(&text.trim()[1..])))
            }
            _ if text < "0" => Self::BeforeDigits(text),
            _ => Self::AfterDigits(text),
        }
    }
}

fn size(text: &str) -> Size<'_> {
    let (whole, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphanumeric).count());
    let is_fraction = rest.strip_prefix('.').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let whole = whole.trim_start_matches('0');
    (whole.len(), whole, if is_fraction { rest.trim_end_matches(['0', '.']) } else { rest })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_text_has_one_order() {
        let rising = "# -10 -9.5 0 009 9.25 9.5 000A 10 001E 9a 1009 100A 1010 2024-01-01 2024-01-01T03:00:00+02:00 \
            2024-01-01T02:00:00 2024-01-01T02:00:00.5Z 2024-01-01T02:30 2024-01-01x 100000000000000000000000001 A000 word";
        for (at, one) in rising.split(' ').enumerate() {
            for (other_at, other) in rising.split(' ').enumerate() {
                assert_eq!(compare_text(one, other), at.cmp(&other_at), "{one} against {other}");
            }
        }
        assert!(compare_text(" 10.00", "010").is_eq());
    }
}
