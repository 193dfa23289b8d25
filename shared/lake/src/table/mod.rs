//! A table's one versioned record, and keeping its catalog entry and its files in step with it.
//!
//! The record leads. It changes first, by a conditional write; the catalog and the files then follow, and anyone can
//! bring them up to date.

mod catalog_sync;
mod change;
mod exported;
mod files;
mod form;
mod given;
mod hive;
mod iceberg;
mod lookup;
mod open;
mod partitions;
mod published;
mod repair;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use inlay_engine::convert::Habits;
use inlay_engine::options::FileFormat;
use inlay_engine::partition::{PartitionKey, stored_columns};
use inlay_engine::schema::Schema;
use serde::{Deserialize, Serialize};

pub(crate) use self::catalog_sync::MANAGED_PARAMETER;
pub(crate) use self::change::Proposal;
pub use self::exported::original_url;
pub use self::files::is_visible;
pub(crate) use self::files::{Replacement, is_our_file};
pub(crate) use self::form::{Form, Publication, Replaced};
pub(crate) use self::iceberg::IcebergRecord;
pub use self::iceberg::{CompactOptions, Compaction};
pub(crate) use self::open::OpenTable;
pub use self::published::Published;
pub(crate) use self::repair::ChoresSeen;
use crate::job::DELETED_COLUMN;
use crate::store::Condition;
use crate::{Error, Lake, Result, records};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableRecord {
    /// Minted when the table is made. Receipts hang from it, so a new table of the same name starts afresh.
    pub id: String,
    /// Makes each write's bytes new, since equal bytes would have an equal ETag.
    pub revision: u64,
    /// Partition columns included. Empty until an object has had some.
    pub columns: Schema,
    /// Fixed with the first columns.
    pub keys: Vec<PartitionKey>,
    /// Fixed with the first columns, or by the entry that a user made.
    #[serde(default)]
    pub file_format: FileFormat,
    /// Fixed with the first columns. A Hive table has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iceberg: Option<IcebergRecord>,
    pub has_header: Option<bool>,
    /// False for a table from before feeds were known, whose sources must still be read as plain CSV or JSON.
    #[serde(default)]
    pub recognises_feeds: bool,
    /// How its first text was read: as a feed, or as plain CSV or JSON.
    #[serde(default)]
    pub read_as: Option<inlay_engine::options::Format>,
    /// The element that was found to be a row of its first XML.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_tag: Option<String>,
    /// The one that its first records from a stream were found to have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<char>,
    /// Whether its ledger has one source that stands for all.
    pub has_scope_all: Option<bool>,
    /// What jobs with steps have learned of their input, by a hash of how they read it.
    pub inputs: IndexMap<String, Schema>,
    /// The location of a table that a user made.
    pub own_location: Option<String>,
    /// Columns that a user put in the catalog.
    pub declared: Vec<String>,
    /// The table whose ledger lists this one's files, if it isn't this one.
    pub ledger_table: Option<String>,
    pub is_settled: bool,
    pub is_in_catalog: bool,
    pub is_being_dropped: bool,
    /// Nothing may change its files, because they are being listed for Iceberg.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_being_adopted: bool,
    /// The columns of DMS's full load, which changes without a header take.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub full_load: Vec<String>,
    /// Counts the changes after which earlier files must be rewritten.
    pub type_epoch: u64,
    /// Counts the changes after which earlier sources must be read again.
    pub text_epoch: u64,
    pub columns_changed: DateTime<Utc>,
    #[serde(default)]
    pub changes: Vec<crate::history::SchemaChange>,
    pub partitions_chore: Chore,
    pub files_chore: Chore,
    /// The lease of whoever is doing the chores.
    pub repairer: Option<(String, DateTime<Utc>)>,
}

/// Work that is owed while more has been asked than done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Chore {
    pub asked: u64,
    pub done: u64,
}

impl Chore {
    pub fn is_owed(self) -> bool {
        self.asked > self.done
    }
}

impl TableRecord {
    /// The columns of its files and of its catalog entry.
    pub fn stored_columns(&self) -> Schema {
        match &self.iceberg {
            None => stored_columns(&self.columns, &self.keys),
            Some(rules) if rules.key.is_empty() => self.columns.clone(),
            Some(_) => self.columns.iter().filter(|column| column.name != DELETED_COLUMN).cloned().collect(),
        }
    }

    pub fn habits(&self) -> Habits {
        let Self { has_header, read_as: format, delimiter, .. } = *self;
        Habits { has_header, format, row_tag: self.row_tag.clone(), delimiter }
    }

    pub fn needs_repair(&self) -> bool {
        self.partitions_chore.is_owed() || self.files_chore.is_owed()
    }
}

impl Lake {
    pub(crate) fn record_url(&self, table: &str) -> String {
        self.state(format_args!("tables/{table}.json"))
    }

    pub(crate) fn location(&self, table: &str, record: &TableRecord) -> String {
        record.own_location.clone().unwrap_or_else(|| format!("{}{table}/", self.url))
    }

    pub(crate) fn find_record(&self, table: &str) -> Result<Option<TableRecord>> {
        let record = records::read(&*self.store, &self.record_url(table))?.map(|(record, _)| record);
        Ok(record.inspect(|record| self.chores_seen.note(table, record)))
    }

    pub(crate) fn being_adopted(&self, table: &str) -> Error {
        let lake = &self.url;
        Error::Transient(format!(
            "table `{table}` is becoming an Iceberg table; if that was cut short, run `inlay adopt {lake} {table}`"
        ))
    }

    /// The tables that have a record.
    pub(crate) fn recorded_tables(&self) -> Result<Vec<String>> {
        records::names(&*self.store, &self.state(format_args!("tables/")))
    }

    /// The current record of the same table that `id` was read from.
    pub(crate) fn record(&self, table: &str, id: &str) -> Result<TableRecord> {
        self.find_record(table)?.filter(|record| record.id == id).ok_or_else(|| dropped(table))
    }

    /// Applies `change` to the current record until a write wins. It may see the result of its own earlier try.
    pub(crate) fn update_record<T>(
        &self,
        table: &str,
        id: &str,
        mut change: impl FnMut(&mut TableRecord) -> Result<T>,
    ) -> Result<(TableRecord, T)> {
        let url = self.record_url(table);
        records::retry(&*self.store, || {
            let found = records::read::<TableRecord>(&*self.store, &url)?;
            let (before, version) = found.filter(|(record, _)| record.id == id).ok_or_else(|| dropped(table))?;
            let mut record = before.clone();
            let outcome = change(&mut record)?;
            if record != before {
                record.revision += 1;
                records::write(&*self.store, &url, &record, Condition::Version(version))?;
            }
            self.chores_seen.note(table, &record);
            Ok((record, outcome))
        })
    }
}

fn dropped(table: &str) -> Error {
    Error::NotFound(format!("table `{table}` was dropped meanwhile; try again"))
}
