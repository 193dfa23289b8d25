//! Drops a table and loads it again from its sources, with types inferred afresh.

use std::sync::Arc;

use inlay_engine::options::{TableFormat, WriteOptions};
use serde::{Deserialize, Serialize};

use crate::job::{ALL_SOURCES, JobSpec};
use crate::ledger::Load;
use crate::load::{Mode, by_job};
use crate::store::Condition;
use crate::{Error, Job, Lake, Report, Result, records};

/// Written before anything is dropped, so that a rebuild that is cut short can be run again.
#[derive(Serialize, Deserialize)]
struct Rebuild {
    /// The table being replaced.
    table_id: String,
    #[serde(default)]
    recognises_feeds: bool,
    jobs: Vec<(JobSpec, Vec<String>)>,
}

impl Lake {
    pub(super) fn rebuild_url(&self, table: &str) -> String {
        self.state(format_args!("rebuilds/{table}.json"))
    }

    /// Each source is loaded by the first of `jobs` that matches it, or else by the job that last loaded it.
    pub fn rebuild(&self, table: &str, jobs: &[Arc<Job>]) -> Result<Report> {
        let url = self.rebuild_url(table);
        let rebuild = match records::read::<Rebuild>(&*self.store, &url)? {
            Some((begun, _)) => begun,
            None => {
                let rebuild = self.plan_rebuild(table, jobs)?;
                records::write(&*self.store, &url, &rebuild, Condition::Absent)?;
                rebuild
            }
        };
        if self.find_record(table)?.is_some_and(|record| record.id == rebuild.table_id) {
            self.drop_with_outputs(table, true)?;
        }
        if !rebuild.recognises_feeds {
            self.update_record(table, &self.open_table(table)?.record.id, |record| {
                record.recognises_feeds = false;
                Ok(())
            })?;
        }
        let mut report = Report::default();
        for (spec, sources) in rebuild.jobs {
            let sources = sources.into_iter().map(|url| (url, None)).collect();
            report.add(self.load_and_repair(&Arc::new(Job::new(table, spec)?), sources, Mode::Changed));
        }
        if report.failures.iter().all(|failure| !failure.retryable) {
            self.store.delete(&[url])?;
        }
        Ok(report)
    }

    fn plan_rebuild(&self, table: &str, jobs: &[Arc<Job>]) -> Result<Rebuild> {
        let record = self.existing_record(table)?;
        if let Some(owner) = record.ledger_table {
            return Err(Error::Permanent(format!(
                "table `{table}` is an output of `{owner}`; rebuild that table instead"
            )));
        }
        let standings = self.all_standings(&record.id)?;
        let loaded = standings.iter().filter(|standing| !standing.loads.is_empty());
        let lost = self.store.try_each(loaded, |standing| {
            let is_present = standing.url == ALL_SOURCES || self.store.head(&standing.url)?.is_some();
            // Of the versions that `append` has kept, only the last can be read again.
            Ok((!is_present || standing.finished().len() > standing.last_version().len()).then_some(&*standing.url))
        })?;
        let lost: Vec<&str> = lost.into_iter().flatten().collect();
        if !lost.is_empty() {
            return Err(Error::Permanent(format!(
                "table `{table}` is unchanged: {} of its sources are gone or were appended over, and their rows would be lost ({}); restore them, or use `inlay drop` to start afresh",
                lost.len(),
                lost[..lost.len().min(5)].join(", ")
            )));
        }
        let mut left: Vec<&Load> =
            standings.iter().filter_map(|standing| standing.loads.last().or(standing.failure.as_ref())).collect();
        let mut groups = Vec::new();
        for job in jobs {
            groups.extend(by_job(left.extract_if(.., |load| job.matches(&load.entry().url)), Some(job))?);
        }
        groups.extend(by_job(left.into_iter(), None)?);
        // A job that leaves its keys unstated follows the table's, which are about to be forgotten.
        let keys = jobs.iter().find_map(|job| job.spec.partition_by.clone()).unwrap_or(record.keys);
        let own_format = Some(record.file_format).filter(|format| *format != Default::default());
        let format = jobs.iter().find_map(|job| job.spec.write.format).or(own_format);
        let own_form = record.iceberg.as_ref().map(|_| TableFormat::Iceberg);
        let table_format = jobs.iter().find_map(|job| job.spec.write.table_format).or(own_form);
        let planned = |(job, sources): (Arc<Job>, crate::load::Remaining)| {
            let write = WriteOptions { format, table_format, ..job.spec.write.clone() };
            (JobSpec { partition_by: Some(keys.clone()), write, ..job.spec.clone() }, sources.into_keys().collect())
        };
        Ok(Rebuild {
            table_id: record.id,
            recognises_feeds: record.recognises_feeds,
            jobs: groups.into_iter().map(planned).collect(),
        })
    }
}
