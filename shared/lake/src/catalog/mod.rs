//! Where query engines look tables up.

mod embedded;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::embedded::EmbeddedCatalog;
use crate::{Error, Result};

pub const PARQUET_INPUT_FORMAT: &str = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat";
pub const PARQUET_OUTPUT_FORMAT: &str = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat";
pub const PARQUET_SERDE: &str = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe";

/// A column's name and its type as Hive spells it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CatalogColumn {
    pub name: String,
    pub r#type: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogTable {
    pub name: String,
    /// Ends with `/`.
    pub location: String,
    pub columns: Vec<CatalogColumn>,
    pub partition_keys: Vec<CatalogColumn>,
    pub parameters: BTreeMap<String, String>,
    /// The class that reads the files. Empty if the table names none.
    pub serde: String,
    /// Rises with each update. Ignored on creation.
    pub version: String,
}

impl CatalogTable {
    /// Whether its rows are those of the files in its folders, as a view's or an Iceberg table's aren't.
    pub fn is_hive(&self) -> bool {
        self.location.len() > 1
            && self.parameters.get("table_type").is_none_or(|kind| kind.eq_ignore_ascii_case("hive"))
    }

    pub fn is_hive_parquet(&self) -> bool {
        let says_parquet = self.parameters.get("classification").is_none_or(|kind| kind == "parquet");
        self.is_hive() && (self.serde == PARQUET_SERDE || (self.serde.is_empty() && says_parquet))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogPartition {
    /// Unescaped, in the order of the table's keys.
    pub values: Vec<String>,
    /// Ends with `/`.
    pub location: String,
    pub columns: Vec<CatalogColumn>,
}

/// One database of a catalog. Calls take any number of partitions and split them as the service needs.
pub trait Catalog: Send + Sync {
    /// The Glue database, or `None` for the embedded catalog.
    fn database(&self) -> Option<&str>;

    /// Another database of the same catalog.
    fn in_database(&self, database: &str) -> Result<Arc<dyn Catalog>> {
        Err(Error::Usage(format!("`{database}` is a Glue database, so the lake needs one too; set `database`")))
    }

    fn table_names(&self) -> Result<Vec<String>>;

    fn table(&self, name: &str) -> Result<Option<CatalogTable>>;

    /// Creates a Parquet table, and the database if it is missing. Fails with `Conflict` if the table exists.
    fn create_table(&self, table: &CatalogTable) -> Result<()>;

    /// Replaces the columns and keeps all else, their comments too. Fails with `Conflict` if `seen` is out of date.
    fn set_columns(&self, seen: &CatalogTable, columns: &[CatalogColumn]) -> Result<()>;

    /// Removes the table and its partitions. A table that is already gone counts as deleted.
    fn delete_table(&self, name: &str) -> Result<()>;

    fn partitions(&self, table: &str) -> Result<Vec<CatalogPartition>>;

    /// Those of the wanted partitions that exist, in any order.
    fn find_partitions(&self, table: &str, wanted: &[Vec<String>]) -> Result<Vec<CatalogPartition>>;

    /// Leaves partitions that already exist as they are.
    fn add_partitions(&self, table: &str, partitions: &[CatalogPartition]) -> Result<()>;

    /// Replaces the columns of existing partitions. There is no version check: the last writer wins.
    fn update_partitions(&self, table: &str, partitions: &[CatalogPartition]) -> Result<()>;
}
