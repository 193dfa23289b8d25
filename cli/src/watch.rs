//! `inlay run --watch`: loads each file of a local folder once it has been written.
//!
//! A file is ready when it has stopped changing and, where the system tells us, its writer has closed it. A writer that
//! fools both tests changes the file's version when it goes on, so the rows of the unfinished file are replaced.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use inlay_lake::job::OnOverwrite;
use inlay_lake::store::is_local;
use inlay_lake::{Error, Job, Lake, Options, Report, Result};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, RecursiveMode, Watcher};

use crate::Status;
use crate::arguments::Common;
use crate::output::printable;
use crate::summary::tell;

const TICK: Duration = Duration::from_millis(250);
/// Between listings when nothing is heard, as on a network file system. What may succeed later is tried again then.
const POLL: Duration = Duration::from_secs(30);
/// A change of a file's time can look like a write that is never followed by a close.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const CLOSED: EventKind = EventKind::Access(AccessKind::Close(AccessMode::Write));

#[derive(clap::Args)]
#[group(id = "watching")]
pub struct Arguments {
    /// Keep running, and load each local file once it has been written
    #[arg(long)]
    pub watch: bool,
    /// With --watch, how long a file must stay unchanged
    #[arg(long, value_name = "SECONDS", default_value = "2", requires = "watch", value_parser = seconds)]
    settle: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.parse().ok().filter(|number| (0.0..=86_400.0).contains(number));
    number.map(Duration::from_secs_f64).ok_or("give a number of seconds, up to a day's")
}

pub fn watch(lake: Lake, jobs: &[Arc<Job>], &Arguments { settle, .. }: &Arguments, common: &Common) -> Result<Status> {
    let options = Options { progress: None, ..lake.options };
    let lake = Lake::new(&lake.url, lake.store, lake.catalog, options);
    let (sender, events) = mpsc::channel();
    let refused = |error: notify::Error| Error::Permanent(format!("could not watch: {error}"));
    let mut watcher = notify::recommended_watcher(sender).map_err(refused)?;
    let folders = jobs.iter().map(|job| folders(job, &lake)).collect::<Result<Vec<_>>>()?.concat();
    for folder in &folders {
        watcher.watch(Path::new(folder), RecursiveMode::Recursive).map_err(refused)?;
        eprintln!("Watching {}; Ctrl-C stops", printable(folder));
    }
    // A folder that is deleted or moved takes its watch with it.
    let mut lost: Vec<&Path> = Vec::new();
    let mut watched: Vec<_> = jobs.iter().map(|job| Watched { job, files: HashMap::new(), needs_run: true }).collect();
    let (mut open, mut next_look) = (OpenFiles::default(), Instant::now());
    loop {
        let mut has_news = false;
        for event in events.try_iter().flatten() {
            has_news |= open.note(&event);
            if matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) {
                lost.extend(
                    folders.iter().map(Path::new).filter(|folder| event.paths.iter().any(|path| path == folder)),
                );
            }
        }
        has_news |= lost.extract_if(.., |folder| watcher.watch(folder, RecursiveMode::Recursive).is_ok()).count() > 0;
        if has_news || Instant::now() >= next_look {
            for one in &mut watched {
                let report = one.look(&lake, &open, settle);
                if report.objects + report.rows_replaced + report.files_rewritten > 0 || !report.failures.is_empty() {
                    tell(&report, &lake.url, common);
                }
            }
            let is_changing = watched
                .iter()
                .flat_map(|one| one.files.values())
                .any(|file| matches!(file.state, State::Changing | State::Open));
            next_look = Instant::now() + if is_changing { settle / 2 } else { POLL };
        }
        std::thread::sleep(TICK);
    }
}

/// A table of the lake needs no watching: its job has just run.
fn folders(job: &Job, lake: &Lake) -> Result<Vec<String>> {
    let refuse =
        |why: String| Error::Usage(format!("job `{}` can't be watched: {why}; leave it out with --job", job.name));
    if job.spec.on_overwrite == OnOverwrite::Append {
        return Err(refuse(
            "with `append` or `upsert`, the rows of an unfinished file could never be taken back".into(),
        ));
    }
    if job.spec.uses_database() {
        return Err(refuse("it uses a database".into()));
    }
    let folder = |prefix: String| match &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)] {
        folder if !is_local(folder) => Err(refuse(format!("{prefix} is not a local folder"))),
        folder if !Path::new(folder).is_dir() => Err(refuse(format!("there is no folder {folder}"))),
        folder => Ok(folder.to_owned()),
    };
    let is_table = |prefix: &String| prefix.starts_with(&lake.url) && job.spec.from.tables().next().is_some();
    job.prefixes().into_iter().filter(|prefix| !is_table(prefix)).map(folder).collect()
}

/// The files that have been written to and not closed. Only Linux reports a close.
#[derive(Default)]
struct OpenFiles(std::collections::HashSet<PathBuf>);

impl OpenFiles {
    /// Returns whether the event is worth a look at the folder.
    fn note(&mut self, event: &Event) -> bool {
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

struct Watched<'a> {
    job: &'a Arc<Job>,
    files: HashMap<String, File>,
    /// Whether the job must go over all of its sources, as it must to learn of those that are gone.
    needs_run: bool,
}

impl Watched<'_> {
    fn look(&mut self, lake: &Lake, open: &OpenFiles, settle: Duration) -> Report {
        let mut report = Report::default();
        if let Err(error) = self.list(lake) {
            report.fail(&self.job.prefixes().join(", "), &error);
            return report;
        }
        for (url, file) in &mut self.files {
            if file.state == State::Changing && file.since.elapsed() >= settle && open.0.contains(Path::new(url)) {
                eprintln!("Waiting for the writer of {} to close it", printable(url));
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
