//! The key, order and source of each delete, so that an older change which comes later still loses to it.
//!
//! A property names a manifest of their files, so they change with the snapshot. They lie in the ledger, where other
//! engines don't take them for litter.

use inlay_engine::schema::SOURCE_COLUMN;

use super::Iceberg;
use crate::Result;
use crate::iceberg::spec::{ManifestContentType, PartitionSpec};
use crate::iceberg::{Change, FileWriter, LiveFile, NewFile, Table, crowded_tier};

pub(super) const TOMBSTONES: &str = "inlay.tombstones";
/// A file with this many is merged no further.
const LARGE_FILE: u64 = 1 << 16;

pub(super) fn files(table: &Table) -> Result<Vec<LiveFile>> {
    let Some(manifest) = table.property(TOMBSTONES) else { return Ok(Vec::new()) };
    let entries = table.entries_at(manifest, None)?;
    Ok(entries.iter().map(|entry| LiveFile { data: entry.clone(), deletes: Vec::new() }).collect())
}

impl Iceberg<'_> {
    pub(super) fn tombstone_folder(&self) -> String {
        self.lake.ledger_folder(&self.record.id) + "tombstones/"
    }

    pub(super) fn tombstone_columns(&self, table: &Table) -> Result<inlay_engine::schema::Schema> {
        table.columns_named(self.upsert_columns().chain([SOURCE_COLUMN]).collect::<indexmap::IndexSet<_>>())
    }

    pub(super) fn tombstone_writer<'t>(&self, table: &'t Table) -> Result<FileWriter<'t>> {
        table.writer_in(self.tombstone_folder(), self.tombstone_columns(table)?, Vec::new())
    }

    pub(super) fn add_tombstones(&self, table: &Table, old: &[LiveFile], new: Vec<NewFile>) -> Result<Change> {
        self.replace_tombstones((table, table), old, crowded_tier(old, |file| file.rows() as u64, LARGE_FILE), new)
    }

    /// Lists `new` beside `old`, of which `stale` are written again as `target` has its columns.
    pub(super) fn replace_tombstones(
        &self,
        (current, target): (&Table, &Table),
        old: &[LiveFile],
        stale: Vec<&LiveFile>,
        mut new: Vec<NewFile>,
    ) -> Result<Change> {
        let mut writer = self.tombstone_writer(target)?;
        for file in &stale {
            writer.write(current.live_rows(file, &self.tombstone_columns(current)?)?)?;
        }
        new.extend(writer.finish()?);
        let stale: std::collections::BTreeSet<_> = stale.iter().map(|file| file.path().to_owned()).collect();
        let kept = old.iter().filter(|file| !stale.contains(file.path())).map(|file| file.data.file.clone());
        let mut files = kept.chain(new.into_iter().map(|new| new.file));
        let kind = (ManifestContentType::Data, &PartitionSpec::unpartition_spec());
        let manifest = target.write_manifest(&self.tombstone_folder(), 0, kind, |writer| {
            files.try_for_each(|file| writer.add_file(file, 0))
        })?;
        Ok(Change {
            properties: [(TOMBSTONES.to_owned(), manifest.manifest_path)].into(),
            obsolete: stale.into_iter().chain(current.property(TOMBSTONES).map(str::to_owned)).collect(),
            ..Change::default()
        })
    }
}
