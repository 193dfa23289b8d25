//! One column of a stripe, as ORC's streams.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::compute::{cast, filter};
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int64Type};
use orc_rust::proto::stream::Kind;

use super::rle;
use crate::Result;
use crate::varint::write_signed;

/// ORC counts seconds from 2015.
const EPOCH: i64 = 1_420_070_400;

pub(super) struct Streams {
    present: BooleanBufferBuilder,
    has_nulls: bool,
    /// A boolean column's data, which can be packed only once the stripe is whole.
    truths: BooleanBufferBuilder,
    data: Option<Vec<u8>>,
    lengths: Option<Vec<u8>>,
    secondary: Option<Vec<u8>>,
}

impl Streams {
    pub fn new() -> Self {
        let (present, truths) = (BooleanBufferBuilder::new(0), BooleanBufferBuilder::new(0));
        Self { present, has_nulls: false, truths, data: None, lengths: None, secondary: None }
    }

    pub fn size(&self) -> usize {
        let encoded = [&self.data, &self.lengths, &self.secondary].into_iter().flatten();
        (self.present.len() + self.truths.len()) / 8 + encoded.map(Vec::len).sum::<usize>()
    }

    pub fn finish(mut self) -> impl Iterator<Item = (Kind, Vec<u8>)> {
        if !self.truths.is_empty() {
            self.data = Some(packed(&self.truths));
        }
        let present = self.has_nulls.then(|| packed(&self.present));
        [
            (Kind::Present, present),
            (Kind::Data, self.data),
            (Kind::Length, self.lengths),
            (Kind::Secondary, self.secondary),
        ]
        .into_iter()
        .filter_map(|(kind, stream)| Some((kind, stream?)))
    }

    /// Returns the arrays of the columns below it.
    fn push(&mut self, values: &ArrayRef) -> Result<Vec<ArrayRef>> {
        let wholes = || cast(values, &DataType::Int64).map(|wholes| wholes.as_primitive::<Int64Type>().clone());
        match values.data_type() {
            DataType::Struct(_) => return Ok(values.as_struct().columns().to_vec()),
            DataType::List(_) => {
                let list = values.as_list::<i32>();
                let (start, length) = self.push_lengths(list.value_offsets());
                return Ok(vec![list.values().slice(start, length)]);
            }
            DataType::Map(..) => {
                let map = values.as_map();
                let (start, length) = self.push_lengths(map.value_offsets());
                return Ok(vec![map.keys().slice(start, length), map.values().slice(start, length)]);
            }
            _ => {}
        }
        let data = self.data.get_or_insert_default();
        match values.data_type() {
            DataType::Boolean => self.truths.append_buffer(values.as_boolean().values()),
            DataType::Int8 => rle::bytes(bytemuck::cast_slice(values.as_primitive::<Int8Type>().values()), data),
            DataType::Float32 => data.extend(values.as_primitive::<Float32Type>().values().inner().as_slice()),
            DataType::Float64 => data.extend(values.as_primitive::<Float64Type>().values().inner().as_slice()),
            DataType::Decimal128(_, scale) => {
                values.as_primitive::<Decimal128Type>().values().iter().for_each(|&units| write_signed(units, data));
                rle::signed(&vec![i64::from(*scale); values.len()], self.secondary.get_or_insert_default());
            }
            DataType::Timestamp(..) => {
                let (seconds, nanos): (Vec<_>, Vec<_>) = wholes()?.values().iter().map(|&micros| split(micros)).unzip();
                rle::signed(&seconds, data);
                rle::unsigned(&nanos, self.secondary.get_or_insert_default());
            }
            DataType::Utf8 | DataType::Binary => {
                let bytes = cast(values, &DataType::Binary)?;
                let bytes = bytes.as_binary::<i32>();
                let (start, length) = self.push_lengths(bytes.value_offsets());
                self.data.get_or_insert_default().extend_from_slice(&bytes.value_data()[start..start + length]);
            }
            _ => rle::signed(wholes()?.values(), data),
        }
        Ok(Vec::new())
    }

    /// Returns the start and the length of all that the offsets span.
    fn push_lengths(&mut self, offsets: &[i32]) -> (usize, usize) {
        let lengths: Vec<i64> = offsets.windows(2).map(|ends| i64::from(ends[1] - ends[0])).collect();
        rle::unsigned(&lengths, self.lengths.get_or_insert_default());
        (offsets[0] as usize, (offsets[lengths.len()] - offsets[0]) as usize)
    }
}

/// Adds an array to the next column, and its parts to those that follow. A null takes no room in any part.
pub(super) fn push(array: &ArrayRef, columns: &mut std::slice::IterMut<Streams>) -> Result<()> {
    let column = columns.next().expect("the file has a column for each part of its arrays");
    let values = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            column.present.append_buffer(nulls.inner());
            column.has_nulls = true;
            filter(array, &BooleanArray::new(nulls.inner().clone(), None))?
        }
        None => {
            column.present.append_n(array.len(), true);
            array.clone()
        }
    };
    column.push(&values)?.iter().try_for_each(|part| push(part, columns))
}

/// ORC fills a byte from its highest bit.
fn packed(bits: &BooleanBufferBuilder) -> Vec<u8> {
    let mut out = Vec::new();
    rle::bytes(&Vec::from_iter(bits.as_slice().iter().map(|byte| byte.reverse_bits())), &mut out);
    out
}

/// The seconds, and the nanoseconds above three bits that count their dropped zeros, less one.
fn split(micros: i64) -> (i64, i64) {
    let (seconds, fraction) = (micros.div_euclid(1_000_000), micros.rem_euclid(1_000_000));
    // Readers expect a time before 1970 to have been rounded toward it, as Java's milliseconds are.
    let seconds = seconds + i64::from(seconds < 0 && fraction >= 1000) - EPOCH;
    let nanos = match fraction {
        0 => 0,
        _ if fraction % 1000 == 0 => ((fraction / 1000) << 3) | 5,
        _ => (fraction << 3) | 2,
    };
    (seconds, nanos)
}
