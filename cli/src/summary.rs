//! Prints what a run did, for people or for programs.

use inlay_lake::{Lake, Report};

use crate::Status;
use crate::arguments::Common;
use crate::output::{counted, number, print_json, say, size, warn};

const MOST_FAILURES_SHOWN: usize = 20;

pub fn conclude(report: Report, lake: Lake, common: &Common) -> Status {
    let url = lake.url.clone();
    drop(lake);
    tell(&report, &url, common)
}

pub fn tell(report: &Report, lake: &str, common: &Common) -> Status {
    if common.json {
        print_json(report);
    } else {
        summary(report, lake).iter().for_each(|line| say(line));
    }
    for failure in report.failures.iter().take(MOST_FAILURES_SHOWN) {
        let advice = if failure.retryable { " (running again may help)" } else { "" };
        warn(&format!("failed: {}: {}{advice}", failure.source, failure.message));
    }
    if let Some(more @ 1..) = report.failures.len().checked_sub(MOST_FAILURES_SHOWN) {
        warn(&format!("failed: {more} more; --json lists them all"));
    }
    match (report.failures.len(), report.rows_rejected) {
        (1.., _) => Status::Failed,
        (0, 1..) => Status::DoneWithRejects,
        (0, 0) => Status::Done,
    }
}

fn summary(report: &Report, lake: &str) -> Vec<String> {
    let mut lines = Vec::new();
    if report.objects > 0 {
        let places: Vec<_> = report.tables.iter().map(|table| format!("`{table}`")).collect();
        let into = if places.is_empty() { String::new() } else { format!(" into {} in {lake}", places.join(", ")) };
        lines.push(format!(
            "Loaded {} from {}{into}",
            counted(report.rows_out, "row"),
            counted(report.objects, "object")
        ));
        lines.push(format!(
            "  {} in, {} out in {}",
            size(report.bytes_in),
            size(report.bytes_out),
            counted(report.files, "file")
        ));
    } else if report.files_rewritten + report.rows_replaced == 0 {
        lines.push(if report.failures.is_empty() { "Nothing to load" } else { "Nothing was loaded" }.to_owned());
    }
    let rejects_advice = format!("rejected; see `inlay rejects {lake}`");
    let details = [
        (report.skipped, "object", "skipped: loaded before, ignored or gone"),
        (report.rows_rejected, "row", &rejects_advice),
        (report.rows_removed, "row", "removed by steps"),
        (report.rows_replaced, "earlier row", "taken out, because the source changed or is gone"),
        (report.rows_sent, "row", "sent to a database"),
        (report.files_rewritten, "earlier file", "rewritten with a new type"),
        (report.objects_reloaded, "earlier object", "read again, to keep its text as written"),
        (report.rows_canonical, "earlier row", "left in a canonical spelling, because the source is gone"),
    ];
    lines.extend(
        details
            .iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, noun, what)| format!("  {} {what}", counted(*count, noun))),
    );
    lines.extend(report.notices.iter().map(|notice| format!("notice: {notice}")));
    lines.extend(report.tallies.iter().map(|(notice, rows)| format!("notice: {notice}: {}", number(*rows))));
    lines
}
