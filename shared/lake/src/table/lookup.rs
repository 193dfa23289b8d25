//! The two ways that a job can have Athena find its partitions faster: projection, and an index.

use crate::catalog::{CatalogTable, KEPT_PROJECTION};
use crate::{Error, Job, Lake, Report, Result, records};

const INDEXED: &str = "inlay.partition_index";

impl Lake {
    /// Gives the job's tables what it asks for, once they have an entry.
    pub(crate) fn set_up_lookups(&self, job: &Job, report: &mut Report) -> Result<()> {
        if job.spec.partition_projection.is_none() && job.spec.partition_index.is_empty() {
            return Ok(());
        }
        for table in report.tables.clone().into_iter().chain([job.table.clone()]) {
            let is_partitioned = |entry: &CatalogTable| entry.is_hive() && !entry.partition_keys.is_empty();
            let Some(entry) = self.catalog.table(&table)?.filter(is_partitioned) else { continue };
            self.index_partitions(&entry, &job.spec.partition_index)?;
            let (is_wanted, is_kept) = (job.spec.partition_projection, entry.parameters.contains_key(KEPT_PROJECTION));
            if is_wanted == Some(true) && !(is_kept && entry.is_projected()) && !self.project(&table)? {
                report.notice(format!(
                    "the partitions of `{table}` are too sparse or too oddly spelled to project, \
                     so Athena reads the registered ones"
                ));
            }
            if is_wanted == Some(false) && is_kept {
                self.change_entry(&table, |entry| {
                    entry.forget_projection();
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Widens a projection that Inlay keeps, if it misses any of these registered partitions.
    pub(crate) fn keep_projected(&self, table: &str, partitions: &[Vec<String>]) -> Result<()> {
        let is_behind = |entry: &CatalogTable| {
            entry.parameters.contains_key(KEPT_PROJECTION)
                && entry.is_projected()
                && !partitions.iter().all(|values| entry.projects(values))
        };
        if self.catalog.table(table)?.as_ref().is_some_and(is_behind) { self.project(table).map(drop) } else { Ok(()) }
    }

    /// Returns whether a projection fits. A rival may add a partition that only the old projection covers, so this
    /// goes on until it finds nothing to change.
    pub(crate) fn project(&self, table: &str) -> Result<bool> {
        loop {
            let project = |entry: &mut CatalogTable| {
                entry.project(&self.catalog.partitions(table)?);
                Ok(entry.is_projected())
            };
            if let (is_projected, false) = self.change_entry(table, project)? {
                return Ok(is_projected);
            }
        }
    }

    fn index_partitions(&self, entry: &CatalogTable, keys: &[String]) -> Result<()> {
        let keys: Vec<_> = keys.iter().map(|key| inlay_engine::schema::clean_name(key)).collect();
        if keys.is_empty() || entry.parameters.get(INDEXED) == Some(&keys.join(",")) {
            return Ok(());
        }
        if let Some(unknown) = keys.iter().find(|name| entry.partition_keys.iter().all(|key| key.name != **name)) {
            let table = &entry.name;
            return Err(Error::Usage(format!(
                "`partition_index` names `{unknown}`, which is no partition key of `{table}`"
            )));
        }
        self.catalog.index_partitions(&entry.name, &keys)?;
        let parameters = [(INDEXED.to_owned(), keys.join(",")), ("partition_filtering.enabled".into(), "true".into())];
        self.change_entry(&entry.name, |entry| {
            entry.parameters.extend(parameters.clone());
            Ok(())
        })
        .map(drop)
    }

    /// Also returns whether anything changed.
    fn change_entry<T>(&self, table: &str, change: impl Fn(&mut CatalogTable) -> Result<T>) -> Result<(T, bool)> {
        records::retry(&*self.store, || {
            let before = self.existing_entry(table)?;
            let mut entry = before.clone();
            let outcome = change(&mut entry)?;
            if entry != before {
                self.catalog.update_table(&entry)?;
            }
            Ok((outcome, entry != before))
        })
    }
}
