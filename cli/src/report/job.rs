//! One job's section of the page.

use inlay_lake::admin::RejectGroup;
use inlay_lake::history::JobHistory;
use maud::{Markup, html};

use super::parts::{badge, more, text};
use super::{graph, runs};
use crate::output::{instant, number};
use crate::status;

const MOST_SHOWN: usize = 8;

pub fn section(history: &JobHistory, rejects: &[RejectGroup], hides_records: bool) -> Markup {
    html! {
        h2 { span.kind { "Job" } " " (text(&history.name)) " " (badge(status::state(history))) }
        @if let Some(job) = &history.job { (graph::graph(job)) }
        h3 { "Runs" }
        (runs::section(history))
        @if !history.failures.is_empty() {
            h3 { "Objects that failed" }
            ul.cases {
                @for failure in history.failures.iter().take(MOST_SHOWN) {
                    li.bad {
                        p { (text(&failure.message)) }
                        p.quiet { code { (text(&failure.source)) } " at " (instant(failure.at)) }
                    }
                }
            }
            (more(history.failures.len(), MOST_SHOWN, "Run inlay rejects for all."))
        }
        @if !rejects.is_empty() {
            h3 { "Rejects" }
            p.quiet {
                "A sample of the newest, by reason."
                @if hides_records { " The records are left out, because a job masks values that they may hold." }
            }
            ul.cases { @for group in rejects.iter().take(MOST_SHOWN) { (reject(group, hides_records)) } }
            (more(rejects.len(), MOST_SHOWN, "Run inlay rejects for all."))
        }
    }
}

fn reject(group: &RejectGroup, hides_records: bool) -> Markup {
    html! {
        li.warn {
            p {
                b { (number(group.count)) " × " }
                @if let Some(column) = &group.column { code { (text(column)) } ": " }
                (text(&group.reason))
            }
            @for example in &group.examples {
                p.quiet { code { (text(&example.source)) } ", line " (example.reject.line) }
                @if let Some(record) = example.reject.record.as_ref().filter(|_| !hides_records) { pre { (text(record)) } }
            }
        }
    }
}
