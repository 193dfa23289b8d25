//! `inlay report`: one HTML page about a lake. It loads nothing, runs no script, and its size follows the number of
//! jobs and tables, not that of batches, partitions or rejects.

mod cost;
mod graph;
mod job;
mod parts;
mod runs;
mod table;

use std::num::NonZeroUsize;

use clap::Args;
use inlay_lake::history::{Counts, JobHistory, TableHistory};
use inlay_lake::job::{Sources, Step};
use inlay_lake::{Error, Job, Lake, Result};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::parts::{badge, dollars, grid, text, tile};
use crate::arguments::Common;
use crate::output::{instant, number, print_json, say, size};
use crate::{Status, status};

/// A second guard, after escaping.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

#[derive(Args)]
pub struct Arguments {
    /// A jobs file, or a lake
    #[arg(value_name = "JOBS_OR_LAKE")]
    place: String,
    /// Where to write the page
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    output: String,
    /// How many of each table's newest batches to read
    #[arg(long, value_name = "N", default_value = "2000")]
    batches: NonZeroUsize,
}

pub fn report(arguments: &Arguments, common: &Common) -> Result<Status> {
    if [".yaml", ".yml"].iter().any(|ending| arguments.output.ends_with(ending)) {
        return Err(Error::Usage(format!("--output names the page to write, and {} is a jobs file", arguments.output)));
    }
    let (lake, jobs) = common.jobs_or_lake(&arguments.place)?;
    let histories = status::histories(&lake, &jobs, arguments.batches)?;
    let mut names = std::collections::BTreeSet::new();
    names.extend(histories.iter().flat_map(|history| history.tables.iter().chain([&history.table])));
    let tables = lake.store.try_each(names, |name| lake.table_history(name))?;
    let page = page(&lake, &histories, &Vec::from_iter(tables.into_iter().flatten()))?;
    let output = &arguments.output;
    std::fs::write(output, page.0).map_err(|error| Error::Permanent(format!("could not write {output}: {error}")))?;
    if common.json {
        print_json(&serde_json::json!({"report": output}));
    } else {
        say(&format!("Wrote {output}"));
    }
    Ok(Status::Done)
}

fn page(lake: &Lake, histories: &[JobHistory], tables: &[TableHistory]) -> Result<Markup> {
    let counts = Counts::of(histories.iter().flat_map(|history| &history.runs));
    let failed = histories.iter().map(|history| history.failures.len() as u64).sum();
    let stored = tables.iter().map(|table| table.size().bytes).sum();
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Inlay: " (lake.url) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { "Inlay report" }
                    p.quiet { code { (text(&lake.url)) } " at " (instant(lake.store.now())) ". Times are UTC." }
                }
                main {
                    dl.tiles {
                        (tile("Rows loaded", &number(counts.rows_out), ""))
                        (tile("Objects loaded", &number(counts.objects), ""))
                        (tile("Rows rejected", &number(counts.rows_rejected), if counts.rows_rejected > 0 { "warn" } else { "" }))
                        (tile("Objects failing", &number(failed), if failed > 0 { "bad" } else { "" }))
                        (tile("Stored", &size(stored), ""))
                        (tile("Cost of these loads", &dollars(histories.iter().map(cost::of_job).sum()), ""))
                    }
                    section #jobs { h2 { "Jobs" } (overview(histories)) }
                    @for (index, history) in histories.iter().enumerate() {
                        section #{ "job-" (index) } {
                            (job::section(history, &lake.recent_rejects(history)?, may_be_masked(history, histories, lake)))
                        }
                    }
                    @for table in tables { section { (table::section(table)) } }
                    section #cost { (cost::section(histories, stored)) }
                }
            }
        }
    })
}

fn overview(histories: &[JobHistory]) -> Markup {
    let row = |(index, history): (usize, &JobHistory)| {
        let counts = Counts::of(&history.runs);
        html! {
            td { a href={ "#job-" (index) } { (text(&history.name)) } }
            td { (badge(status::state(history))) }
            td.time { (status::last_load(history).map_or("-".into(), instant)) }
            @for count in [counts.objects, counts.rows_out, counts.rows_rejected, history.failures.len() as u64] {
                td.number { (number(count)) }
            }
        }
    };
    let numbers = ["Objects", "Rows", "Rejected", "Failing"];
    html! {
        @if histories.is_empty() { p.quiet { "Nothing has been loaded." } }
        @else { (grid(&["Job", "State", "Last load"], &numbers, histories.iter().enumerate().map(row))) }
    }
}

/// Whether the job's records may hold what some job masks: its own mask may be newer than its rejects, and another
/// job may mask the same source, or a table that this one feeds.
fn may_be_masked(history: &JobHistory, all: &[JobHistory], lake: &Lake) -> bool {
    let Some(job) = &history.job else { return true };
    let reads = |job: &Job| {
        // A stream has a name, and no prefix.
        let names = job.spec.from.0.iter().map(|source| Sources(vec![source.clone()]).to_string());
        [job.prefixes(), job.reference_prefixes(), names.collect()].concat()
    };
    let is_related = |other: &Job| {
        let overlaps = |theirs: &String| {
            theirs.starts_with(&lake.url)
                || reads(job).iter().any(|own| own.starts_with(theirs) || theirs.starts_with(own))
        };
        other.table == job.table || !other.reference_tables().is_empty() || reads(other).iter().any(overlaps)
    };
    let mut jobs = all.iter().filter_map(|history| history.job.as_deref());
    jobs.any(|other| other.spec.steps.iter().any(Step::masks) && is_related(other))
}
