//! The next type of a column that has met a value it can't hold. Types only move up, so this ends.

use super::token::{Spelled, Token, Value};
use super::{EXACT_IN_DOUBLE, Rules};
use crate::Error;
use crate::schema::{Blank, Column, Family, Reading, Type, Undecided, visit};

/// The value proves the opposite reading to the one that earlier objects settled.
pub(super) struct Contradiction(pub Family);

impl Contradiction {
    pub fn into_error(self, path: &str) -> Error {
        let advice = self.0.advice();
        Error::BadObject(format!("column `{path}` contradicts the reading that earlier rows settled; {advice}"))
    }
}

/// Leaves the column as it is if it already allows for the token.
pub(super) fn widen(column: &mut Column, token: Token, rules: &Rules) -> Result<(), Contradiction> {
    let open = matches!(column.ty, Type::Provisional(Blank::Nulls | Blank::Words));
    let family = family_of(&column.ty);
    let (ty, reading) = match token {
        Token::Boolean(_) if open => (Type::Boolean, None),
        Token::Spelled(value) if open || family.is_some_and(|own| own.readings() == value.family.readings()) => {
            let family = family.filter(|own| *own == Family::Timestamp).unwrap_or(value.family);
            let reading = rules.reading(family).or(column.reading);
            if reading.is_some() && value.under(reading).is_none() && value.settles.is_some() {
                if !column.tentative && rules.reading(family).is_none() {
                    return Err(Contradiction(family));
                }
                (Type::String, None)
            } else {
                next_type(column, family, value, reading)
            }
        }
        _ => (Type::String, None),
    };
    // A reading from earlier objects stays theirs, even if the type widens.
    column.tentative |= column.reading.is_none() && (ty != column.ty || reading.is_some());
    column.reading = if ty == Type::String { None } else { column.reading.or(reading) };
    column.ty = ty;
    Ok(())
}

pub(super) fn family_of(ty: &Type) -> Option<Family> {
    match ty {
        Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt => Some(Family::Number),
        Type::Float | Type::Double | Type::Decimal(..) => Some(Family::Number),
        Type::Date => Some(Family::Date),
        Type::Timestamp => Some(Family::Timestamp),
        Type::Undecided(undecided) => Some(undecided.family),
        _ => None,
    }
}

/// The type that also holds `value`, and the reading if this value settles it.
fn next_type(column: &Column, family: Family, value: Spelled, reading: Option<Reading>) -> (Type, Option<Reading>) {
    let holding = |value: Option<Value>| match value {
        Some(Value::Instant(_)) if family == Family::Date => Type::Date,
        Some(Value::Instant(_)) => Type::Timestamp,
        Some(Value::Whole(_)) if !matches!(column.ty, Type::Double | Type::Float | Type::Decimal(..)) => Type::BigInt,
        Some(Value::Fraction(_)) if !column.wide && !matches!(column.ty, Type::Decimal(..)) => Type::Double,
        _ => Type::String,
    };
    if reading.is_some() {
        return (holding(value.under(reading)), None);
    }
    let before = if let Type::Undecided(undecided) = column.ty { Some(undecided.possible) } else { None };
    let possible = [0, 1].map(|index| value.values[index].is_some() && before.is_none_or(|before| before[index]));
    let too_wide = matches!(value.plain, Some(Value::Whole(whole)) if whole.unsigned_abs() > EXACT_IN_DOUBLE);
    if possible == [false; 2] || (too_wide && before.is_some()) {
        (Type::String, None)
    } else if value.settles.is_some() {
        (holding(value.under(value.settles)), value.settles)
    } else if value.plain.is_some() && before.is_none() {
        (holding(value.plain), None)
    } else {
        (Type::Undecided(Undecided { family, possible }), None)
    }
}

/// Closes what the object left open, so that the next object can't change how this one was read.
pub(crate) fn end_object(columns: &mut [Column], rules: &Rules, notices: &mut Vec<String>) {
    let has_decimal_commas = columns.iter().any(|column| column.reading == Some(Reading::DecimalComma));
    visit(columns, &mut |path, column| {
        let tentative = std::mem::take(&mut column.tentative);
        let unproven = tentative && column.reading.is_none() && rules.reading(Family::Number).is_none();
        let family = match column.ty {
            Type::Undecided(undecided) => undecided.family,
            // Beside decimal commas, `1.250` may well be a thousand and a quarter.
            Type::Double if unproven && has_decimal_commas => Family::Number,
            Type::Double if unproven => return column.reading = Some(Reading::DecimalPoint),
            _ => return,
        };
        column.ty = Type::String;
        notices.push(format!("column `{path}` is text, because its values have two readings; {}", family.advice()));
    });
}

impl Family {
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Number => "set `read.decimal` or `read.thousands`",
            Self::Date | Self::Timestamp => "set `read.date_order` to `dmy` or `mdy`",
        }
    }
}
