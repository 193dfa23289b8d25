//! The pieces that every section of the page is made of.

use maud::{Markup, html};

use crate::output::{number, printable, shortened};

const LONGEST_TEXT: usize = 400;

/// Users' text, cut short, and kept from turning the direction of what surrounds it.
pub fn text(text: &str) -> Markup {
    html! { bdi dir="ltr" { (printable(&shortened(text, LONGEST_TEXT, "…"))) } }
}

/// Small amounts keep two significant digits.
pub fn dollars(amount: f64) -> String {
    let decimals = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 8.0) } else { 2.0 };
    format!("${:.*}", decimals as usize, amount.abs())
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

pub fn tile(label: &str, value: &str, tone: &str) -> Markup {
    html! { div { dt { (label) } dd class=(tone) { (value) } } }
}

pub fn badge(state: &str) -> Markup {
    html! { span.badge.(state) { (state) } }
}

/// A table whose last columns are numbers. On a narrow screen each cell gets its column's name from a variable.
pub fn grid(words: &[&'static str], numbers: &[&'static str], rows: impl Iterator<Item = Markup>) -> Markup {
    let names: String = words.iter().chain(numbers).zip(1..).map(|(name, at)| format!("--c{at}:'{name}';")).collect();
    html! {
        div.scrolls {
            table style=(names) {
                thead { tr { @for name in words { th { (name) } } @for name in numbers { th.number { (name) } } } }
                tbody { @for row in rows { tr { (row) } } }
            }
        }
    }
}

/// Says what a list leaves out.
pub fn more(all: usize, shown: usize, advice: &str) -> Markup {
    html! { @if all > shown { p.quiet { "And " (number((all - shown) as u64)) " more. " (advice) } } }
}
