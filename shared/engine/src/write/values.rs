//! The values of one leaf's column chunk: their statistics, their dictionary if one pays, and their plain encoding.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanBufferBuilder};
use arrow::buffer::{OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use fearless_simd::{Level, dispatch};
use parquet::basic::Type as Physical;
use parquet::data_type::ByteArray;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use super::bounds::{self, bounded};
use super::dictionary;
use crate::Result;
use crate::options::TimestampUnit;

/// Appends the plain encoding of a range of the parts.
type PlainWriter = Box<dyn Fn(std::ops::Range<usize>, &mut Vec<u8>)>;

pub(super) enum Encoded {
    Plain(PlainWriter),
    Indexed { page: Vec<u8>, entries: usize, indices: Vec<u32> },
}

/// `parts` hold no nulls.
pub(super) fn encode(
    parts: Vec<ArrayRef>,
    leaf: &ColumnDescriptor,
    nulls: u64,
    unit: TimestampUnit,
) -> Result<(Encoded, Statistics)> {
    fn natives<T: ArrowPrimitiveType>(parts: &[ArrayRef]) -> Result<Vec<ScalarBuffer<T::Native>>> {
        parts.iter().map(|part| Ok(unscaled(part, &T::DATA_TYPE)?.as_primitive::<T>().values().clone())).collect()
    }
    let is_timestamp = parts.first().is_some_and(|part| matches!(part.data_type(), DataType::Timestamp(..)));
    Ok(match leaf.physical_type() {
        Physical::BOOLEAN => booleans(parts, nulls),
        Physical::INT32 => numbers(natives::<Int32Type>(&parts)?, nulls),
        Physical::INT64 if is_timestamp && unit == TimestampUnit::Millis => {
            let to_millis = |part: &ScalarBuffer<i64>| part.iter().map(|micros| micros.div_euclid(1000)).collect();
            numbers(natives::<Int64Type>(&parts)?.iter().map(to_millis).collect(), nulls)
        }
        Physical::INT96 => super::int96::encode(natives::<Int64Type>(&parts)?, nulls),
        Physical::INT64 => numbers(natives::<Int64Type>(&parts)?, nulls),
        Physical::FLOAT => numbers(natives::<Float32Type>(&parts)?, nulls),
        Physical::DOUBLE => numbers(natives::<Float64Type>(&parts)?, nulls),
        Physical::BYTE_ARRAY => {
            let as_binary =
                |part: &ArrayRef| Ok(arrow::compute::cast(part, &DataType::Binary)?.as_binary::<i32>().clone());
            byte_arrays(parts.iter().map(as_binary).collect::<Result<_>>()?, nulls)
        }
        Physical::FIXED_LEN_BYTE_ARRAY => long_decimals(parts, leaf.type_length() as usize, nulls),
    })
}

/// Casts to a physical type. A decimal keeps its digits and loses its point.
fn unscaled(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(match array.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => arrow::compute::cast(&decimals.unary::<_, Int64Type>(|units| units as i64), to)?,
        None => arrow::compute::cast(array, to)?,
    })
}

trait Number: arrow::datatypes::ArrowNativeType + bytemuck::Pod {
    /// An integer that orders as the number does, and from which the number can be had back.
    fn rank(self) -> i64;
    fn from_rank(rank: i64) -> Self;
    fn statistics(bounds: Option<(Self, Self)>, nulls: u64) -> Statistics;
}

macro_rules! integer {
    ($type:ty, $variant:ident) => {
        impl Number for $type {
            fn rank(self) -> i64 {
                self.into()
            }

            fn from_rank(rank: i64) -> Self {
                rank as _
            }

            fn statistics(bounds: Option<(Self, Self)>, nulls: u64) -> Statistics {
                Statistics::$variant(bounded(bounds, nulls))
            }
        }
    };
}

macro_rules! float {
    ($type:ty, $signed:ty, $variant:ident) => {
        impl Number for $type {
            fn rank(self) -> i64 {
                let bits = self.to_bits() as $signed;
                (if bits < 0 { bits ^ <$signed>::MAX } else { bits }).into()
            }

            fn from_rank(rank: i64) -> Self {
                let rank = rank as $signed;
                Self::from_bits((if rank < 0 { rank ^ <$signed>::MAX } else { rank }) as _)
            }

            /// A NaN ranks beyond the infinities. Readers disagree on bounds beside one, so then there are none.
            fn statistics(bounds: Option<(Self, Self)>, nulls: u64) -> Statistics {
                let bounds = bounds.filter(|(least, most)| !least.is_nan() && !most.is_nan());
                Statistics::$variant(bounded(bounds, nulls).with_nan_count(bounds.map(|_| 0)))
            }
        }
    };
}

integer!(i32, Int32);
integer!(i64, Int64);
float!(f32, i32, Float);
float!(f64, i64, Double);

fn rank_bounds<T: Number>(values: &[T], bounds: (i64, i64)) -> (i64, i64) {
    dispatch!(Level::new(), _ => {
        let (mut least, mut most) = bounds;
        for value in values {
            (least, most) = (least.min(value.rank()), most.max(value.rank()));
        }
        (least, most)
    })
}

fn numbers<T: Number>(parts: Vec<ScalarBuffer<T>>, nulls: u64) -> (Encoded, Statistics) {
    let slices: Vec<&[T]> = parts.iter().map(|part| &part[..]).collect();
    let (least, most) = slices.iter().fold((i64::MAX, i64::MIN), |bounds, slice| rank_bounds(slice, bounds));
    let bounds = (least <= most).then(|| (T::from_rank(least), T::from_rank(most)));
    let dictionary = bounds.and_then(|bounds| dictionary::of_numbers(&slices, |value| value.rank() as u64, bounds));
    let encoded = match dictionary {
        Some(dictionary::Dictionary { entries, indices, .. }) => {
            Encoded::Indexed { page: bytemuck::cast_slice(&entries).to_vec(), entries: entries.len(), indices }
        }
        None => Encoded::Plain(Box::new(move |range, out| {
            parts[range].iter().for_each(|part| out.extend_from_slice(bytemuck::cast_slice(part)));
        })),
    };
    (encoded, T::statistics(bounds, nulls))
}

fn booleans(parts: Vec<ArrayRef>, nulls: u64) -> (Encoded, Statistics) {
    let any_true = parts.iter().any(|part| part.as_boolean().true_count() > 0);
    let any_false = parts.iter().any(|part| part.as_boolean().false_count() > 0);
    let plain = move |range: std::ops::Range<usize>, out: &mut Vec<u8>| {
        let mut bits = BooleanBufferBuilder::new(0);
        parts[range].iter().for_each(|part| bits.append_buffer(part.as_boolean().values()));
        out.extend_from_slice(bits.as_slice());
    };
    let bounds = (any_true || any_false).then_some((!any_false, any_true));
    (Encoded::Plain(Box::new(plain)), Statistics::Boolean(bounded(bounds, nulls)))
}

fn long_decimals(parts: Vec<ArrayRef>, length: usize, nulls: u64) -> (Encoded, Statistics) {
    let all = || parts.iter().flat_map(|part| part.as_primitive::<Decimal128Type>().values());
    let bound = |units: &i128| ByteArray::from(units.to_be_bytes()[16 - length..].to_vec()).into();
    let statistics = Statistics::FixedLenByteArray(bounded(all().min().map(bound).zip(all().max().map(bound)), nulls));
    let stored = |part: &ArrayRef| {
        let units = part.as_primitive::<Decimal128Type>().values();
        let mut bytes = Vec::with_capacity(units.len() * length);
        units.iter().for_each(|units| bytes.extend_from_slice(&units.to_be_bytes()[16 - length..]));
        BinaryArray::new(OffsetBuffer::from_repeated_length(length, units.len()), bytes.into(), None)
    };
    let parts: Vec<_> = parts.iter().map(stored).collect();
    if let Some(dictionary::Dictionary { entries, indices, .. }) = dictionary::of_bytes(&parts) {
        return (Encoded::Indexed { page: entries.concat(), entries: entries.len(), indices }, statistics);
    }
    let plain = move |range: std::ops::Range<usize>, out: &mut Vec<u8>| {
        parts[range].iter().for_each(|part| out.extend_from_slice(part.value_data()));
    };
    (Encoded::Plain(Box::new(plain)), statistics)
}

fn byte_arrays(parts: Vec<BinaryArray>, nulls: u64) -> (Encoded, Statistics) {
    if let Some(dictionary::Dictionary { entries, indices, .. }) =
        dictionary::of_bytes(&parts).filter(|found| !found.entries.is_empty())
    {
        let (entries, mut page) = ([BinaryArray::from_iter_values(entries)], Vec::new());
        write_prefixed(&entries[0], &mut page);
        let statistics = bounds::statistics(bounds::of_parts(&entries), nulls);
        return (Encoded::Indexed { page, entries: entries[0].len(), indices }, statistics);
    }
    let statistics = bounds::statistics(bounds::of_parts(&parts), nulls);
    (
        Encoded::Plain(Box::new(move |range, out| parts[range].iter().for_each(|part| write_prefixed(part, out)))),
        statistics,
    )
}

fn write_prefixed(part: &BinaryArray, out: &mut Vec<u8>) {
    let size = (part.value_offsets()[part.len()] - part.value_offsets()[0]) as usize;
    let start = out.len();
    out.resize(start + 4 * part.len() + size + 128, 0);
    match size / part.len().max(1) {
        0..44 => copy_prefixed::<64>(part, &mut out[start..]),
        _ => copy_prefixed::<128>(part, &mut out[start..]),
    }
    out.truncate(start + 4 * part.len() + size);
}

/// Values up to `BLOCK` long are copied as one fixed block, which is cheaper than a call to `memcpy`.
fn copy_prefixed<const BLOCK: usize>(part: &BinaryArray, out: &mut [u8]) {
    dispatch!(Level::new(), _ => {
        let (data, mut out) = (part.value_data(), out);
        for &[start, end] in part.value_offsets().array_windows() {
            let (start, length) = (start as u32 as usize, (end - start) as u32 as usize);
            let room = &mut out[..4 + BLOCK];
            room[..4].copy_from_slice(&(length as u32).to_le_bytes());
            match data.get(start..start + BLOCK) {
                Some(block) if length <= BLOCK => room[4..].copy_from_slice(block),
                _ => out[4..4 + length].copy_from_slice(&data[start..start + length]),
            }
            out = &mut out[4 + length..];
        }
    })
}
