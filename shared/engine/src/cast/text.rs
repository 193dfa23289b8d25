//! The one text form of each value. A number reads the same as a bigint and as a double; nested values are JSON.

use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StringBuilder};
use arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, Datelike, NaiveDate, SecondsFormat};

use crate::Result;
use crate::schema::TIMESTAMP;

const NOT_TEXT: &str = "a binary value is not valid text, so it can't become a string; keep its column as `binary`";

pub fn to_text(array: &ArrayRef) -> Result<StringArray> {
    match array.data_type() {
        DataType::Utf8 => Ok(array.as_string().clone()),
        DataType::LargeUtf8 | DataType::Utf8View | DataType::Binary => {
            let strict = arrow::compute::CastOptions { safe: false, ..Default::default() };
            let text = arrow::compute::cast_with_options(array, &DataType::Utf8, &strict);
            Ok(text.map_err(|_| crate::Error::BadObject(NOT_TEXT.into()))?.as_string().clone())
        }
        DataType::Int64 => {
            let wholes = array.as_primitive::<Int64Type>();
            each(array, |row, out| out.write_str(itoa::Buffer::new().format(wholes.value(row))))
        }
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>();
            each(array, |row, out| write_date(days.value_as_date(row).ok_or(std::fmt::Error)?, out))
        }
        DataType::Float64 => {
            let doubles = array.as_primitive::<Float64Type>();
            each(array, |row, out| {
                let mut digits = zmij::Buffer::new();
                let text = digits.format(doubles.value(row));
                out.write_str(text.strip_suffix(".0").unwrap_or(text))
            })
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            let nanos = array.as_primitive::<TimestampNanosecondType>();
            let instant = |row| DateTime::from_timestamp_nanos(nanos.value(row));
            each(array, |row, out| out.write_str(&instant(row).to_rfc3339_opts(SecondsFormat::AutoSi, true)))
        }
        DataType::Timestamp(..) => {
            let micros = arrow::compute::cast(array, &TIMESTAMP)?;
            let micros = micros.as_primitive::<TimestampMicrosecondType>();
            each(array, |row, out| {
                let instant = DateTime::from_timestamp_micros(micros.value(row)).ok_or(std::fmt::Error)?;
                out.write_str(&instant.to_rfc3339_opts(SecondsFormat::AutoSi, true))
            })
        }
        DataType::Struct(fields) => {
            let members = array.as_struct().columns().iter().map(JsonText::of).collect::<Result<Vec<_>>>()?;
            each(array, |row, out| {
                let present = fields.iter().zip(&members).filter(|(_, member)| member.text.is_valid(row));
                write_joined(out, ['{', '}'], present, |out, (field, member)| {
                    member.write_keyed(field.name(), row, out)
                })
            })
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let elements = JsonText::of(list.values())?;
            each(array, |row, out| {
                write_joined(out, ['[', ']'], range(list.offsets(), row), |out, at| elements.write(at, out))
            })
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (keys, values) = (to_text(map.keys())?, JsonText::of(map.values())?);
            each(array, |row, out| {
                write_joined(out, ['{', '}'], range(map.offsets(), row), |out, at| {
                    values.write_keyed(keys.value(at), at, out)
                })
            })
        }
        _ => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
            each(array, |row, out| formatter.value(row).write(out).map_err(|_| std::fmt::Error))
        }
    }
}

fn each(array: &ArrayRef, mut write: impl FnMut(usize, &mut StringBuilder) -> std::fmt::Result) -> Result<StringArray> {
    let (mut builder, nulls) = (StringBuilder::with_capacity(array.len(), 8 * array.len()), array.logical_nulls());
    for row in 0..array.len() {
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        if is_valid {
            write(row, &mut builder)
                .map_err(|_| crate::Error::BadObject("a value is out of its type's range".into()))?;
        }
        // This ends the value that was written.
        builder.append_option(is_valid.then_some(""));
    }
    Ok(builder.finish())
}

/// As `chrono` spells it, which it does a character at a time.
fn write_date(date: NaiveDate, out: &mut StringBuilder) -> std::fmt::Result {
    let Ok(year @ 0..10_000) = u32::try_from(date.year()) else { return write!(out, "{date}") };
    let [[a, b], [c, d], [e, f], [g, h]] = [year / 100, year % 100, date.month(), date.day()]
        .map(|pair| [pair / 10, pair % 10].map(|digit| b'0' + digit as u8));
    out.write_str(str::from_utf8(&[a, b, c, d, b'-', e, f, b'-', g, h]).unwrap_or_default())
}

fn range(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// A nested column's values, ready to be written inside JSON.
struct JsonText {
    text: StringArray,
    needs_quotes: bool,
}

impl JsonText {
    fn of(array: &ArrayRef) -> Result<Self> {
        let data_type = array.data_type();
        let is_bare = data_type.is_nested() || data_type.is_numeric() || *data_type == DataType::Boolean;
        Ok(Self { text: to_text(array)?, needs_quotes: !is_bare })
    }

    fn write(&self, row: usize, out: &mut StringBuilder) -> std::fmt::Result {
        match self.text.value(row) {
            _ if self.text.is_null(row) => out.write_str("null"),
            text if self.needs_quotes || matches!(text, "NaN" | "inf" | "-inf") => write_quoted(text, out),
            text => out.write_str(text),
        }
    }

    fn write_keyed(&self, key: &str, row: usize, out: &mut StringBuilder) -> std::fmt::Result {
        write_quoted(key, out)?;
        out.write_char(':')?;
        self.write(row, out)
    }
}

fn write_quoted(text: &str, out: &mut StringBuilder) -> std::fmt::Result {
    write!(out, "{}", serde_json::Value::from(text))
}

fn write_joined<T>(
    out: &mut StringBuilder,
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut StringBuilder, T) -> std::fmt::Result,
) -> std::fmt::Result {
    out.write_char(open)?;
    for (index, item) in items.enumerate() {
        out.write_str(if index > 0 { "," } else { "" })?;
        write(out, item)?;
    }
    out.write_char(close)
}
