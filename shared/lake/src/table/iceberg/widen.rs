//! A type that Iceberg can't promote to needs a new field id, and so every file again, in the commit that brings it.

use std::collections::HashSet;

use inlay_engine::schema::{Type, visit};

use super::written::Written;
use super::{Iceberg, tombstones};
use crate::iceberg::spec::PrimitiveLiteral;
use crate::iceberg::{Change, LiveFile, Table};
use crate::{Error, Result};

/// Small files are joined on the way. A lost race wastes only the groups that the rival has touched.
const FILES_TOGETHER: usize = 32;

impl Iceberg<'_> {
    pub(super) fn widen(&self, current: &Table, target: Table, written: &mut Written) -> Result<Change> {
        let mut change = Change { replaces_all: true, ..Change::default() };
        let mut files = current.live_files()?;
        // In this order, a rival's commit changes only the last of the groups.
        files.sort_by(|one, other| (one.data.sequence, one.path()).cmp(&(other.data.sequence, other.path())));
        for group in files.chunks(FILES_TOGETHER) {
            change.added.extend(written.get_or(group.iter().flat_map(LiveFile::identity).collect(), || {
                let mut writer = target.writer()?;
                for file in group {
                    self.check_time()?;
                    writer.write(current.live_rows(file, &current.columns)?)?;
                }
                writer.finish()
            })?);
        }
        let old = tombstones::files(current)?;
        if !old.is_empty() {
            change.add(self.replace_tombstones((current, &target), &old, old.iter().collect(), Vec::new())?);
        }
        Ok(Change { target: Some(target), ..change })
    }

    /// Whether another engine has written whole numbers that a double would round, of which the record knows nothing.
    pub(super) fn could_round(&self, table: &Table, files: &[LiveFile]) -> bool {
        let mut narrow = HashSet::new();
        visit(&mut self.record.columns.clone(), &mut |path, column| {
            narrow.extend((column.ty == Type::BigInt && !column.wide).then(|| path.to_owned()));
        });
        let is_wide =
            |bound| matches!(bound, &PrimitiveLiteral::Long(whole) if whole.unsigned_abs() > 1 << f64::MANTISSA_DIGITS);
        let mut could_round = false;
        visit(&mut table.columns.clone(), &mut |path, column| {
            let mut bounds = files.iter().filter_map(|file| file.data.bounds(column));
            could_round |= narrow.contains(path) && bounds.any(|(least, most)| is_wide(least) || is_wide(most));
        });
        could_round
    }

    fn check_time(&self) -> Result<()> {
        if !self.lake.is_short_of_time(0) {
            return Ok(());
        }
        let (name, lake) = (self.name, &self.lake.url);
        Err(Error::Transient(format!(
            "there was no time to widen a column of `{name}`; if that goes on, run `inlay sweep {lake}`"
        )))
    }
}
