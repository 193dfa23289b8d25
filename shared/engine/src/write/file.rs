//! One Parquet file: its schema, its row groups, and the footer entry that says where its rows came from.

use std::io;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema as ArrowSchema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowSchemaConverter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use serde::{Deserialize, Serialize};

use super::Sink;
use super::chunk::EncodedChunk;
use super::iceberg::with_ids;
use super::output::Output;
use crate::Result;
use crate::options::{TimestampUnit, WriteOptions};
use crate::schema::{Column, TIMESTAMP, Type, count_leaves, fields_of, list_of, map_of};

pub(super) const PROVENANCE_KEY: &str = "inlay";
pub(super) const PROVENANCE_FORMAT: u32 = 1;

/// Enough to drop one source's rows from a file, or to write it again as it was.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub format: u32,
    pub batch: String,
    pub write: WriteOptions,
    /// The file's rows, in order.
    pub runs: Vec<Run>,
}

/// Consecutive rows from one source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub source: Arc<str>,
    pub rows: u64,
}

impl Provenance {
    pub(super) fn new(batch: &str, write: WriteOptions) -> Self {
        Self { format: PROVENANCE_FORMAT, batch: batch.to_owned(), write, runs: Vec::new() }
    }

    pub(super) fn push(&mut self, run: Run) {
        match self.runs.last_mut() {
            Some(last) if last.source == run.source => last.rows += run.rows,
            _ => self.runs.push(run),
        }
    }
}

/// A file's columns, in each of the forms that writing needs.
pub(super) struct FileLayout {
    pub columns: Vec<Column>,
    pub options: WriteOptions,
    /// As batches hold them.
    pub in_memory: SchemaRef,
    /// The same, with strings in place of `Null`.
    pub stored: SchemaRef,
    parquet: SchemaDescriptor,
    first_leaves: Vec<usize>,
}

impl FileLayout {
    pub fn new(columns: Vec<Column>, options: WriteOptions) -> Result<Self> {
        let unit =
            if options.timestamps == TimestampUnit::Millis { TimeUnit::Millisecond } else { TimeUnit::Microsecond };
        let schema = |timestamp| {
            ArrowSchema::new(columns.iter().map(|column| stored_field(column, timestamp)).collect::<Vec<_>>())
        };
        let annotated = DataType::Timestamp(unit, Some("UTC".into()));
        let numbered = columns.iter().map(|column| with_ids(&stored_field(column, &annotated), column));
        let numbered = ArrowSchema::new(numbered.collect::<Vec<_>>());
        let mut parquet = ArrowSchemaConverter::new().schema_root("schema").convert(&numbered)?;
        if options.timestamps == TimestampUnit::Int96 {
            parquet = SchemaDescriptor::new(super::int96::retyped(&parquet.root_schema_ptr())?);
        }
        let mut first_leaves = vec![0; columns.len() + 1];
        (0..parquet.num_columns()).for_each(|leaf| first_leaves[parquet.get_column_root_idx(leaf) + 1] = leaf + 1);
        let (in_memory, stored) = (Arc::new(ArrowSchema::new(fields_of(&columns))), Arc::new(schema(&TIMESTAMP)));
        Ok(Self { columns, options, in_memory, stored, parquet, first_leaves })
    }

    pub fn leaves_of(&self, column: usize) -> &[ColumnDescPtr] {
        &self.parquet.columns()[self.first_leaves[column]..self.first_leaves[column + 1]]
    }

    /// The least that a row takes in memory, once its absent columns are filled in.
    pub fn least_row_size(&self) -> usize {
        4 * count_leaves(&self.columns)
    }
}

pub(crate) fn stored_field(column: &Column, timestamp: &DataType) -> Field {
    let data_type = match &column.ty {
        Type::Provisional(_) => DataType::Utf8,
        Type::Timestamp => timestamp.clone(),
        Type::Struct(members) => {
            DataType::Struct(members.iter().map(|member| stored_field(member, timestamp)).collect())
        }
        Type::Array(element) => list_of(stored_field(element, timestamp)),
        Type::Map(value) => map_of(stored_field(value, timestamp)),
        other => other.data_type(),
    };
    Field::new(&column.name, data_type, true)
}

pub(super) struct ParquetFile {
    pub writer: SerializedFileWriter<Output>,
    pub layout: Arc<FileLayout>,
    pub provenance: Provenance,
}

impl ParquetFile {
    pub fn create(sink: Box<dyn Sink>, layout: Arc<FileLayout>, batch: &str) -> Result<Self> {
        let properties =
            WriterProperties::builder().set_created_by(concat!("inlay version ", env!("CARGO_PKG_VERSION")).into());
        let sink = Output::new(sink);
        let writer = SerializedFileWriter::new(sink, layout.parquet.root_schema_ptr(), Arc::new(properties.build()))?;
        Ok(Self { writer, provenance: Provenance::new(batch, layout.options.clone()), layout })
    }

    pub fn write_row_group(&mut self, chunks: impl IntoIterator<Item = EncodedChunk>) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| group.append_column(&chunk.pages, chunk.summary))?;
        group.close()?;
        Ok(())
    }

    /// Returns the file's size.
    pub fn finish(mut self) -> Result<(u64, Provenance)> {
        let json = serde_json::to_string(&self.provenance).map_err(io::Error::other)?;
        self.writer.append_key_value_metadata(KeyValue::new(PROVENANCE_KEY.to_owned(), json));
        self.writer.inner_mut().hold_footer();
        Ok((self.writer.into_inner()?.finish(self.layout.parquet.num_columns())?, self.provenance))
    }
}
