//! Publishes a committed batch. Every step can be repeated, by anyone, at any time.

use std::collections::{BTreeMap, BTreeSet};

use crate::ledger::{Batch, BatchFile, BatchTable, Outcome, State};
use crate::store::Condition;
use crate::table::TableRecord;
use crate::{Error, Lake, Result, records};

impl Lake {
    pub(crate) fn finish(&self, mut batch: Batch) -> Result<Batch> {
        let mut copies = Vec::new();
        for table in &batch.tables {
            let partitions: BTreeSet<_> = table.files.iter().map(|file| file.partition.clone()).collect();
            let Some(record) = unless_dropped(
                self.sync_catalog(&table.name, &table.id, Some(&Vec::from_iter(partitions))),
                self,
                table,
            )?
            else {
                continue;
            };
            copies.extend(table.files.iter().map(|file| (file.number, self.file_url(&batch, table, &record, file))));
        }
        copies.extend(
            batch
                .sources
                .iter()
                .filter_map(|entry| rejects_of(&entry.outcome))
                .map(|number| (number, self.rejects_url(&batch, number))),
        );
        let staging = self.staging(&batch.id);
        self.store.try_each(copies, |(number, url)| {
            records::retry(&*self.store, || match self.store.copy(&format!("{staging}{number}"), &url) {
                Err(Error::Conflict(_)) => Ok(()),
                Err(Error::NotFound(_)) => self.check_published(&batch, &url),
                outcome => outcome,
            })
        })?;
        self.store.delete_under(&staging)?;
        self.drop_replaced_rows(&batch)?;
        batch.tables.iter().try_for_each(|table| self.ask_for_repair_if_behind(&batch, table))?;
        batch.state = State::Done;
        records::retry(&*self.store, || {
            records::write(&*self.store, &self.done_url(&batch.table_id, &batch.id), &batch, Condition::Always)
        })?;
        self.store.delete(&[self.pending_url(&batch.id)])?;
        Ok(batch)
    }

    /// Staged files are deleted only once all are in place, unless something other than Inlay deleted them.
    fn check_published(&self, batch: &Batch, url: &str) -> Result<()> {
        let is_unwanted = || {
            Ok::<_, Error>(
                self.find_record(&batch.table)?
                    .is_none_or(|record| record.is_being_dropped || record.id != batch.table_id),
            )
        };
        if self.store.head(url)?.is_some() || self.done_batch(&batch.table_id, &batch.id)?.is_some() || is_unwanted()? {
            return Ok(());
        }
        Err(Error::Permanent(format!(
            "{url} was deleted before it was published; keep expiry rules off `_inlay/`, then drop table `{}` and load it again",
            batch.table
        )))
    }

    fn file_url(&self, batch: &Batch, table: &BatchTable, record: &TableRecord, file: &BatchFile) -> String {
        self.partition_location(&table.name, record, &file.partition) + &batch.file_name(file)
    }

    fn drop_replaced_rows(&self, batch: &Batch) -> Result<()> {
        let mut by_batch: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for entry in
            batch.sources.iter().filter(|entry| matches!(entry.outcome, Outcome::Loaded { .. } | Outcome::Removed))
        {
            entry.replaces.iter().for_each(|earlier| by_batch.entry(earlier).or_default().extend([entry.url.as_str()]));
        }
        for (earlier, sources) in by_batch {
            let Some(earlier) = self.done_batch(&batch.table_id, earlier)? else { continue };
            let positions: BTreeSet<u32> =
                sources.iter().filter_map(|url| Some(earlier.position(url)? as u32)).collect();
            for table in &earlier.tables {
                let Some(record) = self.find_record(&table.name)?.filter(|record| record.id == table.id) else {
                    continue;
                };
                let holds_some = |file: &&BatchFile| {
                    file.sources.iter().any(|&(first, last)| positions.range(first..=last).next().is_some())
                };
                let files = table.files.iter().filter(holds_some);
                self.store
                    .try_each(files, |file| self.drop_rows(&self.file_url(&earlier, table, &record, file), &sources))?;
            }
            let rejects =
                positions.iter().filter_map(|&position| rejects_of(&earlier.sources[position as usize].outcome));
            self.store.try_each(rejects, |number| self.drop_rejects(&self.rejects_url(&earlier, number)))?;
        }
        Ok(())
    }

    /// A repair that began before the batch's files were in place may have missed them.
    fn ask_for_repair_if_behind(&self, batch: &Batch, table: &BatchTable) -> Result<()> {
        let ask = |record: &mut TableRecord| {
            let is_behind = record.type_epoch != table.type_epoch
                || (table.id == batch.table_id && record.text_epoch != batch.text_epoch);
            record.files_chore.asked += u64::from(is_behind);
            Ok(())
        };
        unless_dropped(self.update_record(&table.name, &table.id, ask), self, table).map(drop)
    }
}

fn rejects_of(outcome: &Outcome) -> Option<u32> {
    if let Outcome::Loaded { rejects, .. } = outcome { *rejects } else { None }
}

/// A table that has been dropped since the commit wants nothing more.
fn unless_dropped<T>(outcome: Result<T>, lake: &Lake, table: &BatchTable) -> Result<Option<T>> {
    match outcome {
        Err(Error::NotFound(_)) if lake.find_record(&table.name)?.is_none_or(|record| record.id != table.id) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
