//! One batch, from its first record to its commit.

use std::collections::BTreeSet;

use super::decide::{Mode, Wanted};
use super::outcomes::Staged;
use crate::history::{Run, Usage};
use crate::ledger::{Batch, Entry, Outcome, Part, State};
use crate::store::Condition;
use crate::table::OpenTable;
use crate::{Error, Job, Lake, Report, Result, records};

impl Lake {
    /// Also returns the sources that must be looked at again.
    pub(super) fn run_batch(
        &self,
        job: &Job,
        opened: Option<OpenTable>,
        sources: Vec<Wanted>,
        mode: Mode,
    ) -> Result<(Report, BTreeSet<String>)> {
        let id = self.store.unique_id();
        let lease = self.store.lease(&self.lease_url(&id))?;
        let all: BTreeSet<String> = sources.iter().map(|source| source.standing.url.clone()).collect();
        let (mut batch, version, mut staged) = match self.claim_and_stage(&id, job, opened, sources, mode) {
            Ok(staged) => staged,
            Err(error) => {
                // No commit has been sent, so none can land. If this fails too, the sweep tidies up.
                self.discard(&id).ok();
                return Err(error);
            }
        };
        batch.state = State::Committed;
        batch.usage.count(&staged.report);
        let is_idle = batch.sources.iter().all(|entry| entry.outcome == Outcome::Untouched);
        if !is_idle && self.commit(&batch, &version)? {
            staged.report.batches.push(Run::of(&self.finish_knowing(batch, Some(&staged.known))?));
            drop(lease);
            return Ok((staged.report, staged.unsettled));
        }
        self.discard(&id)?;
        Ok(if is_idle { (staged.report, staged.unsettled) } else { (Report::default(), all) })
    }

    fn claim_and_stage(
        &self,
        id: &str,
        job: &Job,
        opened: Option<OpenTable>,
        sources: Vec<Wanted>,
        mode: Mode,
    ) -> Result<(Batch, String, Staged)> {
        let entry = |source: &Wanted| Entry {
            rows_dropped: 0,
            rows_adopted: None,
            url: source.standing.url.clone(),
            version: source.object.as_ref().map(|object| object.version.clone()),
            outcome: Outcome::Untouched,
            replaces: source.replaces.iter().map(|load| load.batch.id.clone()).collect(),
            part: source.stretch.map(|stretch| Part { stretch, rest: None }),
            withdraws: false,
        };
        let mut batch = Batch {
            dropped_files: Default::default(),
            id: id.to_owned(),
            state: State::Open,
            opened: self.store.now(),
            table: job.table.clone(),
            table_id: sources.first().map_or(String::new(), |source| source.standing.table_id.clone()),
            job: serde_json::to_value(&job.spec).map_err(|error| Error::Permanent(error.to_string()))?,
            text_epoch: 0,
            usage: Usage::start(self, job, sources.iter().flat_map(|source| &source.object)),
            sources: sources.iter().map(entry).collect(),
            tables: Vec::new(),
        };
        let url = self.pending_url(id);
        let version =
            records::retry(&*self.store, || match records::write(&*self.store, &url, &batch, Condition::Absent) {
                Err(Error::Conflict(_)) => (records::read::<Batch>(&*self.store, &url)?)
                    .and_then(|(own, version)| (own.state == State::Open).then_some(version))
                    .ok_or_else(|| Error::NotFound("a rival took this run for dead; try again".into())),
                outcome => outcome,
            })?;
        let claimed = self.store.try_each(&sources, |source| self.claim(&batch, &source.standing))?;
        let sources =
            sources.into_iter().zip(claimed).map(|(source, claimed)| claimed.then_some(source)).collect::<Vec<_>>();
        let staged = self.stage(job, opened, &mut batch, &sources, mode)?;
        Ok((batch, version, staged))
    }

    /// Returns false if a rival aborted the batch first. An error leaves the outcome unknown, and the batch in place.
    fn commit(&self, batch: &Batch, open_version: &str) -> Result<bool> {
        let url = self.pending_url(&batch.id);
        records::retry(&*self.store, || {
            match records::write(&*self.store, &url, batch, Condition::Version(open_version.to_owned())) {
                Err(Error::Conflict(message)) => match records::read::<Batch>(&*self.store, &url)? {
                    Some((found, _)) if found.state == State::Open => Err(Error::Conflict(message)),
                    Some((found, _)) => Ok(found.state == State::Committed),
                    None => Ok(self.done_batch(&batch.table_id, &batch.id)?.is_some()),
                },
                outcome => outcome.map(|_| true),
            }
        })
    }
}
