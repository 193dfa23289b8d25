//! The formats that store their values' types: Parquet, Avro and ORC. Each only produces Arrow arrays. From there on,
//! values keep their types, and names are cleaned as a header's are.

mod decoding;
mod schema;
mod storable;
mod typed;

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema as ArrowSchema, SchemaRef};

use self::decoding::Decoding;
pub(super) use self::decoding::{Lane, StoredFile, batch_rows};
pub use self::schema::{StoredSchema, stored_schema};
pub(super) use self::storable::{Layout, with_leaves};
use self::typed::{Typed, read_batch};
use super::chunk::too_many_columns;
use super::contents::{Contents, Fetch, SMALL};
use super::parquet::ParquetFile;
use super::{BadRecord, Chunk, SourceReader};
use crate::cast::{Findings, conform_batch, to_text};
use crate::convert::Reject;
use crate::pool::Pool;
use crate::schema::{Column, Schema, clean_name, count_leaves, fields_of};
use crate::value::{Misfit, Rules};
use crate::{Error, Result};

pub(super) struct StoredReader<'a> {
    decoding: Decoding<'a>,
    rules: Arc<Rules>,
    constants: Vec<(String, String)>,
    rows_read: u64,
    findings: Findings,
}

impl SourceReader for StoredReader<'_> {
    fn next(&mut self, pool: &Pool, schema: &mut Arc<Schema>) -> Result<Option<Chunk>> {
        let Some(stored) = self.decoding.next(pool)? else { return self.findings.judge().map(|()| None) };
        self.read(stored, schema).map(Some).map_err(|error| match error {
            Error::BadObject(_) => error,
            _ => Error::BadObject(
                "a value is out of the range of its column's type; `columns` can declare another".into(),
            ),
        })
    }

    fn into_notices(self: Box<Self>) -> Vec<String> {
        self.findings.notices
    }
}

impl<'a> StoredReader<'a> {
    pub fn open(
        file: Box<dyn StoredFile + 'a>,
        constants: &[(String, String)],
        rules: &Arc<Rules>,
        threads: usize,
    ) -> Result<Self> {
        let is_wanted = |spelling: &str| {
            let name = clean_name(spelling);
            // Its column's name may turn out to have a suffix, as in `id_2`.
            let may_be = |wanted: &String| {
                let suffix = wanted.strip_prefix(&name).and_then(|rest| rest.strip_prefix('_'));
                *wanted == name || name.is_empty() || suffix.is_some_and(|suffix| suffix.parse::<usize>().is_ok())
            };
            rules.wanted.as_ref().is_none_or(|wanted| wanted.iter().any(may_be))
        };
        let decoding = Decoding::new(file, is_wanted, &rules.limits, threads)?;
        Ok(Self {
            decoding,
            rules: rules.clone(),
            constants: constants.to_vec(),
            rows_read: 0,
            findings: Findings::default(),
        })
    }

    fn read(&mut self, stored: RecordBatch, schema: &mut Arc<Schema>) -> Result<Chunk> {
        let mut spans: Vec<_> = (0..stored.num_rows() as u32).map(|row| row..row + 1).collect();
        let (mut kept, mut bad, mut found) = (stored.clone(), Vec::new(), Findings::default());
        // A rejected record must leave no trace in the schema, so the others are read again without it.
        let (grown, arrays) = loop {
            let mut grown = Schema::clone(schema);
            let Typed { arrays, misfits, mut findings } = read_batch(&kept, &mut grown, &self.constants, &self.rules)?;
            findings.notices.retain(|_| misfits.is_empty());
            found.add(findings);
            if misfits.is_empty() {
                break (grown, arrays);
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
            self.findings.follow(schema, &grown, &self.rules);
            *schema = Arc::new(grown);
        }
        self.findings.add(found);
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
    let (mut columns, mut rules) = declared_columns(&schema);
    rules.limits.nesting = usize::MAX;
    let mut contents = Contents::Remote(fetch, size);
    if size <= SMALL {
        contents = Contents::Held(contents.range(0..size, SMALL)?);
    }
    let file = Box::new(ParquetFile::open(contents, SMALL)?);
    let (mut reader, pool) = (StoredReader::open(file, &[], &Arc::new(rules), 1)?, Pool::new(1));
    Ok(std::iter::from_fn(move || reader.next(&pool, &mut columns).transpose())
        .map(move |chunk| agreeing(chunk?, &schema)))
}

/// The columns and rules that read only what `schema` has, as its types.
pub(super) fn declared_columns(schema: &SchemaRef) -> (Arc<Schema>, Rules) {
    let declared =
        schema.fields().iter().map(|field| Column::declared(field.name(), Column::from_field(field).ty, None));
    let (columns, mut rules): (Schema, _) = (declared.collect(), Rules::default());
    rules.wanted = Some(columns.iter().map(|column| column.name.clone()).collect());
    (rules.limits.columns, rules.reads_once) = (usize::MAX, true);
    (Arc::new(columns), rules)
}

/// Fails at the first record that doesn't fit.
pub(super) fn agreeing(mut chunk: Chunk, schema: &SchemaRef) -> Result<RecordBatch> {
    let Some(Reject { line, column, reason, .. }) = chunk.take_rejects().next() else {
        return conform_batch(&chunk.batch, schema);
    };
    Err(Error::BadObject(match column {
        Some(column) => format!("row {line}, column `{column}`: {reason}, which is its type in the catalog"),
        None => format!("row {line}: {reason}; a job would load the other rows, and reject this one"),
    }))
}
