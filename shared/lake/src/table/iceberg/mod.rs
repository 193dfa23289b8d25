//! An Iceberg table: its rows are those of its current snapshot, so all of a batch appears at once.
//!
//! The record leads here too. Each commit loads the metadata, then reads the record, and brings the schema up to it.

mod adopt;
mod changes;
mod compact;
mod expire;
mod marks;
mod order;
mod piles;
mod publish;
mod reach;
mod replace;
mod setup;
mod shares;
mod strays;
mod tombstones;
mod upsert;
mod versions;
mod widen;
mod written;

use arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};

pub use self::compact::{CompactOptions, Compaction};
pub(super) use self::setup::of_new_table;
use super::catalog_sync::MANAGED_PARAMETER;
use super::hive::Hive;
use super::{Form, Publication, TableRecord};
use crate::catalog::CatalogTable;
use crate::iceberg::Table;
use crate::{Error, Lake, Report, Result};

/// What a table's record says if it is an Iceberg table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct IcebergRecord {
    /// Those of `upsert`. Both are empty if rows are appended.
    pub key: Vec<String>,
    pub order_by: Vec<String>,
}

pub(super) struct Iceberg<'a> {
    pub lake: &'a Lake,
    pub name: &'a str,
    pub record: &'a TableRecord,
}

impl Iceberg<'_> {
    /// The table that `entry` names, or one that the first commit will create.
    pub fn load(&self, entry: Option<CatalogTable>) -> Result<Table> {
        let Self { lake, name, record } = *self;
        let location = lake.location(name, record);
        let Some(entry) = entry else {
            if record.is_in_catalog {
                let entry = lake.catalog.table(name)?.ok_or_else(|| lake.missing_from_catalog(name))?;
                return self.load(Some(entry));
            }
            let parameters = [("table_type", "ICEBERG"), (MANAGED_PARAMETER, "true")];
            let parameters = parameters.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
            return Table::blank(lake, CatalogTable { name: name.into(), location, parameters, ..Default::default() });
        };
        let table = Table::load(lake, entry)?;
        if table.metadata.location() != location.trim_end_matches('/') {
            return Err(Error::Permanent(format!(
                "table `{name}` has its files at {}, and an Iceberg table can't be moved; put the lake back, or run \
                 `inlay rebuild {} {name}`",
                table.metadata.location(),
                lake.url
            )));
        }
        if let Some(lost) = self.upsert_columns().find(|name| table.columns_named([name]).is_err()) {
            return Err(Error::Permanent(format!(
                "table `{name}` has lost the column `{lost}`, which `upsert` needs; rename it back, or run `inlay rebuild`"
            )));
        }
        table.check_is_writable().map(|()| table)
    }

    fn upsert_columns(&self) -> impl Iterator<Item = &str> {
        self.record.iceberg.iter().flat_map(|rules| rules.key.iter().chain(&rules.order_by)).map(String::as_str)
    }

    fn current(&self) -> Result<Table> {
        self.load(self.lake.catalog.table(self.name)?)
    }
}

impl Form for Iceberg<'_> {
    fn publish(&self, publication: &Publication) -> Result<()> {
        self.bring_up_to_date(Some(publication))
    }

    fn sync_catalog(&self) -> Result<()> {
        self.bring_up_to_date(None)
    }

    /// The catalog can't say a new type until the files have it, so they have it by now.
    fn widen_files(&self, _: &mut Report) -> Result<bool> {
        Ok(true)
    }

    fn has_settled(&self) -> Result<bool> {
        let (table, options) = (self.current()?, &self.lake.options);
        let files = table.live_files()?;
        let bytes: u64 = files.iter().map(|file| file.data.file.file_size_in_bytes()).sum();
        Ok(files.len() > options.settled_files || bytes > options.settled_bytes || self.could_round(&table, &files))
    }

    /// Without its metadata, it couldn't have been opened.
    fn has_lost_its_files(&self) -> Result<bool> {
        Ok(false)
    }

    fn is_edited(&self) -> Result<bool> {
        Ok(self.current()?.is_edited())
    }

    fn check_column(&self, column: &str, check: &dyn Fn(&str, &ArrayRef) -> Result<()>) -> Result<()> {
        self.sync_catalog()?;
        let table = self.current()?;
        let columns = table.columns_named([column])?;
        for file in table.live_files()?.iter().chain(&tombstones::files(&table)?) {
            table.live_rows(file, &columns)?.try_for_each(|batch| check(file.path(), batch?.column(0)))?;
        }
        Ok(())
    }

    fn delete_files(&self) -> Result<()> {
        let Self { lake, name, record } = *self;
        // Those that it was adopted with.
        Hive { lake, name, record }.delete_files()?;
        let location = lake.location(name, record);
        ["metadata/", "data/"]
            .iter()
            .try_for_each(|folder| self.lake.store.delete_under(&format!("{location}{folder}")))
    }
}
