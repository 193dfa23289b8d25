//! A table's Parquet file, written again as ORC, Avro, JSON lines or CSV.
//!
//! The result depends on that file alone: its rows, its columns and the settings in its footer. What a format can't
//! hold is kept out of the Parquet file in the first place, by `limits`.

mod avro;
mod blocks;
mod limits;
mod orc;
mod text;

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema as ArrowSchema, TimeUnit};

pub use self::avro::schema as avro_schema;
pub use self::limits::CSV_ESCAPE;
use crate::cast::conform_batch;
use crate::options::{Compression, FileFormat, WriteOptions};
use crate::schema::{Column, Schema, TIMESTAMP, Type, visit};
use crate::write::{Counted, Sink, StoredFile, read_rows, stored_field};
use crate::{Error, Result};

type Batches<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;

pub struct Exported {
    pub size: u64,
    /// The CSV columns with text that a spreadsheet would take for a formula.
    pub formulas: Vec<String>,
}

impl FileFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Orc => "orc",
            Self::Avro => "avro",
            Self::Json => "json",
            Self::Csv => "csv",
        }
    }

    /// The columns as the files and the catalog type them.
    pub fn columns(self, mut columns: Schema) -> Schema {
        visit(&mut columns, &mut |_, column| match (self, &column.ty) {
            (Self::Avro, Type::TinyInt | Type::SmallInt) => column.ty = Type::Int,
            // Athena fails on an empty field of any other type.
            (Self::Csv, _) => column.ty = Type::String,
            _ => {}
        });
        columns
    }
}

impl WriteOptions {
    /// What follows the first dot of a file's name. Engines tell the compression of text by it.
    pub fn ending(&self) -> String {
        let format = self.format.unwrap_or_default();
        let codec = match (format, self.compression) {
            (FileFormat::Json | FileFormat::Csv, Compression::Gzip) => ".gz",
            (FileFormat::Json | FileFormat::Csv, Compression::Zstd) => ".zst",
            _ => "",
        };
        format!("{}{codec}", format.name())
    }
}

/// A file without rows gives a valid file without rows.
pub fn export(original: File, sink: Box<dyn Sink>) -> Result<Exported> {
    let StoredFile { columns, provenance } = StoredFile::read(&original)?;
    let options = provenance.ok_or_else(|| Error::BadObject("Inlay didn't write it".into()))?.write;
    let (format, compression) = (options.format.unwrap_or_default(), options.compression);
    // Text needs the types to tell a number from a formula.
    let columns = if format == FileFormat::Csv { columns } else { format.columns(columns) };
    let timestamp =
        if format == FileFormat::Avro { DataType::Timestamp(TimeUnit::Millisecond, None) } else { TIMESTAMP };
    let field = |column: &Column| stored_field(column, &timestamp);
    let schema = Arc::new(ArrowSchema::new(columns.iter().map(field).collect::<Vec<_>>()));
    let batches: Batches = &mut read_rows(original, None)?.map(|batch| conform_batch(&batch?, &schema));
    let (mut out, mut formulas) = (BufWriter::with_capacity(256 << 10, Counted(sink, 0)), Vec::new());
    match format {
        FileFormat::Parquet => return Err(Error::BadObject("its footer names no other format".into())),
        FileFormat::Orc => orc::write(&columns, batches, compression, &mut out)?,
        FileFormat::Avro => avro::write(&columns, &schema, batches, compression, &mut out)?,
        FileFormat::Json => text::compressed(compression, &mut out, |out| text::write_json(batches, out))?,
        FileFormat::Csv => {
            formulas = text::compressed(compression, &mut out, |out| text::write_csv(&schema, batches, out))?;
        }
    }
    let Counted(sink, size) = out.into_inner().map_err(|error| error.into_error())?;
    sink.finish()?;
    Ok(Exported { size, formulas })
}
