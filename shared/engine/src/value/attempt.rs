//! One try at reading a column as its current type: a tight loop, with the slow path for what it can't read.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, NullArray, NullBufferBuilder, PrimitiveArray,
};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};

use super::cell::{Cell, Kind};
use super::scalar::Scalar;
use super::token::Token;
use super::usual::{BLOCK, Usual};
use super::widen::widen;
use super::{EXACT_IN_DOUBLE, Reader};
use crate::Result;
use crate::schema::{Blank, Column, Reading, Rule, Type};

/// The array, or the first cell that an inferred column can't hold.
type Attempt<T> = std::result::Result<T, Cell>;

impl Reader<'_> {
    pub(super) fn attempt(&mut self, column: &mut Column, cells: &[Cell]) -> Result<Attempt<ArrayRef>> {
        fn shared<T: ArrowPrimitiveType>(attempt: Attempt<PrimitiveArray<T>>) -> Attempt<ArrayRef> {
            attempt.map(|array| Arc::new(array) as ArrayRef)
        }
        Ok(match column.ty {
            Type::Provisional(_) | Type::Undecided(_) => match self.survey(column, cells) {
                Err(cell) => Err(cell),
                Ok(()) if column.ty == Type::Provisional(Blank::Nulls) => Ok(Arc::new(NullArray::new(cells.len()))),
                Ok(()) => Ok(Arc::new(self.strings(cells, false)?)),
            },
            Type::String | Type::Json => Ok(Arc::new(self.strings(cells, column.ty == Type::Json)?)),
            Type::Binary => Ok(Arc::new(BinaryArray::from(self.strings(cells, false)?))),
            Type::Struct(_) | Type::Array(_) | Type::Map(_) => Ok(self.embedded_json(column, cells)?),
            Type::Boolean => self.collect::<Int8Type>(column, cells, integer).map(|bytes| {
                let (_, bytes, nulls) = bytes.into_parts();
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(bytes.len(), |row| bytes[row] != 0), nulls)) as _
            }),
            Type::BigInt => {
                let wholes = self.collect::<Int64Type>(column, cells, integer);
                shared(wholes.inspect(|wholes| column.wide = column.wide || any_wide(wholes.values())))
            }
            Type::Int => shared(self.collect::<Int32Type>(column, cells, integer)),
            Type::SmallInt => shared(self.collect::<Int16Type>(column, cells, integer)),
            Type::TinyInt => shared(self.collect::<Int8Type>(column, cells, integer)),
            Type::Double => shared(self.collect::<Float64Type>(column, cells, double)),
            Type::Float => shared(self.collect::<Float32Type>(column, cells, |value| Some(double(value)? as f32))),
            Type::Decimal(..) => {
                let units = self.collect::<Decimal128Type>(column, cells, integer);
                shared(units.map(|units| units.with_data_type(column.ty.data_type())))
            }
            Type::Date => shared(self.collect::<Date32Type>(column, cells, integer)),
            Type::Timestamp => shared(self.collect::<TimestampMicrosecondType>(column, cells, integer)),
        })
    }

    /// Looks for the first value that tells more about a column which is held as text for now.
    fn survey(&self, column: &mut Column, cells: &[Cell]) -> Attempt<()> {
        for &cell in cells.iter().filter(|cell| cell.kind != Kind::Bare || cell.len() > 0) {
            match (self.meaning(cell), &column.ty) {
                (None, Type::Provisional(Blank::Nulls)) => column.ty = Type::Provisional(Blank::Words),
                (None, _) => {}
                (Some(_), Type::Provisional(_)) => return Err(cell),
                (Some(text), _) => {
                    let mut next = Column { wide: column.wide, ..Column::new("", column.ty.clone()) };
                    if widen(&mut next, self.token(column, &text, cell.kind), self.rules).is_err()
                        || next.ty != column.ty
                    {
                        return Err(cell);
                    }
                }
            }
        }
        Ok(())
    }

    /// The column's usual spelling, and the last kind of cell that may have it.
    fn usual(&self, column: &Column) -> Option<(Usual, Kind)> {
        // The job's own null words and formats are known only to the slow path.
        let is_typed = |word: &String| !matches!(Token::of(word, Kind::Bare, false), Token::Text(_));
        if column.format.is_some() || self.rules.read.nulls.iter().flatten().any(is_typed) {
            return None;
        }
        let numbers = if column.rule == Rule::Declared { Kind::String } else { Kind::Number };
        let whole =
            |bits: u32| (Usual::Whole { least: i64::MIN >> (64 - bits), most: i64::MAX >> (64 - bits) }, numbers);
        let mark = if self.reading_of(column) == Some(Reading::DecimalComma) { b',' } else { b'.' };
        Some(match column.ty {
            Type::BigInt => whole(64),
            Type::Int => whole(32),
            Type::SmallInt => whole(16),
            Type::TinyInt => whole(8),
            Type::Double => (Usual::Double { mark }, numbers),
            Type::Boolean => (Usual::Truth, Kind::Boolean),
            Type::Date => (Usual::Date, Kind::String),
            Type::Timestamp => (Usual::Timestamp, Kind::String),
            _ => return None,
        })
    }

    #[inline(never)]
    fn collect<T: ArrowPrimitiveType<Native: bytemuck::Pod>>(
        &mut self,
        column: &Column,
        cells: &[Cell],
        narrow: fn(Scalar) -> Option<T::Native>,
    ) -> Attempt<PrimitiveArray<T>> {
        let mut values: Vec<T::Native> = Vec::with_capacity(cells.len());
        let mut nulls = NullBufferBuilder::new(cells.len());
        let (usual, mut bits) = (self.usual(column), [0; BLOCK]);
        for block in cells.chunks(BLOCK) {
            let mut unread = match usual {
                Some((usual, last_kind)) => usual.read(self.text, block, last_kind, &mut bits),
                None => u64::MAX >> (BLOCK - block.len()),
            };
            let first = values.len();
            let low_bytes = |bits: &u64| {
                bytemuck::pod_read_unaligned::<T::Native>(&u128::from(*bits).to_le_bytes()[..size_of::<T::Native>()])
            };
            values.extend(bits[..block.len()].iter().map(low_bytes));
            while unread != 0 {
                let index = unread.trailing_zeros() as usize;
                values[first + index] = self.slow(column, block[index], narrow, first + index, &mut nulls)?;
                unread &= unread - 1;
            }
        }
        nulls.append_n_non_nulls(values.len() - nulls.len());
        Ok(PrimitiveArray::new(values.into(), nulls.finish()))
    }

    #[cold]
    fn slow<T: Default>(
        &mut self,
        column: &Column,
        cell: Cell,
        narrow: fn(Scalar) -> Option<T>,
        row: usize,
        nulls: &mut NullBufferBuilder,
    ) -> Attempt<T> {
        let is_empty = cell.kind == Kind::Bare && cell.len() == 0;
        let scalar = if is_empty { Some(Scalar::Null) } else { self.scalar(column, cell) };
        match scalar.and_then(narrow) {
            Some(value) => return Ok(value),
            None if matches!(scalar, Some(Scalar::Null)) => {}
            None if column.rule == Rule::Inferred => return Err(cell),
            None => self.reject(column, cell),
        }
        nulls.append_n_non_nulls(row - nulls.len());
        nulls.append_null();
        Ok(T::default())
    }
}

fn integer<T: TryFrom<i128>>(scalar: Scalar) -> Option<T> {
    if let Scalar::Integer(integer) = scalar { integer.try_into().ok() } else { None }
}

fn double(scalar: Scalar) -> Option<f64> {
    if let Scalar::Double(double) = scalar { Some(double) } else { None }
}

/// Whether a double would round any of them. Shifted up, those that it wouldn't are all small and positive.
fn any_wide(wholes: &[i64]) -> bool {
    let shifted = |whole: &i64| (*whole as u64).wrapping_add(EXACT_IN_DOUBLE);
    wholes.iter().map(shifted).fold(0, |all, bits| all | bits) >= 2 * EXACT_IN_DOUBLE
        && wholes.iter().any(|whole| whole.unsigned_abs() > EXACT_IN_DOUBLE)
}
