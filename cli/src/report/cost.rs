//! An estimate of what the batches cost on AWS, at the list prices of us-east-1 and without the free tier.

use inlay_lake::history::{Counts, FunctionSize, JobHistory, Run};
use maud::{Markup, html};

use super::parts::{dollars, grid, text};
use crate::output::{number, size};

const GB_SECOND_X86: f64 = 0.000_016_666_7;
const GB_SECOND_ARM: f64 = 0.000_013_333_4;
const INVOCATION: f64 = 0.20 / 1e6;
const S3_WRITE: f64 = 0.005 / 1e3;
const S3_READ: f64 = 0.0004 / 1e3;
const GLUE_REQUEST: f64 = 1.0 / 1e6;
/// One EventBridge event, and the three SQS requests that send, receive and delete it.
const UPLOAD_EVENT: f64 = (1.0 + 3.0 * 0.40) / 1e6;
const GB_MONTH: f64 = 0.023;

// Requests, as docs/cost.md counts them.
const BATCH_WRITES: f64 = 3.0;
const BATCH_READS: f64 = 3.0;
const BATCH_GLUE_REQUESTS: f64 = 2.0;
const OBJECT_WRITES: f64 = 1.0;
const OBJECT_READS: f64 = 3.0;
const FILE_WRITES: f64 = 2.0;

const MEGABYTES_PER_THREAD: usize = 1769;
const LONGEST_INVOCATION_MILLISECONDS: u64 = 900_000;

/// Lambda, S3 requests, and Glue with the events.
fn of_run(run: &Run) -> [f64; 3] {
    let stand_in = FunctionSize { megabytes: run.threads * MEGABYTES_PER_THREAD, is_arm: false };
    let FunctionSize { megabytes, is_arm } = run.function.unwrap_or(stand_in);
    // A batch that another function finished has lasted longer than it was billed.
    let most = if run.function.is_some() { LONGEST_INVOCATION_MILLISECONDS } else { u64::MAX };
    let gb_seconds = megabytes as f64 / 1024.0 * run.milliseconds.unwrap_or_default().min(most) as f64 / 1000.0;
    let Counts { objects, objects_failed, files, .. } = run.counts;
    let (objects, files) = ((objects + objects_failed) as f64, files as f64);
    [
        gb_seconds * if is_arm { GB_SECOND_ARM } else { GB_SECOND_X86 } + INVOCATION,
        (BATCH_WRITES + OBJECT_WRITES * objects + FILE_WRITES * files) * S3_WRITE
            + (BATCH_READS + OBJECT_READS * objects) * S3_READ,
        BATCH_GLUE_REQUESTS * GLUE_REQUEST + objects * UPLOAD_EVENT,
    ]
}

fn parts(history: &JobHistory) -> [f64; 3] {
    history.runs.iter().map(of_run).fold([0.0; 3], |sum, parts| std::array::from_fn(|at| sum[at] + parts[at]))
}

pub fn of_job(history: &JobHistory) -> f64 {
    parts(history).iter().sum()
}

pub fn section(histories: &[JobHistory], stored_bytes: u64) -> Markup {
    let row = |history: &JobHistory| {
        html! {
            td { (text(&history.name)) }
            td.number { (number(history.runs.len() as u64)) }
            td.number { (size(Counts::of(&history.runs).bytes_in)) }
            @for part in parts(history) { td.number { (dollars(part)) } }
            td.number { b { (dollars(of_job(history))) } }
        }
    };
    let numbers = ["Batches", "Read", "Lambda", "S3 requests", "Glue and events", "Total"];
    let by_command = histories.iter().flat_map(|history| &history.runs).any(|run| run.function.is_none());
    html! {
        h2 { "Cost at list prices" }
        (grid(&["Job"], &numbers, histories.iter().map(row)))
        p {
            "Keeping the tables' " (size(stored_bytes)) " in S3 Standard costs "
            b { (dollars(stored_bytes as f64 / f64::from(1 << 30) * GB_MONTH)) } " a month."
        }
        p.quiet {
            "This is an estimate, not a bill. It takes the prices of us-east-1 without the free tier, each batch's time and "
            "memory, and the usual requests for its objects and files. It leaves out start-up, repeated events, sweeps and CloudWatch."
            @if by_command { " A batch that the command ran is priced as a function that took as long, with 1,769 MB for each thread." }
        }
    }
}
