//! What every command prints with.

use std::io::Write;

use bytesize::ByteSize;
use chrono::{DateTime, Utc};
use comfy_table::{Table, presets};
use indicatif::HumanCount;
use serde::Serialize;

/// A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) {
    writeln!(std::io::stdout(), "{text}").ok();
}

/// For a line that may hold users' text.
pub fn say(text: &str) {
    print(&printable(text));
}

/// [`say`] on standard error, where `eprintln!` would panic if the reader has gone.
pub fn warn(text: &str) {
    writeln!(std::io::stderr(), "{}", printable(text)).ok();
}

pub fn print_json(value: &impl Serialize) {
    print(&serde_json::to_string(value).unwrap_or_default());
}

/// Keeps users' text from steering the terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && c != '\n' { c.escape_default().collect() } else { String::from(c) })
        .collect()
}

/// At most so many characters, and the `mark` if there were more.
pub fn shortened(text: &str, most: usize, mark: &str) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}{mark}", &text[..cut]))
}

pub fn number(count: u64) -> String {
    HumanCount(count).to_string()
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

pub fn instant(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Rows in aligned columns.
pub fn grid(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>());
    Table::new().load_preset(presets::NOTHING).set_header(header).add_rows(rows).trim_fmt()
}
