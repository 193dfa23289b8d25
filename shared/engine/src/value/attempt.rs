//! One try at reading a column as its current type: a tight loop, with the slow path for what it can't read.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, NullArray, PrimitiveArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};

use super::cell::{Cell, Kind};
use super::scalar::Scalar;
use super::token::Token;
use super::usual::{BLOCK, Usual, UsualReader};
use super::validity::Nulls;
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

    fn usual(&self, column: &Column) -> Option<UsualReader> {
        // The job's own null words and formats are known only to the slow path.
        let is_typed = |word: &String| !matches!(Token::of(word, Kind::Bare, false), Token::Text(_));
        if column.format.is_some() || self.rules.read.nulls.iter().flatten().any(is_typed) {
            return None;
        }
        let numbers = if column.rule == Rule::Declared { Kind::String } else { Kind::Number };
        let whole =
            |bits: u32| (Usual::Whole { least: i64::MIN >> (64 - bits), most: i64::MAX >> (64 - bits) }, numbers);
        let mark = if self.reading_of(column) == Some(Reading::DecimalComma) { b',' } else { b'.' };
        let (usual, last_kind) = match column.ty {
            Type::BigInt => whole(64),
            Type::Int => whole(32),
            Type::SmallInt => whole(16),
            Type::TinyInt => whole(8),
            Type::Double => (Usual::Double { mark }, numbers),
            Type::Float if column.rule == Rule::Declared => (Usual::Float { mark }, numbers),
            Type::Decimal(precision, scale) if column.rule == Rule::Declared => {
                (Usual::Decimal { mark, precision, scale }, numbers)
            }
            Type::Boolean => (Usual::Truth, Kind::Boolean),
            Type::Date => (Usual::Date(None), Kind::String),
            Type::Timestamp => (Usual::Timestamp(None), Kind::String),
            _ => return None,
        };
        Some(UsualReader::new(usual, last_kind))
    }

    #[inline(never)]
    fn collect<T: ArrowPrimitiveType<Native: bytemuck::Pod>>(
        &mut self,
        column: &Column,
        cells: &[Cell],
        narrow: fn(Scalar) -> Option<T::Native>,
    ) -> Attempt<PrimitiveArray<T>> {
        let mut values: Vec<T::Native> = Vec::with_capacity(cells.len());
        let (mut usual, mut bits, mut nulls) = (self.usual(column), [0; BLOCK], Nulls::default());
        for block in cells.chunks(BLOCK) {
            // Until then, the slow path must see whether the order is only assumed, to say so.
            if let Some(usual) = usual.as_mut().filter(|_| self.proved || self.rules.read.date_order.is_some()) {
                usual.settle_order(self.reading_of(column));
            }
            let first = values.len();
            let mut unread = match &usual {
                Some(usual) => usual.read(self.text, block, &mut bits),
                None => u64::MAX >> (BLOCK - block.len()),
            };
            if unread != 0 {
                let empty = nulls.mark_empty(first, block);
                let reconsider = |usual: &mut UsualReader| usual.reconsider(self.text, block, &mut bits, unread, empty);
                unread = usual.as_mut().map_or(unread, reconsider) & !empty;
            }
            let low_bytes = |&bits: &u64| {
                bytemuck::pod_read_unaligned::<T::Native>(
                    &i128::from(bits as i64).to_le_bytes()[..size_of::<T::Native>()],
                )
            };
            values.extend(bits[..block.len()].iter().map(low_bytes));
            while unread != 0 {
                let index = unread.trailing_zeros() as usize;
                values[first + index] = self.slow(column, block[index], narrow)?.unwrap_or_else(|| {
                    nulls.mark(first + index);
                    T::Native::default()
                });
                unread &= unread - 1;
            }
        }
        Ok(PrimitiveArray::new(values.into(), nulls.finish(cells.len())))
    }

    /// `None` is a null.
    #[inline(never)]
    fn slow<T>(&mut self, column: &Column, cell: Cell, narrow: fn(Scalar) -> Option<T>) -> Attempt<Option<T>> {
        let scalar = self.scalar(column, cell);
        match scalar.and_then(narrow) {
            Some(value) => return Ok(Some(value)),
            None if matches!(scalar, Some(Scalar::Null)) => {}
            None if column.rule == Rule::Inferred => return Err(cell),
            None => self.reject(column, cell),
        }
        Ok(None)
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
