//! Workbooks. A sheet is spelled as CSV and read as such, so titles, headers and types follow the same rules.

mod extent;
mod sheet;

use std::io::BufReader;
use std::ops::ControlFlow;
use std::sync::Arc;

use calamine::{DataRef, Ods, Reader, SheetType, Sheets, Xls, XlsError, XlsOptions, Xlsb, Xlsx, XlsxError};

use self::extent::{SPARE_CELLS, is_sparse_ods, too_sparse};
use super::contents::Spool;
use super::guard::Guard;
use super::parts::{Parts, is_match, listed};
use super::source::{Known, Object, Opened};
use crate::options::Format;
use crate::value::Cells;
use crate::{Error, Result};

const GUARD: Guard = Guard("a workbook");

/// The members that make a zip archive a workbook.
pub(super) const ZIPPED_KINDS: [(&[&str], Kind); 3] =
    [(&["xl/workbook.xml"], Kind::Xlsx), (&["xl/workbook.bin"], Kind::Xlsb), (&["mimetype", "content.xml"], Kind::Ods)];

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Xls,
    Xlsx,
    Xlsb,
    Ods,
}

pub(super) fn open<'a>(object: Object<'a>, contents: Spool, kind: Kind, known: Known) -> Opened<'a> {
    let size = contents.len();
    let mut book = Workbook::open(contents, kind)?;
    let names = book.choose_sheets(object.plan.rules.read.sheet.as_deref())?;
    let mut rules = object.plan.rules.for_spelled(Format::Csv, Cells::BareAreNumbers);
    (rules.read.delimiter, rules.read.quote) = (Some(','), Some("\"".into()));
    let (labels, rules) = (names.iter().map(|name| format!("sheet `{name}`")).collect(), Arc::new(rules));
    let open = move |index: usize, known: Known| -> Opened<'a> {
        let text = sheet::as_csv(&mut book, &names[index], size, &rules.limits)?;
        Ok(object.open_text(text, &rules, known)?)
    };
    Parts::open(labels, open, known)
}

struct Workbook(Sheets<BufReader<Spool>>);

impl Workbook {
    fn open(contents: Spool, kind: Kind) -> Result<Self> {
        let file = || BufReader::new(contents.clone());
        if matches!(kind, Kind::Ods) && GUARD.run(|| is_sparse_ods(contents.clone()))? {
            return Err(too_sparse());
        }
        let mut options = XlsOptions::default();
        options.max_cells = SPARE_CELLS + contents.len() as usize;
        let sheets = GUARD.catch(|| -> std::result::Result<_, calamine::Error> {
            Ok(match kind {
                Kind::Xls => Sheets::Xls(Xls::new_with_options(file(), options)?),
                Kind::Xlsx => Sheets::Xlsx(Xlsx::new(file())?),
                Kind::Xlsb => Sheets::Xlsb(Xlsb::new(file())?),
                Kind::Ods => Sheets::Ods(Ods::new(file())?),
            })
        })?;
        let locked = || Error::BadObject("it is a workbook with a password; save it again without one".into());
        match sheets {
            Ok(sheets) => Ok(Self(sheets)),
            Err(calamine::Error::Xls(XlsError::CellLimitExceeded { .. })) => Err(too_sparse()),
            Err(calamine::Error::Xls(XlsError::Password)) => Err(locked()),
            // With a password, an xlsx file starts as an xls file does.
            Err(_) if GUARD.catch(|| matches!(Xlsx::new(file()), Err(XlsxError::Password)))? => Err(locked()),
            Err(_) => Err(GUARD.damaged()),
        }
    }

    /// Those of the wanted sheets that have data.
    fn choose_sheets(&mut self, pattern: Option<&str>) -> Result<Vec<String>> {
        let sheets = self.0.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
        let wanted: Vec<_> = names.iter().filter(|name| is_match(pattern.unwrap_or("*"), name)).collect();
        if names.is_empty() {
            return Err(GUARD.damaged());
        } else if wanted.is_empty() {
            return Err(Error::BadObject(format!(
                "`read.sheet` matches none of its sheets, which are {}",
                listed(&names)
            )));
        }
        let mut filled = Vec::new();
        for name in wanted {
            filled.extend(self.cells(name, |_, _| ControlFlow::Break(()))?.is_break().then(|| name.clone()));
        }
        if pattern.is_none() && filled.len() > 1 {
            return Err(Error::BadObject(format!(
                "several sheets have data ({}); set `read.sheet` to one of them, or to `*` for all",
                listed(&filled)
            )));
        }
        Ok(filled)
    }

    /// Visits the cells that aren't empty, each with its row and column.
    fn cells<B>(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut((u32, u32), &DataRef) -> ControlFlow<B>,
    ) -> Result<ControlFlow<B>> {
        let mut visit = |position, value: &DataRef| match value {
            DataRef::Empty | DataRef::SharedString("") => ControlFlow::Continue(()),
            DataRef::String(text) if text.is_empty() => ControlFlow::Continue(()),
            _ => visit(position, value),
        };
        GUARD.run(|| -> std::result::Result<_, calamine::Error> {
            match &mut self.0 {
                Sheets::Xlsx(book) => {
                    let mut cells = book.worksheet_cells_reader(sheet)?;
                    return Ok(visit_each(|| cells.next_cell(), visit)?);
                }
                Sheets::Xlsb(book) => {
                    let mut cells = book.worksheet_cells_reader(sheet)?;
                    return Ok(visit_each(|| cells.next_cell(), visit)?);
                }
                // These are only to be had whole.
                Sheets::Xls(_) | Sheets::Ods(_) => {}
            }
            let range = self.0.worksheet_range(sheet)?;
            let (top, left) = range.start().unwrap_or_default();
            let position = |row: usize, column: usize| (top + row as u32, left + column as u32);
            Ok(range.used_cells().try_for_each(|(row, column, value)| visit(position(row, column), &borrowed(value))))
        })
    }
}

fn visit_each<'a, B, E>(
    mut next: impl FnMut() -> std::result::Result<Option<calamine::Cell<DataRef<'a>>>, E>,
    mut visit: impl FnMut((u32, u32), &DataRef) -> ControlFlow<B>,
) -> std::result::Result<ControlFlow<B>, E> {
    loop {
        // Matched in place: moving each cell out first stalls the loop.
        match next() {
            Ok(Some(ref cell)) => {
                if let stop @ ControlFlow::Break(_) = visit(cell.get_position(), cell.get_value()) {
                    return Ok(stop);
                }
            }
            end => return end.map(|_| ControlFlow::Continue(())),
        }
    }
}

fn borrowed(value: &calamine::Data) -> DataRef<'_> {
    use calamine::Data;
    match value {
        Data::Int(whole) => DataRef::Int(*whole),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) | Data::DateTimeIso(text) => DataRef::SharedString(text),
        Data::DurationIso(span) => DataRef::String(span.replace("PT", "").replace(['H', 'M'], ":").replace('S', "")),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(time) => DataRef::DateTime(*time),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}
