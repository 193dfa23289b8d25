//! `inlay plan`: what a stack must provide for a jobs file. `make deploy` turns it into rules and permissions.

use inlay_lake::job::{Crawler, OnGone};
use inlay_lake::{Error, Job, Jobs, Lake, Options, Result};
use serde::Serialize;

use crate::Status;
use crate::output::print_json;

#[derive(Serialize)]
struct Plan<'a> {
    lake: &'a str,
    database: Option<&'a str>,
    jobs: Vec<JobPlan<'a>>,
    crawlers: Vec<CrawlerPlan<'a>>,
    /// The Iceberg tables, which need compacting. A name that ends in `*` stands for all that start so.
    compacts: Vec<String>,
}

#[derive(Serialize)]
struct CrawlerPlan<'a> {
    name: &'a str,
    reads: Vec<String>,
    schedule: Option<&'a str>,
    /// Whether it may delete tables.
    deletes: bool,
    tables: Vec<String>,
}

#[derive(Serialize)]
struct JobPlan<'a> {
    name: &'a str,
    function: String,
    /// The prefixes under which an upload starts the job.
    triggers: Vec<String>,
    /// The ARNs of the streams that it reads.
    streams: Vec<&'a str>,
    /// Whether a deletion starts it too.
    removes: bool,
    schedule: Option<&'a str>,
    reads: Vec<String>,
    /// The tables that it looks up, each with its database if that is not the lake's.
    looks_up: Vec<(Option<String>, String)>,
    /// A name that ends in `*` stands for all that start so.
    tables: Vec<String>,
}

pub fn plan(file: &str) -> Result<Status> {
    let mut jobs = Jobs::load(&*inlay_aws::store(), file)?;
    require_s3("the lake", &jobs.lake)?;
    if jobs.all().is_empty() && jobs.crawlers.is_empty() {
        return Err(Error::Usage("there is nothing to deploy: add a job under `jobs`".into()));
    }
    let (store, catalog) = inlay_aws::connect(&jobs.lake, jobs.database.as_deref())?;
    let lake = Lake::new(&jobs.lake, store, catalog, Options::default());
    jobs.locate_tables(&lake)?;
    let crawlers = jobs.crawlers.iter().map(|crawler| plan_crawler(crawler, &lake)).collect::<Result<_>>()?;
    let plans = jobs.all().iter().map(|job| plan_job(job)).collect::<Result<_>>()?;
    let compacts = jobs.all().iter().flat_map(|job| job.iceberg_tables()).collect();
    jobs.all().iter().try_for_each(|job| check_can_follow(job, &jobs))?;
    print_json(&Plan { lake: &jobs.lake, database: jobs.database.as_deref(), jobs: plans, crawlers, compacts });
    Ok(Status::Done)
}

fn plan_job(job: &Job) -> Result<JobPlan<'_>> {
    if job.spec.uses_database() {
        return Err(needs_the_command("job", &job.name));
    }
    let reads = [job.prefixes(), job.reference_prefixes()].concat();
    reads.iter().try_for_each(|prefix| require_s3(&format!("a source of job `{}`", job.name), prefix))?;
    let sources = job.spec.from.tables().map(|source| (source.database.clone(), source.table.clone()));
    let sources = sources.chain(job.schema_table().map(|schema| (schema.database, schema.table)));
    Ok(JobPlan {
        name: &job.name,
        function: job.function().to_string(),
        triggers: if job.is_scheduled() { Vec::new() } else { job.prefixes() },
        streams: job.streams().collect(),
        removes: job.removes(),
        schedule: job.schedule(),
        reads,
        looks_up: sources.chain(job.reference_tables().into_iter().map(|table| (None, table))).collect(),
        tables: job.table_prefixes(),
    })
}

/// An Iceberg table's files are uploaded before its commit, so their events come too early.
fn check_can_follow(job: &Job, jobs: &Jobs) -> Result<()> {
    let is_own = |table: &str| jobs.all().iter().any(|other| other.writes_iceberg(table));
    let mut sources = job.spec.from.tables().filter(|_| !job.is_scheduled());
    match sources.find(|source| source.is_iceberg || (source.database.is_none() && is_own(&source.table))) {
        Some(source) => Err(Error::Usage(format!(
            "job `{}` reads the Iceberg table `{}`, whose commits send no event; give it a `schedule`",
            job.name, source.table
        ))),
        None => Ok(()),
    }
}

fn plan_crawler<'a>(Crawler { name, spec }: &'a Crawler, lake: &Lake) -> Result<CrawlerPlan<'a>> {
    if spec.from.database().map_err(Error::Usage)?.is_some() {
        return Err(needs_the_command("crawler", name));
    }
    let reads = inlay_crawl::prefixes(lake, spec)?;
    reads.iter().try_for_each(|prefix| require_s3(&format!("a source of crawler `{name}`"), prefix))?;
    // Its tables are named after folders that may not exist yet.
    let found = inlay_engine::schema::clean_name(&format!("{}t", spec.prefix));
    let found = format!("{}{}", found.strip_suffix('t').unwrap_or_default(), spec.table.as_deref().unwrap_or("*"));
    let tables = spec.from.0.iter().map(|from| from.table().map_or(found.clone(), |source| source.table.clone()));
    Ok(CrawlerPlan {
        name,
        reads,
        schedule: spec.schedule.as_deref(),
        deletes: spec.on_delete == OnGone::Delete,
        tables: tables.collect(),
    })
}

fn needs_the_command(kind: &str, name: &str) -> Error {
    Error::Usage(format!(
        "{kind} `{name}` uses a database, which only the command can do: move it to a jobs file that you don't deploy"
    ))
}

/// A prefix that ends inside the bucket's name, as a wildcard there would leave it, fits no rule or policy.
fn require_s3(what: &str, prefix: &str) -> Result<()> {
    if prefix.strip_prefix("s3://").is_some_and(|rest| rest.contains('/')) {
        return Ok(());
    }
    Err(Error::Usage(format!("{what} is {prefix}, which a function can't reach: use an s3://BUCKET/ URL")))
}
