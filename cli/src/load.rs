//! The commands that load rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use inlay_engine::options::WriteOptions;
use inlay_engine::partition::PartitionKey;
use inlay_lake::job::{JobSpec, Sources, resolve_source, table_name, table_name_for};
use inlay_lake::{Error, Job, Lake, Report, Result};

use crate::Status;
use crate::arguments::{Common, Convert, Target};
use crate::connect::{chosen, is_jobs_file};
use crate::summary::conclude;

pub fn convert(arguments: &Convert, common: &Common) -> Result<Status> {
    let from = resolve_source("", &arguments.source)?;
    let table = arguments.table.clone().map_or_else(|| table_name_for(&from), Ok)?;
    let partition_by =
        arguments.partition_by.as_deref().map(PartitionKey::parse_list).transpose().map_err(Error::Usage)?;
    let lake = common.lake(&arguments.lake)?;
    let write =
        WriteOptions { format: arguments.format, table_format: arguments.table_format, ..WriteOptions::default() };
    let job = Job::new(&table, JobSpec { from: Sources::files(from), partition_by, write, ..JobSpec::default() })?;
    let report = lake.run(&Arc::new(lake.locate_tables(&job.beside_lake(&lake.url))?));
    if report.objects + report.skipped == 0 && report.failures.is_empty() {
        return Err(Error::Usage(format!("no file matches {}", arguments.source)));
    }
    Ok(conclude(report, lake, common))
}

pub fn run(file: &str, only: Option<&str>, watch: &crate::watch::Arguments, common: &Common) -> Result<Status> {
    let (jobs, lake) = common.jobs(file)?;
    let has_only_crawlers = jobs.all().is_empty() && !jobs.crawlers.is_empty();
    let (jobs, mut report) = (chosen(&jobs, only, None)?, Report::default());
    if has_only_crawlers {
        report.notice(format!("it has only crawlers, which `inlay crawl {file}` runs"));
    }
    jobs.iter().try_for_each(|job| inlay_transform::preview::validate(&lake, job))?;
    if watch.watch {
        return crate::watch::watch(lake, &jobs, watch, common);
    }
    jobs.iter().for_each(|job| report.add(inlay_databases::run(&lake, job)));
    Ok(conclude(report, lake, common))
}

pub fn replay(target: &Target, common: &Common) -> Result<Status> {
    let (lake, jobs, tables) = open_target(target, common)?;
    let mut report = Report::default();
    for table in tables {
        if jobs.is_empty() {
            report.add(lake.replay(&table, None)?);
        }
        for job in jobs.iter().filter(|job| job.table == table) {
            report.add(lake.replay(&table, Some(job))?);
        }
    }
    Ok(conclude(report, lake, common))
}

pub fn rebuild(target: &Target, common: &Common) -> Result<Status> {
    let (lake, mut jobs, tables) = open_target(target, common)?;
    let [table] = <[String; 1]>::try_from(Vec::from_iter(tables)).or_else(|tables| {
        // A rebuild that was cut short may have left its table without a ledger.
        let only = jobs.first().filter(|first| jobs.iter().all(|job| job.table == first.table));
        let wrong = || Error::Usage(format!("name the table to rebuild, one of: {}", tables.join(", ")));
        only.map(|job| [job.table.clone()]).ok_or_else(wrong)
    })?;
    jobs.retain(|job| job.table == table);
    let report = lake.rebuild(&table, &jobs)?;
    Ok(conclude(report, lake, common))
}

pub fn sweep(place: &str, common: &Common) -> Result<Status> {
    let lake = common.existing_lake(place)?;
    Ok(conclude(lake.sweep(), lake, common))
}

/// The lake, the jobs if a jobs file was given, and the tables that are meant and have a ledger.
fn open_target(target: &Target, common: &Common) -> Result<(Lake, Vec<Arc<Job>>, BTreeSet<String>)> {
    let table = target.table.as_deref().map(table_name).transpose()?;
    let (lake, jobs) = if is_jobs_file(&target.place) {
        let (jobs, lake) = common.jobs(&target.place)?;
        (lake, chosen(&jobs, target.job.as_deref(), table.as_deref())?)
    } else if target.job.is_some() {
        return Err(Error::Usage("--job needs a jobs file".into()));
    } else {
        (common.existing_lake(&target.place)?, Vec::new())
    };
    let mut tables = table.map_or_else(|| lake.tables_with_ledger(), |table| Ok(vec![table]))?;
    tables.retain(|table| jobs.is_empty() || jobs.iter().any(|job| job.table == *table));
    Ok((lake, jobs, tables.into_iter().collect()))
}
