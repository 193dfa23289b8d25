//! Opens the lake and the jobs that the command line names.

use std::path::Path;
use std::sync::Arc;

use inlay_lake::job::resolve_folder;
use inlay_lake::store::is_local;
use inlay_lake::{Error, Job, Jobs, Lake, Options, Result};

use crate::arguments::Common;
use crate::progress::ProgressBar;

impl Common {
    /// `place` is as the user typed it.
    pub fn lake(&self, place: &str) -> Result<Lake> {
        self.connect(&resolve_folder("", place)?, None)
    }

    /// A mistyped path would otherwise pass for a lake with nothing in it.
    pub fn existing_lake(&self, place: &str) -> Result<Lake> {
        let lake = self.lake(place)?;
        if is_local(&lake.url) && !Path::new(&lake.url).is_dir() {
            return Err(Error::Usage(format!("there is no lake at {place}")));
        }
        Ok(lake)
    }

    /// The lake, and the jobs if a jobs file was given.
    pub fn jobs_or_lake(&self, place: &str) -> Result<(Lake, Vec<Arc<Job>>)> {
        if is_jobs_file(place) {
            self.jobs(place).map(|(jobs, lake)| (lake, jobs.all().to_vec()))
        } else {
            Ok((self.existing_lake(place)?, Vec::new()))
        }
    }

    pub fn jobs(&self, file: &str) -> Result<(Jobs, Lake)> {
        let mut jobs = Jobs::load(&*inlay_aws::store(), file)?;
        let lake = self.connect(&jobs.lake, jobs.database.as_deref())?;
        jobs.locate_tables(&lake)?;
        Ok((jobs, lake))
    }

    pub fn connect(&self, url: &str, database: Option<&str>) -> Result<Lake> {
        let (store, catalog) = inlay_aws::connect(url, self.database.as_deref().or(database))?;
        let options = Options {
            threads: self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from),
            memory: self.memory,
            planner: Some(inlay_transform::planner()),
            progress: ProgressBar::on_terminal(),
            ..Options::default()
        };
        Ok(Lake::new(url, store, catalog, options))
    }
}

pub fn is_jobs_file(place: &str) -> bool {
    [".yaml", ".yml"].iter().any(|ending| place.ends_with(ending)) || Path::new(place).is_file()
}

pub fn chosen(jobs: &Jobs, name: Option<&str>, table: Option<&str>) -> Result<Vec<Arc<Job>>> {
    let mut chosen = name.map_or_else(|| Ok(jobs.all().to_vec()), |name| jobs.named(name).map(|job| vec![job]))?;
    chosen.retain(|job| table.is_none_or(|table| job.table == table));
    match table {
        Some(table) if chosen.is_empty() => Err(Error::Usage(format!("no job in the file loads table `{table}`"))),
        _ => Ok(chosen),
    }
}
