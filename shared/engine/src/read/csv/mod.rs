//! Delimited text.

mod dialect;
mod dms;
mod header;
mod index;
mod lone;
mod record;
mod separators;

use std::ops::Range;

use arrow::array::ArrayRef;

pub use self::dms::{full_load_names, is_full_load};
use self::index::Index;
pub(super) use self::lone::LoneRecords;
use self::record::Syntax;
use super::inspect::Dialect;
use super::members::{Fields, read_root};
use super::{Decoder, Position, Records, Split, Unsplit, retain_by, simd};
use crate::Result;
use crate::schema::{Column, Schema};
use crate::value::{Cell, Cells, Commas, Kind, Reader};

pub(super) struct CsvDecoder {
    syntax: Syntax,
    spellings: Vec<String>,
    /// Rows end with a delimiter, and so have one empty field too many.
    trailing_delimiter: bool,
    /// As written, to notice it again further down. Empty if there is none.
    header_line: Vec<u8>,
    commas: Commas,
}

impl Decoder for CsvDecoder {
    /// In a well-formed file, a line break is outside quotes if an even number of them come before it.
    fn guess_cut(&self, text: &[u8]) -> (usize, Position) {
        let mut quotes = simd::count(text, self.syntax.quote);
        let mut end = text.len();
        let mut breaks = memchr::memrchr_iter(b'\n', text).take(1000).peekable();
        let last_break = breaks.peek().copied();
        let even = breaks.find(|&at| {
            quotes -= simd::count(&text[at..std::mem::replace(&mut end, at)], self.syntax.quote);
            quotes.is_multiple_of(2)
        });
        (even.or(last_break).map_or(text.len(), |at| at + 1), Position::default())
    }

    fn dialect(&self) -> Option<Dialect> {
        let (delimiter, quote) =
            (self.syntax.delimiter.into(), Some(self.syntax.quote).filter(u8::is_ascii).map(char::from));
        Some(Dialect { delimiter, quote, has_header: !self.header_line.is_empty(), has_backslash: false })
    }

    fn split<'a>(&'a self, input: Unsplit<'a>) -> Result<(Split, Box<dyn Records + 'a>)> {
        let (split, index) = Index::build(self, input);
        Ok((split, Box::new(Rows { decoder: self, text: input.text, index, cells: Vec::new() })))
    }
}

struct Rows<'a> {
    decoder: &'a CsvDecoder,
    text: &'a [u8],
    index: Index,
    /// Those of the column being read.
    cells: Vec<Cell>,
}

impl Rows<'_> {
    fn locate(&self, field: usize, cells: &mut [Cell]) {
        let (syntax, text, has_quotes) = (self.decoder.syntax, self.text, self.index.has_quotes);
        let rows = self.index.ends.chunks_exact(self.index.width).zip(&self.index.spans);
        for (cell, (ends, span)) in cells.iter_mut().zip(rows) {
            let start = if field == 0 { span.start } else { ends[field - 1] + 1 };
            let raw = Cell { start, end: ends[field], kind: Kind::Bare };
            *cell = if has_quotes { syntax.unquote(text, raw) } else { raw };
        }
    }
}

impl Records for Rows<'_> {
    fn spans(&self) -> &[Range<u32>] {
        &self.index.spans
    }

    fn retain(&mut self, keep: &[bool]) {
        retain_by(&mut self.index.spans, keep, 1);
        retain_by(&mut self.index.ends, keep, self.index.width);
    }

    fn columns(
        &mut self,
        reader: &mut Reader,
        schema: &mut Schema,
        constants: &[(String, String)],
    ) -> Result<Vec<ArrayRef>> {
        let rows = self.index.spans.len();
        reader.doubled_quote = self.index.has_doubled_quotes.then_some(self.decoder.syntax.quote);
        reader.commas = self.decoder.commas;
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
        let mut cells = vec![Cell::new(0, 0, Kind::Bare); self.index.spans.len()];
        self.locate(field, &mut cells);
        cells
    }

    fn read(&mut self, fields: &[usize], column: &mut Column, reader: &mut Reader) -> Result<ArrayRef> {
        let mut cells = std::mem::take(&mut self.cells);
        cells.resize(self.index.spans.len(), Cell::new(0, 0, Kind::Bare));
        self.locate(fields[0], &mut cells);
        if reader.rules.cells == Cells::BareAreNumbers {
            let numbers = cells.iter_mut().filter(|cell| cell.kind == Kind::Bare && cell.len() > 0);
            numbers.for_each(|cell| cell.kind = Kind::Number);
        }
        self.cells = cells;
        reader.leaf(column, &self.cells)
    }
}
