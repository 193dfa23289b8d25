//! One table's section of the page: its partitions' sizes, and the changes of its columns.

use inlay_lake::history::{SchemaChange, Size, TableHistory};
use maud::{Markup, html};

use super::parts::{percent, text};
use crate::output::{counted, instant, number, size};

const LARGEST_SHOWN: usize = 8;
/// The upper ends of the classes of size.
const CLASSES: [(u64, &str); 6] = [
    (100_000, "under 100 kB"),
    (1_000_000, "100 kB to 1 MB"),
    (10_000_000, "1 to 10 MB"),
    (100_000_000, "10 to 100 MB"),
    (1_000_000_000, "100 MB to 1 GB"),
    (u64::MAX, "over 1 GB"),
];

pub fn section(table: &TableHistory) -> Markup {
    let Size { bytes, files } = table.size();
    html! {
        h2 { span.kind { "Table" } " " (text(&table.name)) }
        p.quiet {
            (size(bytes)) " in " (counted(files, "file")) ", " (counted(table.columns as u64, "column")) ", "
            @if table.keys.is_empty() { "not partitioned" } @else {
                (counted(table.partitions.len() as u64, "partition")) " by " code { (text(&table.keys.join(", "))) }
            }
        }
        div.halves {
            @if !table.keys.is_empty() { div { (partitions(&table.partitions)) } }
            div {
                h3 { "Schema changes" }
                @if table.changes.is_empty() { p.quiet { "None are recorded." } }
                ol.changes { @for one in table.changes.iter().rev() { (change(one)) } }
            }
        }
    }
}

fn partitions(partitions: &[(String, Size)]) -> Markup {
    let largest = partitions.first().map_or(0, |(_, size)| size.bytes);
    let mut counts = [0; CLASSES.len()];
    for (_, Size { bytes, .. }) in partitions {
        counts[CLASSES.partition_point(|(end, _)| end <= bytes).min(CLASSES.len() - 1)] += 1;
    }
    html! {
        h3 { "Largest partitions" }
        ul.meters {
            @for (folder, Size { bytes, files }) in partitions.iter().take(LARGEST_SHOWN) {
                (meter(html! { code { (text(folder)) } }, &format!("{} in {}", size(*bytes), counted(*files, "file")), *bytes, largest))
            }
        }
        @if partitions.len() > LARGEST_SHOWN {
            h3 { "All partitions, by size" }
            ul.meters {
                @for ((_, class), count) in CLASSES.iter().zip(counts).filter(|(_, count)| *count > 0) {
                    (meter(html! { (class) }, &number(count), count, partitions.len() as u64))
                }
            }
        }
    }
}

fn meter(label: Markup, value: &str, part: u64, whole: u64) -> Markup {
    html! { li { span { (label) } span.number { (value) } i style={ "width:" (percent(part, whole)) } {} } }
}

fn change(change: &SchemaChange) -> Markup {
    html! {
        li {
            p.quiet { (instant(change.at)) @if change.is_first { ", created with" } }
            p {
                @for column in &change.columns {
                    code.chip.retyped[column.from.is_some()] {
                        @if column.from.is_none() && !change.is_first { "+ " }
                        b { (text(&column.path)) } " "
                        @if let Some(from) = &column.from { (from) " → " }
                        (column.to)
                    }
                    " "
                }
                @if change.unlisted > 0 { span.quiet { "and " (number(change.unlisted as u64)) " more" } }
            }
        }
    }
}
