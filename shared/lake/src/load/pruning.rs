//! Applies a source table's `where` to its partitions: before listing, or to the objects that events name.

use std::collections::BTreeSet;

use inlay_engine::partition::NULL_PARTITION;

use crate::job::{Pattern, TableSource};
use crate::{Error, Job, Lake, Result};

impl Lake {
    /// The folders of the partitions where the condition is true.
    pub(super) fn pruned_folders(&self, job: &Job, source: &TableSource, pattern: &Pattern) -> Result<Vec<String>> {
        let Some(keys) = self.partition_keys(source)? else { return Ok(Vec::new()) };
        let partitions =
            if keys.is_empty() { Vec::new() } else { self.catalog_of(source)?.partitions(&source.table)? };
        let without_null = |value: &String| if value == NULL_PARTITION { String::new() } else { value.clone() };
        let values: Vec<Vec<String>> =
            partitions.iter().map(|partition| partition.values.iter().map(without_null).collect()).collect();
        let verdicts = self.planner(job)?.choose_partitions(source, &keys, &values)?;
        let chosen = partitions.into_iter().zip(values).zip(verdicts).filter(|(_, is_chosen)| *is_chosen);
        // An event names only a key, so a partition's values must be those that its folders spell.
        let checked = chosen.map(|((partition, values), _)| {
            let folder = partition.location;
            if folder.starts_with(pattern.prefix()) && values_in(job, &folder, &keys) == values {
                return Ok(folder);
            }
            Err(Error::Permanent(format!(
                "a partition of table `{}` lies at {folder}, which doesn't spell its values; name its folder in `from`",
                source.table
            )))
        });
        checked.collect()
    }

    /// Those of the objects that lie only in partitions that the job leaves out.
    pub(super) fn pruned_objects<'u>(&self, job: &Job, urls: &'u [String]) -> Result<BTreeSet<&'u String>> {
        let (mut left_out, mut chosen) = (BTreeSet::new(), BTreeSet::new());
        for (source, pattern) in job.sources() {
            let own: Vec<&String> = urls.iter().filter(|url| pattern.matches(url)).collect();
            let Some(source) = source.table().filter(|table| table.condition.is_some() && !own.is_empty()) else {
                chosen.extend(own);
                continue;
            };
            let Some(keys) = self.partition_keys(source)? else {
                // The table has been dropped, and its rows must go.
                chosen.extend(own);
                continue;
            };
            let values: Vec<_> = own.iter().map(|url| values_in(job, url, &keys)).collect();
            for (url, is_chosen) in own.into_iter().zip(self.planner(job)?.choose_partitions(source, &keys, &values)?) {
                if is_chosen { &mut chosen } else { &mut left_out }.insert(url);
            }
        }
        Ok(&left_out - &chosen)
    }

    fn partition_keys(&self, source: &TableSource) -> Result<Option<Vec<String>>> {
        let entry = self.catalog_of(source)?.table(&source.table)?;
        Ok(entry.map(|entry| entry.partition_keys.iter().map(|key| key.name.to_lowercase()).collect()))
    }
}

/// Empty where the URL gives a key no value.
fn values_in(job: &Job, url: &str, keys: &[String]) -> Vec<String> {
    let constants = job.constants(url);
    let value = |key: &String| constants.iter().find(|(name, _)| name == key).map(|(_, value)| value.clone());
    keys.iter().map(|key| value(key).unwrap_or_default()).collect()
}
