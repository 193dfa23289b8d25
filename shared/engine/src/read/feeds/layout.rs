//! Splits the lines of a feed whose fields are words, some in quotes or brackets. `-` means no value.

use memchr::{memchr, memchr_iter, memrchr};

use super::lines::{Content, Field, NULL, Splitter, Unfit};
use super::times;
use crate::schema::Type;
use crate::value::{Cell, Kind};

/// Takes whatever follows the last known field, as written.
const EXTRA: &str = "extra_fields";

pub(super) type IsHeader = fn(&[u8]) -> bool;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    Word,
    /// A word, or several in quotes.
    Phrase,
    Quoted,
    Bracketed,
    /// `ip:port`, as two fields.
    Address,
    /// The same for a virtual host, if the line starts with one.
    Host,
    /// In quotes: the method, target and protocol, or else all of it as a fourth field.
    Request {
        protocol_prefix: &'static str,
    },
    /// A time of day, then the same with the date before it.
    TimeAfterDate,
}

pub(super) struct Layout {
    pub slots: Vec<Slot>,
    /// The slots after these are missing from older lines.
    pub required: usize,
    pub separator: u8,
    fields: Vec<Field>,
    /// The object's own header, and a test for any header of its feed.
    header: Option<(Vec<u8>, IsHeader)>,
    mismatch: String,
}

impl Layout {
    /// Each item is `name`, `name:type`, `"name"` or `[name]`. The items after `|` may be missing.
    pub fn new<'a>(feed: &str, items: impl Iterator<Item = &'a str>, separator: u8) -> Self {
        let (mut slots, mut fields, mut required) = (Vec::new(), Vec::new(), None);
        let text = || Content::Typed(Type::String);
        for item in items {
            let (name, ty) = item.rsplit_once(':').unwrap_or((item, "string"));
            let mut add = |name: &str, content| fields.push((name.to_owned(), content));
            slots.push(match (name.as_bytes(), ty) {
                (b"|", _) => {
                    required = Some(slots.len());
                    continue;
                }
                (_, "address") => {
                    add(&format!("{name}_ip"), text());
                    add(&format!("{name}_port"), Content::Typed(Type::BigInt));
                    Slot::Address
                }
                (_, "host") => {
                    name.split(',').zip([text(), Content::Typed(Type::BigInt)]).for_each(|(name, ty)| add(name, ty));
                    Slot::Host
                }
                (_, "request" | "http_request") => {
                    name.split(',').for_each(|name| add(name, text()));
                    Slot::Request { protocol_prefix: if ty == "request" { "" } else { "HTTP/" } }
                }
                (_, "time_after_date") => {
                    add(name, text());
                    add("timestamp", Content::Time(times::date_and_time));
                    Slot::TimeAfterDate
                }
                ([b'"', ..], "string") => {
                    add(name.trim_matches('"'), text());
                    Slot::Quoted
                }
                ([b'[', ..], "string") => {
                    add(name.trim_matches(['[', ']']), Content::Time(times::common_log));
                    Slot::Bracketed
                }
                _ => {
                    let typed = || ty.parse().map_or(Content::Inferred, Content::Typed);
                    add(name, if ty == "epoch" { Content::Time(times::epoch) } else { typed() });
                    Slot::Word
                }
            });
        }
        fields.push((EXTRA.to_owned(), text()));
        let (required, mismatch) = (required.unwrap_or(slots.len()), format!("not a line of the `{feed}` format"));
        Self { slots, required, separator, fields, header: None, mismatch }
    }

    pub fn with_header(self, line: &[u8], is_header: IsHeader) -> Self {
        Self { header: Some((line.trim_ascii().to_vec(), is_header)), ..self }
    }

    pub fn with_phrases(mut self) -> Self {
        self.slots.iter_mut().filter(|slot| **slot == Slot::Word).for_each(|slot| *slot = Slot::Phrase);
        self
    }

    /// The value at `at`, and where its slot ends.
    #[inline(always)]
    fn find(&self, slot: Slot, text: &[u8], at: usize) -> Option<(usize, usize, usize)> {
        let rest = text.get(at..)?;
        let inside = |length: usize| (at + 1, at + 1 + length, at + 2 + length);
        match (slot, rest) {
            (Slot::Phrase, [b'"', rest @ ..]) if closing_quote(rest).is_some() => closing_quote(rest).map(inside),
            (Slot::Quoted | Slot::Request { .. }, [b'"', rest @ ..]) => closing_quote(rest).map(inside),
            (Slot::Quoted | Slot::Request { .. }, [b'-'] | [b'-', b' ', ..]) => Some((at, at + 1, at + 1)),
            (Slot::Bracketed, [b'[', rest @ ..]) => {
                memchr(b']', rest).filter(|&end| rest.get(end + 1).is_none_or(|&next| next == b' ')).map(inside)
            }
            (Slot::Quoted | Slot::Request { .. } | Slot::Bracketed, _) | (_, [b' ', ..]) => None,
            _ => {
                let end = at + memchr(self.separator, rest).unwrap_or(rest.len());
                Some((at, end, end))
            }
        }
    }
}

impl Splitter for Layout {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn split(&self, text: &[u8], start: usize, cells: &mut Vec<Cell>) -> Result<(), Unfit<'_>> {
        let line = &text[start..];
        match &self.header {
            Some((own, _)) if line.trim_ascii() == own => return Err(Unfit::Header),
            Some((_, is_header)) if is_header(line) => return Err(Unfit::OtherHeader),
            Some(_) if is_directive(line) => return Err(Unfit::Header),
            _ => {}
        }
        let text = &text[..text.len() - line.iter().rev().take_while(|&&byte| byte == b' ').count()];
        let (first, mut at) = (cells.len(), start + line.iter().take_while(|&&byte| byte == b' ').count());
        for (index, &slot) in self.slots.iter().enumerate() {
            if slot == Slot::Host && !starts_with_host(line) {
                cells.extend([NULL; 2]);
                continue;
            }
            let Some((start, end, slot_end)) = self.find(slot, text, at) else {
                if index < self.required || text.get(at) == Some(&b'"') {
                    return Err(Unfit::Rejected(&self.mismatch));
                }
                break;
            };
            match slot {
                Slot::Address | Slot::Host => cells.extend(address(text, start, end)),
                Slot::Request { protocol_prefix } => cells.extend(request(text, start, end, protocol_prefix)),
                Slot::TimeAfterDate => {
                    let date = cells[cells.len() - 1];
                    let both = if date.len() > 0 { Cell::new(date.start as usize, end, Kind::Bare) } else { NULL };
                    cells.extend([value(text, start, end), both]);
                }
                _ => cells.push(value(text, start, end)),
            }
            at = slot_end + 1;
        }
        cells.resize(first + self.fields.len() - 1, NULL);
        cells.push(Cell::new(at.min(text.len()), text.len(), Kind::Bare));
        Ok(())
    }
}

/// Such as `#Software: IIS`, which a server writes again each time that it starts.
fn is_directive(line: &[u8]) -> bool {
    let [b'#', b'A'..=b'Z', rest @ ..] = line else { return false };
    rest.iter().find(|byte| !byte.is_ascii_alphabetic() && !b" -".contains(byte)) == Some(&b':')
}

/// Whether it has `name:port` before the three words and the time that start a web server's line.
pub(super) fn starts_with_host(line: &[u8]) -> bool {
    let mut words = line.trim_ascii_start().split(|&byte| byte == b' ');
    let port = words.next().and_then(|host| Some(&host[memrchr(b':', host)? + 1..]));
    port.is_some_and(|port| !port.is_empty() && port.iter().all(u8::is_ascii_digit))
        && words.take(4).position(|word| word.starts_with(b"[")) == Some(3)
}

#[inline(always)]
pub(super) fn value(text: &[u8], start: usize, end: usize) -> Cell {
    if text[start..end] == *b"-" { NULL } else { Cell::new(start, end, Kind::Quoted) }
}

/// Web servers escape the quotes in a value, and S3 doesn't. So a quote closes if it ends a word and none is open.
#[inline(always)]
fn closing_quote(rest: &[u8]) -> Option<usize> {
    let (mut is_open, mut first_at_end) = (false, None);
    for at in memchr_iter(b'"', rest) {
        let is_escaped = rest[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        if rest.get(at + 1).is_none_or(|&next| next == b' ') {
            if !is_open && !is_escaped {
                return Some(at);
            }
            first_at_end = first_at_end.or(Some(at));
        }
        is_open ^= !is_escaped;
    }
    first_at_end
}

fn address(text: &[u8], start: usize, end: usize) -> [Cell; 2] {
    let Some(colon) = memrchr(b':', &text[start..end]).map(|colon| start + colon) else {
        return [value(text, start, end), NULL];
    };
    let brackets = usize::from(matches!(text[start..colon], [b'[', .., b']']));
    [value(text, start + brackets, colon - brackets), value(text, colon + 1, end)]
}

#[inline(always)]
fn request(text: &[u8], start: usize, end: usize, protocol_prefix: &str) -> [Cell; 4] {
    let line = text[start..end].trim_ascii_end();
    match (line.iter().position(|&byte| byte == b' '), line.iter().rposition(|&byte| byte == b' ')) {
        (Some(first), Some(last)) if first < last && line[last + 1..].starts_with(protocol_prefix.as_bytes()) => {
            let part = |from: usize, to: usize| value(text, start + from, start + to);
            [part(0, first), part(first + 1, last), part(last + 1 + protocol_prefix.len(), line.len()), NULL]
        }
        _ => [NULL, NULL, NULL, value(text, start, end)],
    }
}
