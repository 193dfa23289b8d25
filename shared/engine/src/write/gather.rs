//! Collects partitions' rows from the buffer and from disk, one column at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};

use super::file::{FileLayout, Run};
use super::spill::Spill;
use crate::Result;
use crate::cast::conform_batch;

/// Small partitions are gathered in slabs of this size, so that each array of the buffer is visited less often.
const SLAB_BYTES: usize = 4 << 20;

/// Some of a partition's rows, in order.
pub(super) enum Rows {
    /// A whole batch of the buffer.
    Batch(usize),
    /// Batches of the buffer, and rows of them.
    Picked(Vec<(u32, u32)>),
    Spilled(Range<u64>),
}

/// The rows of one row group, or of one spill.
pub(super) struct Portion {
    pub partition: u32,
    pub pieces: Vec<Rows>,
    pub runs: Vec<Run>,
    pub is_last: bool,
}

enum Piece {
    Ready(RecordBatch),
    /// A range of the picked rows.
    Picked(Range<usize>),
}

/// Where to find the rows of several portions.
pub(super) struct Gather {
    buffer: Arc<[RecordBatch]>,
    picked: Vec<(usize, usize)>,
    portions: Vec<Vec<Piece>>,
}

impl Gather {
    pub fn plan(slab: &[Portion], buffer: &Arc<[RecordBatch]>, layout: &FileLayout, spill: &mut Spill) -> Result<Self> {
        let mut picked = Vec::new();
        let mut piece = |rows: &Rows| {
            Ok(match rows {
                Rows::Batch(index) => Piece::Ready(buffer[*index].clone()),
                Rows::Spilled(range) => Piece::Ready(conform_batch(&spill.read(range.clone())?, &layout.in_memory)?),
                Rows::Picked(rows) => {
                    picked.extend(rows.iter().map(|&(batch, row)| (batch as usize, row as usize)));
                    Piece::Picked(picked.len() - rows.len()..picked.len())
                }
            })
        };
        let portions =
            slab.iter().map(|portion| portion.pieces.iter().map(&mut piece).collect()).collect::<Result<_>>()?;
        Ok(Self { buffer: buffer.clone(), picked, portions })
    }

    /// For each portion, the column's array in each piece.
    pub fn column(&self, column: usize) -> Result<Vec<Vec<ArrayRef>>> {
        let picked = if self.picked.is_empty() {
            arrow::array::new_empty_array(&arrow::datatypes::DataType::Null)
        } else {
            let arrays: Vec<&dyn Array> = self.buffer.iter().map(|batch| batch.column(column).as_ref()).collect();
            arrow::compute::interleave(&arrays, &self.picked)?
        };
        let array = |piece: &Piece| match piece {
            Piece::Ready(batch) => batch.column(column).clone(),
            Piece::Picked(range) => picked.slice(range.start, range.len()),
        };
        Ok(self.portions.iter().map(|pieces| pieces.iter().map(array).collect()).collect())
    }
}

/// Groups portions, each given with its size.
pub(super) fn slabs(portions: Vec<(Portion, usize)>) -> Vec<Vec<Portion>> {
    let mut slabs: Vec<Vec<Portion>> = Vec::new();
    let mut bytes = SLAB_BYTES;
    for (portion, size) in portions {
        match slabs.last_mut() {
            Some(slab) if bytes + size <= SLAB_BYTES => slab.push(portion),
            _ => {
                slabs.push(vec![portion]);
                bytes = 0;
            }
        }
        bytes += size;
    }
    slabs
}
