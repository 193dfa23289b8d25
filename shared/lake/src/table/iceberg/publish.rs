//! Commits a batch to the table, however many try at once and however often.

use inlay_engine::options::WriteOptions;
use serde::Deserialize;

use super::upsert::Upsert;
use super::written::Written;
use super::{Iceberg, marks, replace};
use crate::Result;
use crate::iceberg::{Change, NewFile, Table};
use crate::ledger::{Batch, BatchFile};
use crate::table::Publication;

impl Iceberg<'_> {
    /// Gives the table the record's columns, and the batch's rows if there is one.
    pub(super) fn bring_up_to_date(&self, publication: Option<&Publication>) -> Result<()> {
        let Self { lake, name, record } = *self;
        if record.is_being_dropped {
            return Ok(());
        }
        let (mut written, mut upsert) = (Written::default(), Upsert::default());
        // Widening is a commit of its own, so that the batch meets rows of its own types.
        let mut has_widened = true;
        while std::mem::take(&mut has_widened) {
            self.current()?.commit(|current| {
                let record = lake.record(name, &record.id)?;
                let is_taken = publication.map_or(Ok(false), |own| marks::has_taken(lake, current, own.batch))?;
                if is_taken || record.is_being_dropped {
                    return Ok(None);
                }
                let is_ours = current.metadata_url().is_none() || current.is_partitioned_by(&record.keys)?;
                let target =
                    current.evolved(&record.stored_columns(), &if is_ours { record.keys } else { current.keys()? })?;
                written.keep_for(&target);
                if current.is_outgrown_by(&target) {
                    has_widened = true;
                    return self.widen(current, target, &mut written).map(Some);
                }
                let is_evolved = current.metadata != target.metadata;
                let change = match publication {
                    Some(publication) => self.take(target, publication, &mut written, &mut upsert)?,
                    None => Change { target: Some(target), ..Change::default() },
                };
                Ok((is_evolved || !change.properties.is_empty()).then_some(change))
            })?;
        }
        if !record.is_in_catalog {
            lake.update_record(name, &record.id, |record| Ok(std::mem::replace(&mut record.is_in_catalog, true)))?;
        }
        Ok(())
    }

    /// The change that a batch makes. It has properties unless it does nothing.
    fn take(&self, target: Table, own: &Publication, written: &mut Written, upsert: &mut Upsert) -> Result<Change> {
        let options = WriteOptions::deserialize(&own.batch.job["write"]).unwrap_or_default();
        let builder = target.metadata.clone().into_builder(None).set_properties(Table::write_properties(&options))?;
        let target = target.with_metadata(builder.build()?.metadata)?;
        let rules = self.record.iceberg.as_ref().filter(|rules| !rules.key.is_empty());
        // An append has no need to read the table's manifests.
        let files = if rules.is_some() || !own.replaced.is_empty() { target.live_files()? } else { Vec::new() };
        let mut survivors = replace::Survivors::new(&target, files);
        survivors.drop_replaced(self.lake, own.replaced)?;
        let mut change = match rules {
            Some(rules) => upsert.apply(self, (&target, rules), own, &mut survivors, written)?,
            None => Change { added: self.append(&target, own, written)?, ..Change::default() },
        };
        change.add(survivors.into_change(self.lake)?);
        // Even changes that all lose leave a mark, because their staged files go before the batch is done.
        if change.changes_files() || !own.files.is_empty() {
            change.properties.extend([marks::with_batch(self.lake, &target, own.batch)?]);
        }
        Ok(Change { target: Some(target), ..change })
    }

    fn append(&self, target: &Table, own: &Publication, written: &mut Written) -> Result<Vec<NewFile>> {
        written.get_or(Vec::new(), || {
            let placed = self.lake.store.try_each(own.files, |file| self.place(target, own.batch, file))?;
            let mut misfits = own.files.iter().zip(&placed).filter(|(_, placed)| placed.is_none()).peekable();
            let mut rewritten = Vec::new();
            if misfits.peek().is_some() {
                let mut writer = target.writer()?;
                for (file, _) in misfits {
                    writer.write(target.rows_by_name(&self.staged_url(own.batch, file), &target.columns, None)?)?;
                }
                rewritten = writer.finish()?;
            }
            Ok(placed.into_iter().flatten().chain(rewritten).collect())
        })
    }

    /// Copies a staged file into the table, unless a rival has since taken its field ids or changed its types.
    fn place(&self, target: &Table, batch: &Batch, file: &BatchFile) -> Result<Option<NewFile>> {
        let (staged, size) = target.open(&self.staged_url(batch, file))?;
        let partition = target.partition(&self.record.keys, &file.partition)?;
        let Some(partition) = partition.filter(|_| staged.agrees_with(&target.columns)) else { return Ok(None) };
        let url = target.data_folder() + &batch.file_name(file);
        self.lake.copy_into_place(batch, file.number, &url)?;
        let spec_id = target.metadata.default_partition_spec_id();
        NewFile::new(&mut target.describe_file(&url, size, staged.footer()), spec_id, partition).map(Some)
    }

    pub(super) fn staged_url(&self, batch: &Batch, file: &BatchFile) -> String {
        format!("{}{}", self.lake.staging(&batch.id), file.number)
    }
}
