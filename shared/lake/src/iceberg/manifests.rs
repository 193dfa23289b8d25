//! Manifests and their lists. The `iceberg` crate encodes them in memory, and the store moves the bytes.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use futures::executor::block_on;
use iceberg::io::FileIO;
use iceberg::spec::{
    DataFile, Manifest, ManifestContentType, ManifestFile, ManifestList, ManifestListWriter, ManifestWriter,
    ManifestWriterBuilder, PartitionSpec, Snapshot,
};

use super::{Table, store_url, unreadable};
use crate::store::Condition;
use crate::{Result, records};

/// The live entries of each manifest that has been read. A manifest never changes.
pub(super) type Cache = Arc<Mutex<HashMap<String, Arc<[Arc<Entry>]>>>>;

/// A data or delete file, as a manifest lists it.
#[derive(Debug)]
pub struct Entry {
    pub file: DataFile,
    pub spec_id: i32,
    pub snapshot_id: i64,
    pub sequence: i64,
    pub file_sequence: i64,
    pub(super) manifest: Arc<str>,
}

impl Table {
    fn bytes_at(&self, path: &str) -> Result<Bytes> {
        Ok(self.store.get(&store_url(path))?.ok_or_else(|| self.gone(path))?.0)
    }

    /// For a file whose name is new, so that writing it twice does no harm.
    pub(super) fn put(&self, path: &str, contents: Bytes) -> Result<()> {
        records::retry(&*self.store, || self.store.put(&store_url(path), contents.clone(), Condition::Always)).map(drop)
    }

    pub fn manifest_list(&self, snapshot: &Snapshot) -> Result<Vec<ManifestFile>> {
        let (path, version) = (snapshot.manifest_list(), self.metadata.format_version());
        let list = ManifestList::parse_with_version(&self.bytes_at(path)?, version);
        Ok(list.map_err(|error| unreadable(path, error))?.consume_entries().into_iter().collect())
    }

    /// Those of the current snapshot that list any live file.
    pub fn current_manifests(&self) -> Result<Vec<ManifestFile>> {
        let snapshot = self.metadata.current_snapshot();
        let mut manifests = snapshot.map_or(Ok(Vec::new()), |snapshot| self.manifest_list(snapshot))?;
        manifests.retain(|manifest| manifest.has_added_files() || manifest.has_existing_files());
        Ok(manifests)
    }

    /// The live entries of these manifests.
    pub fn entries(&self, manifests: &[ManifestFile]) -> Result<Vec<Arc<Entry>>> {
        let lists =
            self.store.try_each(manifests, |manifest| self.entries_at(&manifest.manifest_path, Some(manifest)))?;
        Ok(lists.iter().flat_map(|entries| entries.iter().cloned()).collect())
    }

    /// An entry inherits what it leaves out from the manifest's place in a list, if it has one.
    pub fn entries_at(&self, path: &str, listed: Option<&ManifestFile>) -> Result<Arc<[Arc<Entry>]>> {
        let cache = || self.manifests.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cache().get(path) {
            return Ok(known.clone());
        }
        let manifest = Manifest::parse_avro(&self.bytes_at(path)?).map_err(|error| unreadable(path, error))?;
        let (spec_id, snapshot_id, sequence) = listed
            .map_or((0, 0, 0), |listed| (listed.partition_spec_id, listed.added_snapshot_id, listed.sequence_number));
        let path: Arc<str> = path.into();
        let live = manifest.into_parts().0.into_iter().filter(|entry| entry.is_alive()).map(|entry| {
            Arc::new(Entry {
                spec_id,
                snapshot_id: entry.snapshot_id.unwrap_or(snapshot_id),
                sequence: entry.sequence_number.unwrap_or(sequence),
                file_sequence: entry.file_sequence_number.unwrap_or(sequence),
                manifest: path.clone(),
                file: Arc::unwrap_or_clone(entry).data_file,
            })
        });
        let entries: Arc<[_]> = live.collect();
        cache().insert(path.to_string(), entries.clone());
        Ok(entries)
    }

    pub fn write_manifest(
        &self,
        folder: &str,
        snapshot_id: i64,
        (content, spec): (ManifestContentType, &PartitionSpec),
        fill: impl FnOnce(&mut ManifestWriter) -> iceberg::Result<()>,
    ) -> Result<ManifestFile> {
        let (memory, path) = (FileIO::new_with_memory(), format!("{folder}{}.avro", self.store.unique_id()));
        let schema = self.metadata.current_schema().clone();
        let builder = ManifestWriterBuilder::new(memory.new_output(&path)?, Some(snapshot_id), schema, spec.clone());
        let mut writer = match content {
            ManifestContentType::Data => builder.build_v2_data(),
            ManifestContentType::Deletes => builder.build_v2_deletes(),
        };
        fill(&mut writer)?;
        let manifest = block_on(writer.write_manifest_file())?;
        self.put(&path, block_on(memory.new_input(&path)?.read())?)?;
        Ok(manifest)
    }

    pub(super) fn write_manifest_list(&self, snapshot_id: i64, manifests: Vec<ManifestFile>) -> Result<String> {
        let (memory, path) = (FileIO::new_with_memory(), format!("{}snap-{snapshot_id}.avro", self.metadata_folder()));
        let (parent, sequence) = (self.metadata.current_snapshot_id(), self.metadata.next_sequence_number());
        let output = block_on(memory.new_output(&path)?.writer())?;
        let mut writer = ManifestListWriter::v2(output, snapshot_id, parent, sequence);
        writer.add_manifests(manifests.into_iter())?;
        block_on(writer.close())?;
        self.put(&path, block_on(memory.new_input(&path)?.read())?)?;
        Ok(path)
    }
}

/// Items of about one size, smaller than `large`, if there are enough to merge. Merging only like with like means that
/// nothing is written again more than a few times.
pub fn crowded_tier<T>(items: &[T], size: impl Fn(&T) -> u64, large: u64) -> Vec<&T> {
    const CROWD: usize = 16;
    let mut tiers: BTreeMap<u32, Vec<&T>> = BTreeMap::new();
    for item in items.iter().filter(|item| size(item) < large) {
        tiers.entry(size(item).max(1).ilog(CROWD as u64)).or_default().push(item);
    }
    tiers.into_values().find(|tier| tier.len() >= CROWD).unwrap_or_default()
}
