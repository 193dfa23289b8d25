//! Reads one column of cells as its type, widening the type until every value fits.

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
use super::widen::{Contradiction, family_of, widen};
use super::{EXACT_IN_DOUBLE, Rules, number, time};
use crate::schema::{Blank, Column, Family, Reading, Rule, Type, push_segment};
use crate::{Error, Result};

/// A value that rejects its record.
#[derive(Debug, Clone)]
pub(crate) struct Misfit {
    /// Any position inside the record.
    pub at: usize,
    pub column: Option<String>,
    pub reason: String,
}

/// Reads the columns of one chunk, and collects what there is to say about them.
pub(crate) struct Reader<'a> {
    pub text: &'a [u8],
    pub rules: &'a Rules,
    pub quote: u8,
    pub misfits: Vec<Misfit>,
    pub notices: Vec<String>,
    path: String,
    root_length: usize,
    /// In the current column: a value proved the reading, and a value depended on it.
    pub(super) proved: bool,
    pub(super) assumed: bool,
}

/// The array, or the first cell that an inferred column can't hold.
type Attempt<T> = std::result::Result<T, Cell>;

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8], rules: &'a Rules, quote: u8) -> Self {
        let (misfits, notices, path) = Default::default();
        Self { text, rules, quote, misfits, notices, path, root_length: 0, proved: false, assumed: false }
    }

    /// Runs `read` one level down, after applying what the job declares there.
    pub fn within<T>(&mut self, column: &mut Column, read: impl FnOnce(&mut Self, &mut Column) -> T) -> T {
        let parent = push_segment(&mut self.path, &column.name);
        if column.rule != Rule::Declared {
            self.rules.impose_at(&self.path, column);
        }
        let result = read(self, column);
        self.path.truncate(parent);
        result
    }

    /// Whether the current column holds JSON in its text, and that text is still to be parsed.
    pub fn is_unboxed(&self) -> bool {
        self.path.len() > self.root_length && self.rules.unboxed.contains(&self.path)
    }

    /// A reader for text taken out of the current column.
    pub fn inner<'b>(&self, text: &'b [u8]) -> Reader<'b>
    where
        'a: 'b,
    {
        Reader { path: self.path.clone(), root_length: self.path.len(), ..Reader::new(text, self.rules, self.quote) }
    }

    pub fn reject_because(&mut self, at: usize, reason: impl Into<String>) {
        self.misfits.push(Misfit { at, column: Some(self.path.clone()), reason: reason.into() });
    }

    pub fn reject(&mut self, column: &Column, cell: Cell) {
        let (path, ty) = (&self.path, &column.ty);
        let ambiguous = column.format.is_none()
            && matches!(ty, Type::Date | Type::Timestamp)
            && self.reading_of(column).is_none()
            && self.meaning(cell).is_some_and(
                |text| matches!(self.token(column, &text, cell.kind), Token::Spelled(date) if date.plain.is_none()),
            );
        let reason = match column.rule {
            _ if ambiguous => format!("the date has two readings; {}", Family::Date.advice()),
            Rule::Settled => {
                format!("not a valid {ty}, and the table has settled; `inlay retype LAKE TABLE {path} TYPE` widens it")
            }
            _ => format!(
                "not a valid {ty}{}",
                column.format.as_ref().map_or(String::new(), |f| format!(" in format {f}"))
            ),
        };
        self.reject_because(cell.start as usize, reason);
    }

    /// Makes the column text, and says so if it had a type.
    pub fn fall_back_to_text(&mut self, column: &mut Column, was: &Type, hint: Option<&str>) {
        let path = &self.path;
        match hint {
            Some(hint) => self.notices.push(format!("column `{path}` is text: {hint}")),
            None if matches!(was, Type::Provisional(_)) => {}
            None => self.notices.push(format!("column `{path}` is text, because it mixes kinds of value")),
        }
        (column.ty, column.reading) = (Type::String, None);
    }

    /// A settled table's provisional column can only take values as text.
    pub fn settle_as_text(&mut self, column: &mut Column) {
        let hint = format!("the table has settled; `inlay retype LAKE TABLE {} TYPE` gives it a type", self.path);
        self.fall_back_to_text(column, &Type::String, Some(&hint));
    }

    pub fn leaf<I>(&mut self, column: &mut Column, cells: I) -> Result<ArrayRef>
    where
        I: ExactSizeIterator<Item = Cell> + Clone,
    {
        if self.is_unboxed() {
            return self.embedded_json(column, cells);
        }
        if column.rule != Rule::Inferred && self.reading_of(column).is_none() && column.format.is_none() {
            column.reading = self.find_reading(column, cells.clone());
        }
        loop {
            (self.proved, self.assumed) = (false, false);
            match self.attempt(column, cells.clone())? {
                Ok(array) => {
                    self.note_reading(column, cells);
                    return Ok(array);
                }
                Err(misfit) => self.widen_for(column, misfit)?,
            }
        }
    }

    fn find_reading(&self, column: &Column, cells: impl Iterator<Item = Cell>) -> Option<Reading> {
        let may_prove = |cell: &Cell| match (family_of(&column.ty), cell.bytes(self.text)) {
            (None, _) | (Some(Family::Date | Family::Timestamp), [_, _, _, _, b'-', ..]) => false,
            (Some(Family::Number), bytes) => bytes.iter().any(|byte| matches!(byte, b'.' | b',')),
            _ => true,
        };
        family_of(&column.ty)?;
        cells.filter(may_prove).find_map(|cell| self.proven_reading(column, cell))
    }

    /// The fast path reads `2.5` without recording that it proves a decimal point.
    fn note_reading(&mut self, column: &mut Column, mut cells: impl Iterator<Item = Cell>) {
        let Some(family) = family_of(&column.ty).filter(|&family| self.rules.reading(family).is_none()) else { return };
        if column.ty == Type::Double && column.reading.is_none() {
            let proves_point = |cell: Cell| match cell.bytes(self.text) {
                [b'1'..=b'9', .., b'.', _, _, _] | [b'-', b'1'..=b'9', .., b'.', _, _, _] if cell.len() < 8 => {
                    !cell.is_csv()
                }
                _ => self.proven_reading(column, cell) == Some(Reading::DecimalPoint),
            };
            column.reading = cells.any(proves_point).then_some(Reading::DecimalPoint);
        } else if self.assumed && !self.proved && !column.tentative {
            let (path, advice) = (&self.path, family.advice());
            self.notices.push(format!("column `{path}` has two readings and was read as earlier rows were; {advice}"));
        }
    }

    fn widen_for(&mut self, column: &mut Column, cell: Cell) -> Result<()> {
        let was = (column.ty.clone(), column.reading);
        let token = self.token(column, &self.meaning(cell).unwrap_or_default(), cell.kind);
        if column.rule == Rule::Settled {
            self.settle_as_text(column);
            return Ok(());
        }
        widen(column, token, self.rules).map_err(|Contradiction(family)| {
            let (path, advice) = (&self.path, family.advice());
            Error::BadObject(format!("column `{path}` contradicts the reading that earlier objects settled; {advice}"))
        })?;
        if column.ty == Type::String || (&column.ty, column.reading) == (&was.0, was.1) {
            let hint = if let Token::Text(hint) = token { hint } else { None };
            self.fall_back_to_text(column, &was.0, hint);
        }
        Ok(())
    }

    fn attempt<I>(&mut self, column: &mut Column, cells: I) -> Result<Attempt<ArrayRef>>
    where
        I: ExactSizeIterator<Item = Cell> + Clone,
    {
        fn shared<T: ArrowPrimitiveType>(attempt: Attempt<PrimitiveArray<T>>) -> Attempt<ArrayRef> {
            attempt.map(|array| Arc::new(array) as ArrayRef)
        }
        let text = self.text;
        // The fast paths know nothing of the job's own null words and formats.
        let is_typed = |word: &String| !matches!(Token::of(word, Kind::Bare, false), Token::Text(_));
        let fast = column.format.is_none() && !self.rules.read.nulls.iter().flatten().any(is_typed);
        let last_number_kind = if column.rule == Rule::Declared { Kind::String } else { Kind::Number };
        let is_number = move |cell: Cell| fast & (cell.kind <= last_number_kind);
        let whole = move |cell: Cell| is_number(cell).then(|| number::whole(text, cell.start as usize, cell.len()))?;
        let mark = if self.reading_of(column) == Some(Reading::DecimalComma) { b',' } else { b'.' };
        Ok(match column.ty {
            Type::Provisional(_) | Type::Undecided(_) => match self.survey(column, cells.clone()) {
                Err(cell) => Err(cell),
                Ok(()) if column.ty == Type::Provisional(Blank::Nulls) => Ok(Arc::new(NullArray::new(cells.len()))),
                Ok(()) => Ok(Arc::new(self.strings(cells, false)?)),
            },
            Type::String | Type::Json => Ok(Arc::new(self.strings(cells, column.ty == Type::Json)?)),
            Type::Binary => Ok(Arc::new(BinaryArray::from(self.strings(cells, false)?))),
            Type::Struct(_) | Type::Array(_) | Type::Map(_) => Ok(self.embedded_json(column, cells)?),
            Type::Boolean => {
                let truth = |cell: Cell| match cell.bytes(text) {
                    word if !fast || cell.is_json_string() || word.len() < 4 => None,
                    word => {
                        let last_four = word.last_chunk::<4>()?.map(|letter| letter | 0x20);
                        let (yes, no) = ((word.len() == 4) & (last_four == *b"true"), last_four == *b"alse");
                        (yes | (no & (word.len() == 5) & (word[0] | 0x20 == b'f'))).then_some(i8::from(yes))
                    }
                };
                self.collect::<Int8Type>(column, cells, truth, integer).map(|bytes| {
                    let (_, bytes, nulls) = bytes.into_parts();
                    Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(bytes.len(), |row| bytes[row] != 0), nulls))
                        as _
                })
            }
            Type::BigInt => shared(self.collect::<Int64Type>(column, cells, whole, integer).inspect(|array| {
                column.wide |= array.values().iter().fold(0, |all, whole| all | whole.unsigned_abs())
                    >= EXACT_IN_DOUBLE
                    && array.values().iter().any(|whole| whole.unsigned_abs() > EXACT_IN_DOUBLE);
            })),
            Type::Int => shared(self.collect::<Int32Type>(column, cells, |cell| whole(cell)?.try_into().ok(), integer)),
            Type::SmallInt => {
                shared(self.collect::<Int16Type>(column, cells, |cell| whole(cell)?.try_into().ok(), integer))
            }
            Type::TinyInt => {
                shared(self.collect::<Int8Type>(column, cells, |cell| whole(cell)?.try_into().ok(), integer))
            }
            Type::Double => {
                let read =
                    |cell| is_number(cell).then(|| number::double(text, cell.start as usize, cell.len(), mark))?;
                shared(self.collect::<Float64Type>(column, cells, read, double))
            }
            Type::Float => {
                shared(self.collect::<Float32Type>(column, cells, |_| None, |value| Some(double(value)? as f32)))
            }
            Type::Decimal(..) => {
                let units = self.collect::<Decimal128Type>(column, cells, |_| None, integer);
                shared(units.map(|units| units.with_data_type(column.ty.data_type())))
            }
            Type::Date => {
                let read = |cell: Cell| (fast & (cell.len() == 10)).then(|| time::date(text, cell.start as usize))?;
                shared(self.collect::<Date32Type>(column, cells, read, integer))
            }
            Type::Timestamp => {
                let read = |cell: Cell| fast.then(|| time::timestamp(text, cell.start as usize, cell.len()))?;
                shared(self.collect::<TimestampMicrosecondType>(column, cells, read, integer))
            }
        })
    }

    /// Looks for the first value that tells more about a column which is held as text for now.
    fn survey(&self, column: &mut Column, cells: impl Iterator<Item = Cell>) -> Attempt<()> {
        for cell in cells.filter(|cell| cell.kind != Kind::Bare || cell.len() > 0) {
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

    #[inline(never)]
    fn collect<T: ArrowPrimitiveType>(
        &mut self,
        column: &Column,
        cells: impl ExactSizeIterator<Item = Cell>,
        fast: impl Fn(Cell) -> Option<T::Native>,
        narrow: fn(Scalar) -> Option<T::Native>,
    ) -> Attempt<PrimitiveArray<T>> {
        let mut values = vec![T::Native::default(); cells.len()];
        let mut nulls = NullBufferBuilder::new(cells.len());
        for (row, (cell, slot)) in cells.zip(&mut values).enumerate() {
            match fast(cell) {
                Some(value) => *slot = value,
                None => *slot = self.slow(column, cell, narrow, row, &mut nulls)?,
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
        let scalar = self.scalar(column, cell);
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
