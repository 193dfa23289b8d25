//! Stores a table's entry and its partitions, which always take the table's columns and SerDe.

use std::collections::HashSet;

use inlay_lake::Result;
use inlay_lake::catalog::{CatalogPartition, CatalogTable};
use inlay_lake::job::{OnChange, OnGone};

use crate::entry::store;
use crate::survey::Survey;
use crate::table::Table;
use crate::{Change, Crawl, CrawlReport};

#[derive(Default)]
struct Changes {
    added: Vec<CatalogPartition>,
    updated: Vec<CatalogPartition>,
    removed: Vec<Vec<String>>,
    /// Those that stay though their files are gone.
    emptied: usize,
}

impl Crawl<'_> {
    pub(crate) fn store_with_partitions(
        &self,
        survey: &Survey,
        held: Option<&CatalogTable>,
        entry: &CatalogTable,
        table: &Table,
        report: &mut CrawlReport,
    ) -> Result<()> {
        let (name, catalog) = (&entry.name, &self.lake.catalog);
        let registered = held.map_or(Ok(Vec::new()), |held| self.lake.partitions_of(held))?;
        let has_same_shape =
            |other: &CatalogTable| other.location == table.location && other.partition_keys.len() == table.keys.len();
        let (mut changes, before) = (Changes::default(), registered.len());
        if held.is_none_or(has_same_shape) && has_same_shape(entry) {
            changes = self.compare(survey, entry, table, registered);
        } else if has_same_shape(entry) {
            changes = self.compare(survey, entry, table, Vec::new());
            changes.removed = registered.into_iter().map(|partition| partition.values).collect();
        } else {
            report.notices.insert(format!(
                "the folders of `{name}` no longer fit its keys, so its partitions are left as they are"
            ));
        }
        let Changes { added, updated, removed, emptied } = changes;
        if emptied > 0 {
            report
                .notices
                .insert(format!("{emptied} partition(s) of `{name}` have no files; `on_delete: delete` removes them"));
        }
        if !self.options.is_dry {
            catalog.delete_partitions(name, &removed)?;
            store(self.lake, held, entry)?;
            catalog.update_partitions(name, &updated)?;
            catalog.add_partitions(name, &added)?;
        }
        let own = report.tables.entry(name.clone()).or_default();
        own.partitions = before + added.len() - removed.len();
        own.partitions_added += added.len();
        own.partitions_removed += removed.len();
        if added.len() + updated.len() + removed.len() > 0 {
            own.change = own.change.max(Change::Updated);
        }
        Ok(())
    }

    fn compare(
        &self,
        survey: &Survey,
        entry: &CatalogTable,
        table: &Table,
        registered: Vec<CatalogPartition>,
    ) -> Changes {
        let (mut changes, mut present) = (Changes::default(), HashSet::new());
        let shape = CatalogTable {
            location: table.location.clone(),
            partition_keys: table.keys.clone(),
            ..CatalogTable::default()
        };
        for held in registered {
            present.insert(held.values.clone());
            // One that lies anywhere else is a user's.
            if shape
                .partition_at(&held.location)
                .is_none_or(|own| (&own.values, &own.location) != (&held.values, &held.location))
            {
                continue;
            }
            let holds_other_files = survey.under(&held.location).next().is_some();
            match (table.partitions.get(&held.values), self.spec.on_delete) {
                (Some(location), _) => {
                    let wanted = entry.partition(held.values.clone(), location.clone());
                    changes.updated.extend((wanted != held && self.spec.on_change != OnChange::Log).then_some(wanted));
                }
                (None, OnGone::Delete) => changes.removed.push(held.values),
                // Athena would read them.
                (None, OnGone::Deprecate) if holds_other_files => changes.removed.push(held.values),
                (None, _) => changes.emptied += 1,
            }
        }
        let missing = table.partitions.iter().filter(|(values, _)| !values.is_empty() && !present.contains(*values));
        changes.added = missing.map(|(values, location)| entry.partition(values.clone(), location.clone())).collect();
        changes
    }
}
