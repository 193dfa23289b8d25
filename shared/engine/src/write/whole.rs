//! Writes rows that are already in Arrow as one file, on the caller's thread.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use super::Sink;
use super::file::{FileLayout, ParquetFile};
use super::pages::encode_column;
use crate::Result;
use crate::schema::Schema;

/// As Arrow holds the rows.
const ROW_GROUP_BYTES: usize = 8 << 20;

pub struct WholeFile {
    file: ParquetFile,
    held: Vec<RecordBatch>,
    held_bytes: usize,
}

impl WholeFile {
    pub fn create(columns: Schema, sink: Box<dyn Sink>) -> Result<Self> {
        let layout = Arc::new(FileLayout::new(columns, Default::default())?);
        Ok(Self { file: ParquetFile::create(sink, layout, "")?, held: Vec::new(), held_bytes: 0 })
    }

    /// The batch has the file's columns, in order.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.held_bytes += batch.get_array_memory_size();
        self.held.extend(Some(batch).filter(|batch| batch.num_rows() > 0));
        if self.held_bytes < ROW_GROUP_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.file.finish().map(drop)
    }

    fn flush(&mut self) -> Result<()> {
        self.held_bytes = 0;
        let (batches, layout) = (std::mem::take(&mut self.held), &self.file.layout);
        if batches.is_empty() {
            return Ok(());
        }
        let encode = |column| {
            let arrays: Vec<ArrayRef> = batches.iter().map(|batch| batch.column(column).clone()).collect();
            encode_column(&arrays, layout, column, &Default::default())
        };
        let chunks = (0..layout.columns.len()).map(encode).collect::<Result<Vec<_>>>()?;
        self.file.write_row_group(chunks.into_iter().flatten())
    }
}
