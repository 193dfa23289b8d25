//! `inlay check`: finds the mistakes in a jobs file, and shows what its jobs would make of a sample.

use std::sync::Arc;

use inlay_engine::schema::{Column, Schema};
use inlay_lake::job::{JobSpec, Sources, resolve_source};
use inlay_lake::store::Object;
use inlay_lake::{Error, Job, Jobs, Lake, Result};
use inlay_transform::preview::{self, Preview, Stage, TablePreview};
use serde_json::{Value, json};

use crate::Status;
use crate::arguments::Common;
use crate::connect::chosen;
use crate::output::{counted, grid, print, print_json, say, shortened};

const WIDEST_VALUE: usize = 40;

pub fn check(file: &str, sample: Option<&str>, only: Option<&str>, common: &Common) -> Result<Status> {
    let (jobs, lake) = common.jobs(file)?;
    let mut jobs = chosen(&jobs, only, None)?;
    let mistakes: Vec<String> =
        jobs.iter().filter_map(|job| Some(format!("{file}: {}", preview::check(&lake, job).err()?))).collect();
    if !mistakes.is_empty() {
        return Err(Error::Usage(mistakes.join("\n")));
    }
    let Some(sample) = sample else {
        print_outlines(&jobs, common);
        return Ok(Status::Done);
    };
    let sample = find_sample(&lake, sample)?;
    if jobs.iter().any(|job| job.matches(&sample.url)) {
        jobs.retain(|job| job.matches(&sample.url));
    }
    let previews = jobs.iter().map(|job| preview::preview(&lake, job, &sample)).collect::<Result<Vec<_>>>()?;
    if common.json {
        let jobs: Vec<_> = jobs.iter().zip(&previews).map(|(job, preview)| preview_json(job, preview)).collect();
        print_json(&json!({"sample": sample.url, "jobs": jobs}));
    } else {
        jobs.iter().zip(&previews).for_each(|(job, preview)| print_preview(job, &sample, preview));
    }
    Ok(if previews.iter().any(|preview| preview.counts.rows_rejected > 0) {
        Status::DoneWithRejects
    } else {
        Status::Done
    })
}

pub fn print_schema() -> Status {
    print(&format!("{:#}", Jobs::json_schema()));
    Status::Done
}

/// A folder or a glob stands for its first object.
pub fn find_sample(lake: &Lake, place: &str) -> Result<Object> {
    let spec = JobSpec { from: Sources::files(resolve_source("", place)?), ..JobSpec::default() };
    let (objects, _) = lake.list_sources(&Job::new("sample", spec)?)?;
    objects.into_iter().next().ok_or_else(|| Error::Usage(format!("no file matches {place}")))
}

fn print_outlines(jobs: &[Arc<Job>], common: &Common) {
    if common.json {
        let outline = |job: &Arc<Job>| json!({"name": job.name, "function": job.function().to_string(), "tables": job.table_prefixes()});
        return print_json(&json!({"jobs": jobs.iter().map(outline).collect::<Vec<_>>()}));
    }
    let row = |job: &Arc<Job>| {
        let steps: Vec<_> = job.spec.steps.iter().map(|step| step.name()).collect();
        vec![job.name.clone(), job.function().to_string(), steps.join(", "), job.table_prefixes().join(", ")]
    };
    print(&grid(&["job", "function", "steps", "tables"], jobs.iter().map(row)));
    print("\nNo mistakes found. Name a sample file to see its columns after each step.");
}

fn label(stage: &Stage) -> String {
    if stage.labels.is_empty() { "source".to_owned() } else { stage.labels.join(", ") }
}

fn preview_json(job: &Job, Preview { stages, tables, counts, first_rejects }: &Preview) -> Value {
    let columns = |columns: &Schema| -> Value {
        columns.iter().map(|column| json!({"name": column.name, "type": column.ty.to_string()})).collect()
    };
    let stage = |stage: &Stage| json!({"step": label(stage), "rows": stage.rows, "columns": columns(&stage.columns)});
    let table = |(name, table): (&String, &TablePreview)| {
        json!({
            "name": name,
            "rows": table.rows,
            "partitions": table.partitions,
            "columns": columns(&table.columns),
            "first_rows": table.first_rows,
        })
    };
    json!({
        "name": job.name,
        "rows_in": counts.rows_in,
        "rows_out": tables.values().map(|table| table.rows).sum::<u64>(),
        "rows_rejected": counts.rows_rejected,
        "rows_removed": counts.rows_removed,
        "steps": stages.iter().map(stage).collect::<Value>(),
        "tables": tables.iter().map(table).collect::<Value>(),
        "first_rejects": first_rejects,
        "notices": counts.notices,
        "tallies": counts.tallies,
    })
}

fn print_preview(job: &Job, sample: &Object, Preview { stages, tables, counts, first_rejects }: &Preview) {
    say(&format!("Job `{}` on {}", job.name, sample.url));
    for (at, stage) in stages.iter().enumerate() {
        let described: Vec<_> = stage.columns.iter().map(describe).collect();
        let is_same = at > 0 && stages[at - 1].columns.iter().map(describe).eq(described.iter().cloned());
        say(&format!(
            "\n{}: {}{}",
            label(stage),
            counted(stage.rows, "row"),
            if is_same { ", same columns" } else { "" }
        ));
        described.iter().filter(|_| !is_same).for_each(|column| say(&format!("  {column}")));
    }
    for (name, table) in tables {
        let keys: Vec<_> = job.partition_by(name).into_iter().flatten().map(|key| key.name).collect();
        let partitions = format!(" in {} by {}", counted(table.partitions as u64, "partition"), keys.join(", "));
        say(&format!(
            "\nTable `{name}`: {}{}",
            counted(table.rows, "row"),
            if keys.is_empty() { "" } else { &partitions }
        ));
        let names: Vec<&str> = table.columns.iter().map(|column| column.name.as_str()).collect();
        let cell = |value: &str| shortened(&value.replace('\n', "\\n"), WIDEST_VALUE, "...");
        let cells = |row: &preview::ShownRow| {
            names.iter().map(|name| cell(row.get(*name).map_or("NULL", String::as_str))).collect()
        };
        print(&grid(&names, table.first_rows.iter().map(cells)));
    }
    say(&format!(
        "\n{} read: {} rejected, {} removed by steps",
        counted(counts.rows_in, "record"),
        counts.rows_rejected,
        counts.rows_removed
    ));
    for reject in first_rejects {
        let column = reject.column.as_ref().map_or(String::new(), |column| format!(", column `{column}`"));
        say(&format!("  line {}{column}: {}", reject.line, reject.reason));
    }
    counts.notices.iter().for_each(|notice| say(&format!("notice: {notice}")));
    counts.tallies.iter().for_each(|(notice, rows)| say(&format!("notice: {notice}: {rows}")));
}

fn describe(column: &Column) -> String {
    format!("{} {}", column.name, column.ty)
}
