//! One partition key's value for each row of a batch. It is the same whichever type the column was given.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{DataType, Int64Type};
use chrono::{DateTime, Datelike, Offset, TimeZone, Timelike};
use chrono_tz::Tz;
use twox_hash::XxHash64;

use super::key::{Function, PartitionKey};
use super::transforms::Transformed;
use crate::Result;
use crate::cast::{BadRow, to_text};
use crate::schema::{Family, FieldPath};
use crate::value::{Kind, MICROS_PER_DAY, Rules, Token, Value};

const MICROS_PER_HOUR: i64 = 3_600_000_000;

pub(super) enum KeyValues {
    Text(StringArray),
    /// Whole numbers or dates, with their integers. They become text only once for each value.
    Typed(ArrayRef, Int64Array),
    /// A function's results, which become text only once for each partition.
    Numbers(Int64Array, Function),
    Iceberg(Transformed),
}

impl KeyValues {
    pub fn of(
        key: &PartitionKey,
        batch: &RecordBatch,
        zone: Option<Tz>,
        rules: &Rules,
        bad: &mut Vec<BadRow>,
    ) -> Result<Self> {
        let array = find(batch, &key.source)?.unwrap_or_else(|| new_null_array(&DataType::Utf8, batch.num_rows()));
        let numbers = match key.function {
            None if array.data_type().is_integer() || *array.data_type() == DataType::Date32 => {
                return Ok(Self::Typed(array.clone(), integers(&array)?));
            }
            None => return Ok(Self::Text(to_text(&array)?)),
            Some(Function::Bucket(count)) if array.data_type().is_integer() && rules.read.nulls.is_none() => {
                integers(&array)?.unary(|whole| (hash_whole(whole) % u64::from(count)) as i64)
            }
            Some(Function::Bucket(count)) => {
                let bucket = |text: &str| Some((hash(text, rules)? % u64::from(count)) as i64);
                to_text(&array)?.iter().map(|text| bucket(text?)).collect()
            }
            Some(function) => {
                let mut last = None;
                let mut part = |hour: i64| {
                    last.insert(
                        last.filter(|(known, _)| *known == hour).unwrap_or_else(|| (hour, time_part(function, hour))),
                    )
                    .1
                };
                let hours = local_hours(key, &array, zone, rules, bad)?;
                Int64Array::new(hours.values().iter().map(|&hour| part(hour)).collect(), hours.nulls().cloned())
            }
        };
        Ok(Self::Numbers(numbers, key.function.unwrap_or(Function::Date)))
    }

    pub fn for_iceberg(key: &PartitionKey, batch: &RecordBatch) -> Result<Self> {
        let array = find(batch, &key.source)?.unwrap_or_else(|| new_null_array(&DataType::Null, batch.num_rows()));
        Transformed::of(key.function, &array).map(Self::Iceberg)
    }

    /// Whether the first row surely speaks for all, as it does for a folder's key and mostly for a date.
    pub fn is_uniform(&self) -> bool {
        match self {
            Self::Text(text) if text.null_count() == 0 && !text.is_empty() => {
                let (offsets, length) = (text.value_offsets(), text.value_length(0));
                let data = &text.value_data()[offsets[0] as usize..offsets[text.len()] as usize];
                offsets.windows(2).fold(true, |all, ends| all & (ends[1] - ends[0] == length))
                    && data.starts_with(&data[length as usize..])
            }
            Self::Typed(_, numbers) | Self::Numbers(numbers, _) if numbers.null_count() == 0 => {
                numbers.values().starts_with(numbers.values().get(1..).unwrap_or_default())
            }
            _ => false,
        }
    }

    /// Appends bytes that are equal only if the values are.
    #[inline(always)]
    pub fn write_identity(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Text(text) if text.is_valid(row) && text.value(row) != super::NULL_PARTITION => {
                out.extend_from_slice(text.value(row).as_bytes());
            }
            Self::Numbers(numbers, _) if numbers.is_valid(row) => {
                out.extend_from_slice(&numbers.value(row).to_le_bytes())
            }
            Self::Numbers(..) => out.extend_from_slice(&i64::MIN.to_le_bytes()),
            // No text holds either tag.
            Self::Typed(array, integers) if integers.is_valid(row) => {
                out.push(if matches!(array.data_type(), DataType::Date32) { 0xfd } else { 0xfe });
                out.extend_from_slice(&integers.value(row).to_le_bytes());
            }
            Self::Text(_) | Self::Typed(..) => {}
            Self::Iceberg(values) => values.write_identity(row, out),
        }
        out.push(0xff);
    }

    pub fn text(&self, row: usize) -> Result<String> {
        Ok(match self {
            Self::Typed(array, _) => Self::Text(to_text(&array.slice(row, 1))?).text(0)?,
            Self::Text(text) if text.is_valid(row) && !text.value(row).is_empty() => text.value(row).to_owned(),
            Self::Numbers(numbers, function) if numbers.is_valid(row) => match (function, numbers.value(row)) {
                (Function::Bucket(_), bucket) => bucket.to_string(),
                (Function::Year, year) => format!("{year:04}"),
                (Function::Date, date) => format!("{:04}-{:02}-{:02}", date / 10_000, date / 100 % 100, date % 100),
                (_, part) => format!("{part:02}"),
            },
            Self::Iceberg(values) => values.text(row),
            _ => super::NULL_PARTITION.to_owned(),
        })
    }
}

/// The values at a path, or in the column whose header only looks like a path.
fn find(batch: &RecordBatch, path: &FieldPath) -> Result<Option<ArrayRef>> {
    let mut found = batch.column_by_name(&path.0[0]).cloned();
    for name in &path.0[1..] {
        found = match found.as_ref().and_then(|parent| Some((parent, parent.as_struct_opt()?.column_by_name(name)?))) {
            Some((parent, member)) => Some(arrow::compute::nullif(member, &arrow::compute::is_null(parent)?)?),
            None => None,
        };
    }
    Ok(found.or_else(|| batch.column_by_name(&path.flat_name()).cloned()))
}

/// Hashes what the text means, so that `7`, `7.0` and a padded ` 7` agree. A null word has no hash.
fn hash(text: &str, rules: &Rules) -> Option<u64> {
    let trimmed = Some(text.trim_ascii()).filter(|text| !text.is_empty() && !rules.is_null_word(text.as_bytes()))?;
    Some(match (Token::of(trimmed, Kind::Bare, false), typed_value(trimmed, rules)) {
        (Token::Boolean(truth), _) => XxHash64::oneshot(0, if truth { b"true" } else { b"false" }),
        (_, Some((_, Value::Whole(whole) | Value::Instant(whole)))) => hash_whole(whole),
        (_, Some((_, Value::Fraction(double)))) if double.fract() == 0.0 && double.abs() < 9e18 => {
            hash_whole(double as i64)
        }
        (_, Some((_, Value::Fraction(double)))) => XxHash64::oneshot(0, zmij::Buffer::new().format(double).as_bytes()),
        (_, None) => XxHash64::oneshot(0, text.as_bytes()),
    })
}

fn hash_whole(whole: i64) -> u64 {
    XxHash64::oneshot(0, itoa::Buffer::new().format(whole).as_bytes())
}

fn integers(array: &ArrayRef) -> Result<Int64Array> {
    Ok(arrow::compute::cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

fn typed_value(text: &str, rules: &Rules) -> Option<(Family, Value)> {
    let Token::Spelled(spelled) = Token::of(text, Kind::Bare, rules.read.date_order.is_some()) else { return None };
    Some((spelled.family, spelled.under(rules.reading(spelled.family).or(spelled.settles))?))
}

/// Hours since 1970 on the zone's clocks. A date is the same in every zone.
fn local_hours(
    key: &PartitionKey,
    array: &ArrayRef,
    zone: Option<Tz>,
    rules: &Rules,
    bad: &mut Vec<BadRow>,
) -> Result<Int64Array> {
    let local = |micros: i64| {
        let offset = zone.zip(DateTime::from_timestamp_micros(micros));
        let seconds =
            offset.map_or(0, |(zone, utc)| zone.offset_from_utc_datetime(&utc.naive_utc()).fix().local_minus_utc());
        micros.saturating_add(i64::from(seconds) * 1_000_000).div_euclid(MICROS_PER_HOUR)
    };
    match array.data_type() {
        DataType::Date32 => return Ok(integers(array)?.unary(|days| days * (MICROS_PER_DAY / MICROS_PER_HOUR))),
        DataType::Timestamp(..) => return Ok(integers(array)?.unary(local)),
        _ => {}
    }
    let hour = |(row, text): (usize, Option<&str>)| {
        let text = Some(text?.trim_ascii()).filter(|text| !text.is_empty() && !rules.is_null_word(text.as_bytes()))?;
        let hour = match typed_value(text, rules) {
            Some((Family::Date, Value::Instant(micros))) => Some(micros / MICROS_PER_HOUR),
            Some((_, Value::Instant(micros))) => Some(local(micros)),
            Some((_, Value::Whole(epoch))) => epoch_micros(epoch).map(local),
            Some((_, Value::Fraction(epoch))) => epoch_micros(epoch as i64).map(local),
            None => crate::value::coarse_instant(text).map(local),
        };
        if hour.is_none() {
            let reason = format!("partition key `{}` needs a date or time; `columns` can declare its format", key.name);
            bad.push(BadRow { row, column: Some(key.source.to_string()), reason });
        }
        hour
    };
    Ok(to_text(array)?.iter().enumerate().map(hour).collect())
}

/// From 2001 to 2286, the number of digits tells the unit.
fn epoch_micros(epoch: i64) -> Option<i64> {
    match epoch.checked_ilog10()? {
        9 => Some(epoch * 1_000_000),
        12 => Some(epoch * 1000),
        15 => Some(epoch),
        18 => Some(epoch / 1000),
        _ => None,
    }
}

fn time_part(function: Function, hour: i64) -> i64 {
    let time = DateTime::from_timestamp(hour.saturating_mul(3600), 0).unwrap_or_default();
    match function {
        Function::Year => time.year().into(),
        Function::Month => time.month().into(),
        Function::Day => time.day().into(),
        Function::Hour => time.hour().into(),
        _ => i64::from(time.year()) * 10_000 + i64::from(time.month() * 100 + time.day()),
    }
}
