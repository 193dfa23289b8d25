//! `inlay status`: how each job stands, or what became of one object.

mod fate;

use std::num::NonZeroUsize;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use clap::Args;
use indicatif::HumanDuration;
use inlay_lake::history::{Counts, JobHistory, Run};
use inlay_lake::{Job, Lake, Result};
use serde_json::{Value, json};

use self::fate::print_fate;
use crate::Status;
use crate::arguments::Common;
use crate::output::{grid, number, print, print_json, say};

const MOST_SHOWN: usize = 5;

#[derive(Args)]
pub struct Arguments {
    /// A jobs file, or a lake
    #[arg(value_name = "JOBS_OR_LAKE")]
    place: String,
    /// Say what became of this file or s3:// object
    object: Option<String>,
    /// How many of each table's newest batches to read
    #[arg(long, value_name = "N", default_value = "200", conflicts_with = "object")]
    batches: NonZeroUsize,
}

pub fn histories(lake: &Lake, jobs: &[Arc<Job>], batches: NonZeroUsize) -> Result<Vec<JobHistory>> {
    let mut histories = lake.history(jobs, batches.get())?;
    inlay_databases::add_failures(lake, !jobs.is_empty(), &mut histories)?;
    Ok(histories)
}

pub fn status(arguments: &Arguments, common: &Common) -> Result<Status> {
    let (lake, jobs) = common.jobs_or_lake(&arguments.place)?;
    if let Some(object) = &arguments.object {
        return print_fate(&lake, &jobs, object, common).map(|()| Status::Done);
    }
    let histories = histories(&lake, &jobs, arguments.batches)?;
    if common.json {
        print_json(&json!({"lake": lake.url, "jobs": histories.iter().map(job_json).collect::<Value>()}));
    } else if histories.is_empty() {
        say(&format!("Nothing has been loaded into {}", lake.url));
    } else {
        print_jobs(&histories, arguments.batches.get());
    }
    Ok(Status::Done)
}

/// The worst that is true of a job, in a word.
pub fn state(history: &JobHistory) -> &'static str {
    match history {
        _ if !history.failures.is_empty() => "failing",
        JobHistory { abandoned: 1.., .. } => "interrupted",
        JobHistory { running: 1.., .. } => "running",
        _ if history.runs.is_empty() => "idle",
        JobHistory { objects_with_rejects: 1.., .. } => "rejecting",
        _ => "ok",
    }
}

fn loads(history: &JobHistory) -> impl DoubleEndedIterator<Item = &Run> {
    history.runs.iter().filter(|run| run.counts.objects > 0)
}

pub fn last_load(history: &JobHistory) -> Option<DateTime<Utc>> {
    loads(history).next_back().map(|run| run.started)
}

fn newest_upload(history: &JobHistory) -> Option<DateTime<Utc>> {
    loads(history).filter_map(|run| run.newest_upload).max()
}

fn ago(time: Option<DateTime<Utc>>) -> String {
    time.map_or("-".into(), |time| format!("{} ago", HumanDuration((Utc::now() - time).to_std().unwrap_or_default())))
}

fn job_json(history: &JobHistory) -> Value {
    json!({
        "name": history.name,
        "table": history.table,
        "state": state(history),
        "last_load": last_load(history),
        "seconds_since_last_load": last_load(history).map(|time| (Utc::now() - time).num_seconds()),
        "newest_upload": newest_upload(history),
        "since": history.runs.first().map(|run| run.started),
        "has_earlier_batches": history.is_partial,
        "batches": history.runs.len(),
        "batches_running": history.running,
        "batches_abandoned": history.abandoned,
        "objects_with_rejects": history.objects_with_rejects,
        "counts": Counts::of(&history.runs),
        "failures": history.failures,
    })
}

fn print_jobs(histories: &[JobHistory], most: usize) {
    let row = |history: &JobHistory| {
        let Counts { objects, rows_out, rows_rejected, .. } = Counts::of(&history.runs);
        let counts = [history.runs.len() as u64, objects, rows_out, rows_rejected, history.failures.len() as u64];
        let words = [history.name.clone(), state(history).into(), ago(last_load(history)), ago(newest_upload(history))];
        words.into_iter().chain(counts.map(number)).collect()
    };
    let header = ["job", "state", "last load", "newest upload", "batches", "objects", "rows", "rejected", "failed"];
    print(&grid(&header, histories.iter().map(row)));
    for history in histories {
        let mut lines: Vec<_> = (history.failures.iter().take(MOST_SHOWN))
            .map(|failure| format!("failed {}: {}: {}", ago(Some(failure.at)), failure.source, failure.message))
            .collect();
        if history.failures.len() > MOST_SHOWN {
            lines.push(format!("{} more failed; --json lists them all", history.failures.len() - MOST_SHOWN));
        }
        if history.abandoned > 0 {
            lines.push(format!("{} run(s) died; `inlay sweep` finishes their work", history.abandoned));
        }
        if history.is_partial {
            lines.push(format!("only its table's newest {most} batches were read; --batches reads more"));
        }
        if !lines.is_empty() {
            say(&format!("\n{}:\n  {}", history.name, lines.join("\n  ")));
        }
    }
}
