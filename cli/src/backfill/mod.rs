//! `inlay run --on-aws`: starts the stack's state machine on each job's sources, and follows it.

mod machine;
mod results;

use std::num::NonZeroU16;

use clap::Args;
use inlay_lake::job::resolve_file;
use inlay_lake::{Error, Job, Lake, Report, Result};
use serde_json::json;

use self::machine::Machine;
use crate::Status;
use crate::arguments::Common;
use crate::connect::chosen;
use crate::stack::Stack;
use crate::summary::conclude;

#[derive(Args)]
#[group(id = "backfill")]
pub struct Arguments {
    /// Load on the deployed stack's functions, and follow them; run it again to resume
    #[arg(long, conflicts_with = "watch")]
    pub on_aws: bool,
    /// The stack that `make deploy` made
    #[arg(long, value_name = "NAME", default_value = "inlay", requires = "on_aws")]
    stack: String,
    /// How many instances of a function may work on the backfill at once
    #[arg(long, value_name = "N", default_value = "40", requires = "on_aws")]
    concurrency: NonZeroU16,
}

pub fn run(file: &str, only: Option<&str>, arguments: &Arguments, common: &Common) -> Result<Status> {
    let (jobs, lake) = common.jobs(file)?;
    let (jobs, mut report) = (chosen(&jobs, only, None)?, Report::default());
    if let Some(job) = jobs.iter().find(|job| job.spec.uses_database()) {
        return Err(Error::Usage(format!(
            "job `{}` uses a database, which no function can; run it without --on-aws",
            job.name
        )));
    }
    let name = &arguments.stack;
    let redeploy = |problem: &str| Error::Usage(format!("{problem}; run `make deploy JOBS={file} STACK={name}`"));
    let stack = Stack::find(name)?.ok_or_else(|| redeploy(&format!("there is no stack `{name}` in this region")))?;
    if !is_deployed(&lake, file, &stack)? {
        return Err(redeploy(&format!("stack `{name}` runs other jobs than those in {file}")));
    }
    let output =
        |key: &str| stack.output(key).ok_or_else(|| redeploy(&format!("stack `{name}` has no output `{key}`")));
    // Each job waits for those whose tables it reads.
    for job in jobs {
        if job.has_scope_all() || job.has_streams() {
            report.notice(format!("job `{}` doesn't load objects one by one, so it was left out", job.name));
            continue;
        }
        let (machine, function) =
            (Machine::new(output("Backfill")?), output(&format!("{:?}Function", job.function()))?);
        for place in outermost_prefixes(&job) {
            let (bucket, prefix) = place.trim_start_matches("s3://").split_once('/').unwrap_or_default();
            let work = json!({"function": function, "job": job.name, "bucket": bucket, "prefix": prefix});
            let outcome =
                machine.start_or_find(work, arguments.concurrency.get()).and_then(|run| machine.follow(&run, &place));
            match outcome.and_then(|output| results::add_up(&lake, &output, &place)) {
                Ok(loaded) => report.add(loaded),
                Err(error) => report.fail(&place, &error),
            }
        }
    }
    if !report.unfinished.is_empty() {
        report.notice(format!("{} large object(s) are still being loaded by the sweep", report.unfinished.len()));
    }
    Ok(conclude(report, lake, common))
}

fn is_deployed(lake: &Lake, file: &str, stack: &Stack) -> Result<bool> {
    let Some(deployed) = stack.output("Jobs") else { return Ok(false) };
    let contents = |url: &str| Ok::<_, Error>(lake.store.get(url)?.map(|(contents, _)| contents));
    Ok(contents(deployed)? == contents(&resolve_file(file)?.1)?)
}

fn outermost_prefixes(job: &Job) -> Vec<String> {
    let mut prefixes = job.prefixes();
    prefixes.sort();
    prefixes.dedup_by(|inner, outer| inner.starts_with(&*outer));
    prefixes
}
