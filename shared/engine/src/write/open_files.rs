//! The files of one table that a conversion has open or has finished.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;

use super::chunk::EncodedChunk;
use super::file::{FileLayout, ParquetFile, Provenance, Run};
use super::{Staging, rewrite};
use crate::Result;
use crate::pool::{Pool, Task};

#[derive(Debug, Clone)]
pub struct WrittenFile {
    /// As `Staging` named it.
    pub name: String,
    /// The values of its partition's keys.
    pub partition: Vec<String>,
    pub size: u64,
    pub runs: Vec<Run>,
}

/// A file's schema is fixed by its first row group. If the table's grows, the file goes on in a new piece.
struct Piece {
    name: String,
    layout: Arc<FileLayout>,
    size: u64,
    provenance: Provenance,
}

struct Open {
    name: String,
    /// Its last row group is being written, while the caller reads on.
    file: Task<Result<ParquetFile>>,
    stored: SchemaRef,
    pieces: Vec<Piece>,
}

pub(super) struct OpenFiles {
    batch: String,
    open: BTreeMap<u32, Open>,
    finished: Vec<(u32, Vec<Piece>)>,
}

impl OpenFiles {
    pub fn new(batch: &str) -> Self {
        Self { batch: batch.to_owned(), open: BTreeMap::new(), finished: Vec::new() }
    }

    pub fn open_partitions(&self) -> Vec<u32> {
        self.open.keys().copied().collect()
    }

    pub fn write(
        &mut self,
        partition: u32,
        layout: &Arc<FileLayout>,
        mut chunks: Vec<EncodedChunk>,
        runs: Vec<Run>,
        pool: &Pool,
        staging: &dyn Staging,
    ) -> Result<()> {
        let (name, mut file, pieces) = match self.open.remove(&partition) {
            Some(open) if open.stored == layout.stored => (open.name, pool.wait(open.file)?, open.pieces),
            outgrown => {
                let pieces = outgrown.map_or(Ok(Vec::new()), |open| open.finish(pool))?;
                let (name, sink) = staging.create()?;
                (name, ParquetFile::create(sink, layout.clone(), &self.batch)?, pieces)
            }
        };
        super::iceberg::fill_sources(&mut chunks, layout, &self.batch, &runs)?;
        runs.into_iter().for_each(|run| file.provenance.push(run));
        let size = (file.writer.bytes_written() + chunks.iter().map(|chunk| chunk.pages.len()).sum::<usize>()) as u64
            + pieces.iter().map(|piece| piece.size).sum::<u64>();
        let file = pool.start(move || file.write_row_group(chunks).map(|()| file));
        self.open.insert(partition, Open { name, file, stored: layout.stored.clone(), pieces });
        if size >= layout.options.file_size.as_u64() { self.close(partition, pool) } else { Ok(()) }
    }

    pub fn close(&mut self, partition: u32, pool: &Pool) -> Result<()> {
        if let Some(open) = self.open.remove(&partition) {
            self.finished.push((partition, open.finish(pool)?));
        }
        Ok(())
    }

    /// Joins each file's pieces, so that every file has the final schema.
    pub fn finish(
        mut self,
        layout: &FileLayout,
        partitions: &[Vec<String>],
        pool: &Pool,
        staging: &dyn Staging,
    ) -> Result<Vec<WrittenFile>> {
        self.open_partitions().into_iter().try_for_each(|partition| self.close(partition, pool))?;
        let join = |(partition, pieces): (u32, Vec<Piece>)| {
            let (name, (size, provenance)) = match &pieces[..] {
                [only] if only.layout.stored == layout.stored => {
                    (only.name.clone(), (only.size, only.provenance.clone()))
                }
                _ => {
                    let (name, sink) = staging.create()?;
                    let inputs = pieces.iter().map(|piece| staging.fetch(&piece.name));
                    (name, rewrite(inputs, Some(&layout.columns), &|_| true, sink)?)
                }
            };
            Ok(WrittenFile { name, partition: partitions[partition as usize].clone(), size, runs: provenance.runs })
        };
        self.finished.into_iter().map(join).collect()
    }
}

impl Open {
    fn finish(self, pool: &Pool) -> Result<Vec<Piece>> {
        let Self { name, file, mut pieces, .. } = self;
        let file = pool.wait(file)?;
        let layout = file.layout.clone();
        let (size, provenance) = file.finish()?;
        pieces.push(Piece { name, layout, size, provenance });
        Ok(pieces)
    }
}
