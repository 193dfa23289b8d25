//! Text with a record on each line. A [`Splitter`] finds a line's fields, and the typed loops read them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampMicrosecondBuilder, new_null_array};

use crate::read::members::{Fields, read_root};
use crate::read::{BadRecord, Decoder, MOST_CELLS, Position, Records, Split, Unsplit, retain_by, simd};
use crate::schema::{Column, Rule, Schema, Type, repeated_spelling};
use crate::value::{Cell, Kind, Reader};
use crate::{Error, Result};

pub(super) const NULL: Cell = Cell { start: 0, end: 0, kind: Kind::Bare };

pub(super) type Parse = fn(&[u8]) -> Option<i64>;

#[derive(Debug, Clone)]
pub(super) enum Content {
    Inferred,
    Typed(Type),
    /// A timestamp in a spelling of the feed's own.
    Time(Parse),
    /// A number below 100 that is worked out from the cell.
    Code(Parse),
}

impl Content {
    pub fn ty(&self) -> Option<Type> {
        match self {
            Self::Inferred => None,
            Self::Typed(ty) => Some(ty.clone()),
            Self::Time(_) => Some(Type::Timestamp),
            Self::Code(_) => Some(Type::BigInt),
        }
    }
}

pub(super) type Field = (String, Content);

/// Why a line gives no row.
pub(super) enum Unfit<'a> {
    Header,
    /// The lines below it have other fields.
    OtherHeader,
    Rejected(&'a str),
}

pub(super) trait Splitter: Send + Sync {
    fn fields(&self) -> &[Field];

    /// Appends a cell for each field of the line that runs from `start` to the end of `text`.
    fn split(&self, text: &[u8], start: usize, cells: &mut Vec<Cell>) -> std::result::Result<(), Unfit<'_>>;

    /// What users should know of a row.
    fn notice(&self, _row: &[Cell]) -> Option<&'static str> {
        None
    }
}

/// The lines that aren't blank.
pub(super) fn sample_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.trim_ascii_start().is_empty())
}

pub(super) struct LinesDecoder {
    splitter: Arc<dyn Splitter>,
    spellings: Vec<String>,
    line_break: u8,
}

impl LinesDecoder {
    pub fn new(splitter: Arc<dyn Splitter>, head: &[u8]) -> Self {
        let mut seen = HashMap::new();
        let spell = |(name, _): &Field| {
            repeated_spelling(name, *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1))
        };
        let spellings = splitter.fields().iter().map(spell).collect();
        let line_break = if !head.contains(&b'\n') && head.contains(&b'\r') { b'\r' } else { b'\n' };
        Self { splitter, spellings, line_break }
    }
}

impl Decoder for LinesDecoder {
    fn guess_cut(&self, text: &[u8]) -> (usize, Position) {
        (memchr::memrchr(self.line_break, text).map_or(text.len(), |at| at + 1), Position::default())
    }

    fn split<'a>(&'a self, input: Unsplit<'a>) -> Result<(Split, Box<dyn Records + 'a>)> {
        let (text, width) = (input.text, self.spellings.len());
        let most_rows = MOST_CELLS / input.known_leaves.max(width).max(1);
        let room = simd::count(text, self.line_break).min(most_rows) + 1;
        let mut rows = Rows { decoder: self, spans: Vec::with_capacity(room), cells: Vec::with_capacity(room * width) };
        let mut split = Split::default();
        for end in memchr::memchr_iter(self.line_break, text).chain(input.is_last.then_some(text.len())) {
            split.stopped_early = rows.spans.len() + split.bad.len() > most_rows;
            if split.stopped_early {
                break;
            }
            let start = std::mem::replace(&mut split.consumed, text.len().min(end + 1));
            if text[start..end].trim_ascii_start().is_empty() {
                continue;
            }
            let end = end - usize::from(text[end - 1] == b'\r');
            let span = start as u32..end as u32;
            match self.splitter.split(&text[..end], start, &mut rows.cells) {
                Ok(()) => rows.spans.push(span),
                Err(Unfit::Header) => {}
                Err(Unfit::OtherHeader) => {
                    return Err(Error::BadObject("a second header names other fields; split the file there".into()));
                }
                Err(Unfit::Rejected(reason)) => split.bad.push(BadRecord { span, column: None, reason: reason.into() }),
            }
            rows.cells.truncate(rows.spans.len() * width);
        }
        Ok((split, Box::new(rows)))
    }
}

struct Rows<'a> {
    decoder: &'a LinesDecoder,
    spans: Vec<Range<u32>>,
    /// Row after row.
    cells: Vec<Cell>,
}

impl Rows<'_> {
    fn column(&self, field: usize) -> impl ExactSizeIterator<Item = Cell> + Clone {
        self.cells.chunks_exact(self.decoder.spellings.len()).map(move |row| row[field])
    }

    fn times(&self, field: usize, parse: Parse, column: &Column, reader: &mut Reader) -> ArrayRef {
        let mut times = TimestampMicrosecondBuilder::with_capacity(self.spans.len());
        for cell in self.column(field) {
            let time = parse(cell.bytes(reader.text));
            if time.is_none() && cell.len() > 0 {
                reader.reject(column, cell);
            }
            times.append_option(time);
        }
        Arc::new(times.finish().with_data_type(column.ty.data_type()))
    }

    /// They are spelled out, so that a job can declare them as it can any field.
    fn codes(&self, field: usize, parse: Parse, column: &mut Column, reader: &Reader) -> Result<ArrayRef> {
        let digits: String = (0..100).map(|code| format!("{code:2}")).collect();
        let spelled = |code: usize| Cell::new(2 * code + usize::from(code < 10), 2 * code + 2, Kind::Bare);
        let cells = self.column(field).map(|cell| parse(cell.bytes(reader.text)).map_or(NULL, |n| spelled(n as usize)));
        let mut inner = reader.inner(digits.as_bytes());
        let array = inner.leaf(column, &Vec::from_iter(cells))?;
        match inner.misfits.first() {
            Some(misfit) => Err(Error::BadObject(format!("its `{}` is {}", column.name, misfit.reason))),
            None => Ok(array),
        }
    }
}

impl Records for Rows<'_> {
    fn spans(&self) -> &[Range<u32>] {
        &self.spans
    }

    fn retain(&mut self, keep: &[bool]) {
        retain_by(&mut self.spans, keep, 1);
        retain_by(&mut self.cells, keep, self.decoder.spellings.len());
    }

    fn columns(
        &mut self,
        reader: &mut Reader,
        schema: &mut Schema,
        constants: &[(String, String)],
    ) -> Result<Vec<ArrayRef>> {
        let first_row = self.cells.get(..self.decoder.spellings.len());
        reader.notices.extend(first_row.and_then(|row| self.decoder.splitter.notice(row)).map(String::from));
        let rows = self.spans.len();
        read_root(self, schema, rows, constants, reader)
    }
}

impl Fields for Rows<'_> {
    fn spellings(&self) -> Vec<String> {
        self.decoder.spellings.clone()
    }

    fn meet(&self, _: usize, _: usize) -> bool {
        true
    }

    fn cells(&self, field: usize) -> Vec<Cell> {
        self.column(field).collect()
    }

    fn read(&mut self, fields: &[usize], column: &mut Column, reader: &mut Reader) -> Result<ArrayRef> {
        let (field, content) = (fields[0], &self.decoder.splitter.fields()[fields[0]].1);
        // The field's type is a contract, unless the job or the table has another.
        let is_open = column.rule == Rule::Inferred && matches!(column.ty, Type::Provisional(_));
        if let Some(ty) = content.ty().filter(|ty| (is_open || *ty == column.ty) && !reader.is_unboxed()) {
            (column.ty, column.rule) = (ty, Rule::Declared);
        }
        match *content {
            // Most lines leave several of a feed's fields without a value.
            _ if self.column(field).all(|cell| cell.len() == 0 && cell.kind == Kind::Bare) => {
                Ok(new_null_array(&column.ty.data_type(), self.spans.len()))
            }
            Content::Time(parse) if column.ty == Type::Timestamp && column.format.is_none() => {
                Ok(self.times(field, parse, column, reader))
            }
            Content::Code(parse) => self.codes(field, parse, column, reader),
            _ => reader.leaf(column, &self.cells(field)),
        }
    }
}
