//! Makes a table's entry agree with its files, as far as the crawler's policies allow.

use inlay_lake::catalog::{CatalogTable, Crawled, EXCLUSIONS};
use inlay_lake::job::{OnChange, OnGone};
use inlay_lake::{Error, Lake, Result};

use crate::definition::{Definition, define};
use crate::merge::{merge, replace};
use crate::survey::Survey;
use crate::table::{Table, count};
use crate::{Change, Crawl, CrawlReport};

pub(crate) const DEPRECATED: &str = "DEPRECATED_BY_CRAWLER";
/// Glue holds 512,000 bytes in a parameter, and this list is in two.
const LONGEST_EXCLUSIONS: usize = 400_000;

impl Crawl<'_> {
    pub(crate) fn register(&self, survey: &Survey, name: &str, table: &Table, report: &mut CrawlReport) -> Result<()> {
        let layouts: Vec<_> = table.layouts().into_iter().filter_map(|layout| survey.layouts.get(layout)).collect();
        let Definition { crawled: mut found, mut caveats } = define(&layouts);
        let (strangers, misread) = table.strangers(survey);
        caveats.extend(
            misread.map(|folder| format!("Athena knows no exclusions, and will read the other files in {folder} too")),
        );
        (found.only, found.keys) = (self.source.selection.only.clone(), table.keys.clone());
        found.exclusions = [&self.source.selection.except[..], &strangers].concat();
        if found.exclusions.iter().map(String::len).sum::<usize>() > LONGEST_EXCLUSIONS {
            return Err(Error::Permanent(format!(
                "too many other files lie among those of `{name}` to list; `exclude` them with a glob"
            )));
        }
        let held = self.lake.catalog.table(name)?;
        let mut entry = self.revised(held.as_ref(), name, table, found.clone(), self.spec.on_change)?;
        if let Some(held) = held.as_ref().filter(|_| self.spec.on_change == OnChange::Log) {
            report.note_withheld(held, &self.revised(Some(held), name, table, found, OnChange::Merge)?);
        }
        entry.parameters.remove(DEPRECATED);
        report
            .notices
            .extend(caveats.iter().map(|caveat| format!("`{name}`: {caveat}. `inlay query` and jobs read it rightly")));
        if layouts.iter().any(|layout| layout.seen.has_bad_records) {
            report
                .notices
                .insert(format!("`{name}` has malformed records, which Athena may misread; a job sets them aside"));
        }
        let own = report.note_entry(held.as_ref(), &entry);
        (own.format, own.objects) = (entry.format().unwrap_or_default().to_owned(), count(&table.parts));
        self.store_with_partitions(survey, held.as_ref(), &entry, table, report)
    }

    fn revised(
        &self,
        held: Option<&CatalogTable>,
        name: &str,
        table: &Table,
        found: Crawled,
        policy: OnChange,
    ) -> Result<CatalogTable> {
        let mut entry = held.cloned().unwrap_or_else(|| CatalogTable { name: name.into(), ..CatalogTable::default() });
        let last = entry.crawled()?;
        let mut exclusions = entry.selection()?.except;
        exclusions
            .retain(|glob| !found.exclusions.contains(glob) && last.iter().all(|last| !last.exclusions.contains(glob)));
        exclusions.extend(found.exclusions.iter().cloned());
        entry.parameters.remove(EXCLUSIONS);
        if !exclusions.is_empty() {
            entry.parameters.insert(EXCLUSIONS.into(), serde_json::Value::from(exclusions).to_string());
        }
        let (is_adopted, last) = (last.is_none(), last.unwrap_or_default());
        match policy {
            _ if held.is_none() => replace(&mut entry, &last, &found),
            OnChange::Replace => replace(&mut entry, &last, &found),
            OnChange::Merge => merge(&mut entry, &last, &found, is_adopted),
            OnChange::Log => {
                entry.set_crawled(&Crawled { exclusions: found.exclusions, only: found.only, ..last })?;
                return Ok(entry);
            }
        }
        entry.location.clone_from(&table.location);
        entry.set_crawled(&found)?;
        Ok(entry)
    }

    /// For a table that has no files left. One that a user named is never deleted.
    pub(crate) fn retire(&self, entry: CatalogTable, report: &mut CrawlReport) -> Result<()> {
        let is_spared = self.spec.on_delete == OnGone::Delete && self.source.existing.is_some();
        let policy = if is_spared { OnGone::Deprecate } else { self.spec.on_delete };
        retire(self.lake, policy, self.options.is_dry, entry, report)
    }
}

/// Writes the entry, unless the catalog has `held` it just so.
pub(crate) fn store(lake: &Lake, held: Option<&CatalogTable>, entry: &CatalogTable) -> Result<()> {
    match held {
        None => lake.catalog.create_table(entry),
        Some(held) if held != entry => lake.catalog.update_table(entry),
        Some(_) => Ok(()),
    }
}

/// For a table that is gone from its source.
pub(crate) fn retire(
    lake: &Lake,
    policy: OnGone,
    is_dry: bool,
    mut entry: CatalogTable,
    report: &mut CrawlReport,
) -> Result<()> {
    let (name, catalog) = (entry.name.clone(), &lake.catalog);
    let change = match policy {
        OnGone::Delete => Change::Deleted,
        OnGone::Log => Change::Unchanged,
        _ if entry.parameters.contains_key(DEPRECATED) => Change::Unchanged,
        _ => Change::Deprecated,
    };
    entry.parameters.insert(DEPRECATED.into(), lake.store.now().timestamp_millis().to_string());
    match change {
        Change::Unchanged => {
            report.notices.insert(format!("`{name}` has no files any more; `inlay drop` removes it"));
        }
        _ if is_dry => {}
        Change::Deleted => catalog.delete_table(&name)?,
        _ => catalog.update_table(&entry)?,
    }
    let own = report.tables.entry(name).or_default();
    (own.change, own.location) = (change, entry.location);
    Ok(())
}
