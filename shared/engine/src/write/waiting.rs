//! One partition's rows that wait, in the buffer or on disk, and the row groups that they are cut into.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::file::Run;
use super::gather::{Portion, Rows, Span};

/// Shorter runs of a partition are joined before they are encoded.
const FEWEST_UNCOPIED_ROWS: usize = 1024;

#[derive(Default)]
pub(super) struct Waiting {
    /// Each with its number of rows.
    pieces: Vec<(Rows, usize)>,
    runs: VecDeque<Run>,
    pub spilled_bytes: usize,
    pub buffered_rows: usize,
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn add(&mut self, span: Span, is_whole_batch: bool, source: &Arc<str>) {
        let count = span.rows.len();
        self.buffered_rows += count;
        match self.runs.back_mut() {
            Some(run) if Arc::ptr_eq(&run.source, source) => run.rows += count as u64,
            _ => self.runs.push_back(Run { source: source.clone(), rows: count as u64 }),
        }
        match self.pieces.last_mut() {
            _ if is_whole_batch || count >= FEWEST_UNCOPIED_ROWS => self.pieces.push((Rows::Whole(span), count)),
            Some((Rows::Picked(spans), picked)) => {
                spans.push(span);
                *picked += count;
            }
            _ => self.pieces.push((Rows::Picked(vec![span]), count)),
        }
    }

    /// The rows in the buffer, with their size. They must come back by `add_spilled`.
    pub fn take_buffered(&mut self, partition: u32, row_size: usize) -> (Portion, usize) {
        let spilled = self.pieces.partition_point(|(rows, _)| matches!(rows, Rows::Spilled(_)));
        let pieces = self.pieces.drain(spilled..).map(|(rows, _)| rows).collect();
        let portion = Portion { partition, pieces, runs: Vec::new(), is_last: false };
        (portion, std::mem::take(&mut self.buffered_rows) * row_size)
    }

    pub fn add_spilled(&mut self, range: Range<u64>, rows: usize) {
        self.spilled_bytes += (range.end - range.start) as usize;
        self.pieces.push((Rows::Spilled(range), rows));
    }

    /// Cuts all the rows into row groups of about `target` bytes, each with its size.
    pub fn into_row_groups(
        self,
        partition: u32,
        row_size: usize,
        target: usize,
        is_final: bool,
    ) -> Vec<(Portion, usize)> {
        let Self { pieces, mut runs, .. } = self;
        let sized = pieces.into_iter().flat_map(|(rows, count)| match rows {
            Rows::Picked(picked) => {
                let parts = picked.chunks((target / 4 * picked.len() / (count * row_size).max(1)).max(1));
                let counted = parts.map(|part| (part, part.iter().map(|span| span.rows.len()).sum::<usize>()));
                counted.map(|(part, count)| (Rows::Picked(part.to_vec()), count, count * row_size)).collect()
            }
            Rows::Spilled(range) => vec![(Rows::Spilled(range.clone()), count, (range.end - range.start) as usize)],
            batch => vec![(batch, count, count * row_size)],
        });
        let sized: Vec<_> = sized.collect();
        let mut left: usize = sized.iter().map(|(_, _, bytes)| bytes).sum();
        let mut groups = Vec::new();
        let (mut pieces, mut rows, mut bytes) = (Vec::new(), 0, 0);
        let count = sized.len();
        for (index, (piece, piece_rows, piece_bytes)) in sized.into_iter().enumerate() {
            pieces.push(piece);
            (rows, bytes, left) = (rows + piece_rows, bytes + piece_bytes, left - piece_bytes);
            let is_end = index + 1 == count;
            // A small remainder joins the last row group, rather than making a tiny one.
            if is_end || (bytes >= target && left > target / 4) {
                let runs = take_runs(&mut runs, std::mem::take(&mut rows) as u64);
                let portion =
                    Portion { partition, pieces: std::mem::take(&mut pieces), runs, is_last: is_final && is_end };
                groups.push((portion, std::mem::take(&mut bytes)));
            }
        }
        groups
    }
}

fn take_runs(runs: &mut VecDeque<Run>, mut rows: u64) -> Vec<Run> {
    let mut taken = Vec::new();
    while rows > 0
        && let Some(run) = runs.pop_front()
    {
        if run.rows > rows {
            runs.push_front(Run { source: run.source.clone(), rows: run.rows - rows });
        }
        taken.push(Run { rows: run.rows.min(rows), ..run });
        rows -= run.rows.min(rows);
    }
    taken
}
