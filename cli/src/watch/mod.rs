//! `inlay run --watch`: loads each file of a local folder once it has been written.
//!
//! A file is ready when it has stopped changing and, where the system tells us, its writer has closed it. A writer that
//! fools both tests changes the file's version when it goes on, so the rows of the unfinished file are replaced.

mod files;

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use inlay_lake::job::OnOverwrite;
use inlay_lake::store::is_local;
use inlay_lake::{Error, Job, Lake, Options, Result};
use notify::event::ModifyKind;
use notify::{EventKind, RecursiveMode, Watcher};

use self::files::{OpenFiles, Watched};
use crate::Status;
use crate::arguments::Common;
use crate::output::warn;
use crate::summary::tell;

const TICK: Duration = Duration::from_millis(250);
/// Between listings when nothing is heard, as on a network file system. What may succeed later is tried again then.
const POLL: Duration = Duration::from_secs(30);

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
        warn(&format!("Watching {folder}; Ctrl-C stops"));
    }
    // A folder that is deleted or moved takes its watch with it.
    let mut lost: Vec<&Path> = Vec::new();
    let mut watched: Vec<_> = jobs.iter().map(Watched::new).collect();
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
            next_look = Instant::now() + if watched.iter().any(Watched::is_changing) { settle / 2 } else { POLL };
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
