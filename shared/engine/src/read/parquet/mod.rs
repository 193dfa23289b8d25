//! Parquet as a source. Its values keep their types, and its names are cleaned as a header's are.

mod file;
mod guard;
mod typed;

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema as ArrowSchema, SchemaRef};

pub use self::file::Fetch;
use self::file::ParquetFile;
use self::typed::{Typed, read_batch};
use super::chunk::too_many_columns;
use super::{BadRecord, Chunk};
use crate::cast::{conform_batch, to_text};
use crate::schema::{Column, Schema, clean_name, count_leaves, fields_of};
use crate::value::{Misfit, Rules};
use crate::{Error, Result};

/// How much of an object's start [`is_parquet`] needs.
pub(super) const MAGIC_LENGTH: u64 = 5;

/// A CSV header may start with `PAR1` too, but no control character follows it there.
pub(super) fn is_parquet(start: &[u8]) -> bool {
    matches!(start, [b'P', b'A', b'R', b'1' | b'E', next, ..] if !next.is_ascii_graphic() && !next.is_ascii_whitespace())
}

pub(crate) struct ParquetReader<'a> {
    file: ParquetFile<'a>,
    rules: Arc<Rules>,
    constants: Vec<(String, String)>,
    rows_read: u64,
    pub notices: Vec<String>,
}

impl<'a> ParquetReader<'a> {
    pub fn open(fetch: Fetch<'a>, size: u64, constants: &[(String, String)], rules: &Arc<Rules>) -> Result<Self> {
        let is_wanted = |spelling: &str| {
            let name = clean_name(spelling);
            // Its column's name may turn out to have a suffix, as in `id_2`.
            let may_be = |wanted: &String| {
                let suffix = wanted.strip_prefix(&name).and_then(|rest| rest.strip_prefix('_'));
                *wanted == name || name.is_empty() || suffix.is_some_and(|suffix| suffix.parse::<usize>().is_ok())
            };
            rules.wanted.as_ref().is_none_or(|wanted| wanted.iter().any(may_be))
        };
        let file = ParquetFile::open(fetch, size, is_wanted)?;
        let notices = Vec::from_iter(file.has_int96.then(|| "INT96 timestamps are read to the microsecond".to_owned()));
        Ok(Self { file, rules: rules.clone(), constants: constants.to_vec(), rows_read: 0, notices })
    }

    /// The next rows, after growing `schema` to hold them.
    pub fn next(&mut self, schema: &mut Arc<Schema>) -> Result<Option<Chunk>> {
        let Some(stored) = self.file.next()? else { return Ok(None) };
        self.read(stored, schema).map(Some).map_err(|error| match error {
            Error::BadObject(_) => error,
            _ => Error::BadObject(
                "a value is out of the range of its column's type; `columns` can declare another".into(),
            ),
        })
    }

    fn read(&mut self, stored: RecordBatch, schema: &mut Arc<Schema>) -> Result<Chunk> {
        let mut spans: Vec<_> = (0..stored.num_rows() as u32).map(|row| row..row + 1).collect();
        let (mut kept, mut bad) = (stored.clone(), Vec::new());
        // A rejected record must leave no trace in the schema, so the others are read again without it.
        let (grown, arrays, notices) = loop {
            let mut grown = Schema::clone(schema);
            let Typed { arrays, misfits, notices } = read_batch(&kept, &mut grown, &self.constants, &self.rules)?;
            if misfits.is_empty() {
                break (grown, arrays, notices);
            }
            let mut keep = vec![true; spans.len()];
            for Misfit { at, column, reason } in misfits {
                if std::mem::take(&mut keep[at]) {
                    bad.push(BadRecord { span: spans[at].clone(), column, reason });
                }
            }
            super::retain_by(&mut spans, &keep, 1);
            kept = filter_record_batch(&kept, &BooleanArray::from(keep))?;
        };
        if count_leaves(&grown) > self.rules.limits.columns {
            return Err(too_many_columns(&self.rules));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(spans.len()));
        let batch = RecordBatch::try_new_with_options(Arc::new(ArrowSchema::new(fields_of(&grown))), arrays, &options)?;
        if grown != **schema {
            *schema = Arc::new(grown);
        }
        self.notices.extend(notices.into_iter().filter(|notice| !self.notices.contains(notice)).collect::<Vec<_>>());
        let first_row = self.rows_read + 1;
        self.rows_read += stored.num_rows() as u64;
        Ok(Chunk::of_rows(batch, bad, spans, stored, first_row))
    }
}

/// A row as JSON, for the rejects. Binary values have no such form.
pub(super) fn record_text(rows: &RecordBatch, row: usize) -> Option<String> {
    let record = arrow::compute::take(
        &StructArray::from(rows.clone()),
        &arrow::array::UInt32Array::from(vec![row as u32]),
        None,
    );
    let record: ArrayRef = record.ok()?;
    Some(to_text(&record).ok()?.value(0).to_owned())
}

/// The rows of one of a table's files, with exactly the columns of `schema`. Those that the file lacks are null.
pub fn read_table_file<'a>(
    fetch: Fetch<'a>,
    size: u64,
    schema: SchemaRef,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + 'a> {
    let declared =
        schema.fields().iter().map(|field| Column::declared(field.name(), Column::from_field(field).ty, None));
    let mut columns: Arc<Schema> = Arc::new(declared.collect());
    let mut rules = Rules::default();
    rules.wanted = Some(columns.iter().map(|column| column.name.clone()).collect());
    rules.limits.columns = usize::MAX;
    let mut reader = ParquetReader::open(fetch, size, &[], &Arc::new(rules))?;
    let agreeing = move |mut chunk: Chunk| {
        let misfit = chunk.take_rejects().next();
        misfit.map_or_else(
            || conform_batch(&chunk.batch, &schema),
            |misfit| {
                let (row, column, reason) = (misfit.line, misfit.column.unwrap_or_default(), misfit.reason);
                Err(Error::BadObject(format!(
                    "row {row}, column `{column}`: {reason}, which is its type in the catalog"
                )))
            },
        )
    };
    Ok(std::iter::from_fn(move || reader.next(&mut columns).transpose()).map(move |chunk| agreeing(chunk?)))
}
