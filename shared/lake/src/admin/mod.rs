//! What an operator does to a table besides loading it.

mod ddl;
mod describe;
mod drop;
mod drop_partitions;
mod partitions;
mod rebuild;
mod rejects;
mod retype;

pub use self::drop_partitions::DroppedPartitions;
pub use self::partitions::{Repair, folders_above};
pub use self::rejects::{RejectExample, RejectGroup, Rejects};
use crate::catalog::CatalogTable;
use crate::table::TableRecord;
use crate::{Error, Lake, Result};

impl Lake {
    /// The tables that have a ledger, whether or not an object has loaded yet.
    pub fn tables_with_ledger(&self) -> Result<Vec<String>> {
        let mut tables = self.recorded_tables()?;
        tables.sort();
        Ok(tables)
    }

    /// The tables that were in the catalog and no longer are.
    pub fn tables_missing_from_catalog(&self) -> Result<Vec<String>> {
        let missing = self.store.try_each(self.tables_with_ledger()?, |table| {
            let was_listed = self.find_record(&table)?.is_some_and(|record| record.is_in_catalog);
            Ok((was_listed && self.catalog.table(&table)?.is_none()).then_some(table))
        })?;
        Ok(missing.into_iter().flatten().collect())
    }

    pub(crate) fn existing_record(&self, table: &str) -> Result<TableRecord> {
        self.find_record(table)?.ok_or_else(|| self.no_such_table(table))
    }

    pub fn existing_entry(&self, table: &str) -> Result<CatalogTable> {
        self.catalog.table(table)?.ok_or_else(|| self.no_such_table(table))
    }

    pub fn no_such_table(&self, table: &str) -> Error {
        let names = self.catalog.table_names().unwrap_or_default();
        let meant =
            inlay_engine::schema::nearest(table, names.iter().map(String::as_str).filter(|name| *name != table));
        let hint = meant.map_or("`inlay describe` lists the tables; check --database too".to_owned(), |meant| {
            format!("did you mean `{meant}`?")
        });
        Error::Permanent(format!("{} has no table `{table}`; {hint}", self.url))
    }
}
