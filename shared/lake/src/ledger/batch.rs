//! A batch's record. It lies under `pending/` until the batch is done, and in its table's ledger from then on.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Part;
use crate::store::Condition;
use crate::{Error, Job, Lake, Result, records};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Open,
    Committed,
    /// By a rival, which took its owner for dead.
    Aborted,
    Done,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub id: String,
    pub state: State,
    pub opened: DateTime<Utc>,
    /// The table whose ledger this is.
    pub table: String,
    pub table_id: String,
    /// The job as it was then, so that a reload repeats it, whatever the jobs file has become.
    pub job: serde_json::Value,
    pub text_epoch: u64,
    #[serde(default)]
    pub usage: crate::history::Usage,
    /// Sorted by URL.
    pub sources: Vec<Entry>,
    pub tables: Vec<BatchTable>,
    /// The names of its files that have since been dropped with their partitions.
    #[serde(default, skip_serializing_if = "std::collections::BTreeSet::is_empty")]
    pub dropped_files: std::collections::BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub url: String,
    /// Absent if the object is gone.
    pub version: Option<String>,
    pub outcome: Outcome,
    /// The earlier batches whose rows of this source must go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    /// Present if only part of the object is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// It failed, and takes the parts that were loaded with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdraws: bool,
    /// Its rows in the batch's `dropped_files`, which its outcome no longer counts.
    #[serde(default, skip_serializing_if = "crate::report::is_zero")]
    pub rows_dropped: u64,
    /// If the batch fed several tables: its rows in the ledger's own, when that became an Iceberg table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows_adopted: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// The batch has done nothing with it.
    Untouched,
    Loaded {
        rows: u64,
        rejected: u64,
        /// The number of the staged file of rejects.
        rejects: Option<u32>,
    },
    Removed,
    Failed(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BatchTable {
    pub name: String,
    pub id: String,
    pub type_epoch: u64,
    pub files: Vec<BatchFile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BatchFile {
    /// Its name in staging, and the end of its name in the table.
    pub number: u32,
    pub partition: Vec<String>,
    /// Ranges of the batch's sources, first and last, that cover all with rows in the file.
    pub sources: Vec<(u32, u32)>,
    /// Such as `orc` or `csv.gz`, if what is published is an export of the staged Parquet file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<String>,
}

impl BatchFile {
    /// The staged file that is published.
    pub fn staged_name(&self) -> String {
        self.ending.as_ref().map_or_else(|| self.number.to_string(), |ending| format!("{}.{ending}", self.number))
    }
}

impl Batch {
    pub fn position(&self, url: &str) -> Option<usize> {
        self.sources.binary_search_by(|entry| entry.url.as_str().cmp(url)).ok()
    }

    pub fn recorded_job(&self) -> Result<Arc<Job>> {
        let spec = serde_json::from_value(self.job.clone());
        let spec = spec.map_err(|error| {
            Error::Permanent(format!("the job of batch {} can't be read ({error}); give a jobs file", self.id))
        })?;
        Job::new(self.job_name(), spec).map(Arc::new)
    }

    pub fn file_name(&self, file: &BatchFile) -> String {
        format!("{}-{}.{}", self.id, file.number, file.ending.as_deref().unwrap_or("parquet"))
    }
}

impl Lake {
    pub(crate) fn pending_url(&self, batch: &str) -> String {
        self.state(format_args!("pending/{batch}.json"))
    }

    pub(crate) fn ledger_folder(&self, table_id: &str) -> String {
        self.state(format_args!("ledger/{table_id}/"))
    }

    pub(crate) fn done_url(&self, table_id: &str, batch: &str) -> String {
        format!("{}batches/{batch}.json", self.ledger_folder(table_id))
    }

    pub(crate) fn lease_url(&self, batch: &str) -> String {
        self.staging(batch) + "lease"
    }

    pub(crate) fn rejects_url(&self, batch: &Batch, number: u32) -> String {
        format!("{}{}-{number}.jsonl", self.rejects_folder(&batch.table), batch.id)
    }

    pub(crate) fn done_batch(&self, table_id: &str, batch: &str) -> Result<Option<Batch>> {
        Ok(records::read(&*self.store, &self.done_url(table_id, batch))?.map(|(batch, _)| batch))
    }

    pub(crate) fn pending_batches(&self) -> Result<Vec<String>> {
        records::names(&*self.store, &self.state(format_args!("pending/")))
    }

    /// Takes a pending batch as far as a rival may: a committed one is finished, and an open one is aborted once its
    /// lease has lapsed, or at once if `impolite`. Returns it as it then stands, or nothing if it is no longer pending.
    pub(crate) fn settle(&self, id: &str, concerns: &dyn Fn(&Batch) -> bool, impolite: bool) -> Result<Option<Batch>> {
        let url = self.pending_url(id);
        let found = records::retry(&*self.store, || {
            let Some((mut batch, version)) =
                records::read::<Batch>(&*self.store, &url)?.filter(|(batch, _)| concerns(batch))
            else {
                return Ok(None);
            };
            if batch.state == State::Open && (impolite || !self.store.is_leased(&self.lease_url(id), batch.opened)?) {
                batch.state = State::Aborted;
                records::write(&*self.store, &url, &batch, Condition::Version(version))?;
            }
            Ok(Some(batch))
        })?;
        found.map(|batch| if batch.state == State::Committed { self.finish(batch) } else { Ok(batch) }).transpose()
    }

    /// Removes every trace of a batch that will never commit.
    pub(crate) fn discard(&self, id: &str) -> Result<()> {
        self.store.delete_under(&self.staging(id))?;
        self.store.delete(&[self.pending_url(id)])
    }
}
