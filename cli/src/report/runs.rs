//! A job's batches over time: a chart of them all, and a table of the last few.

use chrono::DateTime;
use indicatif::HumanDuration;
use inlay_lake::history::{Counts, JobHistory, Run};
use maud::{Markup, html};

use super::parts::{grid, percent};
use crate::output::{instant, number, size};

const MOST_BARS: i64 = 48;
const FEWEST_BARS: i64 = 12;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
/// The seconds that one bar may stand for.
const SPANS: [i64; 14] = [1, 5, 15, 60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY, 28 * DAY, 365 * DAY];
const LAST_SHOWN: usize = 5;

pub fn section(history: &JobHistory) -> Markup {
    let runs = &history.runs;
    let row = |run: &Run| {
        let counts = run.counts;
        html! {
            td.time { (instant(run.started)) }
            @for count in [counts.objects, counts.objects_failed, counts.rows_out, counts.rows_rejected, counts.files] {
                td.number { (number(count)) }
            }
            td.number { (size(counts.bytes_in)) }
            td.number { (size(counts.bytes_out)) }
            td.number { (run.milliseconds.map_or("-".into(), |time| format!("{:.2} s", time as f64 / 1000.0))) }
        }
    };
    let numbers = ["Objects", "Failed", "Rows", "Rejected", "Files", "Read", "Written", "Took"];
    html! {
        @if runs.is_empty() { p.quiet { "None were found." } } @else {
            (chart(runs))
            (grid(&["Latest batches"], &numbers, runs.iter().rev().take(LAST_SHOWN).map(row)))
        }
        @if history.is_partial { p.quiet { "Its table has earlier batches, which this page doesn't count." } }
    }
}

fn chart(runs: &[Run]) -> Markup {
    let times = || runs.iter().map(|run| run.started.timestamp());
    let (first, last) = (times().min().unwrap_or_default(), times().max().unwrap_or_default());
    let fits = |span: &i64| last / span - first / span < MOST_BARS;
    let span = SPANS.into_iter().find(fits).unwrap_or((last - first) / (MOST_BARS - 2) + 1);
    let slots = (first / span).min(last / span - FEWEST_BARS + 1)..=last / span;
    let in_slot = |slot| Counts::of(runs.iter().filter(|run| run.started.timestamp() / span == slot));
    let bars: Vec<_> = slots.clone().map(|slot| (slot, in_slot(slot))).collect();
    let top = bars.iter().map(|(_, counts)| counts.rows_out + counts.rows_rejected).max().unwrap_or_default();
    let start = |slot: i64| instant(DateTime::from_timestamp(slot * span, 0).unwrap_or_default());
    let each = HumanDuration(std::time::Duration::from_secs(span as u64));
    html! {
        figure {
            figcaption {
                span { "Rows in each " (each.to_string().trim_start_matches("1 ")) ", from " (number(runs.len() as u64)) @if runs.len() == 1 { " batch" } @else { " batches" } }
                span.legend { i.loaded {} "loaded" i.rejected {} "rejected" i.failed {} "an object failed" }
            }
            div.axis { (number(top)) }
            div.bars role="img" aria-label={ "Rows over time, at most " (number(top)) " in " (each) } {
                @for (slot, Counts { rows_out, rows_rejected, objects_failed, .. }) in bars {
                    div title={ (start(slot)) ": " (number(rows_out)) " loaded, " (number(rows_rejected)) " rejected, " (objects_failed) " failed" } {
                        @if rows_rejected > 0 { i.rejected style={ "height:" (percent(rows_rejected, top)) } {} }
                        @if rows_out > 0 { i.loaded style={ "height:" (percent(rows_out, top)) } {} }
                        @if objects_failed > 0 { i.failed {} }
                    }
                }
            }
            div.axis { span { (start(*slots.start())) } span { (start(slots.end() + 1)) } }
        }
    }
}
