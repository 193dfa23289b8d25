//! What the engine asks of a job's steps.

use std::sync::Arc;

use arrow::array::RecordBatch;

use super::Source;
use crate::cast::{BadRow, Findings};
use crate::schema::Schema;

/// The [remembered](Transformed::remembered) column that holds how the steps read numbers and dates.
pub const READINGS: &str = "readings";

/// Where a batch's rows come from.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub source: Arc<Source>,
    /// How many of the object's rows came before these.
    pub rows_before: u64,
    /// What the steps have [remembered](Transformed::remembered) of all earlier rows.
    pub remembered: Arc<Schema>,
    /// These rows' values as the source has them, where the rules ask for that.
    pub written: Vec<crate::Written>,
}

/// Steps that work on a batch of rows at a time, on any thread.
///
/// The input's schema grows from batch to batch. Columns that no row has had yet are absent, and those that have only
/// been null have Arrow's `Null` type.
pub trait Transform: Send + Sync {
    /// An error fails the object, unless its columns change later on and a second pass succeeds.
    fn apply(&self, batch: RecordBatch, origin: &Origin) -> Result<Transformed, String>;

    /// Rejects must not show the records that they set aside.
    fn hides_records(&self) -> bool;
}

#[derive(Debug, Default)]
pub struct Transformed {
    pub outputs: Vec<Output>,
    /// Rows of the input to reject. The engine leaves what came from them out of every output.
    pub rejected: Vec<BadRow>,
    /// Rows of the input that a step removed.
    pub removed: u64,
    /// Notices about the columns, such as one that is absent. Only those of an object's last batch are reported.
    pub standing: Vec<String>,
    /// Why the object fails, if this is its last batch.
    pub unmet: Option<String>,
    /// What the steps know of the job's rows after this batch, as columns of their own. If these change as the
    /// reader's do when earlier rows were read wrongly, those rows go through the steps again.
    pub remembered: Option<Schema>,
    /// Each field whose output name or type depends on the input's columns, with that name or type.
    pub namings: Vec<(String, String)>,
    /// Notices that count rows, such as "rows where the filter was null".
    pub tallies: Vec<(String, u64)>,
    /// What each place that reads text as numbers or dates has found. Its name goes before its messages.
    pub findings: Vec<(String, Findings)>,
}

#[derive(Debug)]
pub struct Output {
    pub table: String,
    pub batch: RecordBatch,
    /// For each row, the row of the input that it came from.
    pub origins: Vec<u32>,
}
