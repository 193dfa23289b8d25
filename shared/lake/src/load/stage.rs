//! Converts a batch's claimed sources into staged files that agree with their tables' records.

use std::sync::Arc;

use inlay_engine::Rules;
use inlay_engine::convert::{CHUNK_SIZE, Converted, Learned, Loaded, Plan, convert};
use inlay_engine::partition::PartitionKey;
use twox_hash::XxHash64;

use super::decide::{Mode, Wanted};
use super::finish::{Agreed, Known};
use super::outcomes::{Staged, list_files};
use super::parts;
use super::staging::{BatchHost, OpenTables};
use crate::ledger::{Batch, BatchTable, Outcome};
use crate::store::Object;
use crate::table::{OpenTable, Proposal};
use crate::{Error, Job, Lake, Result};

/// How often a batch may lose the race to change a table's columns.
const MOST_CONVERSIONS: usize = 8;

impl Lake {
    /// Fills in the batch's outcomes and files. `sources` has a gap for each claim that was lost.
    pub(super) fn stage(
        &self,
        job: &Job,
        opened: Option<OpenTable>,
        batch: &mut Batch,
        sources: &[Option<Wanted>],
        mode: Mode,
    ) -> Result<Staged> {
        let mut staged = Staged::default();
        let mut to_read = Vec::new();
        for (position, source) in sources.iter().enumerate() {
            let entry = &mut batch.sources[position];
            match source {
                Some(Wanted { is_too_large: true, object: Some(object), .. }) => {
                    entry.outcome = staged.set_aside(object, self.too_large(job), mode)
                }
                Some(Wanted { is_refused: true, .. }) => {
                    let message = "loading it has killed the function twice; give the function more memory or time, or run `inlay replay`";
                    entry.outcome = Outcome::Failed(message.into());
                    // Delivered alone, it is tried again. The sweep must not come back for it.
                    let error = if mode == Mode::Abandoned { Error::Permanent } else { Error::Transient };
                    staged.report.fail(&entry.url, &error(message.into()));
                }
                Some(Wanted { object: Some(object), .. }) => to_read.push((position, object)),
                // As a read is pinned after the claim, so an absence must be seen after it.
                Some(_) if self.current(job, &entry.url)?.is_none() => entry.outcome = Outcome::Removed,
                _ => drop(staged.unsettled.insert(entry.url.clone())),
            }
        }
        // A batch that only removes rows proposes no columns, and so must look for itself.
        if batch.sources.iter().any(|entry| entry.outcome == Outcome::Removed)
            && self.find_record(&job.table)?.is_some_and(|record| record.is_being_adopted)
        {
            return Err(self.being_adopted(&job.table));
        }
        if !to_read.is_empty() {
            let objects: Vec<&Object> = to_read.iter().map(|(_, object)| *object).collect();
            let (mut converted, tables) = self.convert_until_agreed(job, opened, batch, &objects, &mut staged.known)?;
            for loaded in converted.objects.iter_mut().flatten() {
                loaded.notices.retain(|notice| job.spec.preset().is_none_or(|preset| !preset.expects(notice)));
            }
            let rows = list_files(batch, &converted, &mut staged.report);
            self.stage_exports(batch, &tables, &mut staged.report)?;
            super::exports::note_columns(job, &tables, &converted, &mut staged.report);
            for ((position, object), outcome) in to_read.into_iter().zip(converted.objects) {
                let entry = &mut batch.sources[position];
                let count =
                    |loaded: Loaded| staged.count(parts::close(entry, object, loaded.rest), loaded, rows[position]);
                let outcome = outcome.map_err(Error::from).map(count);
                entry.outcome = outcome.unwrap_or_else(|error| staged.set_aside(object, error, mode));
            }
        }
        for (entry, source) in batch.sources.iter_mut().zip(sources) {
            source.iter().for_each(|source| parts::settle(entry, source, &mut staged.report));
        }
        Ok(staged)
    }

    fn convert_until_agreed(
        &self,
        job: &Job,
        mut opened: Option<OpenTable>,
        batch: &mut Batch,
        objects: &[&Object],
        Known { files_made, tables }: &mut Known,
    ) -> Result<(Converted, OpenTables)> {
        for _ in 0..MOST_CONVERSIONS {
            let own = opened.take().map_or_else(|| self.open_table(&job.table), Ok)?;
            let own = self.with_schema(own, job)?;
            if own.record.id != batch.table_id {
                break;
            }
            let job = if own.record.recognises_feeds { job.clone() } else { job.clone().without_feeds() };
            let folder_keys = job.default_keys(objects);
            let keys = own.keys(&job, &folder_keys)?;
            let job = &job.keyed_by(&keys);
            let (sources, readable) = self.readable_sources(job, objects.iter().copied())?;
            // Steps that gather rows open their inputs themselves.
            let to_read = if job.gathers() { objects.to_vec() } else { readable.iter().collect() };
            let folder_keys = if readable.has_copies() { Vec::new() } else { folder_keys };
            let plan = self.plan(job, &batch.id, &own, &folder_keys)?;
            let open_table = |name: &str| {
                let is_own = name == own.name;
                let table = if is_own { own.clone() } else { self.open_table(&crate::job::table_name(name)?)? };
                let keys = table.keys(job, if is_own { &folder_keys } else { &[] })?;
                let setup = table.setup(job, keys, Some(&*plan.rules).filter(|_| !job.has_steps()))?;
                Ok((table, setup))
            };
            let mut host = BatchHost::new(self, &batch.id, to_read, &open_table, files_made);
            host.stretch = batch.sources[0].part.map(|part| part.stretch);
            let converted = if job.gathers() {
                self.convert_gathered(job, &plan, &host)?
            } else {
                convert(&sources, &plan, &host)?
            };
            let opened = host.tables.take();
            if let Some(agreed) = host.flush_during(|| self.agree(job, batch, &own, &opened, &converted))? {
                *tables = agreed;
                return Ok((converted, opened));
            }
        }
        Err(Error::Transient(format!("table `{}` kept changing during the load; try again", job.table)))
    }

    fn plan(&self, job: &Job, batch: &str, own: &OpenTable, folder_keys: &[PartitionKey]) -> Result<Plan> {
        let keys = own.keys(job, folder_keys)?;
        let mut rules: Rules =
            if job.gathers() { job.rules_for_gathered() } else { job.rules(&keys).map_err(Error::Usage)? };
        rules.dms.iter_mut().for_each(|names| names.clone_from(&own.record.full_load));
        let mut learned = Learned { habits: own.record.habits(), ..Learned::default() };
        let transform = if job.has_steps() {
            let transform = self.planner(job)?.plan(self, job, &mut rules)?;
            [learned.columns, learned.remembered] = input_keys(job).map(|key| {
                let mut columns = own.record.inputs.get(&key).cloned().unwrap_or_default();
                own.settle(&mut columns);
                columns
            });
            rules.impose(&mut learned.columns);
            Some(transform)
        } else {
            learned.columns = own.setup(job, keys, Some(&rules))?.columns;
            None
        };
        Ok(Plan {
            batch: batch.to_owned(),
            table: job.table.clone(),
            rules: Arc::new(rules),
            learned,
            transform,
            threads: self.options.threads,
            memory: self.options.memory,
            chunk_size: CHUNK_SIZE,
        })
    }

    /// Puts the batch's columns in each table's record, and notes the epochs that its files belong to. Returns nothing
    /// if a rival has got in the way.
    fn agree(
        &self,
        job: &Job,
        batch: &mut Batch,
        own: &OpenTable,
        opened: &OpenTables,
        converted: &Converted,
    ) -> Result<Option<Vec<Agreed>>> {
        batch.tables.clear();
        let mut agreed = Vec::new();
        if converted.objects.iter().all(Result::is_err) {
            return Ok(Some(agreed));
        }
        let others = opened.values().map(|(table, _)| table).filter(|table| table.name != own.name);
        for table in std::iter::once(own).chain(others) {
            let written = converted.tables.get(&table.name).zip(opened.get(&table.name));
            let mut proposal = Proposal {
                columns: written.map(|(written, (_, setup))| (written.columns.clone(), setup.keys.clone())),
                iceberg: table.iceberg(job)?,
                file_format: written.and_then(|(_, (_, setup))| setup.write.format).unwrap_or_default(),
                ..Proposal::default()
            };
            if table.name == own.name {
                proposal.habits = converted.learned.habits.clone();
                proposal.has_scope_all = Some(job.has_scope_all());
                if job.has_steps() {
                    let Learned { columns, remembered, .. } = converted.learned.clone();
                    let [read, of_steps] = input_keys(job);
                    proposal.inputs.push((read, columns));
                    proposal.inputs.extend((!remembered.is_empty()).then_some((of_steps, remembered)));
                }
            } else {
                proposal.ledger_table = Some(own.name.clone());
            }
            let Some(record) = self.propose(table, &proposal)? else { return Ok(None) };
            if table.name == own.name {
                batch.text_epoch = record.text_epoch;
            }
            batch.tables.push(BatchTable {
                name: table.name.clone(),
                id: record.id.clone(),
                type_epoch: record.type_epoch,
                files: Vec::new(),
            });
            agreed.push(Agreed { record, entry: table.entry.clone() });
        }
        Ok(Some(agreed))
    }
}

/// What a job learns of its input holds only while it reads that input in the same way.
fn input_keys(job: &Job) -> [String; 2] {
    let reading = serde_json::json!([job.spec.read, job.spec.columns, job.spec.steps]).to_string();
    // One for the reader's columns, and one for what the steps remember.
    [0, 1].map(|seed| format!("{:016x}", XxHash64::oneshot(seed, reading.as_bytes())))
}
