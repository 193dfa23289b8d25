//! Takes rows out of a table's files.

use std::collections::{BTreeMap, HashSet};

use arrow::array::{AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use inlay_engine::schema::{Column, SOURCE_COLUMN};

use super::strays;
use crate::iceberg::spec::PrimitiveLiteral;
use crate::iceberg::{Change, LiveFile, Table};
use crate::ledger::Outcome;
use crate::table::Replaced;
use crate::{Lake, Result};

/// The rows that a commit will leave in each file.
pub(super) struct Survivors<'a> {
    table: &'a Table,
    pub files: Vec<LiveFile>,
    /// For the files that have been looked into: how many rows were live, and which still are.
    live: BTreeMap<usize, (usize, BooleanBuffer)>,
}

impl<'a> Survivors<'a> {
    pub fn new(table: &'a Table, files: Vec<LiveFile>) -> Self {
        Self { table, files, live: BTreeMap::new() }
    }

    /// Reads the deletes of these files, so that `of` can tell their rows.
    pub fn look_into(&mut self, lake: &Lake, files: impl Iterator<Item = usize>) -> Result<()> {
        let unknown = files.filter(|file| !self.live.contains_key(file));
        let masks = lake.store.try_each(unknown, |file| Ok((file, self.table.live_mask(&self.files[file])?)))?;
        self.live.extend(masks.into_iter().map(|(file, live)| (file, (live.count_set_bits(), live))));
        Ok(())
    }

    pub fn of(&self, file: usize) -> &BooleanBuffer {
        &self.live[&file].1
    }

    pub fn keep(&mut self, file: usize, kept: &BooleanBuffer) {
        self.live.entry(file).and_modify(|(_, live)| *live = &*live & kept);
    }

    pub fn drop_replaced(&mut self, lake: &Lake, replaced: &[Replaced]) -> Result<()> {
        let (adopted, later): (Vec<_>, Vec<_>) =
            replaced.iter().partition(|earlier| strays::was_hive(self.table, earlier));
        let found = self.drop_sources(lake, &adopted)?;
        strays::check_found(self.table, &self.files, &adopted, found)?;
        self.drop_sources(lake, &later).map(drop)
    }

    /// Other engines move rows between files, so they are found by their source column. Returns their number.
    fn drop_sources(&mut self, lake: &Lake, replaced: &[&Replaced]) -> Result<u64> {
        if replaced.is_empty() {
            return Ok(0);
        }
        let source = self.table.columns_named([SOURCE_COLUMN])?;
        let values =
            replaced.iter().flat_map(|earlier| earlier.sources.iter().map(|url| format!("{} {url}", earlier.batch.id)));
        let values: HashSet<String> = values.collect();
        let kept = lake.store.try_each(&self.files, |file| self.kept_rows(file, &source[0], replaced, &values))?;
        let kept: Vec<_> = kept.into_iter().enumerate().filter_map(|(file, kept)| Some((file, kept?))).collect();
        self.look_into(lake, kept.iter().map(|(file, _)| *file))?;
        let found = kept.iter().map(|(file, kept)| (self.of(*file) & &!kept).count_set_bits() as u64).sum();
        kept.iter().for_each(|(file, kept)| self.keep(*file, kept));
        Ok(found)
    }

    /// Nothing, if the file's bounds rule the replaced rows out.
    fn kept_rows(
        &self,
        file: &LiveFile,
        source: &Column,
        replaced: &[&Replaced],
        values: &HashSet<String>,
    ) -> Result<Option<BooleanBuffer>> {
        let mut may_hold_some = false;
        for Replaced { batch, sources } in replaced {
            let (first, last) = (&batch.id, &format!("{}!", batch.id));
            let Some((PrimitiveLiteral::String(least), PrimitiveLiteral::String(most))) = file.data.bounds(source)
            else {
                may_hold_some = true;
                continue;
            };
            let mut loaded = batch.sources.iter().filter(|entry| matches!(entry.outcome, Outcome::Loaded { .. }));
            if (least, most) == (first, last) && loaded.all(|entry| sources.contains(entry.url.as_str())) {
                return Ok(Some(BooleanBuffer::new_unset(file.rows())));
            }
            may_hold_some |= least <= last && first <= most;
        }
        if !may_hold_some {
            return Ok(None);
        }
        let mut kept = BooleanBufferBuilder::new(file.rows());
        for batch in self.table.rows(&file.data, std::slice::from_ref(source), None)? {
            let batch = batch?;
            let rows: Vec<_> = batch.column(0).as_string::<i32>().iter().collect();
            for run in rows.chunk_by(|one, next| one == next) {
                kept.append_n(run.len(), run[0].is_none_or(|value| !values.contains(value)));
            }
        }
        Ok(Some(kept.finish()))
    }

    pub fn into_change(self, lake: &Lake) -> Result<Change> {
        let changed = self.live.iter().filter(|(_, (before, live))| live.count_set_bits() < *before);
        let changes =
            lake.store.try_each(changed, |(file, (_, live))| self.table.keep_only(&self.files[*file], live))?;
        let mut all = Change::default();
        changes.into_iter().for_each(|change| all.add(change));
        Ok(all)
    }
}
