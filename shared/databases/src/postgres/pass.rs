//! Streams a source's rows, in one statement and so from one snapshot, into a temporary Parquet file.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayBuilder, BinaryBuilder, RecordBatch, new_null_array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use inlay_lake::{Job, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{FromSql, Type as Pg};
use postgres::{Client, Row};

use super::columns::{Reading, decode};
use super::failure;
use super::source::Relation;
use super::window::Window;
use crate::extract::{Fingerprint, temporary_failure};
use crate::sql::list;

const BATCH_BYTES: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 8 << 20;

pub(super) struct Pass {
    pub writer: ArrowWriter<File>,
    schema: SchemaRef,
    /// The rows not yet written, by column, as the server sent them.
    cells: Vec<BinaryBuilder>,
    pub hash: Fingerprint,
    pub rows: u64,
    /// The columns that must be read again, as text.
    pub misfits: BTreeSet<usize>,
}

impl Pass {
    pub fn read(
        client: &mut Client,
        job: &Job,
        relation: &Relation,
        readings: &[Reading],
        mut window: Option<&mut Window>,
    ) -> Result<Self> {
        let columns = list(readings.iter().enumerate().map(|(at, reading)| format!("c{at}{}", reading.cast)));
        let (identities, condition) = window.as_mut().map(|window| window.start()).unwrap_or_default();
        let statement = format!("SELECT {columns}{identities} FROM {} {condition}", relation.sql);
        let mut pass = Self::new(job, relation, readings)?;
        let mut rows = client.query_raw(&statement, [""; 0]).map_err(failure)?;
        let mut waiting = 0;
        while let Some(row) = rows.next().map_err(failure)? {
            if let Some(window) = &mut window
                && !window.admits(cell(&row, readings.len())?, cell(&row, readings.len() + 1)?)?
            {
                continue;
            }
            waiting += pass.push(&row)?;
            if waiting > BATCH_BYTES {
                pass.flush(readings)?;
                waiting = 0;
            }
        }
        pass.flush(readings)?;
        Ok(pass)
    }

    fn new(job: &Job, relation: &Relation, readings: &[Reading]) -> Result<Self> {
        let columns = relation.described.columns().iter().zip(readings);
        let fields = columns.map(|(column, reading)| Field::new(column.name(), reading.ty.data_type(), true));
        let (fields, mut hash): (Vec<_>, _) = (fields.collect(), Fingerprint::of(job));
        fields.iter().for_each(|field| hash.write(format!("{}\0{}\0", field.name(), field.data_type()).as_bytes()));
        let schema = Arc::new(Schema::new(fields));
        // It is read once, and at once.
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_compression(Compression::SNAPPY);
        let file = tempfile::tempfile().map_err(temporary_failure)?;
        let writer =
            ArrowWriter::try_new(file, schema.clone(), Some(properties.build())).map_err(inlay_engine::Error::from)?;
        let cells = readings.iter().map(|_| BinaryBuilder::with_capacity(0, 0)).collect();
        Ok(Self { writer, schema, cells, hash, rows: 0, misfits: BTreeSet::new() })
    }

    /// Returns the row's size.
    fn push(&mut self, row: &Row) -> Result<usize> {
        for (at, cells) in self.cells.iter_mut().enumerate() {
            cells.append_option(cell(row, at)?);
        }
        self.rows += 1;
        Ok(row.raw_size_bytes())
    }

    fn flush(&mut self, readings: &[Reading]) -> Result<(), inlay_engine::Error> {
        let mut arrays = Vec::new();
        for (at, (cells, Reading { ty, .. })) in self.cells.iter_mut().zip(readings).enumerate() {
            let (rows, cells) = (cells.len(), cells.finish());
            self.hash.write(cells.offsets().inner().inner());
            self.hash.write(cells.value_data());
            self.hash.write(arrow::compute::is_null(&cells)?.values().inner());
            let array = decode(&cells, ty);
            self.misfits.extend(array.is_none().then_some(at));
            arrays.push(array.unwrap_or_else(|| new_null_array(&ty.data_type(), rows)));
        }
        // After a misfit, the pass only looks for others.
        if self.misfits.is_empty() {
            self.writer.write(&RecordBatch::try_new(self.schema.clone(), arrays)?)?;
        }
        if self.writer.in_progress_size() > ROW_GROUP_BYTES {
            self.writer.flush()?;
        }
        Ok(())
    }
}

fn cell(row: &Row, at: usize) -> Result<Option<&[u8]>> {
    struct Raw<'a>(&'a [u8]);
    impl<'a> FromSql<'a> for Raw<'a> {
        fn from_sql(_: &Pg, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
            Ok(Self(bytes))
        }

        fn accepts(_: &Pg) -> bool {
            true
        }
    }
    Ok(row.try_get::<_, Option<Raw>>(at).map_err(failure)?.map(|raw| raw.0))
}
