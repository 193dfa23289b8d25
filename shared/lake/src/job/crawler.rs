//! A crawler as the jobs file spells it. The doc comments become the file's JSON Schema.

use inlay_engine::options::ReadOptions;
use inlay_engine::schema::clean_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::steps::ShortOr;
use super::validate::check_schedule;
use super::{Pattern, Sources, TableSource, resolve_source, table_name};
use crate::{Error, Result};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CrawlerSpec {
    /// A folder, glob or `s3://` URL, an existing table to keep up to date as `{table: NAME}`, or a list of them.
    pub from: Sources,
    /// Globs of keys to pass over, from the source's root.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// How to read files that aren't recognised as they should be. The first that matches a file counts.
    #[serde(default)]
    pub classifiers: Vec<Classifier>,
    /// Makes the whole source one table, with this name.
    #[serde(default)]
    pub table: Option<String>,
    /// Starts each table's name.
    #[serde(default)]
    pub prefix: String,
    /// How deep the tables lie: 1 is the source itself, and 2 each folder in it.
    #[serde(default)]
    pub table_level: Option<std::num::NonZeroU8>,
    /// Puts files of one format in one table, however much their columns differ.
    #[serde(default)]
    pub combine: bool,
    /// Names for the folders that aren't `k=v`, from the top, in place of `partition_0` and so on.
    #[serde(default)]
    pub partition_names: Vec<String>,
    #[serde(default)]
    pub on_change: OnChange,
    #[serde(default)]
    pub on_delete: OnGone,
    /// How many of a folder's similarly named files to sample. By default, fewer as the source has more folders.
    #[serde(default)]
    pub sample_size: Option<std::num::NonZeroUsize>,
    /// When a deployed stack crawls, such as `rate(1 hour)`. Without it, each upload and deletion starts a crawl.
    #[serde(default)]
    pub schedule: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Classifier {
    /// A glob of keys, from the source's root. Every file by default.
    #[serde(default)]
    pub files: Option<String>,
    pub read: ReadOptions,
}

/// What a crawl does when a table's files have other columns than its entry: `merge` follows the files wherever no
/// user has edited the entry, `replace` undoes such edits, and `log` only reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnChange {
    #[default]
    Merge,
    Replace,
    Log,
}

/// What a crawl does with a table or partition whose files are gone: `deprecate` marks the table, `delete` removes
/// either from the catalog, and `log` only reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnGone {
    #[default]
    Deprecate,
    Delete,
    Log,
}

#[derive(Debug, Clone)]
pub struct Crawler {
    /// Empty if it comes from the command line.
    pub name: String,
    pub spec: CrawlerSpec,
}

impl Crawler {
    /// Relative paths start at the folder `base`.
    pub fn new(name: &str, mut spec: CrawlerSpec, base: &str) -> Result<Self> {
        let is_database = spec.from.database().map_err(Error::Usage)?.is_some();
        for source in &mut spec.from.0 {
            match source {
                _ if is_database => {}
                ShortOr::Short(files) => *files = resolve_source(base, files)?,
                ShortOr::Long(source)
                    if *source == TableSource { table: source.table.clone(), ..TableSource::default() } =>
                {
                    source.table = table_name(&source.table).map(|_| source.table.to_lowercase())?;
                }
                ShortOr::Long(_) => return Err(Error::Usage("a crawler's source table takes only `table`".into())),
            }
        }
        spec.table = spec.table.as_deref().map(table_name).transpose()?;
        table_name(&format!("{}t", spec.prefix))?;
        spec.partition_names.iter_mut().for_each(|name| *name = clean_name(name));
        spec.validate().map_err(Error::Usage)?;
        Ok(Self { name: name.to_owned(), spec })
    }
}

impl CrawlerSpec {
    fn validate(&self) -> Result<(), String> {
        let globs = self.exclude.iter().chain(self.classifiers.iter().flat_map(|classifier| &classifier.files));
        let globs: Vec<_> = globs.cloned().collect();
        for source in &self.from.0 {
            Pattern::new(source.pattern().unwrap_or_default(), &globs)?;
        }
        self.classifiers.iter().try_for_each(|classifier| classifier.read.validate())?;
        let names = &self.partition_names;
        if names.iter().enumerate().any(|(at, name)| name.is_empty() || names[..at].contains(name)) {
            return Err("`partition_names` must all differ, and none may be empty".into());
        }
        if self.from.0.is_empty() {
            return Err("`from` needs at least one source".into());
        }
        if self.table.is_some() && (self.from.0.len() > 1 || self.table_level.is_some_and(|level| level.get() > 1)) {
            return Err(
                "`table` makes one source one table, so it takes neither a list in `from` nor `table_level`".into()
            );
        }
        check_schedule(self.schedule.as_deref())
    }
}
