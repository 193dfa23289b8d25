//! Databases as a job's source or target. Only the command links this.
//!
//! A source is read into a temporary file, which the ledger loads as it does any object (`extract`). A target follows
//! the files of the job's table (`copies`), so it only ever sees rows that have been committed there.

mod copies;
mod dynamodb;
mod extract;
mod outcomes;
mod postgres;
mod redshift;
mod sql;

use std::sync::Arc;

use inlay_crawl::{CrawlReport, Options};
use inlay_lake::job::Crawler;
use inlay_lake::job::databases::{DatabaseSource, Target};
use inlay_lake::{Error, Job, Lake, Report, Result};

use self::copies::Table;
use self::dynamodb::Shape;
pub use self::outcomes::add_failures;
use self::postgres::Origin;

/// Runs any job, with the databases at either end of it.
pub fn run(lake: &Lake, job: &Arc<Job>) -> Report {
    if !job.spec.uses_database() {
        return lake.run(job);
    }
    let mut report = Report::default();
    let failure = transfer(lake, job, &mut report).err();
    outcomes::note(lake, job, failure, &mut report);
    report
}

/// An error comes with the end of the job that it belongs to.
fn transfer(lake: &Lake, job: &Arc<Job>, report: &mut Report) -> Result<(), (&'static str, Error)> {
    let (mut origin, mut shape) = (Origin::default(), Shape::default());
    let read = match &job.spec.extract {
        None => Ok(lake.run(job)),
        Some(DatabaseSource::Postgres(source)) => postgres::load(lake, job, source, &mut origin),
        Some(DatabaseSource::Dynamodb(source)) => dynamodb::load(lake, job, &source.table, &mut shape),
    };
    report.add(read.map_err(|error| ("source", error))?);
    let Some(target) = &job.spec.to else { return Ok(()) };
    send(lake, job, target, (&origin, shape), report).map_err(|error| ("target", error))
}

/// Connects to the job's source and target, and changes nothing. Returns each end that fails, with its error.
pub fn probe(job: &Job) -> Vec<(&'static str, Error)> {
    let source = match &job.spec.extract {
        Some(DatabaseSource::Postgres(source)) => postgres::probe_source(source),
        Some(DatabaseSource::Dynamodb(source)) => dynamodb::probe_source(&source.table),
        None => Ok(()),
    };
    let target = match &job.spec.to {
        Some(Target::Postgres(target)) => postgres::begin(&target.connection, "READ WRITE").map(drop),
        Some(Target::Dynamodb(target)) => dynamodb::description(&target.table).map(drop),
        Some(Target::Redshift(_)) | None => Ok(()),
    };
    [("source", source), ("target", target)].into_iter().filter_map(|(end, tried)| Some((end, tried.err()?))).collect()
}

/// Rows sent to where they came from would double those there, or overwrite them.
fn feeds_itself(target: &str) -> Error {
    Error::Permanent(format!(
        "the job also reads its rows from {target}, so nothing was written; name another table in `to`"
    ))
}

/// Runs any crawler, whether of files or of a database.
pub fn crawl(lake: &Lake, crawler: &Crawler, options: Options, report: &mut CrawlReport) -> Result<()> {
    let database = match crawler.spec.from.database().map_err(Error::Usage)? {
        None => return inlay_crawl::crawl(lake, crawler, options, report),
        Some(DatabaseSource::Postgres(source)) => postgres::describe(&source, &crawler.spec.exclude)?,
        Some(DatabaseSource::Dynamodb(source)) => dynamodb::describe(&source.table)?,
    };
    if database.tables.is_empty() {
        report.notices.insert(format!("no table that this role may read was found under {}", database.root));
    }
    inlay_crawl::register(lake, &crawler.spec, database, options.is_dry, report)
}

fn send(lake: &Lake, job: &Job, target: &Target, (origin, shape): (&Origin, Shape), report: &mut Report) -> Result<()> {
    // A table whose files have been lost fails its run, and must not empty its target.
    let is_sound = report.failures.is_empty();
    let look = || Ok(Table::of(lake, &job.table)?.filter(|table| is_sound || !table.files.is_empty()));
    match target {
        Target::Postgres(target) => postgres::send(target, &look, origin, report),
        Target::Dynamodb(target) => {
            if let Some(DatabaseSource::Dynamodb(source)) = &job.spec.extract
                && dynamodb::is_same(&source.table, &target.table)?
            {
                return Err(feeds_itself(&format!("DynamoDB table `{}`", target.table)));
            }
            look()?.map_or(Ok(()), |table| dynamodb::send(&table, &target.table, &shape.after(&job.spec), report))
        }
        Target::Redshift(target) => look()?.map_or(Ok(()), |table| redshift::write_script(&table, target, report)),
    }
}
