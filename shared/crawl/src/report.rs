//! What a crawl read, found and changed.

use std::collections::{BTreeMap, BTreeSet};

use inlay_lake::catalog::{CatalogColumn, CatalogTable, EXCLUSIONS};
use serde::Serialize;

use crate::merge::types;

#[derive(Debug, Default, Serialize)]
pub struct CrawlReport {
    pub objects_listed: u64,
    pub objects_read: u64,
    pub bytes_read: u64,
    pub tables: BTreeMap<String, TableReport>,
    /// Files and folders that are in no table, each with the reason.
    pub left_out: BTreeMap<String, String>,
    pub notices: BTreeSet<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct TableReport {
    pub change: Change,
    pub location: String,
    pub format: String,
    pub columns: Vec<CatalogColumn>,
    pub partition_keys: Vec<String>,
    pub objects: u64,
    pub partitions: usize,
    pub partitions_added: usize,
    pub partitions_removed: usize,
    /// How its entry changed, in words.
    pub details: Vec<String>,
    /// For a table of a database, what a job that reads it has under `from`.
    #[serde(skip)]
    pub from: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    #[default]
    Unchanged,
    Updated,
    Created,
    Deprecated,
    Deleted,
}

impl CrawlReport {
    /// Tells what becomes of the entry that the catalog has `held`.
    pub(crate) fn note_entry(&mut self, held: Option<&CatalogTable>, entry: &CatalogTable) -> &mut TableReport {
        let own = self.tables.entry(entry.name.clone()).or_default();
        (own.location, own.columns) = (entry.location.clone(), entry.columns.clone());
        own.partition_keys = entry.partition_keys.iter().map(|key| key.name.clone()).collect();
        own.details.extend(held.iter().flat_map(|held| differences(held, entry)));
        own.change = own.change.max(match held {
            None => Change::Created,
            Some(held) if held != entry => Change::Updated,
            Some(_) => Change::Unchanged,
        });
        own
    }

    /// For `on_change: log`.
    pub(crate) fn note_withheld(&mut self, held: &CatalogTable, revised: &CatalogTable) {
        let changes = differences(held, revised).into_iter();
        self.notices.extend(changes.map(|change| format!("`{}` would change: {change}", held.name)));
    }
}

fn differences(before: &CatalogTable, after: &CatalogTable) -> Vec<String> {
    let (old, new) = (types(&before.columns), types(&after.columns));
    let mut words: Vec<_> =
        old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("column `{name}` removed")).collect();
    words.extend(new.iter().filter_map(|(name, ty)| match old.get(name) {
        None => Some(format!("column `{name}` added as {ty}")),
        Some(was) => (was != ty).then(|| format!("column `{name}` retyped from {was} to {ty}")),
    }));
    let others = [
        (before.partition_keys != after.partition_keys, "partition keys changed"),
        (before.location != after.location, "location changed"),
        (before.storage != after.storage, "SerDe changed"),
        (before.parameters.get(EXCLUSIONS) != after.parameters.get(EXCLUSIONS), "exclusions changed"),
    ];
    words.extend(others.into_iter().filter(|(differs, _)| *differs).map(|(_, change)| change.to_owned()));
    words
}
