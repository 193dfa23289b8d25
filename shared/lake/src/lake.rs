//! A lake, its settings for one run, and the places where it keeps things.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use inlay_engine::Rules;
use inlay_engine::convert::Transform;

use crate::catalog::Catalog;
use crate::job::TableSource;
use crate::store::{Object, Store};
use crate::{Gather, Job, Result};

/// A slow rate for the smallest function.
const BYTES_PER_MILLISECOND: u64 = 20_000;

/// Prepares a job's steps. Only programs that link the SQL engine have one.
pub trait Planner: Send + Sync {
    /// Called once for each batch. It may narrow `rules` to what the steps need.
    fn plan(&self, lake: &Lake, job: &Job, rules: &mut Rules) -> Result<Arc<dyn Transform>>;

    /// For a job that [gathers](Job::gathers). [`plan`](Self::plan) then prepares only the steps that follow these.
    fn gatherer<'a>(&'a self, lake: &'a Lake, job: &'a Job) -> Result<Box<dyn Gather + 'a>>;

    /// The objects that the job's steps read, besides its sources.
    fn reference_objects(&self, lake: &Lake, job: &Job) -> Result<Vec<Object>>;

    /// For each partition, whether the source's `where` is true of its values, of which an empty one is null.
    fn choose_partitions(&self, source: &TableSource, keys: &[String], values: &[Vec<String>]) -> Result<Vec<bool>>;
}

/// Counts stored bytes. Those read can pass those expected, when an object needs a second pass.
pub trait Progress: Send + Sync {
    fn expect(&self, bytes: u64);
    fn advance(&self, bytes: u64);
}

#[derive(Clone)]
pub struct Options {
    pub threads: usize,
    /// In bytes.
    pub memory: usize,
    /// When the process will be killed. Set only in a function.
    pub deadline: Option<DateTime<Utc>>,
    /// Set only in a function, for the record of what each batch cost.
    pub function: Option<crate::history::FunctionSize>,
    /// The most bytes of text that a function loads in one commit. Its timeout may allow fewer.
    pub part_size: u64,
    pub planner: Option<Arc<dyn Planner>>,
    pub progress: Option<Arc<dyn Progress>>,
    /// A table with more bytes or files than these has settled.
    pub settled_bytes: u64,
    pub settled_files: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: 1,
            memory: 256_000_000,
            deadline: None,
            function: None,
            part_size: u64::MAX,
            planner: None,
            progress: None,
            settled_bytes: 1_000_000_000,
            settled_files: 2000,
        }
    }
}

pub struct Lake {
    /// Ends with `/`.
    pub url: String,
    pub store: Arc<dyn Store>,
    pub catalog: Arc<dyn Catalog>,
    pub options: Options,
    started: DateTime<Utc>,
    pub(crate) chores_seen: crate::table::ChoresSeen,
    pub(crate) source_snapshots: crate::load::SourceSnapshots,
}

impl Lake {
    pub fn new(url: &str, store: Arc<dyn Store>, catalog: Arc<dyn Catalog>, options: Options) -> Self {
        let url = format!("{}/", url.trim_end_matches('/'));
        Self {
            url,
            started: store.now(),
            chores_seen: Default::default(),
            store,
            catalog,
            options,
            source_snapshots: Default::default(),
        }
    }

    /// A place among Inlay's own state, which lies outside every table.
    pub(crate) fn state(&self, path: std::fmt::Arguments) -> String {
        format!("{}_inlay/{path}", self.url)
    }

    pub(crate) fn staging(&self, batch: &str) -> String {
        self.state(format_args!("staging/{batch}/"))
    }

    /// The folder of a table's rejects.
    pub fn rejects_folder(&self, table: &str) -> String {
        self.state(format_args!("rejects/{table}/"))
    }

    /// Whether starting on this many bytes could leave too little time to commit.
    pub(crate) fn is_short_of_time(&self, bytes: u64) -> bool {
        let needed = TimeDelta::milliseconds((bytes / BYTES_PER_MILLISECOND) as i64);
        self.end_of_reading().is_some_and(|end| self.store.now() + needed > end)
    }

    /// How many stored bytes a whole invocation can be trusted to convert. The command has no limit.
    pub(crate) fn capacity(&self) -> Option<u64> {
        Some((self.end_of_reading()? - self.started).num_milliseconds().max(0) as u64 * BYTES_PER_MILLISECOND)
    }

    fn end_of_reading(&self) -> Option<DateTime<Utc>> {
        let deadline = self.options.deadline?;
        Some(deadline - ((deadline - self.started) / 5).clamp(TimeDelta::seconds(1), TimeDelta::seconds(60)))
    }
}
