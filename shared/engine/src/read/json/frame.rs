//! Walks a document down to its records, and finds the next record after a broken one.

use super::scan::{self, Scanned, Stop, expect, next_token, skip_space};
use super::tree::Tree;
use super::{JsonDecoder, JsonRecords};
use crate::read::{BadRecord, MOST_CELLS, Position, Split, Unsplit};
use crate::{Error, Result};

/// How far the objects after a broken record are followed, to see whether they were inside it.
const LONGEST_DOUBT: usize = 64 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    Key(String),
    /// Each element, if the value is an array.
    Each,
}

pub(crate) fn parse_records_path(path: &str) -> std::result::Result<Vec<Step>, String> {
    let wrong = || format!("`records: {path}` must be a path such as `$.Records[*]`");
    let mut rest = path.trim().strip_prefix('$').ok_or_else(wrong)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, tail) = if let Some(tail) = rest.strip_prefix("[*]") {
            (Step::Each, tail)
        } else {
            let dotted =
                || rest.strip_prefix('.').map(|tail| tail.split_at(tail.find(['.', '[']).unwrap_or(tail.len())));
            let (key, tail) =
                rest.strip_prefix("['").and_then(|tail| tail.split_once("']")).or_else(dotted).ok_or_else(wrong)?;
            (Step::Key(Some(key).filter(|key| !matches!(*key, "" | "*")).ok_or_else(wrong)?.to_owned()), tail)
        };
        steps.push(step);
        rest = tail;
    }
    if matches!(steps.last(), Some(Step::Key(_))) {
        steps.push(Step::Each);
    }
    Ok(steps)
}

pub(super) struct Framer<'a, 's> {
    steps: &'s [Step],
    has_own_lines: bool,
    input: Unsplit<'a>,
    split: Split,
    records: JsonRecords<'a>,
}

impl<'a, 's> Framer<'a, 's> {
    pub fn new(&JsonDecoder { ref steps, has_own_lines, .. }: &'s JsonDecoder, input: Unsplit<'a>) -> Self {
        let records =
            JsonRecords { tree: Tree::new(input.text, &input.context.rules), spans: Vec::new(), is_stale: false };
        Self { steps, has_own_lines, input, split: Split { position: input.position, ..Split::default() }, records }
    }

    pub fn run(mut self, most_records: usize) -> Result<(Split, JsonRecords<'a>)> {
        let (text, rules) = (self.input.text, &self.input.context.rules);
        loop {
            // White space stays with the record after it, whose indentation matters if it is broken.
            let mut start = skip_space(text, self.split.consumed);
            if text.get(start) == Some(&b',') {
                self.split.consumed = start + 1;
                continue;
            }
            if start == text.len() {
                if self.input.is_last && self.split.position.depth > 0 {
                    return Err(Stop::Incomplete.into_error(rules));
                }
                if text.ends_with(b"\n") || self.input.is_last {
                    self.split.consumed = start;
                }
                break;
            }
            let rows = self.records.spans.len();
            let cells = (rows + self.split.bad.len()) * self.input.known_leaves.max(self.records.tree.nodes.len());
            self.split.stopped_early = rows >= most_records || cells > MOST_CELLS;
            if self.split.stopped_early {
                break;
            }
            let before = self.split.position;
            match self.item(&mut start) {
                Ok(end) => self.split.consumed = end,
                Err(Stop::Incomplete) if !self.input.is_last => {
                    self.split.position = before;
                    break;
                }
                Err(Stop::Malformed) => {
                    (self.split.consumed, self.split.is_dead_end, self.split.stopped_early) = (start, true, true);
                    break;
                }
                Err(stop) => return Err(stop.into_error(rules)),
            }
            let Position { depth, found_records } = &mut self.split.position;
            if *depth == 0 && !std::mem::take(found_records) {
                return Err(Error::BadObject(
                    "a document has nothing at the path in `read.records`; check the path".into(),
                ));
            }
        }
        Ok((self.split, self.records))
    }

    /// Takes one record, one value beside the path, or one bracket of the path.
    fn item(&mut self, start: &mut usize) -> Scanned {
        let text = self.input.text;
        let position = &mut self.split.position;
        let enclosing = position.depth.checked_sub(1).map(|index| &self.steps[index]);
        match (enclosing, text[*start]) {
            (Some(Step::Key(_)), b'}') | (Some(Step::Each), b']') => {
                position.depth -= 1;
                return Ok(*start + 1);
            }
            (Some(Step::Key(wanted)), _) => {
                let end = scan::string(text, expect(text, *start, b'"')? - 1)?.0;
                let mut key = Vec::new();
                scan::write_unescaped(&text[*start + 1..end - 1], &mut key);
                *start = next_token(text, expect(text, end, b':')?)?.1;
                if key != wanted.as_bytes() {
                    let end = self.records.tree.skip(*start)?;
                    return next_token(text, end).map(|_| end);
                }
            }
            _ => {}
        }
        match (self.steps.get(position.depth), text[*start]) {
            (Some(Step::Key(_)), b'{') | (Some(Step::Each), b'[') => {
                position.found_records |= text[*start] == b'[';
                position.depth += 1;
                Ok(*start + 1)
            }
            (Some(_), b'n') if position.depth > 0 => {
                position.found_records = true;
                scan::literal(text, *start, b"null")
            }
            _ => {
                position.found_records |= position.depth + 1 >= self.steps.len();
                self.record(*start)
            }
        }
    }

    fn record(&mut self, start: usize) -> Scanned {
        let (text, is_last) = (self.input.text, self.input.is_last);
        let scanned = self.records.tree.record(start, self.records.spans.len() as u32).and_then(|end| {
            // Without this, the start of a line of prose would pass for a number or a string.
            let followers: &[u8] = if self.split.position.depth == 0 { b"\r\n" } else { b"\r\n,]}" };
            match text[end..].iter().find(|byte| !matches!(byte, b' ' | b'\t')) {
                _ if self.split.position.depth == 0 && goes_on(&text[end..]) => Err(Stop::Malformed),
                _ if matches!(text[start], b'{' | b'[') => Ok(end),
                None if !is_last => Err(Stop::Incomplete),
                Some(next) if !followers.contains(next) => Err(Stop::Malformed),
                _ => Ok(end),
            }
        });
        let stop = match scanned {
            Ok(end) => {
                self.records.spans.push(start as u32..end as u32);
                return Ok(end);
            }
            Err(stop) => stop,
        };
        self.records.is_stale = true;
        if stop == Stop::TooDeep || (stop == Stop::Incomplete && !is_last) {
            return Err(stop);
        }
        let next = match self.resume_point(start)? {
            Some(next) => next,
            None if !is_last => return Err(Stop::Incomplete),
            // A lone document that breaks is the whole object, not one of its records.
            None if self.split.position.depth > 0 || is_indented(text, start) && stop == Stop::Incomplete => {
                return Err(stop);
            }
            None => text.len(),
        };
        let span = start as u32..(start + text[start..next].trim_ascii_end().len()) as u32;
        self.split.bad.push(BadRecord { span, column: None, reason: "not valid JSON".into() });
        Ok(next)
    }

    /// Where the record after a broken one starts: at the next line that is indented no further or, if records
    /// may share a line, after a `}{`.
    fn resume_point(&mut self, start: usize) -> Scanned<Option<usize>> {
        let text = self.input.text;
        let is_top = self.split.position.depth == 0;
        let lead =
            text[..start].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t' | b'[' | b',')).take(256).count();
        let needs_brace = !is_top || is_indented(text, start);
        let starts_record = |line: &[u8]| {
            let indent = line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            match line.get(indent) {
                Some(b'{') => indent <= lead || !needs_brace && indent < 2,
                Some(b']') => !is_top && indent < lead,
                Some(b'}' | b'\r' | b'\n') | None => false,
                Some(_) => indent <= lead && !needs_brace,
            }
        };
        // Braces in strings count too, since a broken record's quotes can't be trusted.
        let (mut after, mut open) = (start, 0);
        while let Some(found) = memchr::memchr3(b'\n', b'{', b'}', &text[after..]) {
            after += found + 1;
            match text[after - 1] {
                b'\n' if starts_record(&text[after..]) => return Ok(Some(after)),
                b'\n' => {}
                b'{' => open += 1,
                _ => {
                    open -= 1;
                    if is_top && !self.has_own_lines && text[after..].starts_with(b"{\"") {
                        let Some(end) = self.inner_objects(after, open)? else { return Ok(Some(after)) };
                        after = end;
                    }
                }
            }
        }
        Ok(None)
    }

    /// Where the objects from `first` on end, if what comes next is more of a record with `open` braces.
    fn inner_objects(&mut self, first: usize, open: isize) -> Scanned<Option<usize>> {
        let Unsplit { text, is_last, context, .. } = self.input;
        let farthest = first + LONGEST_DOUBT.min(context.rules.limits.record_size.as_u64() as usize / 4);
        let mut at = first;
        while open > 0 && at <= farthest {
            let next = at + text[at..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b',')).count();
            let end = match text.get(next) {
                Some(b'{') => self.records.tree.skip(next),
                Some(b'\r' | b'\n') => break,
                Some(_) => return Ok(Some(at)),
                None => Err(Stop::Incomplete),
            };
            match end {
                Ok(end) => at = end,
                Err(Stop::Incomplete) if !is_last => return Err(Stop::Incomplete),
                Err(_) => break,
            }
        }
        Ok(None)
    }
}

/// Whether what follows on the line shows that a value was only part of a broken record.
pub(super) fn goes_on(rest: &[u8]) -> bool {
    let mut marks = rest.iter().filter(|byte| !matches!(byte, b' ' | b'\t'));
    match marks.next() {
        Some(b',') => marks.next() == Some(&b'"'),
        mark => matches!(mark, Some(b'}' | b']')),
    }
}

/// Whether the record's opening bracket ends its line.
fn is_indented(text: &[u8], start: usize) -> bool {
    matches!(text[start..], [b'{' | b'[', b'\r' | b'\n', ..])
}
