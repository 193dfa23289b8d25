//! Turns one table's routed rows into row groups, within a memory budget.
//!
//! Rows wait in one buffer. When it is full, a partition with enough rows for a row group has them encoded, and any
//! other has them spilled to disk. So each partition ends with about one file, however many there are. Rows keep
//! their order within a partition.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::Staging;
use super::chunk::EncodedChunk;
use super::file::{FileLayout, Run};
use super::gather::{Gather, Portion, Span, slabs};
use super::open_files::{OpenFiles, WrittenFile};
use super::pages::encode_column;
use super::sort::{Sorted, Unsorted};
use super::spill::Spill;
use super::waiting::Waiting;
use crate::Result;
use crate::cast::conform_batch;
use crate::options::WriteOptions;
use crate::partition::Routed;
use crate::pool::{Pool, Task};
use crate::schema::Column;

/// As Arrow holds the rows.
const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// Rows of several partitions are sorted in lots of this size.
const SORTED_BYTES: usize = 4 << 20;
/// Each open file holds an upload's buffer.
const MOST_OPEN_FILES: usize = 12;

/// Row groups being encoded: one task for each column, which covers them all.
struct Encoding {
    layout: Arc<FileLayout>,
    groups: Vec<(u32, Vec<Run>, bool)>,
    columns: Vec<Task<Result<Vec<Vec<EncodedChunk>>>>>,
}

pub(crate) struct TableWriter {
    layout: Arc<FileLayout>,
    budget: usize,
    /// The source of the latest rows.
    source: Arc<str>,
    unsorted: Unsorted,
    buffer: Vec<RecordBatch>,
    buffered_bytes: usize,
    buffered_rows: usize,
    partitions: Vec<Waiting>,
    /// The partitions with rows in the buffer.
    touched: Vec<u32>,
    spill: Spill,
    encoding: VecDeque<Encoding>,
    files: OpenFiles,
}

impl TableWriter {
    /// `budget` is for the buffer. About as much again may be in use while it is encoded.
    pub fn new(batch: &str, options: WriteOptions, budget: usize) -> Result<Self> {
        let (source, unsorted, buffer, partitions, touched, spill, encoding) = Default::default();
        let (layout, files) = (Arc::new(FileLayout::new(Vec::new(), options)?), OpenFiles::new(batch));
        Ok(Self {
            layout,
            budget,
            source,
            unsorted,
            buffer,
            buffered_bytes: 0,
            buffered_rows: 0,
            partitions,
            touched,
            spill,
            encoding,
            files,
        })
    }

    pub fn set_budget(&mut self, budget: usize) {
        self.budget = budget;
    }

    /// The columns may only have grown in ways that `conform` follows.
    pub fn set_columns(&mut self, columns: Vec<Column>, pool: &Pool, staging: &dyn Staging) -> Result<()> {
        if columns != self.layout.columns {
            self.sort(pool, staging)?;
            let layout = FileLayout::new(columns, self.layout.options.clone())?;
            if self.buffered_rows * layout.least_row_size() > self.budget {
                self.flush(false, pool, staging)?;
            }
            self.layout = Arc::new(layout);
        }
        Ok(())
    }

    pub fn push(&mut self, routed: Routed, source: &Arc<str>, pool: &Pool, staging: &dyn Staging) -> Result<()> {
        let is_mixed = routed.partitions.len() > 1;
        if !(is_mixed && Arc::ptr_eq(source, &self.source) && self.unsorted.takes(&routed.batch)) {
            self.sort(pool, staging)?;
            self.source = source.clone();
        }
        match routed.partitions[..] {
            _ if routed.batch.num_rows() == 0 => Ok(()),
            [only] => {
                let ranges = vec![(only, 0..routed.batch.num_rows())];
                self.hold(Sorted { batch: routed.batch, ranges }, pool, staging)
            }
            _ => {
                self.unsorted.push(routed);
                if self.unsorted.bytes < SORTED_BYTES.min(self.budget / 8) { Ok(()) } else { self.sort(pool, staging) }
            }
        }
    }

    fn sort(&mut self, pool: &Pool, staging: &dyn Staging) -> Result<()> {
        std::mem::take(&mut self.unsorted).sort(pool)?.map_or(Ok(()), |sorted| self.hold(sorted, pool, staging))
    }

    fn hold(&mut self, Sorted { batch, ranges }: Sorted, pool: &Pool, staging: &dyn Staging) -> Result<()> {
        let (index, rows) = (self.buffer.len(), batch.num_rows());
        self.buffered_bytes += size_of::<Span>() * ranges.len();
        for (id, range) in ranges {
            self.partitions.resize_with(self.partitions.len().max(id as usize + 1), Waiting::default);
            let waiting = &mut self.partitions[id as usize];
            self.touched.extend((waiting.buffered_rows == 0).then_some(id));
            waiting.add(Span { batch: index, rows: range.clone() }, range.len() == rows, &self.source);
        }
        self.buffered_bytes += batch.get_array_memory_size().max(rows * self.layout.least_row_size());
        self.buffered_rows += rows;
        self.buffer.push(batch);
        let is_full = match self.touched.len() {
            1 => self.buffered_bytes >= self.row_group_bytes() || self.buffered_rows >= ROW_GROUP_ROWS,
            touched => self.buffered_bytes >= self.budget.min((touched + 1) * self.row_group_bytes() / 2),
        };
        if is_full {
            self.flush(false, pool, staging)?;
        }
        // With nobody else to encode them, holding rows back would only take more memory.
        let is_due = |oldest: &Encoding| pool.lookahead() == 0 || oldest.columns.iter().all(Task::is_ready);
        while self.encoding.front().is_some_and(is_due) {
            self.write_oldest(pool, staging)?;
        }
        Ok(())
    }

    pub fn finish(
        mut self,
        partitions: &[Vec<String>],
        pool: &Pool,
        staging: &dyn Staging,
    ) -> Result<Vec<WrittenFile>> {
        self.sort(pool, staging)?;
        self.flush(true, pool, staging)?;
        while !self.encoding.is_empty() {
            self.write_oldest(pool, staging)?;
        }
        self.files.finish(&self.layout, partitions, pool, staging)
    }

    fn row_group_bytes(&self) -> usize {
        ROW_GROUP_BYTES.min(self.budget).min(self.layout.options.file_size.as_u64() as usize).max(1)
    }

    fn flush(&mut self, is_final: bool, pool: &Pool, staging: &dyn Staging) -> Result<()> {
        while !self.encoding.is_empty() {
            self.write_oldest(pool, staging)?;
        }
        let row_size =
            std::mem::take(&mut self.buffered_bytes).div_ceil(std::mem::take(&mut self.buffered_rows).max(1));
        let buffer = self.buffer.drain(..).map(|batch| conform_batch(&batch, &self.layout.in_memory));
        let buffer: Arc<[RecordBatch]> = buffer.collect::<Result<_>>()?;
        let touched = std::mem::take(&mut self.touched);
        let (to_encode, to_spill) = if is_final {
            ((0..self.partitions.len() as u32).collect(), Vec::new())
        } else {
            self.choose(touched, row_size, pool)?
        };
        let spills: Vec<_> =
            to_spill.into_iter().map(|id| self.partitions[id as usize].take_buffered(id, row_size)).collect();
        for slab in slabs(spills) {
            self.spill(slab, &buffer, pool)?;
        }
        let target = self.row_group_bytes();
        let cut =
            |id| std::mem::take(&mut self.partitions[id as usize]).into_row_groups(id, row_size, target, is_final);
        let groups: Vec<_> = to_encode.into_iter().flat_map(cut).collect();
        for slab in slabs(groups) {
            if self.encoding.len() > pool.lookahead().min(1) {
                self.write_oldest(pool, staging)?;
            }
            self.encode(slab, &buffer, pool)?;
        }
        Ok(())
    }

    /// Splits the partitions into those to encode and those to spill.
    fn choose(&mut self, touched: Vec<u32>, row_size: usize, pool: &Pool) -> Result<(Vec<u32>, Vec<u32>)> {
        let is_alone = touched.len() == 1;
        let fewest_bytes = self.row_group_bytes() / 6;
        let mut open = self.files.open_partitions();
        let mut idle: Vec<u32> = open.iter().copied().filter(|&id| self.partitions[id as usize].is_empty()).collect();
        let (mut to_encode, mut to_spill) = (Vec::new(), Vec::new());
        for id in touched {
            let partition = &self.partitions[id as usize];
            let is_ready = is_alone || partition.spilled_bytes + partition.buffered_rows * row_size >= fewest_bytes;
            if is_ready && !open.contains(&id) {
                // Sorted input moves on from each partition, whose file can then make way.
                if open.len() >= MOST_OPEN_FILES
                    && let Some(finished) = idle.pop()
                {
                    self.files.close(finished, pool)?;
                    open.retain(|&other| other != finished);
                }
                open.extend((open.len() < MOST_OPEN_FILES).then_some(id));
            }
            if is_ready && open.contains(&id) { to_encode.push(id) } else { to_spill.push(id) }
        }
        Ok((to_encode, to_spill))
    }

    fn spill(&mut self, slab: Vec<Portion>, buffer: &Arc<[RecordBatch]>, pool: &Pool) -> Result<()> {
        let gather = Arc::new(Gather::plan(&slab, buffer, &self.layout, &mut self.spill)?);
        let tasks: Vec<_> = (0..self.layout.columns.len())
            .map(|column| {
                let gather = gather.clone();
                pool.spawn(move || gather.column(column))
            })
            .collect();
        let columns = tasks.into_iter().map(|task| pool.wait(task)).collect::<Result<Vec<_>>>()?;
        for (index, portion) in slab.iter().enumerate() {
            for piece in 0..portion.pieces.len() {
                let arrays = columns.iter().map(|column| column[index][piece].clone()).collect();
                let batch = RecordBatch::try_new(self.layout.in_memory.clone(), arrays)?;
                self.partitions[portion.partition as usize].add_spilled(self.spill.write(&batch)?, batch.num_rows());
            }
        }
        Ok(())
    }

    fn encode(&mut self, slab: Vec<Portion>, buffer: &Arc<[RecordBatch]>, pool: &Pool) -> Result<()> {
        let gather = Arc::new(Gather::plan(&slab, buffer, &self.layout, &mut self.spill)?);
        let encode = |column| {
            let (gather, layout, helpers) = (gather.clone(), self.layout.clone(), pool.helpers());
            pool.spawn(move || {
                gather.column(column)?.iter().map(|arrays| encode_column(arrays, &layout, column, &helpers)).collect()
            })
        };
        let columns = (0..self.layout.columns.len()).map(encode).collect();
        let groups = slab.into_iter().map(|portion| (portion.partition, portion.runs, portion.is_last)).collect();
        self.encoding.push_back(Encoding { layout: self.layout.clone(), groups, columns });
        Ok(())
    }

    fn write_oldest(&mut self, pool: &Pool, staging: &dyn Staging) -> Result<()> {
        let Some(Encoding { layout, groups, columns }) = self.encoding.pop_front() else { return Ok(()) };
        let mut columns =
            columns.into_iter().map(|task| Ok(pool.wait(task)?.into_iter())).collect::<Result<Vec<_>>>()?;
        for (partition, runs, is_last) in groups {
            let chunks = columns.iter_mut().filter_map(Iterator::next).flatten().collect();
            self.files.write(partition, &layout, chunks, runs, pool, staging)?;
            if is_last {
                self.files.close(partition, pool)?;
            }
        }
        Ok(())
    }
}
