//! Which rows of a column are null, marked 64 at a time.

use arrow::buffer::{BooleanBuffer, NullBuffer};
use fearless_simd::{Level, dispatch};

use super::cell::{Cell, Kind};

/// One bit for each row, up to the last word that has a null.
#[derive(Default)]
pub(super) struct Nulls(Vec<u64>);

impl Nulls {
    /// Marks the empty CSV fields among at most 64 cells, from a row that is a multiple of 64. Returns their bits.
    pub fn mark_empty(&mut self, first_row: usize, cells: &[Cell]) -> u64 {
        let empty = dispatch!(Level::new(), _ => {
            let bit = |(at, cell): (usize, &Cell)| u64::from((cell.kind == Kind::Bare) & (cell.start == cell.end)) << at;
            cells.iter().enumerate().map(bit).fold(0, |all, bit| all | bit)
        });
        self.add(first_row / 64, empty);
        empty
    }

    pub fn mark(&mut self, row: usize) {
        self.add(row / 64, 1 << (row % 64));
    }

    fn add(&mut self, word: usize, bits: u64) {
        if bits != 0 {
            self.0.resize(self.0.len().max(word + 1), 0);
            self.0[word] |= bits;
        }
    }

    pub fn finish(self, rows: usize) -> Option<NullBuffer> {
        let word = |at: usize| (!self.0.get(at).copied().unwrap_or(0)).to_le();
        let valid = || (0..rows.div_ceil(64)).map(word).collect::<Vec<_>>().into();
        (!self.0.is_empty()).then(|| NullBuffer::new(BooleanBuffer::new(valid(), 0, rows)))
    }
}
