//! An Iceberg table as a job's source. Each data file of its current snapshot is an object, whose version changes with
//! its deletes, and which is read as a local copy of its live rows.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use inlay_engine::write::WholeFile;
use tempfile::{NamedTempFile, TempPath};
use twox_hash::XxHash3_128;

use crate::iceberg::{LiveFile, Table, store_url};
use crate::job::TableSource;
use crate::store::{LocalStore, Object};
use crate::{Error, Job, Lake, Result};

/// The last snapshot seen of each table, by its location.
pub(crate) type SourceSnapshots = Mutex<HashMap<String, Arc<Snapshot>>>;

#[derive(Default)]
pub(crate) struct Snapshot {
    /// Absent until the first commit.
    table: Option<Table>,
    /// By URL.
    files: HashMap<String, (Object, LiveFile)>,
}

impl Snapshot {
    fn of(table: Table) -> Result<Self> {
        let modified = table.metadata.last_updated_timestamp()?;
        let source = |file: LiveFile| {
            let version = format!("{:032x}", XxHash3_128::oneshot(file.identity().join("\n").as_bytes()));
            let (url, size) = (store_url(file.path()), file.data.file.file_size_in_bytes());
            (url.clone(), (Object { url, version, size, modified }, file))
        };
        Ok(Self { files: table.live_files()?.into_iter().map(source).collect(), table: Some(table) })
    }

    pub fn object(&self, url: &str) -> Option<Object> {
        self.files.get(url).map(|(object, _)| object.clone())
    }

    /// The object's rows as a Parquet file, unless they have changed since it was listed.
    pub fn copy(&self, object: &Object) -> Result<Option<(Object, TempPath)>> {
        let found = self.files.get(&object.url).filter(|(current, _)| current.version == object.version);
        let Some((table, (_, file))) = self.table.as_ref().zip(found) else { return Ok(None) };
        let unwritable = |error: std::io::Error| Error::from_io(&error, "could not copy a table's rows to the disk");
        let (copy, columns) = (NamedTempFile::new().map_err(unwritable)?, table.visible_columns());
        let mut writer = WholeFile::create(columns.clone(), Box::new(copy.reopen().map_err(unwritable)?))?;
        for batch in table.live_rows(file, &columns)? {
            writer.push(batch?)?;
        }
        writer.finish()?;
        Ok(Some((LocalStore::temporary(&copy)?, copy.into_temp_path())))
    }
}

impl Lake {
    /// The table's current snapshot, if it is an Iceberg table.
    pub(crate) fn source_snapshot(&self, source: &TableSource) -> Result<Option<Arc<Snapshot>>> {
        let catalog = self.catalog_of(source)?;
        let Some(entry) = catalog.table(&source.table)? else {
            // Files are in place before the first commit lists them.
            let record = if source.database.is_none() { self.find_record(&source.table)? } else { None };
            if record.as_ref().is_some_and(|record| record.is_being_adopted) {
                return Err(self.being_adopted(&source.table));
            }
            return Ok(record.and_then(|record| record.iceberg).map(|_| Arc::default()));
        };
        if !entry.is_iceberg() {
            return Ok(None);
        }
        let mut seen = self.source_snapshots.lock().unwrap_or_else(PoisonError::into_inner);
        let known = seen.entry(entry.location.clone()).or_default();
        if known.table.as_ref().is_none_or(|table| table.entry != entry) {
            let its_lake = Lake::new(&self.url, self.store.clone(), catalog, self.options.clone());
            *known = Arc::new(Snapshot::of(Table::load(&its_lake, entry)?)?);
        }
        Ok(Some(known.clone()))
    }

    /// That of the job's Iceberg source in which the URL lies.
    pub(crate) fn snapshot_holding(&self, job: &Job, url: &str) -> Result<Option<Arc<Snapshot>>> {
        let holder = job.sources().find_map(|(source, pattern)| source.table().filter(|_| pattern.matches(url)));
        holder.map_or(Ok(None), |source| self.source_snapshot(source))
    }

    /// The source's objects, if it is an Iceberg table.
    pub(super) fn list_iceberg(&self, job: &Job, source: &TableSource) -> Result<Option<Vec<Object>>> {
        let Some(snapshot) = self.source_snapshot(source)? else { return Ok(None) };
        let (name, Some(table)) = (&source.table, &snapshot.table) else { return Ok(Some(Vec::new())) };
        if job.spec.on_delete == Some(crate::job::OnDelete::Keep) && job.spec.upsert.is_none() {
            return Err(Error::Usage(format!(
                "`{name}` moves rows between files, so `on_delete: keep` would double them"
            )));
        }
        let mut files: Vec<_> = snapshot.files.values().collect();
        if let Some((stray, _)) =
            files.iter().find(|(object, _)| !object.url.starts_with(&store_url(&table.entry.location)))
        {
            return Err(Error::Permanent(format!("{} lies outside table `{name}`, so no job can read it", stray.url)));
        }
        if source.condition.is_some() {
            let values = files.iter().map(|(_, file)| table.partition_text(&file.data)).collect::<Option<Vec<_>>>();
            let values = values.ok_or_else(|| {
                Error::Permanent(format!("some files of `{name}` have other partitions; use a `filter`, not `where`"))
            })?;
            let mut verdicts =
                self.planner(job)?.choose_partitions(source, &table.partition_names(), &values)?.into_iter();
            files.retain(|_| verdicts.next() == Some(true));
        }
        Ok(Some(files.into_iter().map(|(object, _)| object.clone()).collect()))
    }
}
