//! Drops old snapshots, and deletes the files that nothing uses.
//!
//! A file that only dropped snapshots listed is dead for good. One that none has listed may be on its way into a
//! commit, so it must be old, and older than every pending batch.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};

use super::{Compaction, Iceberg, tombstones};
use crate::iceberg::spec::SnapshotRef;
use crate::iceberg::{Change, Table, store_url};
use crate::store::Object;
use crate::table::is_our_file;
use crate::{Error, Result, records};

const USUAL_LIFE: TimeDelta = TimeDelta::days(5);
/// Each commit writes the list of snapshots again, so those beyond this many stay only for the queries that read them.
const MOST_SNAPSHOTS: usize = 100;
const LONGEST_QUERY: TimeDelta = TimeDelta::hours(1);
/// As in Spark, longer than any engine takes to commit a file that it has written.
const LITTER_LIFE: TimeDelta = TimeDelta::days(3);
const LITTER_ENDINGS: [&str; 3] = [".parquet", ".avro", ".metadata.json"];

impl Iceberg<'_> {
    pub(super) fn expire(&self, keep: Option<TimeDelta>, report: &mut Compaction) -> Result<()> {
        let store = &*self.lake.store;
        let is_finished = records::retry(store, || match self.try_to_expire(keep, report) {
            // A rival has expired a snapshot that was being read.
            Err(Error::NotFound(message)) => Err(Error::Conflict(message)),
            outcome => outcome,
        })?;
        report.unfinished |= !is_finished;
        Ok(())
    }

    /// Returns false if the time ran out.
    fn try_to_expire(&self, keep: Option<TimeDelta>, report: &mut Compaction) -> Result<bool> {
        let (store, has_time) = (&self.lake.store, || !self.lake.is_short_of_time(0));
        let table = self.current()?;
        if table.property("gc.enabled") == Some("false") {
            return Ok(true);
        }
        let old = old_snapshots(&table, keep, store.now());
        let Some(freed) = table.files_of(&old, has_time)? else { return Ok(false) };
        table.commit(|current| {
            let named = current.named_snapshots();
            let mut ids: Vec<i64> = old.iter().map(|snapshot| snapshot.snapshot_id()).collect();
            ids.retain(|id| !named.contains(id) && current.metadata.snapshot_by_id(*id).is_some());
            let metadata = current.metadata.clone().into_builder(None).remove_snapshots(&ids).build()?.metadata;
            let target = Some(current.with_metadata(metadata)?);
            Ok((!ids.is_empty()).then(|| Change { target, ..Change::default() }))
        })?;
        report.snapshots_expired += old.len() as u64;

        // In this order, a listed file's batch is either seen to be pending, or has made its commit.
        let folders = [self.lake.location(self.name, self.record), self.tombstone_folder()];
        let listed = folders.iter().flat_map(|folder| store.list(folder)).collect::<Result<Vec<_>>>()?;
        let mut pending = self.lake.read_pending()?;
        pending.retain(|batch| batch.table == self.record.ledger_table.as_deref().unwrap_or(self.name));
        let table = table.reload()?;
        let Some(used) = files_in_use(&table, has_time)? else { return Ok(false) };
        let quiet_since = pending.iter().map(|batch| batch.opened).fold(store.now(), DateTime::min);
        let places = [table.data_folder(), table.metadata_folder(), self.tombstone_folder()];
        let is_litter = |Object { url, modified, .. }: &Object| {
            let is_in_place = places.iter().any(|folder| url.starts_with(folder)) || is_our_file(url);
            is_in_place
                && LITTER_ENDINGS.iter().any(|ending| url.ends_with(ending))
                && *modified + LITTER_LIFE < quiet_since
                && pending.iter().all(|batch| !url.contains(&batch.id))
        };
        let dead = listed.iter().filter(|file| !used.contains(&file.url));
        let dead = dead.filter(|file| freed.contains(&file.url) || is_litter(file));
        let dead: Vec<_> = dead.map(|file| file.url.clone()).collect();
        for some in dead.chunks(1000) {
            if !has_time() {
                return Ok(false);
            }
            store.delete(some)?;
            report.files_deleted += some.len() as u64;
        }
        Ok(true)
    }
}

/// A query may start on a snapshot until the next one comes, so its age counts from then.
fn old_snapshots(table: &Table, keep: Option<TimeDelta>, now: DateTime<Utc>) -> Vec<SnapshotRef> {
    let number = |name: &str| table.property(name)?.parse::<i64>().ok();
    let stated = keep
        .or_else(|| TimeDelta::try_milliseconds(number("history.expire.max-snapshot-age-ms")?))
        .or_else(|| TimeDelta::try_seconds(number("vacuum_max_snapshot_age_seconds")?));
    let fewest = number("history.expire.min-snapshots-to-keep").or_else(|| number("vacuum_min_snapshots_to_keep"));
    let mut newest_first: Vec<_> = table.metadata.snapshots().collect();
    newest_first.sort_by_key(|snapshot| -snapshot.sequence_number());
    let named = table.named_snapshots();
    let is_old = |(newer, pair): &(usize, &[&SnapshotRef])| {
        let life = stated.unwrap_or(if *newer < MOST_SNAPSHOTS { USUAL_LIFE } else { LONGEST_QUERY });
        let age = now.timestamp_millis().saturating_sub(pair[0].timestamp_ms()).max(0);
        age >= life.num_milliseconds()
            && *newer as i64 >= fewest.unwrap_or(1)
            && !named.contains(&pair[1].snapshot_id())
    };
    (1..).zip(newest_first.windows(2)).filter(is_old).map(|(_, pair)| pair[1].clone()).collect()
}

fn files_in_use(table: &Table, has_time: impl Fn() -> bool) -> Result<Option<HashSet<String>>> {
    let snapshots: Vec<_> = table.metadata.snapshots().cloned().collect();
    let Some(mut used) = table.files_of(&snapshots, has_time)? else { return Ok(None) };
    let versions = table.metadata.metadata_log().iter().map(|log| &log.metadata_file).chain(table.metadata_url());
    let tombstones = tombstones::files(table)?;
    let tombstones = tombstones.iter().map(|file| file.path()).chain(table.property(tombstones::TOMBSTONES));
    used.extend(versions.map(String::as_str).chain(tombstones).map(store_url));
    Ok(Some(used))
}
