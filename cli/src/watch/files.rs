//! Which of a job's files are ready to load.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use inlay_lake::{Job, Lake, Report, Result};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind};

use super::POLL;
use crate::output::warn;

/// A change of a file's time can look like a write that is never followed by a close.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const CLOSED: EventKind = EventKind::Access(AccessKind::Close(AccessMode::Write));

/// The files that have been written to and not closed. Only Linux reports a close.
#[derive(Default)]
pub struct OpenFiles(HashSet<PathBuf>);

impl OpenFiles {
    /// Returns whether the event is worth a look at the folder.
    pub fn note(&mut self, event: &Event) -> bool {
        match (event.kind, &event.paths[..]) {
            _ if event.need_rescan() => self.0.clear(),
            (EventKind::Modify(ModifyKind::Data(_)), [path]) if cfg!(target_os = "linux") => {
                self.0.insert(path.clone());
            }
            (EventKind::Modify(ModifyKind::Name(RenameMode::Both)), [from, to]) if self.0.remove(from) => {
                self.0.insert(to.clone());
            }
            (CLOSED | EventKind::Remove(_), [path]) => {
                self.0.remove(path);
            }
            _ => {}
        }
        // Our own reading raises events too.
        !event.kind.is_access() || event.kind == CLOSED
    }
}

#[derive(PartialEq, Eq)]
enum State {
    Changing,
    /// It has stopped changing, but its writer hasn't closed it.
    Open,
    Done,
    /// It failed in a way that may pass.
    Postponed,
}

struct File {
    version: String,
    since: Instant,
    state: State,
}

pub struct Watched<'a> {
    job: &'a Arc<Job>,
    files: HashMap<String, File>,
    /// Whether the job must go over all of its sources, as it must to learn of those that are gone.
    needs_run: bool,
}

impl<'a> Watched<'a> {
    pub fn new(job: &'a Arc<Job>) -> Self {
        Self { job, files: HashMap::new(), needs_run: true }
    }

    pub fn is_changing(&self) -> bool {
        self.files.values().any(|file| matches!(file.state, State::Changing | State::Open))
    }

    pub fn look(&mut self, lake: &Lake, open: &OpenFiles, settle: Duration) -> Report {
        let mut report = Report::default();
        if let Err(error) = self.list(lake) {
            report.fail(&self.job.prefixes().join(", "), &error);
            return report;
        }
        for (url, file) in &mut self.files {
            if file.state == State::Changing && file.since.elapsed() >= settle && open.0.contains(Path::new(url)) {
                warn(&format!("Waiting for the writer of {url} to close it"));
                file.state = State::Open;
            }
        }
        let is_ready = |url: &str, file: &File| {
            let wait = if open.0.contains(Path::new(url)) { LONGEST_PAUSE } else { settle };
            file.since.elapsed() >= if file.state == State::Postponed { POLL } else { wait }
        };
        let waiting = self.files.iter().filter(|(_, file)| file.state != State::Done);
        let (ready, unready): (Vec<_>, Vec<_>) = waiting.partition(|(url, file)| is_ready(url, file));
        let ready: Vec<String> = ready.into_iter().map(|(url, _)| url.clone()).collect();
        self.needs_run |= self.job.has_scope_all() && !ready.is_empty();
        if self.needs_run && unready.is_empty() {
            (report, self.needs_run) = (lake.run(self.job), false);
        } else if ready.is_empty() || self.job.has_scope_all() {
            return report;
        } else {
            report = lake.load(self.job, ready.clone());
        }
        let is_postponed = |url: &String| {
            let concerns = |source: &String| source == url || !self.files.contains_key(source);
            report.failures.iter().any(|failure| failure.retryable && concerns(&failure.source))
        };
        let states = ready.iter().map(|url| if is_postponed(url) { State::Postponed } else { State::Done });
        for (url, state) in ready.iter().zip(Vec::from_iter(states)) {
            self.files.entry(url.clone()).and_modify(|file| (file.state, file.since) = (state, Instant::now()));
        }
        report
    }

    fn list(&mut self, lake: &Lake) -> Result<()> {
        let objects = lake.list_sources(self.job)?.0;
        let mut before = std::mem::take(&mut self.files);
        for object in objects {
            let known = before.remove(&object.url).filter(|file| file.version == object.version);
            let new = || File { version: object.version, since: Instant::now(), state: State::Changing };
            self.files.insert(object.url, known.unwrap_or_else(new));
        }
        self.needs_run |= !before.is_empty() && (self.job.removes() || self.job.has_scope_all());
        Ok(())
    }
}
