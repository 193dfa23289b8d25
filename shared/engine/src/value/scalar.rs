//! The slow path: one value, in any spelling, read as its column's type.

use std::borrow::Cow;

use super::cell::{Cell, Kind};
use super::spelled_number::Number;
use super::time_format::TimeFormat;
use super::token::{Token, Value};
use super::widen::family_of;
use super::{Commas, EXACT_IN_DOUBLE, MICROS_PER_DAY, Reader};
use crate::schema::{Column, Family, Reading, Rule, Type};

/// A value in the widest form of its physical type.
#[derive(Debug, Clone, Copy)]
pub(super) enum Scalar {
    Null,
    Integer(i128),
    Double(f64),
}

impl<'a> Reader<'a> {
    /// The cell's text as a typed column sees it, or `None` if it stands for null there.
    pub(super) fn meaning(&self, cell: Cell) -> Option<Cow<'a, str>> {
        let bytes = cell.bytes(self.text);
        if cell.is_csv() {
            let bytes = bytes.trim_ascii();
            if bytes.is_empty() || self.rules.is_null_word(bytes) {
                return None;
            }
            return Some(text_of(bytes));
        }
        let mut unescaped = Vec::new();
        let text = if cell.kind == Kind::EscapedString {
            cell.write_text(self.text, None, &mut unescaped);
            Cow::Owned(String::from_utf8_lossy(&unescaped).into_owned())
        } else {
            text_of(bytes)
        };
        Some(text).filter(|text| self.rules.read.nulls.is_none() || !self.rules.is_null_word(text.as_bytes()))
    }

    pub(super) fn token(&self, column: &Column, text: &str, kind: Kind) -> Token {
        Token::of(text, kind, self.rules.read.date_order.is_some() || column.rule == Rule::Declared)
    }

    pub(super) fn reading_of(&self, column: &Column) -> Option<Reading> {
        self.rules.reading(family_of(&column.ty)?).or(column.reading)
    }

    pub(super) fn is_identifier(&self, cell: Cell) -> bool {
        cell.is_csv() && self.rules.identifiers.contains(&self.path)
    }

    /// `None` is a misfit.
    pub(super) fn scalar(&mut self, column: &Column, cell: Cell) -> Option<Scalar> {
        let Some(text) = self.meaning(cell) else { return Some(Scalar::Null) };
        let declared = column.rule == Rule::Declared;
        if declared && text.trim().is_empty() {
            return Some(Scalar::Null);
        }
        let formatted = column.format.as_ref().and_then(|format| self.time_format(format).read(text.trim()));
        if let Some(micros) = formatted.or_else(|| column.leeway.read(&text)) {
            return instant(&column.ty, micros, true);
        } else if column.format.is_some() {
            return None;
        }
        match (family_of(&column.ty), declared) {
            (None, true) => return declared_boolean(text.trim()),
            (Some(Family::Number), true) => return self.declared_number(column, text.trim(), cell),
            _ => {}
        }
        let spelled = match self.token(column, &text, cell.kind) {
            Token::Boolean(truth) if column.ty == Type::Boolean => return Some(Scalar::Integer(truth.into())),
            Token::Spelled(spelled) => spelled,
            _ => return None,
        };
        let value = spelled.under(self.reading_of(column))?;
        self.proved |= spelled.settles.is_some();
        self.assumed |= spelled.plain != Some(value);
        match (&column.ty, value) {
            (Type::Date | Type::Timestamp, Value::Instant(micros)) => {
                instant(&column.ty, micros, spelled.family == Family::Date || column.rule != Rule::Inferred)
            }
            (Type::Double, Value::Fraction(double)) => Some(Scalar::Double(double)),
            (Type::Double, Value::Whole(whole)) => {
                (whole.unsigned_abs() <= EXACT_IN_DOUBLE).then_some(Scalar::Double(whole as f64))
            }
            (Type::BigInt | Type::Int | Type::SmallInt | Type::TinyInt, Value::Whole(whole)) => {
                Some(Scalar::Integer(whole.into()))
            }
            (Type::Decimal(..), _) => self.declared_number(column, &text, cell),
            (Type::Float, Value::Whole(whole)) => {
                (whole.unsigned_abs() <= 1 << 24).then_some(Scalar::Double(whole as f64))
            }
            (Type::Float, Value::Fraction(double)) => {
                (f64::from(double as f32) == double).then_some(Scalar::Double(double))
            }
            // `3.0` fits a column that earlier objects made whole.
            (Type::BigInt, Value::Fraction(double)) if !column.tentative || self.is_identifier(cell) => {
                (double.fract() == 0.0 && double.abs() < 1e15).then_some(Scalar::Integer(double as i128))
            }
            _ => None,
        }
    }

    fn time_format(&mut self, format: &str) -> &TimeFormat {
        self.last_format.take_if(|last| last.written != format);
        self.last_format.get_or_insert_with(|| TimeFormat::of(format))
    }

    fn declared_number(&mut self, column: &Column, text: &str, cell: Cell) -> Option<Scalar> {
        let comma = self.reading_of(column) == Some(Reading::DecimalComma) && cell.kind != Kind::Number;
        let is_float = matches!(column.ty, Type::Float | Type::Double);
        let Some(number) = Number::parse(text, if comma { ',' } else { '.' }, true) else {
            return text.parse().ok().filter(|special: &f64| is_float && !special.is_finite()).map(Scalar::Double);
        };
        let may_be_fraction = is_float || matches!(column.ty, Type::Decimal(_, 1..));
        if may_be_fraction
            && self.reading_of(column).is_none()
            && text.contains(',')
            && Number::parse(text, ',', true).is_some()
        {
            (self.commas == Commas::Grouping).then(|| self.assumed = true)?;
        }
        match column.ty {
            Type::Double => number.rounded::<f64>().map(Scalar::Double),
            Type::Float => {
                let too_small = || number.rounded::<f64>().filter(|double| double.abs() < 1.0);
                number.rounded::<f32>().or_else(too_small).map(Scalar::Double)
            }
            Type::Decimal(precision, scale) => number
                .scaled(scale)
                .filter(|units| units.unsigned_abs() < 10u128.pow(precision.into()))
                .map(Scalar::Integer),
            _ => number.scaled(0).map(Scalar::Integer),
        }
    }

    /// The reading that a value proves, for a column whose type is fixed.
    pub(super) fn proven_reading(&self, column: &Column, cell: Cell) -> Option<Reading> {
        let text = self.meaning(cell)?;
        let family = family_of(&column.ty)?;
        if family != Family::Number {
            let Token::Spelled(spelled) = self.token(column, &text, cell.kind) else { return None };
            return spelled.settles.filter(|_| spelled.family != Family::Number);
        }
        match ['.', ','].map(|mark| Number::parse(&text, mark, true)) {
            [Some(_), None] => Some(Reading::DecimalPoint),
            [None, Some(number)] if number.is_fractional() => Some(Reading::DecimalComma),
            _ => None,
        }
    }
}

/// Checking a short text alone is quicker than looking for what to replace in it.
#[inline(always)]
fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn instant(ty: &Type, micros: i64, may_be_date: bool) -> Option<Scalar> {
    match ty {
        Type::Date => (may_be_date && micros % MICROS_PER_DAY == 0).then_some(micros / MICROS_PER_DAY),
        _ => Some(micros),
    }
    .map(|units| Scalar::Integer(units.into()))
}

fn declared_boolean(text: &str) -> Option<Scalar> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(Scalar::Integer(1)),
        "false" | "f" | "no" | "n" | "0" => Some(Scalar::Integer(0)),
        _ => None,
    }
}
