//! What to load, and into which table.

mod arrival;
mod chain;
mod constants;
mod crawler;
pub mod databases;
mod default_keys;
mod feed_keys;
mod file;
mod location;
mod pattern;
mod presets;
mod rules;
mod sources;
mod spec;
pub mod steps;
mod streams;
mod upsert;
mod validate;

use std::fmt;

use inlay_engine::partition::PartitionKey;

pub(crate) use self::constants::folder_values;
pub use self::crawler::{Classifier, Crawler, CrawlerSpec, OnChange, OnGone};
pub use self::file::{Jobs, parse_yaml};
pub use self::location::{resolve_file, resolve_folder, resolve_source, table_name, table_name_for};
pub use self::pattern::{Pattern, Selection};
pub use self::presets::Preset;
pub use self::sources::{SourceSpec, Sources, TableSource};
pub use self::spec::{ColumnSpec, JobSpec, OnDelete, OnNewColumn, OnOverwrite, SchemaTable, TypeName, short_or_long};
pub use self::steps::Step;
pub use self::upsert::{DELETED_COLUMN, Upsert};
use crate::{Error, Result};

/// What the ledger of a job with `scope: all` knows its objects as, together.
pub(crate) const ALL_SOURCES: &str = "all sources";

/// The function that serves a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Function {
    Convert,
    Partition,
    Remap,
    Stream,
}

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone)]
pub struct Job {
    pub name: String,
    /// Holds the ledger, even if steps send all rows elsewhere.
    pub table: String,
    pub spec: JobSpec,
    /// Where each step starts in the jobs file, if the job comes from one.
    pub step_lines: Vec<u64>,
    /// One for each source. A table has none until [`Lake::locate_tables`](crate::Lake::locate_tables).
    patterns: Vec<Option<Pattern>>,
    /// Never a source, though it lies among them.
    ignored_folder: Option<String>,
    recognises_feeds: bool,
    has_folder_date: bool,
}

impl Job {
    /// The spec's paths must be absolute.
    pub fn new(name: &str, mut spec: JobSpec) -> Result<Self> {
        let table = table_name(spec.table.as_deref().unwrap_or(name))?;
        spec.table = Some(table.clone());
        spec.complete_upsert();
        let pattern = |from: &SourceSpec| {
            let selection = from.table().map(|table| table.selection.clone()).unwrap_or_default();
            from.pattern().map(|from| Pattern::new(from, &spec.exclude)?.narrowed(&selection)).transpose()
        };
        let patterns = spec.from.0.iter().map(pattern).collect::<Result<_, _>>();
        let job = Self {
            name: name.to_owned(),
            table,
            patterns: patterns.map_err(Error::Usage)?,
            spec,
            step_lines: Vec::new(),
            ignored_folder: None,
            recognises_feeds: true,
            has_folder_date: false,
        };
        job.validate().map_err(Error::Usage)?;
        let stated = job.spec.partition_by.clone().unwrap_or_default();
        Ok(job.keyed_by(&stated))
    }

    /// The same job, with more known about its sources.
    fn with_spec(&self, spec: JobSpec) -> Result<Self> {
        let (step_lines, ignored_folder) = (self.step_lines.clone(), self.ignored_folder.clone());
        Ok(Self { step_lines, ignored_folder, recognises_feeds: self.recognises_feeds, ..Self::new(&self.name, spec)? })
    }

    /// Reads AWS's feeds as the plain CSV or JSON that they are, unless `read.format` names one.
    pub fn without_feeds(self) -> Self {
        Self { recognises_feeds: false, ..self }
    }

    /// For a lake that lies inside the folder being converted.
    pub fn beside_lake(self, lake: &str) -> Self {
        let holds_a_source = self.patterns().any(|pattern| pattern.root().starts_with(lake));
        let ignored_folder = Some(if holds_a_source { format!("{lake}{}/", self.table) } else { lake.to_owned() });
        Self { ignored_folder, ..self }
    }

    pub fn has_steps(&self) -> bool {
        !self.spec.steps.is_empty() || self.has_scope_all()
    }

    pub fn has_scope_all(&self) -> bool {
        self.spec.scope == Some(steps::Scope::All)
    }

    /// Whether rows are brought together on disk before they are loaded.
    pub fn gathers(&self) -> bool {
        self.has_scope_all() || self.spec.steps.iter().any(Step::looks_across_rows)
    }

    pub fn function(&self) -> Function {
        let is_captured =
            |key: &PartitionKey| self.patterns().all(|pattern| pattern.has_capture(&key.source.flat_name()));
        if self.has_steps() || self.spec.from.tables().any(|table| table.condition.is_some()) {
            Function::Remap
        } else if self.has_streams() {
            Function::Stream
        } else if self.spec.partition_by.iter().flatten().all(is_captured) {
            Function::Convert
        } else {
            Function::Partition
        }
    }

    pub fn matches(&self, url: &str) -> bool {
        if url == ALL_SOURCES {
            return self.has_scope_all();
        }
        if self.has_streams() {
            return self.holds_its_records(url);
        }
        self.ignored_folder.as_ref().is_none_or(|folder| !url.starts_with(folder))
            && self.patterns().any(|pattern| pattern.matches(url))
    }

    /// The table whose columns it takes.
    pub fn schema_table(&self) -> Option<SchemaTable> {
        let (table, database) = match self.spec.schema.as_ref()? {
            steps::ShortOr::Short(table) => (table, None),
            steps::ShortOr::Long(named) => (&named.table, named.database.clone()),
        };
        Some(SchemaTable { table: table.to_lowercase(), database })
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = (&SourceSpec, &Pattern)> {
        self.spec.from.0.iter().zip(&self.patterns).filter_map(|(source, pattern)| Some((source, pattern.as_ref()?)))
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.patterns.iter().flatten()
    }

    /// The literal start of each source.
    pub fn prefixes(&self) -> Vec<String> {
        self.patterns().map(|pattern| pattern.prefix().to_owned()).collect()
    }

    /// Other data that the job reads.
    pub fn reference_prefixes(&self) -> Vec<String> {
        steps::references(&self.spec.steps)
    }

    /// The tables of its own catalog that its steps read.
    pub fn reference_tables(&self) -> Vec<String> {
        steps::reference_tables(&self.spec.steps)
    }

    /// The tables that it writes. A name that ends with `*` is a prefix.
    pub fn table_prefixes(&self) -> Vec<String> {
        std::iter::once(self.table.clone()).chain(steps::other_tables(&self.spec.steps, &self.table)).collect()
    }

    /// The keys that the job states for one of its tables.
    pub fn partition_by(&self, table: &str) -> Option<Vec<PartitionKey>> {
        steps::partition_by(&self.spec.steps, (self.table.clone(), self.spec.partition_by.clone()), table)
    }

    /// Whether any source's rows go when it does.
    pub fn removes(&self) -> bool {
        self.spec.on_delete.map_or(self.spec.from.tables().next().is_some(), |choice| choice == OnDelete::Remove)
    }

    /// Whether this source's rows go when it does.
    pub(crate) fn removes_rows_of(&self, url: &str) -> bool {
        let is_in_table = || self.sources().any(|(source, pattern)| source.table().is_some() && pattern.matches(url));
        self.spec.on_delete.map_or_else(is_in_table, |choice| choice == OnDelete::Remove)
    }

    /// Whether it runs over all of its sources at once, and so takes no upload events.
    pub fn is_scheduled(&self) -> bool {
        self.has_scope_all() || self.schedule().is_some()
    }

    pub fn schedule(&self) -> Option<&str> {
        self.spec.schedule.as_deref()
    }
}
