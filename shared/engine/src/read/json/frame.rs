//! Walks a document down to its records, and finds the next record after a broken one.

use super::fragments::{Fragments, is_indented};
use super::scan::{self, Scanned, Stop, expect, next_token, skip_space};
use super::tree::Tree;
use super::{JsonDecoder, JsonRecords};
use crate::read::{BadRecord, MOST_CELLS, Position, Split, Unsplit};
use crate::{Error, Result};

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
    fragments: Fragments,
    input: Unsplit<'a>,
    split: Split,
    records: JsonRecords<'a>,
}

impl<'a, 's> Framer<'a, 's> {
    pub fn new(&JsonDecoder { ref steps, gap, .. }: &'s JsonDecoder, input: Unsplit<'a>) -> Self {
        let records =
            JsonRecords { tree: Tree::new(input.text, &input.context.rules), spans: Vec::new(), is_stale: false };
        let fragments = Fragments::new(gap, input.is_last, &input.context.rules);
        Self { steps, fragments, input, split: Split { position: input.position, ..Split::default() }, records }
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
                super::write_unescaped(&text[*start + 1..end - 1], &mut key);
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
        let (depth, tree) = (self.split.position.depth, &mut self.records.tree);
        let is_in_object = self.steps[..depth].iter().any(|step| *step != Step::Each);
        let is_element = depth.checked_sub(1).is_some_and(|index| self.steps[index] == Step::Each);
        let scanned = tree.record(start, self.records.spans.len() as u32).and_then(|end| {
            match depth {
                0 => self.fragments.check_whole(tree, end)?,
                _ if is_element => self.fragments.check_element(text, end, !is_in_object)?,
                _ => {}
            }
            // Without this, the start of a line of prose would pass for a number, a string or an array.
            let followers: &[u8] = if depth == 0 { b"\r\n" } else { b"\r\n,]}" };
            match text[end..].iter().find(|byte| !matches!(byte, b' ' | b'\t')) {
                _ if text[start] == b'{' => Ok(end),
                Some(b'[' | b'{' | b',') if text[start] == b'[' => Ok(end),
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
        let next = match self.fragments.next_record(&mut self.records.tree, start, (depth == 0, is_in_object))? {
            Some(next) => next,
            None if !is_last => return Err(Stop::Incomplete),
            // A lone document that breaks is the whole object, not one of its records.
            None if depth > 0 || is_indented(text, start) && stop == Stop::Incomplete => {
                return Err(stop);
            }
            None => text.len(),
        };
        let span = start as u32..(start + text[start..next].trim_ascii_end().len()) as u32;
        self.split.bad.push(BadRecord { span, column: None, reason: "not valid JSON".into() });
        Ok(next)
    }
}
