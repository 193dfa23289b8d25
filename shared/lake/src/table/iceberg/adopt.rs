//! Makes a Hive table an Iceberg table whose first snapshot lists the files where they lie.
//!
//! Writers are stopped, the catalog's entry is replaced, and then the record changes form. If that is cut short,
//! running it again finishes it.

use std::collections::HashMap;

use inlay_engine::convert::source_column;
use inlay_engine::options::FileFormat;
use inlay_engine::partition::{PartitionKey, can_transform};
use inlay_engine::schema::{SOURCE_COLUMN, Type};

use super::strays::{ADOPTED, batch_of};
use super::{Iceberg, IcebergRecord};
use crate::iceberg::spec::Datum;
use crate::iceberg::{Change, NewFile, Table, field_id};
use crate::job::folder_values;
use crate::ledger::Batch;
use crate::table::{TableRecord, is_our_file, is_visible};
use crate::{Error, Lake, Report, Result, records};

impl Lake {
    /// The report counts the files and rows that the table has.
    pub fn adopt(&self, name: &str) -> Result<Report> {
        let (mut report, record) = (Report::default(), self.existing_record(name)?);
        if record.iceberg.is_some() {
            report.notice(format!("`{name}` is an Iceberg table already"));
            return Ok(report);
        }
        let mark = |is_being_adopted| {
            self.update_record(name, &record.id, |record| {
                Ok(std::mem::replace(&mut record.is_being_adopted, is_being_adopted))
            })
        };
        if !record.is_being_adopted {
            self.open_table(name)?;
            self.repair(name, &mut report)?;
            mark(true)?;
        }
        if self.catalog.table(name)?.is_none_or(|entry| !entry.is_iceberg()) {
            let (table, change) = match self.first_commit(name, &record.id) {
                // Nothing has changed, so the writers may go on.
                Err(error) if self.catalog.table(name)?.is_some_and(|entry| entry.is_hive()) => {
                    return mark(false).and(Err(error));
                }
                outcome => outcome?,
            };
            // Glue doesn't let a table with partitions lose its keys.
            if self.catalog.table(name)?.is_some_and(|entry| entry.is_hive()) {
                self.catalog.delete_table(name)?;
            }
            table.commit(|current| {
                let Change { added, properties, target, .. } = &change;
                let (added, properties, target) = (added.clone(), properties.clone(), target.clone());
                Ok(current.metadata_url().is_none().then(|| Change { added, properties, target, ..Change::default() }))
            })?;
        }
        let (record, ()) = self.update_record(name, &record.id, |record| {
            (record.iceberg, record.is_being_adopted) = (Some(IcebergRecord::default()), false);
            Ok(())
        })?;
        let files = Iceberg { lake: self, name, record: &record }.current()?.live_files()?;
        (report.files, report.rows_out) = (files.len() as u64, files.iter().map(|file| file.rows() as u64).sum());
        for key in record.keys.iter().filter(|key| record.columns.iter().all(|column| column.name != key.name)) {
            report.notice(format!("`{}` is no longer a column; filter on `{}` instead", key.name, key.source));
        }
        report.notice(format!(
            "before another engine rewrites its files, run `inlay compact {} {name} --all`, or its old sources \
             can no longer be replaced",
            self.url
        ));
        Ok(report)
    }

    /// A batch reads the record after it becomes pending, so each either sees the mark or is seen here.
    fn first_commit(&self, name: &str, id: &str) -> Result<(Table, Change)> {
        for batch in self.pending_batches()? {
            self.settle(&batch, &|batch: &Batch| batch.table == name, true)?;
        }
        let record = self.record(name, id)?;
        if record.needs_repair() || record.repairer.is_some() {
            return Err(Error::Transient(format!("the files of `{name}` are being widened; try again after that")));
        }
        let refusal = |problem: String| Error::Permanent(format!("table `{name}` can't be adopted: {problem}"));
        let options = self.last_write_options(&record).map_err(|error| refusal(error.to_string()))?;
        check_suits(&record).map_err(refusal)?;
        let location = self.location(name, &record);
        let mut files = self.store.urls_under(&location)?;
        let is_litter = |path: &str| path.starts_with("metadata/") || !is_visible(path);
        files.retain(|url| !is_litter(&url[location.len()..]));
        if let Some(foreign) = files.iter().find(|url| !is_our_file(url)) {
            return Err(refusal(format!("Inlay didn't write {foreign}; move it out, and load it as a source")));
        }
        self.note_adopted_rows(id, &files)?;

        // Hive's other keys aren't Iceberg's transforms, so the files get a spec of their own without them.
        let is_left_out = |key: &&PartitionKey| record.columns.iter().any(|column| column.name == key.name);
        let keys: Vec<_> = record.keys.iter().filter(is_left_out).cloned().collect();
        let blank =
            Iceberg { lake: self, name, record: &TableRecord { is_in_catalog: false, ..record.clone() } }.load(None)?;
        let first = blank.evolved(&record.columns, &keys)?;
        let added = self.store.try_each(&files, |url| describe(&first, &keys, url, &location))?;
        let mut properties = Table::write_properties(&options);
        properties.extend([first.name_mapping()?, (ADOPTED.to_owned(), self.store.unique_id())]);
        let (target, added) = (Some(first.evolved(&record.columns, &record.keys)?), added.into_iter().flatten());
        Ok((blank, Change { target, added: added.collect(), properties, ..Change::default() }))
    }

    /// Those of the job that loaded the table last, if it could go on loading it as Iceberg.
    fn last_write_options(&self, record: &TableRecord) -> Result<inlay_engine::options::WriteOptions> {
        let last = records::names(&*self.store, &(self.ledger_folder(&record.id) + "batches/"))?.into_iter().max();
        let Some(batch) = last.map_or(Ok(None), |id| self.done_batch(&record.id, &id))? else {
            return Ok(Default::default());
        };
        let job = batch.recorded_job()?;
        job.check_suits_iceberg().map_err(Error::Permanent)?;
        Ok(job.spec.write.clone())
    }
}

fn check_suits(record: &TableRecord) -> Result<(), String> {
    let is_unfit = |key: &&PartitionKey| {
        let ty = source_column(&record.columns, &key.source).map(|column| &column.ty);
        ty.is_some_and(|ty| !matches!(ty, Type::Provisional(_)) && !can_transform(key.function, ty))
    };
    let problem = if record.columns.is_empty() {
        return Err("it has no columns yet; load it with `table_format: iceberg`".into());
    } else if record.file_format != FileFormat::Parquet {
        "its files aren't Parquet".into()
    } else if record.own_location.is_some() {
        "Inlay didn't make its entry in the catalog".into()
    } else if let Some(owner) = &record.ledger_table {
        format!("it is an output of `{owner}`")
    } else if let Some(key) = record.keys.iter().find(is_unfit) {
        format!("Iceberg can't make the key `{key}` from its column's type")
    } else if record.columns.iter().any(|column| column.name.starts_with("_inlay_")) {
        "a column's name starts with `_inlay_`".into()
    } else {
        return Ok(());
    };
    Err(format!("{problem}; load its sources into a new Iceberg table instead"))
}

/// An emptied file is left out, for the sweep to delete.
fn describe(table: &Table, keys: &[PartitionKey], url: &str, location: &str) -> Result<Option<NewFile>> {
    let (file, size) = table.open(url)?;
    if file.footer().file_metadata().num_rows() == 0 {
        return Ok(None);
    }
    let misplaced = || Error::Permanent(format!("{url} lies in no partition of its table; move it back"));
    let folders: HashMap<_, _> = folder_values(&url[location.len()..]).into_iter().collect();
    let value = |key: &PartitionKey| {
        let (text, column) = (folders.get(&key.name)?, source_column(&table.columns, &key.source)?);
        Some(if text.is_empty() { String::new() } else { format!("{}:{text}", column.ty) })
    };
    let values = keys.iter().map(value).collect::<Option<Vec<_>>>().ok_or_else(misplaced)?;
    let partition = table.partition(keys, &values)?.ok_or_else(misplaced)?;
    let spec_id = table.metadata.default_partition_spec_id();
    let mut described = table.describe_file(url, size, file.footer());
    let plain = NewFile::new(&mut described, spec_id, partition.clone())?.file;
    // These bounds spare a replaced source the footers of other batches.
    let source = field_id(&table.columns_named([SOURCE_COLUMN])?[0]);
    let batch = batch_of(url);
    let with = |bounds: &HashMap<i32, Datum>, bound: String| {
        bounds.clone().into_iter().chain([(source, Datum::string(bound))]).collect()
    };
    described.lower_bounds(with(plain.lower_bounds(), batch.to_owned()));
    described.upper_bounds(with(plain.upper_bounds(), format!("{batch}!")));
    NewFile::new(&mut described, spec_id, partition).map(Some)
}
