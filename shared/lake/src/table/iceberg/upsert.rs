//! Applies a batch's rows as changes: the latest for each key replaces the table's row, unless that is later still.

use std::collections::HashMap;

use arrow::array::{AsArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use inlay_engine::schema::{Column, Schema, Type};
use twox_hash::XxHash3_128;

use super::changes::{self, Clashes};
use super::piles::Piles;
use super::replace::Survivors;
use super::versions::Staged;
use super::written::Written;
use super::{Iceberg, IcebergRecord, tombstones};
use crate::iceberg::{Change, FileWriter, LiveFile, NewFile, Table};
use crate::job::DELETED_COLUMN;
use crate::table::Publication;
use crate::{Lake, Result};

/// What a change takes in memory besides its order, with room for tables to grow.
const BYTES_FOR_A_CHANGE: usize = 128;

/// What is known of a batch's changes. A lost race adds only the files that are new since.
#[derive(Default)]
pub(super) struct Upsert {
    /// The key and order columns, as they were when the rest was found.
    columns: Schema,
    files: Vec<(String, usize)>,
    /// Roughly, if all changes were held at once.
    bytes: usize,
    /// For each change, whether it is the batch's latest for its key.
    is_latest: Option<BooleanBuffer>,
    /// By the path of each file that has been looked at, the number of its clashes' pile.
    numbers: HashMap<String, usize>,
    /// A try that failed halfway has used some up.
    next_number: usize,
    clashes: Clashes,
}

fn filled(length: usize, value: bool) -> BooleanBufferBuilder {
    let mut bits = BooleanBufferBuilder::new(length);
    bits.append_n(length, value);
    bits
}

impl Upsert {
    pub fn apply(
        &mut self,
        form: &Iceberg,
        (table, rules): (&Table, &IcebergRecord),
        own: &Publication,
        survivors: &mut Survivors,
        written: &mut Written,
    ) -> Result<Change> {
        if own.files.is_empty() {
            return Ok(Change::default());
        }
        let (key, order_by) = (table.columns_named(&rules.key)?, table.columns_named(&rules.order_by)?);
        let columns = [&key[..], &order_by].concat();
        if columns != self.columns {
            *self = Self::measure(form, table, own, columns, &order_by)?;
        }
        let (files, tombstones) = (self.files.clone(), tombstones::files(table)?);
        let staged = Staged { table, batch: own.batch, files: &files, key, order_by };
        let is_latest = self.compare(form.lake, &staged, survivors.files.iter().chain(&tombstones))?;
        let wins = self.settle(form.lake, &is_latest, survivors, &tombstones)?;

        let is_delete =
            self.deletes(table, own.batch.job["steps"].as_array().is_some_and(|steps| !steps.is_empty()))?;
        let mut write = |kind: &str, only: BooleanBuffer, writer: FileWriter, columns: &[Column]| {
            let from = vec![kind.to_owned(), XxHash3_128::oneshot(&only.sliced()).to_string()];
            written.get_or(from, || self.copy(table, &only, columns, writer))
        };
        let added = write("rows", &wins & &!&is_delete, table.writer()?, &table.columns)?;
        let dead =
            write("tombstones", &wins & &is_delete, form.tombstone_writer(table)?, &form.tombstone_columns(table)?)?;
        let change = if dead.is_empty() { Change::default() } else { form.add_tombstones(table, &tombstones, dead)? };
        Ok(Change { added, ..change })
    }

    fn measure(form: &Iceberg, table: &Table, own: &Publication, columns: Schema, order_by: &[Column]) -> Result<Self> {
        let measured = form.lake.store.try_each(own.files, |file| {
            let url = form.staged_url(own.batch, file);
            let (staged, _) = table.open(&url)?;
            let chunks = staged.footer().row_groups().iter().flat_map(|group| group.columns());
            let held = chunks.filter(|chunk| order_by.iter().any(|column| column.name == chunk.column_descr().name()));
            let bytes: i64 = held.map(|chunk| chunk.uncompressed_size()).sum();
            let rows = staged.footer().file_metadata().num_rows() as usize;
            Ok(((url, rows), bytes as usize + rows * (BYTES_FOR_A_CHANGE + 32 * order_by.len())))
        })?;
        let (files, bytes): (_, Vec<usize>) = measured.into_iter().unzip();
        let clashes = Clashes(Piles::new(form.lake.options.memory / 32));
        Ok(Self { columns, files, bytes: bytes.iter().sum(), clashes, ..Self::default() })
    }

    /// Finds the clashes with each file that is new.
    fn compare<'a>(
        &mut self,
        lake: &Lake,
        staged: &Staged,
        files: impl Iterator<Item = &'a LiveFile>,
    ) -> Result<BooleanBuffer> {
        let new = files.filter(|file| !self.numbers.contains_key(file.path())).map(|file| &*file.data);
        let new: Vec<_> = (self.next_number..).zip(new).collect();
        self.next_number += new.len();
        if let Some(is_latest) = self.is_latest.clone().filter(|_| new.is_empty()) {
            return Ok(is_latest);
        }
        let mut is_latest = filled(self.files.iter().map(|(_, rows)| rows).sum(), false);
        let shares = self.bytes.div_ceil(lake.options.memory / 2).max(1);
        changes::compare((lake, staged), (&new, shares), &mut is_latest, &mut self.clashes)?;
        self.numbers.extend(new.iter().map(|(number, file)| (file.file.file_path().to_owned(), *number)));
        Ok(self.is_latest.insert(is_latest.finish()).clone())
    }

    /// Returns the changes that nothing in the table outranks, and takes out the rows that they replace.
    fn settle(
        &self,
        lake: &Lake,
        is_latest: &BooleanBuffer,
        survivors: &mut Survivors,
        tombstones: &[LiveFile],
    ) -> Result<BooleanBuffer> {
        let met = survivors.files.iter().map(|file| self.numbers[file.path()]).enumerate();
        let met: Vec<_> = met.filter(|(_, number)| self.clashes.0.has(*number)).collect();
        survivors.look_into(lake, met.iter().map(|(file, _)| *file))?;
        let with_rows = met.iter().map(|(file, number)| (*number, Some(survivors.of(*file))));
        let mut stands = filled(is_latest.len(), true);
        for (number, live) in with_rows.chain(tombstones.iter().map(|file| (self.numbers[file.path()], None))) {
            self.clashes.each(number, |clash| {
                if !clash.change_wins && live.is_none_or(|live| live.value(clash.row)) {
                    stands.set_bit(clash.change, false);
                }
            })?;
        }
        let wins = is_latest & &stands.finish();
        for (file, number) in met {
            let mut kept = filled(survivors.files[file].rows(), true);
            self.clashes.each(number, |clash| kept.set_bit(clash.row, !wins.value(clash.change)))?;
            survivors.keep(file, &kept.finish());
        }
        Ok(wins)
    }

    /// For each change, whether it deletes its key. Only a step can say so.
    fn deletes(&self, table: &Table, has_steps: bool) -> Result<BooleanBuffer> {
        let mut deletes = BooleanBufferBuilder::new(0);
        for (url, rows) in &self.files {
            if !has_steps {
                deletes.append_n(*rows, false);
                continue;
            }
            for batch in table.rows_by_name(url, &[Column::new(DELETED_COLUMN, Type::Boolean)], None)? {
                batch?.column(0).as_boolean().iter().for_each(|flag| deletes.append(flag == Some(true)));
            }
        }
        Ok(deletes.finish())
    }

    fn copy(
        &self,
        table: &Table,
        only: &BooleanBuffer,
        columns: &[Column],
        mut writer: FileWriter,
    ) -> Result<Vec<NewFile>> {
        let mut start = 0;
        for (url, rows) in &self.files {
            let own = only.slice(start, *rows);
            start += rows;
            if own.count_set_bits() > 0 {
                writer.write(table.rows_by_name(url, columns, Some(own))?)?;
            }
        }
        writer.finish()
    }
}
