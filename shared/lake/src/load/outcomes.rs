//! What became of a batch's sources, for its record in the ledger and for the report.

use std::collections::BTreeSet;

use inlay_engine::convert::{Converted, Loaded, WrittenTable};

use super::decide::Mode;
use super::finish::Known;
use crate::ledger::{Batch, BatchFile, Outcome};
use crate::store::Object;
use crate::{Error, Report};

#[derive(Default)]
pub(super) struct Staged {
    pub report: Report,
    /// Sources that a rival took, or that changed, and that must be looked at again.
    pub unsettled: BTreeSet<String>,
    pub known: Known,
}

impl Staged {
    pub fn count(&mut self, bytes_in: u64, loaded: Loaded, rows: u64) -> Outcome {
        let Loaded { rows_in, rows_rejected, rows_removed, rejects, notices, tallies, rest } = loaded;
        let is_skipped = rows_in == 0 && tallies.contains_key(inlay_engine::SKIPPED_FILES);
        let counts = Report {
            objects: u64::from(!is_skipped && rest.is_none()),
            skipped: u64::from(is_skipped),
            bytes_in,
            rows_in,
            rows_out: rows,
            rows_rejected,
            rows_removed,
            ..Report::default()
        };
        self.report.add(Report { notices, tallies, ..counts });
        Outcome::Loaded { rows, rejected: rows_rejected, rejects: rejects.as_deref().map(number_of) }
    }

    pub fn set_aside(&mut self, object: &Object, error: Error, mode: Mode) -> Outcome {
        if matches!(error, Error::Conflict(_) | Error::NotFound(_)) {
            self.unsettled.insert(object.url.clone());
            return Outcome::Untouched;
        }
        self.report.fail(&object.url, &error);
        if error.is_retryable() || matches!(mode, Mode::ForText(_)) {
            Outcome::Untouched
        } else {
            Outcome::Failed(error.to_string())
        }
    }
}

/// Returns the number of rows written from each of the batch's sources.
pub(super) fn list_files(batch: &mut Batch, converted: &Converted, report: &mut Report) -> Vec<u64> {
    let mut rows = vec![0; batch.sources.len()];
    let mut tables = std::mem::take(&mut batch.tables);
    for table in &mut tables {
        let Some(WrittenTable { files, columns, .. }) = converted.tables.get(&table.name) else { continue };
        report.tables.extend((!columns.is_empty()).then(|| table.name.clone()));
        for file in files {
            let mut sources: Vec<(u32, u32)> = Vec::new();
            for (position, run) in file.runs.iter().filter_map(|run| Some((batch.position(&run.source)?, run))) {
                rows[position] += run.rows;
                match sources.last_mut() {
                    Some((_, last)) if *last + 1 == position as u32 => *last += 1,
                    _ => sources.push((position as u32, position as u32)),
                }
            }
            table.files.push(BatchFile {
                number: number_of(&file.name),
                partition: file.partition.clone(),
                sources,
                ending: None,
            });
            report.files += 1;
            report.bytes_out += file.size;
        }
    }
    batch.tables = tables;
    rows
}

fn number_of(staged_name: &str) -> u32 {
    staged_name.parse().expect("the host names staged files by number")
}
