//! Picks JSON apart without checking it, and writes plain values. On broken text, the walks just end early.

use chrono::{DateTime, SecondsFormat};

use super::scan::{self, skip_space};

/// The length of the value that `text` starts with, or of all the text if it doesn't end.
fn value_length(text: &[u8]) -> usize {
    let (mut at, mut depth) = (0, 0usize);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => at = scan::string(text, at).map_or(text.len(), |(end, _)| end) - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth > 0 => depth -= 1,
            b',' | b'}' | b']' | 0..=b' ' if depth == 0 => return at,
            _ => {}
        }
        at += 1;
        if depth == 0 && matches!(byte, b'"' | b'}' | b']') {
            break;
        }
    }
    at
}

/// Takes the value after one of the `marks`.
fn take<'a>(rest: &mut &'a [u8], marks: &[u8]) -> Option<&'a [u8]> {
    let (_, after) = rest.trim_ascii_start().split_first().filter(|(mark, _)| marks.contains(mark))?;
    let after = after.trim_ascii_start();
    let value;
    (value, *rest) = after.split_at(value_length(after));
    Some(value).filter(|value| !value.is_empty())
}

/// Each key, as written between its quotes, with its value.
pub fn members(mut object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut mark = b'{';
    std::iter::from_fn(move || {
        let key = take(&mut object, &[std::mem::replace(&mut mark, b',')])?;
        Some((unquoted(key), take(&mut object, b":")?))
    })
}

pub fn elements(mut array: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut mark = b'[';
    std::iter::from_fn(move || take(&mut array, &[std::mem::replace(&mut mark, b',')]))
}

pub(crate) fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    members(object).find(|(key, _)| *key == name.as_bytes()).map(|(_, value)| value)
}

pub(crate) fn first_key(mut object: &[u8]) -> Option<&[u8]> {
    take(&mut object, b"{").map(unquoted)
}

/// The text from the start of the first record, which may be in an array, and that under `key`.
pub(crate) fn first_record<'a>(document: &'a [u8], key: &str) -> &'a [u8] {
    let mut rest = document;
    let is_under_key = take(&mut rest, b"{").is_some_and(|first| unquoted(first) == key.as_bytes());
    let array = if is_under_key { rest.get(skip_space(rest, 0) + 1..).unwrap_or_default() } else { document };
    array.trim_ascii_start().strip_prefix(b"[").unwrap_or(document)
}

pub(crate) fn unquoted(value: &[u8]) -> &[u8] {
    if let [b'"', inside @ .., b'"'] = value { inside } else { value }
}

pub(crate) fn is_number(text: &[u8]) -> bool {
    matches!(text, [b'-' | b'0'..=b'9', ..]) && scan::number(text, 0) == Ok(text.len())
}

pub(crate) fn write_string(text: &[u8], out: &mut Vec<u8>) {
    write_str(&String::from_utf8_lossy(text), out);
}

pub(crate) fn write_str(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a vector takes any string");
}

pub(crate) fn write_time(micros: i64, out: &mut Vec<u8>) {
    let time = DateTime::from_timestamp_micros(micros).unwrap_or_default();
    write_string(time.to_rfc3339_opts(SecondsFormat::AutoSi, true).as_bytes(), out);
}
