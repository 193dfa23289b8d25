//! Writes YAML laid out for a person to edit, in which any text reads back as the same text.

use std::io::{ErrorKind, Write};

use inlay_lake::{Error, Result};
use serde_json::{Map, Value};

/// A longer list or mapping takes a line for each item.
const LONGEST_INLINE: usize = 80;
/// What some YAML readers take for a boolean, a null or a number.
const RESERVED_WORDS: [&str; 12] =
    ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf", "infinity"];

pub fn document(entries: &Map<String, Value>) -> String {
    mapping(entries, 0).into_iter().map(|line| line + "\n").collect()
}

pub fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(|c| !is_printable(c), " "))
}

fn mapping(entries: &Map<String, Value>, depth: usize) -> Vec<String> {
    let entry = |(key, value): (&String, &Value)| {
        // The file, its jobs and their steps are never squeezed into one line.
        let is_outline = (depth < 2 && value.is_object()) || key == "steps";
        let key = scalar(key);
        let (head, body) = match value {
            Value::String(text) if suits_a_block(text) => (" |-".into(), text.lines().map(str::to_owned).collect()),
            _ if fits_a_line(value) && !is_outline => (format!(" {}", inline(value)), Vec::new()),
            Value::Object(entries) if !entries.is_empty() => (String::new(), mapping(entries, depth + 1)),
            Value::Array(items) if !items.is_empty() => (String::new(), list(items, depth + 1)),
            _ => (format!(" {}", inline(value)), Vec::new()),
        };
        std::iter::once(format!("{key}:{head}")).chain(body.into_iter().map(|line| format!("  {line}")))
    };
    entries.iter().flat_map(entry).collect()
}

fn list(items: &[Value], depth: usize) -> Vec<String> {
    let item = |item: &Value| {
        let lines = match item {
            Value::Object(entries) if !entries.is_empty() => mapping(entries, depth + 1),
            other => vec![inline(other)],
        };
        lines.into_iter().enumerate().map(|(at, line)| format!("{} {line}", if at == 0 { '-' } else { ' ' }))
    };
    items.iter().flat_map(item).collect()
}

fn fits_a_line(value: &Value) -> bool {
    let holds_a_block = |inner: &Value| inner.as_str().is_some_and(suits_a_block) || inner[0].is_string();
    let is_flat = match value {
        Value::Object(entries) => !entries.values().any(holds_a_block),
        Value::Array(items) => !items.iter().any(holds_a_block),
        _ => true,
    };
    is_flat && inline(value).len() <= LONGEST_INLINE
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", scalar(key), inline(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// SQL holds both kinds of quote, and is easier to read in a block than with escapes.
fn suits_a_block(text: &str) -> bool {
    text.len() > 1
        && text.contains(['"', '\n'])
        && text.trim() == text
        && text.chars().all(|c| c == '\n' || is_printable(c))
}

pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.replace("://", "").chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !RESERVED_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    let escaped = |c: char| match c {
        '"' | '\\' | '\n' | '\t' => c.escape_default().to_string(),
        _ if is_printable(c) => c.to_string(),
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    if is_plain { text.to_owned() } else { format!("\"{}\"", text.chars().map(escaped).collect::<String>()) }
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// An earlier file may have been finished by hand since.
pub fn write_new(path: &str, text: &str) -> Result<()> {
    std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists => Error::Usage(format!("{path} exists; remove it, or give another name")),
            _ => Error::Permanent(format!("could not write {path}: {error}")),
        }
    })
}
