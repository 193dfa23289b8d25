//! Brings what a batch has learned into the table's record, beside other writers doing the same.

use std::collections::HashSet;

use inlay_engine::convert::Habits;
use inlay_engine::options::{FileFormat, Format};
use inlay_engine::partition::PartitionKey;
use inlay_engine::schema::{Column, Schema, join, needs_reread, needs_rewrite, retypes_values, settles_words, visit};

use super::{IcebergRecord, OpenTable, TableRecord};
use crate::history::SchemaChange;
use crate::{Error, Lake, Result};

/// Jobs that have been edited leave their old readings behind.
const MOST_INPUTS: usize = 16;

/// What a batch's files were written with.
#[derive(Default)]
pub(crate) struct Proposal {
    pub columns: Option<(Schema, Vec<PartitionKey>)>,
    pub file_format: FileFormat,
    pub iceberg: Option<IcebergRecord>,
    /// For a job with steps: what it has learned of its input, by key in the record's `inputs`.
    pub inputs: Vec<(String, Schema)>,
    pub habits: Habits,
    pub has_scope_all: Option<bool>,
    pub ledger_table: Option<String>,
}

impl Lake {
    /// The record that the batch's files agree with, or `None` if they must be converted again.
    pub(crate) fn propose(&self, table: &OpenTable, proposal: &Proposal) -> Result<Option<TableRecord>> {
        let (record, accepted) = self.update_record(&table.name, &table.record.id, |record| {
            if record.is_being_dropped {
                return Err(Error::Transient(format!("table `{}` is being dropped", table.name)));
            }
            if record.is_being_adopted {
                return Err(self.being_adopted(&table.name));
            }
            let Some(mut next) = merged(record, &table.record, proposal) else { return Ok(false) };
            let rewrites = needs_rewrite(&record.stored_columns(), &next.stored_columns());
            let rereads = if proposal.inputs.is_empty() {
                needs_reread(&record.columns, &next.columns)
            } else {
                let mut changes =
                    proposal.inputs.iter().filter_map(|(key, _)| record.inputs.get(key).zip(next.inputs.get(key)));
                changes.any(|(before, after)| needs_reread(before, after) || settles_words(before, after))
            };
            if (rewrites || rereads)
                && !table.record.is_settled
                && (record.is_settled || self.form(&table.name, record).has_settled()?)
            {
                record.is_settled = true;
                return Ok(false);
            }
            next.declared.extend(
                table.contract.iter().map(|column| column.name.clone()).filter(|name| !record.declared.contains(name)),
            );
            self.note_change(record, &mut next, rewrites, rereads && !record.is_settled);
            *record = next;
            Ok(true)
        })?;
        Ok(accepted.then_some(record))
    }

    /// Records the work that a change of columns leaves behind.
    pub(crate) fn note_change(&self, before: &TableRecord, next: &mut TableRecord, rewrites: bool, rereads: bool) {
        SchemaChange::note(&mut next.changes, &before.columns, &next.columns, self.store.now());
        next.type_epoch += u64::from(rewrites);
        next.text_epoch += u64::from(rereads);
        next.files_chore.asked += u64::from(rewrites || rereads);
        let spelled = |record: &TableRecord| {
            record.stored_columns().iter().map(|column| column.ty.to_string()).collect::<Vec<_>>()
        };
        if spelled(before) != spelled(next) && (!before.columns.is_empty() || before.own_location.is_some()) {
            next.partitions_chore.asked += 1;
            next.columns_changed = self.store.now();
        }
    }
}

/// `current` with the proposal in it, unless a rival has changed it from `seen` in a way that the batch's files miss.
fn merged(current: &TableRecord, seen: &TableRecord, proposal: &Proposal) -> Option<TableRecord> {
    let mut next = current.clone();
    if let Some((columns, keys)) = proposal.columns.as_ref().filter(|(columns, _)| !columns.is_empty()) {
        let is_same_form = current.file_format == proposal.file_format && current.iceberg == proposal.iceberg;
        if !current.columns.is_empty() && (current.keys != *keys || !is_same_form) {
            return None;
        }
        next.iceberg.clone_from(&proposal.iceberg);
        (next.columns, next.keys) = (merge_columns(&current.columns, &seen.columns, columns)?, keys.clone());
        next.file_format = proposal.file_format;
        // Only Parquet's columns are always found by name.
        let is_in_order = || columns.iter().zip(&next.columns).all(|(own, listed)| own.name == listed.name);
        if next.file_format != FileFormat::Parquet && !is_in_order() {
            return None;
        }
    }
    for (key, columns) in &proposal.inputs {
        let known = |record: &TableRecord| record.inputs.get(key).cloned().unwrap_or_default();
        next.inputs.insert(key.clone(), merge_columns(&known(current), &known(seen), columns)?);
        next.inputs.drain(..next.inputs.len().saturating_sub(MOST_INPUTS));
    }
    let Habits { has_header, format, row_tag, delimiter } = proposal.habits.clone();
    // Plain CSV and JSON may share a table, but a feed shares it with nothing.
    let feed = |format: Option<Format>| format.map(|format| format.is_feed().then_some(format));
    agreed(feed(current.read_as), feed(format))?;
    next.read_as = current.read_as.or(format);
    next.has_header = agreed(current.has_header, has_header)?;
    next.row_tag = agreed(current.row_tag.clone(), row_tag)?;
    next.delimiter = agreed(current.delimiter, delimiter)?;
    next.has_scope_all = agreed(current.has_scope_all, proposal.has_scope_all)?;
    next.ledger_table = current.ledger_table.clone().or(proposal.ledger_table.clone());
    Some(next)
}

/// What either writer has settled on, or `None` if both have, and differ.
fn agreed<T: PartialEq>(theirs: Option<T>, ours: Option<T>) -> Option<Option<T>> {
    (theirs.is_none() || ours.is_none() || theirs == ours).then(|| theirs.or(ours))
}

fn merge_columns(current: &Schema, seen: &Schema, ours: &Schema) -> Option<Schema> {
    let mut ours = ours.clone();
    // These belong to the job, and aren't stored.
    visit(&mut ours, &mut |_, column| (column.rule, column.format, column.leeway) = Default::default());
    if current == seen {
        return Some(ours);
    }
    let mut joined = current.clone();
    join(&mut joined, &ours);
    let suits_ours = !needs_rewrite(&ours, &joined) && !needs_reread(&ours, &joined) && same_readings(&ours, &joined);
    // A join widens by types alone. Only reading the values against the rival's columns can tell how far they must.
    (suits_ours && !retypes_values(current, &joined) && spellings_are_unique(&joined)).then_some(joined)
}

fn same_readings(ours: &[Column], joined: &[Column]) -> bool {
    ours.iter().all(|own| {
        joined.iter().find(|column| column.name == own.name).is_some_and(|column| {
            (own.reading.is_none() || own.reading == column.reading) && same_readings(own.children(), column.children())
        })
    })
}

fn spellings_are_unique(columns: &[Column]) -> bool {
    let mut seen = HashSet::new();
    columns.iter().all(|column| {
        column.spellings.iter().all(|spelling| seen.insert(spelling)) && spellings_are_unique(column.children())
    })
}
