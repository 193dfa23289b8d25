//! Lists, adds and repairs a table's partitions.

use std::collections::{BTreeMap, HashSet};

use inlay_engine::partition::{NULL_PARTITION, folder, parse_folder};
use inlay_engine::schema::clean_name;
use serde::Serialize;

use crate::catalog::{CatalogPartition, CatalogTable, KEPT_PROJECTION};
use crate::store::Object;
use crate::table::MANAGED_PARAMETER;
use crate::{Error, Lake, Result};

/// What a repair did.
#[derive(Default, Serialize)]
pub struct Repair {
    pub added: Vec<Vec<String>>,
    /// Registered, but without a file.
    pub empty: Vec<Vec<String>>,
    /// Folders with files that fit no partition.
    pub unplaced: Vec<String>,
}

impl CatalogTable {
    /// The partition that holds a folder, and that partition's own folder. A key is matched in any letter case, and a
    /// folder without `=` is the value of the key at its depth.
    pub fn partition_at(&self, folder: &str) -> Option<CatalogPartition> {
        let mut names = folder.strip_prefix(&self.location)?.split_terminator('/');
        let (mut values, mut location) = (Vec::new(), self.location.clone());
        for key in &self.partition_keys {
            let name = names.next().filter(|name| !name.is_empty())?;
            values.push(match parse_folder(name) {
                Some((spelled, _)) if clean_name(spelled) != clean_name(&key.name) => return None,
                Some((_, value)) => or_null(value),
                None => name.to_owned(),
            });
            location = format!("{location}{name}/");
        }
        Some(self.partition(values, location))
    }
}

fn or_null(value: String) -> String {
    if value.is_empty() { NULL_PARTITION.into() } else { value }
}

impl Lake {
    pub fn partitioned_table(&self, name: &str) -> Result<CatalogTable> {
        let table = self.existing_entry(name)?;
        if !table.is_hive() || table.partition_keys.is_empty() {
            return Err(Error::Permanent(format!("table `{name}` has no partition keys in the catalog")));
        }
        Ok(table)
    }

    /// In the order of their values.
    pub fn partitions_of(&self, table: &CatalogTable) -> Result<Vec<CatalogPartition>> {
        let mut partitions =
            if table.partition_keys.is_empty() { Vec::new() } else { self.catalog.partitions(&table.name)? };
        partitions.sort_by(|a, b| a.values.cmp(&b.values));
        Ok(partitions)
    }

    /// The values in `year=2026/month=03`, in the order of the table's keys. It may leave the last keys out.
    pub fn partition_values(&self, table: &CatalogTable, spec: &str) -> Result<Vec<String>> {
        let given =
            spec.split_terminator('/').map(|pair| parse_folder(pair).map(|(key, value)| (clean_name(key), value)));
        let mut given: BTreeMap<_, _> = given.collect::<Option<_>>().unwrap_or_default();
        let values: Vec<_> =
            table.partition_keys.iter().map_while(|key| given.remove(&clean_name(&key.name)).map(or_null)).collect();
        if values.is_empty() || values.len() < spec.split_terminator('/').count() {
            let example: Vec<_> = table.partition_keys.iter().map(|key| format!("{}=VALUE", key.name)).collect();
            return Err(Error::Usage(format!(
                "`{spec}` names no partition of `{}`; write {}",
                table.name,
                example.join("/")
            )));
        }
        Ok(values)
    }

    /// Returns false if it was there already.
    pub fn add_partition(&self, table: &CatalogTable, values: Vec<String>, location: Option<String>) -> Result<bool> {
        if let Some(missing) = table.partition_keys.get(values.len()) {
            return Err(Error::Usage(format!("the partition needs a value for `{}` too", missing.name)));
        }
        let folders = table.partition_keys.iter().zip(&values).map(|(key, value)| folder(&key.name, value));
        let usual = table.location.clone() + &folders.collect::<String>();
        if location.as_ref().is_some_and(|location| *location != usual) && self.is_loaded(&table.name)? {
            return Err(Error::Usage(format!("jobs load `{}`, so this partition must lie at {usual}", table.name)));
        }
        if let Some(held) = self.catalog.find_partitions(&table.name, std::slice::from_ref(&values))?.first() {
            return match location.filter(|location| *location != held.location) {
                Some(_) => Err(Error::Permanent(format!("the partition exists, at {}; drop it first", held.location))),
                None => Ok(false),
            };
        }
        self.register(table, &[table.partition(values, location.unwrap_or(usual))]).map(|()| true)
    }

    /// Registers each folder under the table that has files and no partition.
    pub fn repair_partitions(&self, table: &CatalogTable) -> Result<Repair> {
        let held = self.partitions_of(table)?;
        let mut places: BTreeMap<_, _> = held.iter().map(|held| (held.values.clone(), held.location.clone())).collect();
        let registered: HashSet<&str> = held.iter().map(|held| held.location.as_str()).collect();
        let (files, mut repair) = (self.files_under(table, &table.location)?, Repair::default());
        let (mut missing, mut filled) = (Vec::new(), HashSet::new());
        let folders: std::collections::BTreeSet<_> = files.iter().map(Object::folder).collect();
        for folder in folders {
            if let Some(location) = folders_above(folder).find(|above| registered.contains(above)) {
                filled.insert(location);
                continue;
            }
            match table.partition_at(folder) {
                Some(new) if !places.contains_key(&new.values) => {
                    places.insert(new.values.clone(), new.location.clone());
                    missing.push(new);
                }
                Some(new) if places[&new.values] == new.location => {}
                _ => repair.unplaced.push(folder.to_owned()),
            }
        }
        self.register(table, &missing)?;
        let is_empty =
            |held: &&CatalogPartition| held.location.starts_with(&table.location) && !filled.contains(&*held.location);
        repair.empty = held.iter().filter(is_empty).map(|held| held.values.clone()).collect();
        repair.added = missing.into_iter().map(|new| new.values).collect();
        Ok(repair)
    }

    pub(super) fn register(&self, table: &CatalogTable, partitions: &[CatalogPartition]) -> Result<()> {
        self.catalog.add_partitions(&table.name, partitions)?;
        if table.parameters.contains_key(KEPT_PROJECTION) { self.project(&table.name).map(drop) } else { Ok(()) }
    }

    /// The table's own files under one of its folders.
    pub fn files_under(&self, table: &CatalogTable, folder: &str) -> Result<Vec<Object>> {
        let pattern = table.selection()?.under(folder)?;
        let mut files = self.store.list(folder).collect::<Result<Vec<_>>>()?;
        files.retain(|file| file.size > 0 && pattern.matches(&file.url));
        Ok(files)
    }

    /// Whether the jobs of this lake or of another load the table, and so keep its entry.
    pub fn is_loaded(&self, table: &str) -> Result<bool> {
        let is_managed = |entry: CatalogTable| entry.parameters.contains_key(MANAGED_PARAMETER);
        Ok(self.store.head(&self.record_url(table))?.is_some() || self.catalog.table(table)?.is_some_and(is_managed))
    }
}

/// The URL's folders, each with its last slash, from the outermost.
pub fn folders_above(url: &str) -> impl DoubleEndedIterator<Item = &str> {
    url.match_indices('/').map(|(at, _)| &url[..=at])
}
