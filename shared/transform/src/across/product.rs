//! What a step that looks across rows has made: one Parquet file, for the engine to read as a source.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema};
use inlay_engine::cast::conform_batch;
use inlay_engine::schema::{Column, Type, fields_of};
use inlay_engine::write::WholeFile;
use inlay_lake::Error;
use tempfile::NamedTempFile;

use crate::failure::{Failure, Result};
use crate::rows::{Rows, batch_of};
use crate::tree::append_distinct;

pub struct Product {
    /// Empty if the step gave no batch.
    pub file: NamedTempFile,
    pub rows: u64,
    /// Rows that the step itself read from sources, and which count as its input.
    pub rows_brought_in: u64,
    /// How many rows of the input are in it, if that isn't plain from the counts.
    pub rows_kept: Option<u64>,
}

impl Product {
    pub fn empty() -> Result<Self> {
        Ok(Self { file: NamedTempFile::new().map_err(on_disk)?, rows: 0, rows_brought_in: 0, rows_kept: None })
    }

    pub fn write(batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<Self> {
        let mut product = Self::empty()?;
        let mut batches = batches.map(|batch| with_distinct_names(&batch?));
        let Some(first) = batches.next().transpose()? else { return Ok(product) };
        let columns: Vec<Column> = first.schema_ref().fields().iter().map(storable).collect();
        let schema = Arc::new(Schema::new(fields_of(&columns)));
        let sink = Box::new(product.file.reopen().map_err(on_disk)?);
        let mut writer = WholeFile::create(columns, sink).map_err(on_disk)?;
        for batch in std::iter::once(Ok(first)).chain(batches) {
            let batch =
                conform_batch(&batch?, &schema).map_err(|_| Failure::new("a result is out of its type's range"))?;
            product.rows += batch.num_rows() as u64;
            writer.push(batch).map_err(on_disk)?;
        }
        writer.finish().map_err(on_disk)?;
        Ok(product)
    }
}

/// A query may give two columns one name, as `select a.id, b.id` does.
fn with_distinct_names(batch: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    append_distinct(&mut columns, Rows::of(batch).columns);
    batch_of(&columns, batch.num_rows())
}

fn storable(field: &FieldRef) -> Column {
    // Only ranks and lengths are unsigned, and they would otherwise become decimals.
    let is_unsigned = *field.data_type() == DataType::UInt64;
    Column::new(field.name(), if is_unsigned { Type::BigInt } else { Type::from_data_type(field.data_type()) })
}

fn on_disk(error: impl std::fmt::Display) -> Failure {
    Error::Transient(format!("could not write to the temporary folder: {error}")).into()
}
