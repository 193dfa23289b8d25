//! Loads objects exactly once: decide, claim, stage, commit, finish.

mod commit;
mod decide;
mod exports;
mod extracts;
mod finish;
mod full_load;
mod gather;
mod gathering_host;
mod iceberg_source;
mod listing;
mod outcomes;
mod parts;
mod pruning;
mod readable;
mod reload;
mod stage;
mod staging;
mod sweep;
mod unfinished;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::decide::Mode;
use self::decide::{Decision, Wanted};
pub use self::gather::{Account, Gather, Gathered};
pub(crate) use self::iceberg_source::SourceSnapshots;
pub use self::readable::Readable;
pub(crate) use self::reload::by_job;
use crate::job::ALL_SOURCES;
use crate::store::Object;
use crate::{Error, Job, Lake, Report, Result};

/// A batch is cut at whichever of these comes first, which bounds what a crash can waste.
const BATCH_OBJECTS: usize = 1000;
const BATCH_BYTES: u64 = 1 << 30;
/// How often one object may change under its reader, or be taken by a rival, before the run gives up on it.
const MOST_SETBACKS: u32 = 8;
/// At this many strikes, an object has killed two functions by itself.
const FATAL_STRIKES: u32 = 3;
/// At this many, it is given up even where nothing limits its retries: in the sweep, and in a stream.
pub(crate) const HOPELESS_STRIKES: u32 = 8;

/// Sources still to be dealt with, each with its version if a listing has given it.
pub(crate) type Remaining = BTreeMap<String, Option<Object>>;

impl Lake {
    /// Brings the table up to date with these objects, whether they are new, changed, deleted or loaded already.
    /// An object with no failure in the report is done.
    pub fn load(&self, job: &Arc<Job>, urls: Vec<String>) -> Report {
        let mut report = Report::default();
        match self.pruned_objects(job, &urls) {
            Ok(pruned) => {
                let sources = urls.iter().filter(|url| !pruned.contains(url)).map(|url| (url.clone(), None));
                report = self.load_and_repair(job, sources.collect(), Mode::Changed);
                report.skipped += pruned.len() as u64;
            }
            Err(error) => urls.iter().for_each(|url| report.fail(url, &error)),
        }
        report
    }

    pub(crate) fn load_and_repair(&self, job: &Arc<Job>, sources: Remaining, mode: Mode) -> Report {
        let urls: Vec<String> = sources.keys().cloned().collect();
        let mut report = self.load_sources(job, sources, mode);
        let tables: std::collections::BTreeSet<_> = report.tables.iter().chain([&job.table]).cloned().collect();
        let mut owing = tables.iter().filter(|table| self.chores_seen.may_be_owed(table));
        let repaired = owing.try_for_each(|table| self.repair(table, &mut report));
        if let Err(error) = repaired.and_then(|()| self.set_up_lookups(job, &mut report)) {
            // Failing the event brings somebody back to finish the repair.
            let failed: std::collections::BTreeSet<_> =
                report.failures.iter().map(|failure| failure.source.clone()).collect();
            urls.iter().filter(|url| !failed.contains(*url)).for_each(|url| report.fail(url, &error));
        }
        report
    }

    pub(crate) fn load_sources(&self, job: &Arc<Job>, mut remaining: Remaining, mode: Mode) -> Report {
        if job.has_scope_all() && remaining.keys().any(|url| url != ALL_SOURCES) {
            remaining = Remaining::from([(ALL_SOURCES.to_owned(), None)]);
        }
        let mut report = Report::default();
        if let Err(error) = self.load_in_rounds(job, &mut remaining, mode, &mut report) {
            remaining.retain(|url, _| !(error.is_retryable() && report.unfinished.contains(url)));
            remaining.keys().for_each(|url| report.fail(url, &error));
        }
        report
    }

    /// Nothing is claimed while waiting for a rival, so two runs can never wait for each other.
    fn load_in_rounds(&self, job: &Arc<Job>, remaining: &mut Remaining, mode: Mode, report: &mut Report) -> Result<()> {
        let (mut setbacks, mut pause) = (BTreeMap::<String, u32>::new(), Duration::from_millis(10));
        let mut has_company = mode == Mode::Abandoned;
        while !remaining.is_empty() {
            self.check_time()?;
            let mut table = self.open_table(&job.table)?;
            table.keys(job, &[])?;
            table.iceberg(job)?;
            self.check_scope(job, &table)?;
            self.learn_full_load(job, &mut table, remaining)?;
            let (mut wanted, mut is_waiting) = (Vec::new(), false);
            for (url, decision) in self.decide(job, &table, remaining, mode)? {
                has_company |=
                    !matches!(&decision, Ok(Decision::Wanted(source)) if source.standing.strikes >= FATAL_STRIKES);
                report.unfinished.remove(&url);
                match decision {
                    Ok(Decision::Wanted(source)) => {
                        report.unfinished.extend((source.goes_on() && self.options.deadline.is_some()).then_some(url));
                        wanted.push(*source)
                    }
                    Ok(Decision::Unfinished) => report.unfinished.extend(remaining.remove(&url).map(|_| url)),
                    Ok(Decision::Busy) => is_waiting = true,
                    Ok(Decision::Skip) => report.skipped += u64::from(remaining.remove(&url).is_some()),
                    Err(error) => {
                        report.fail(remaining.remove_entry(&url).as_ref().map_or(&url, |(url, _)| url), &error)
                    }
                }
            }
            if wanted.is_empty() && is_waiting {
                self.store.pause(pause);
                pause = (pause * 2).min(Duration::from_secs(1));
            }
            self.options.progress.iter().for_each(|progress| progress.expect(wanted.iter().map(Wanted::size).sum()));
            // Later batches open the table again, to start from what the earlier ones have taught it.
            let mut opened = Some(table);
            for batch in self.cut_batches(wanted, has_company) {
                let must_fit = report.bytes_in > 0 || batch[0].stretch.is_some();
                if self.is_short_of_time(if must_fit { batch[0].size() } else { 0 }) {
                    return Err(handed_back());
                }
                let urls: Vec<String> = batch.iter().map(|source| source.standing.url.clone()).collect();
                let (loaded, unsettled) = self.run_batch(job, opened.take(), batch, mode)?;
                report.unfinished.retain(|url| !urls.contains(url));
                report.add(loaded);
                for url in urls {
                    if report.unfinished.contains(&url) {
                        setbacks.remove(&url);
                        remaining.insert(url, None);
                        continue;
                    }
                    let is_unsettled = unsettled.contains(&url);
                    let setbacks = setbacks.entry(url.clone()).or_default();
                    *setbacks += 1;
                    if is_unsettled && *setbacks < MOST_SETBACKS {
                        remaining.insert(url, None);
                    } else if remaining.remove(&url).is_some() && is_unsettled {
                        report.fail(
                            &url,
                            &Error::Transient("it kept changing, or rivals kept taking it; try again".into()),
                        );
                    }
                }
            }
        }
        Ok(())
    }

    fn check_time(&self) -> Result<()> {
        if self.is_short_of_time(0) { Err(handed_back()) } else { Ok(()) }
    }

    /// In a function, an object that was in a batch which died goes last and alone, so that if it was the cause it
    /// takes nothing with it. Once it is known to be, it is refused whenever it has company to protect.
    fn cut_batches(&self, mut wanted: Vec<Wanted>, has_company: bool) -> Vec<Vec<Wanted>> {
        let strikes = |source: &Wanted| if self.options.deadline.is_some() { source.standing.strikes } else { 0 };
        wanted.sort_by_key(|source| (strikes(source), source.stretch.is_some()));
        let mut batches: Vec<Vec<Wanted>> = Vec::new();
        let mut bytes = 0;
        for mut source in wanted {
            source.is_refused = has_company && strikes(&source) >= FATAL_STRIKES;
            bytes += source.size();
            let is_sociable = strikes(&source) == 0 && source.stretch.is_none();
            match batches.last_mut() {
                Some(batch) if is_sociable && batch.len() < BATCH_OBJECTS && bytes <= BATCH_BYTES => batch.push(source),
                _ => {
                    bytes = source.size();
                    batches.push(vec![source]);
                }
            }
        }
        batches
    }
}

fn handed_back() -> Error {
    Error::Transient("handed back unstarted, because the deadline is near".into())
}
