//! Iceberg tables of format version 2: reading them, writing their files, and committing.
//!
//! The `iceberg` crate models the specification, and does no I/O. Nothing here knows of the ledger.

mod adopted;
mod commit;
mod files;
mod history;
mod manifests;
mod metrics;
mod partitioning;
mod read;
mod scan;
mod schema;
mod snapshot;
mod write;

use std::sync::Arc;

pub use iceberg::spec;
use iceberg::spec::TableMetadata;
use inlay_engine::schema::{Column, FieldIds, Schema};

pub use self::commit::Change;
pub use self::files::LiveFile;
pub use self::manifests::{Entry, crowded_tier};
pub use self::read::KeyHasher;
pub use self::write::{FileWriter, NewFile};
use crate::catalog::{Catalog, CatalogTable};
use crate::store::Store;
use crate::{Error, Lake, Result};

const METADATA_LOCATION: &str = "metadata_location";

/// One version of a table.
#[derive(Clone)]
pub struct Table {
    /// What a commit replaces. It names no metadata until the table's first commit.
    pub entry: CatalogTable,
    pub metadata: TableMetadata,
    /// The current schema, with field ids.
    pub columns: Schema,
    store: Arc<dyn Store>,
    catalog: Arc<dyn Catalog>,
    threads: usize,
    memory: usize,
    manifests: manifests::Cache,
}

impl CatalogTable {
    pub fn is_iceberg(&self) -> bool {
        self.parameters.get("table_type").is_some_and(|kind| kind.eq_ignore_ascii_case("iceberg"))
    }
}

impl Table {
    /// The version that `entry` names, or a later one if that has been cleaned away.
    pub fn load(lake: &Lake, entry: CatalogTable) -> Result<Self> {
        let (entry, metadata) = read_metadata(&*lake.store, &*lake.catalog, entry)?;
        Self::of(lake, entry, metadata)
    }

    /// A table with no columns, which its first commit adds to the catalog as `entry`.
    pub fn blank(lake: &Lake, entry: CatalogTable) -> Result<Self> {
        let metadata = serde_json::json!({
            "format-version": 2,
            "table-uuid": lake.store.unique_id(),
            "location": entry.location.trim_end_matches('/'),
            "last-sequence-number": 0,
            "last-updated-ms": lake.store.now().timestamp_millis(),
            "last-column-id": 0,
            "schemas": [{"type": "struct", "schema-id": 0, "fields": []}],
            "current-schema-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": []}],
            "default-spec-id": 0,
            "last-partition-id": 999,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "default-sort-order-id": 0,
            "properties": {
                "write.metadata.previous-versions-max": "20",
                commit::DELETES_OLD_METADATA: "true",
            },
        });
        let metadata = serde_json::from_value(metadata).map_err(|error| unreadable(&entry.location, error))?;
        Self::of(lake, entry, metadata)
    }

    fn of(lake: &Lake, entry: CatalogTable, metadata: TableMetadata) -> Result<Self> {
        let (store, catalog) = (lake.store.clone(), lake.catalog.clone());
        let (threads, memory) = (lake.options.threads, lake.options.memory);
        let columns = schema::columns_of(&entry.name, &metadata)?;
        Ok(Self { entry, metadata, columns, store, catalog, threads, memory, manifests: Default::default() })
    }

    /// The version that the catalog names now.
    pub fn reload(&self) -> Result<Self> {
        match self.catalog.table(self.name())? {
            Some(entry) => {
                let (entry, metadata) = read_metadata(&*self.store, &*self.catalog, entry)?;
                Self { entry, ..self.clone() }.with_metadata(metadata)
            }
            None if self.metadata_url().is_none() => Ok(self.clone()),
            None => Err(dropped(self.name())),
        }
    }

    /// The same version with changes that are not yet committed.
    pub fn with_metadata(&self, metadata: TableMetadata) -> Result<Self> {
        Ok(Self { columns: schema::columns_of(self.name(), &metadata)?, metadata, ..self.clone() })
    }

    pub fn name(&self) -> &str {
        &self.entry.name
    }

    pub fn metadata_url(&self) -> Option<&String> {
        self.entry.parameters.get(METADATA_LOCATION)
    }

    /// Where new data files go.
    pub fn data_folder(&self) -> String {
        format!("{}/data/", self.metadata.location())
    }

    pub fn metadata_folder(&self) -> String {
        format!("{}/metadata/", self.metadata.location())
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.metadata.properties().get(name).map(String::as_str)
    }

    fn gone(&self, path: &str) -> Error {
        Error::NotFound(format!("{path} is gone from table `{}`", self.name()))
    }

    pub fn field_ids(&self) -> FieldIds {
        FieldIds { columns: self.columns.clone(), last: self.metadata.last_column_id() }
    }

    /// These top-level columns, in this order.
    pub fn columns_named(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Schema> {
        let named = |name: &str| {
            let found = self.columns.iter().find(|column| column.name == name).cloned();
            found.ok_or_else(|| Error::Permanent(format!("table `{}` has no column `{name}`", self.name())))
        };
        names.into_iter().map(|name| named(name.as_ref())).collect()
    }
}

fn read_metadata(
    store: &dyn Store,
    catalog: &dyn Catalog,
    mut entry: CatalogTable,
) -> Result<(CatalogTable, TableMetadata)> {
    loop {
        let name = &entry.name;
        let url = entry.parameters.get(METADATA_LOCATION).filter(|_| entry.is_iceberg());
        let url = url.ok_or_else(|| Error::Permanent(format!("table `{name}` in the catalog is no Iceberg table")))?;
        if let Some((json, _)) = store.get(&store_url(url))? {
            let metadata = serde_json::from_slice(&json).map_err(|error| unreadable(url, error))?;
            return Ok((entry, metadata));
        }
        let latest = catalog.table(name)?.ok_or_else(|| dropped(name))?;
        if latest.parameters.get(METADATA_LOCATION) == Some(url) {
            return Err(Error::Permanent(format!(
                "the metadata of table `{name}` is gone from {url}; restore it, or run `inlay rebuild` or `inlay drop`"
            )));
        }
        entry = latest;
    }
}

/// A path in Iceberg's metadata, as the store spells it.
pub fn store_url(path: &str) -> String {
    match path.split_once(':') {
        Some(("file", path)) => format!("/{}", path.trim_start_matches('/')),
        Some(("s3a" | "s3n", path)) => format!("s3:{path}"),
        _ => path.to_owned(),
    }
}

fn dropped(table: &str) -> Error {
    Error::NotFound(format!("table `{table}` was dropped meanwhile; try again"))
}

fn unreadable(url: &str, error: impl std::fmt::Display) -> Error {
    Error::Permanent(format!("{url} can't be read as Iceberg's: {error}"))
}

impl From<iceberg::Error> for Error {
    fn from(error: iceberg::Error) -> Self {
        Self::Permanent(format!("Iceberg's rules forbid the change: {error}"))
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        inlay_engine::Error::from(error).into()
    }
}

/// The number that a column of [`Table::columns`] has.
pub fn field_id(column: &Column) -> i32 {
    column.id.unwrap_or_default().own
}
