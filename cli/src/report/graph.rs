//! A job as a graph: its sources, its steps, and the tables where its rows end.

use inlay_lake::Job;
use inlay_lake::job::databases::{DatabaseSource, EXTRACTS, Target};
use inlay_lake::job::steps::ShortOr;
use inlay_lake::job::{SourceSpec, Sources, Step};
use maud::{Markup, html};
use serde_json::Value;

use super::parts::{more, text};
use crate::output::shortened;

const MOST_SOURCES: usize = 8;
const LONGEST_DETAIL: usize = 120;

pub fn graph(job: &Job) -> Markup {
    html! {
        ol.flow {
            li.stack {
                @for source in sources(job).iter().take(MOST_SOURCES) { (node("source", "from", source)) }
                (more(job.spec.from.0.len(), MOST_SOURCES, ""))
            }
            (chain(job, &job.spec.steps, &job.table))
            @if let Some(target) = &job.spec.to { li { (node("table", "to", &target_name(target))) } }
        }
    }
}

/// No part of a connection is shown.
fn sources(job: &Job) -> Vec<String> {
    let spelled = |source: &SourceSpec| match &job.spec.extract {
        Some(DatabaseSource::Postgres(source)) => format!("PostgreSQL {}", source.table.as_deref().unwrap_or("query")),
        Some(DatabaseSource::Dynamodb(source)) => format!("DynamoDB {}", source.table),
        None if source.pattern() == Some(EXTRACTS) => "a database".into(),
        None => Sources(vec![source.clone()]).to_string(),
    };
    job.spec.from.0.iter().map(spelled).collect()
}

fn target_name(target: &Target) -> String {
    match target {
        Target::Postgres(target) => format!("PostgreSQL {}", target.table),
        Target::Dynamodb(target) => format!("DynamoDB {}", target.table),
        Target::Redshift(target) => format!("Redshift {}", target.table),
    }
}

fn chain(job: &Job, steps: &[Step], table: &str) -> Markup {
    let has_outputs = |step: &Step| step.outputs().next().is_some();
    html! {
        @for step in steps {
            li {
                div.node.step {
                    (label(&step.name(), &detail(step)))
                    @for other in step.references() {
                        @match other {
                            ShortOr::Short(files) => (node("source", "← with", files)),
                            ShortOr::Long(named) => (node("source", "← with table", &named.table)),
                        }
                    }
                    @match step {
                        Step::Sample(sample) => (node("table", "→ table", &sample.table_name(table))),
                        Step::Relationalize(_) => (node("table", "→ tables", &format!("{table}_*"))),
                        _ => {}
                    }
                }
            }
            @if has_outputs(step) {
                li.branches {
                    @for (name, output) in step.outputs() {
                        ol.flow {
                            li { (node("branch", name, output.condition.as_deref().unwrap_or_default())) }
                            (chain(job, &output.steps, &output.table_name(name)))
                        }
                    }
                }
            }
        }
        @if !steps.last().is_some_and(has_outputs) {
            li { (node("table", table, &layout(job, table))) }
        }
    }
}

fn layout(job: &Job, table: &str) -> String {
    let keys: Vec<_> = job.partition_by(table).iter().flatten().map(ToString::to_string).collect();
    let kind = match &job.spec.upsert {
        Some(upsert) => format!("table, one row for each {}", brief(&serde_json::json!(upsert.key))),
        None => "table".into(),
    };
    if keys.is_empty() { kind } else { format!("{kind}, by {}", keys.join(", ")) }
}

fn node(kind: &str, title: &str, detail: &str) -> Markup {
    html! { div.node.(kind) { (label(title, detail)) } }
}

fn label(title: &str, detail: &str) -> Markup {
    html! { b { (text(title)) } @if !detail.is_empty() { code { (text(detail)) } } }
}

/// A step's settings in brief, without those that the graph draws.
fn detail(step: &Step) -> String {
    let tagged = serde_json::to_value(step).unwrap_or_default();
    let mut settings = tagged[step.name()].clone();
    if let Some(entries) = settings.as_object_mut() {
        let is_drawn = |key: &str| match step {
            Step::Route(_) => true,
            Step::SplitRows(_) | Step::SplitFields(_) => key == "into",
            _ => !step.references().is_empty() && key == "with",
        };
        entries.retain(|key, _| !is_drawn(key));
    }
    shortened(&brief(&settings), LONGEST_DETAIL, "…")
}

fn brief(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
    let entry = |(key, value): (&String, &Value)| {
        Some(brief(value)).filter(|value| !value.is_empty()).map(|value| format!("{key}: {value}"))
    };
    match value {
        Value::Null | Value::Bool(false) => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => join(items.iter().map(brief).collect()),
        Value::Object(entries) => join(entries.iter().filter_map(entry).collect()),
        other => other.to_string(),
    }
}
