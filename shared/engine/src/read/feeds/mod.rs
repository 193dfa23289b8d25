//! Logs: the feeds that are known by their contents, and lines that a job's own pattern describes.

mod cloudtrail;
mod cloudwatch;
mod describe;
mod dms;
mod dynamodb;
mod fields;
mod grok;
mod known;
mod layout;
mod lines;
mod pattern;
mod skipped;
mod syslog;
mod times;
mod widths;

use std::sync::Arc;

pub use self::describe::{FeedDescription, LineDescription, describe_feed};
pub(super) use self::dms::DmsRecords;
use self::lines::{LinesDecoder, Splitter};
pub(crate) use self::pattern::Pattern;
pub use self::skipped::SKIPPED_FILES;
use self::skipped::{Skipped, only_describes_a_feed};
use super::Decoder;
use super::json::{JsonDecoder, RewritingDecoder, walk};
use crate::options::{Format, ReadOptions};
use crate::schema::{Column, FieldPath, Type};
use crate::value::Rules;
use crate::{Error, Result};

/// Where AWS puts a document's events.
const RECORDS: &str = "Records";
const SAMPLE_LINES: usize = 20;

/// The start of an object.
#[derive(Clone, Copy)]
pub(super) struct Head<'a> {
    pub url: &'a str,
    pub text: &'a [u8],
    pub is_whole: bool,
    /// What it is if it is no feed.
    pub plain: Format,
}

impl Format {
    /// As `read.format` spells it.
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }

    pub fn is_feed(self) -> bool {
        matches!(self, Self::Cloudtrail | Self::CloudwatchLogs | Self::Dynamodb) || known::LINE_FEEDS.contains(&self)
    }
}

impl ReadOptions {
    /// Whether they say that the text is something other than a known feed.
    pub fn rules_out_feeds(&self) -> bool {
        let is_plain = self.records.is_some() || self.delimiter.is_some() || self.quote.is_some();
        let has_own_fields = self.header.is_some() || self.grok.is_some() || self.regex.is_some();
        self.format.map_or(is_plain || has_own_fields, |format| !format.is_feed())
    }
}

/// The object's decoder, unless it is plain CSV or JSON. A feed's types are added to `rules`.
///
/// `habit` is how the table's first source was read, which the others follow so that it never mixes two shapes.
pub(super) fn choose(
    head: Head,
    rules: &mut Arc<Rules>,
    (habit, columns): (&mut Option<Format>, &[Column]),
    notices: &mut Vec<String>,
) -> Result<Option<Arc<dyn Decoder>>> {
    if head.text.trim_ascii_start().is_empty() {
        return Ok(None);
    }
    let may_be_feed = !rules.read.rules_out_feeds() && (rules.recognises_feeds || rules.read.format.is_some());
    let expects_feed = may_be_feed && rules.read.format.or(*habit).is_none_or(Format::is_feed);
    if expects_feed && only_describes_a_feed(head) {
        return Ok(Some(Arc::new(Skipped)));
    }
    if expects_feed && head.text.starts_with(b"$ion_1_0") {
        return Err(Error::BadObject(
            "it is Amazon Ion, which Inlay can't read; export the table as DynamoDB JSON".into(),
        ));
    }
    let feed = if may_be_feed {
        rules.read.format.map_or_else(|| follow(*habit, head, notices), |f| Ok(Some(f)))?
    } else {
        None
    };
    let earlier = *habit.get_or_insert(feed.unwrap_or(head.plain));
    if feed != Some(earlier).filter(|earlier| earlier.is_feed()) {
        notices
            .push(format!("the table's first source was read as `{}`, and this job reads otherwise", earlier.name()));
    }
    let splitter: Option<Arc<dyn Splitter>> = match (rules.pattern().map_err(Error::BadObject)?, &rules.read.widths) {
        (Some(pattern), _) => Some(pattern),
        (_, Some(widths)) => Some(Arc::new(widths::Widths::new(widths, rules.read.header.as_ref(), head.text))),
        _ => feed.and_then(|feed| known::splitter(feed, head.text, &rules.read)),
    };
    if feed == Some(Format::W3c) && splitter.is_none() {
        return Err(Error::BadObject("it has no `#Fields:` line; list its fields in `read.header`".into()));
    }
    let is_envelope = splitter.is_some() && recognise_json(head.text) == Some(Format::CloudwatchLogs);
    let rules = if feed.is_some() || is_envelope { Arc::make_mut(rules) } else { return Ok(lines(splitter, head)) };
    let path = walk::first_key(head.text).is_some_and(|key| key == RECORDS.as_bytes()).then_some(RECORDS);
    Ok(Some(match feed {
        _ if is_envelope || feed == Some(Format::CloudwatchLogs) => {
            let rewrite = cloudwatch::Envelopes::new(splitter, head.text, rules, columns);
            Arc::new(RewritingDecoder::new(rewrite, head.text, head.is_whole, None, rules)?)
        }
        Some(Format::Dynamodb) => {
            rules.limits.nesting = rules.limits.nesting.max(dynamodb::DEEPEST);
            Arc::new(RewritingDecoder::new(dynamodb::Items, head.text, head.is_whole, path, rules)?)
        }
        Some(Format::Cloudtrail) => {
            cloudtrail::suggest_types(rules, columns);
            Arc::new(JsonDecoder::recognise(path, head.text, head.is_whole, &Arc::new(rules.clone()))?)
        }
        _ => return Ok(lines(splitter, head)),
    }))
}

/// Whether its typed JSON may nest deeper than `limits.nesting`.
pub(super) fn is_dynamodb(record: &[u8]) -> bool {
    dynamodb::is_record(record)
}

fn lines(splitter: Option<Arc<dyn Splitter>>, head: Head) -> Option<Arc<dyn Decoder>> {
    Some(Arc::new(LinesDecoder::new(splitter?, head.text)))
}

/// The feed of an object whose job names none.
fn follow(habit: Option<Format>, head: Head, notices: &mut Vec<String>) -> Result<Option<Format>> {
    let is_trail =
        habit == Some(Format::Cloudtrail) || head.url.contains("/CloudTrail/") || head.url.contains("/CloudTrail-");
    let is_empty_trail = || is_trail && walk::first_record(head.text, RECORDS).trim_ascii_start().starts_with(b"]");
    let seen = recognise(head.text, head.is_whole).or_else(|| is_empty_trail().then_some(Format::Cloudtrail));
    // CloudFront's header needn't name any field of its own.
    let seen = seen.filter(|&seen| (habit, seen) != (Some(Format::Cloudfront), Format::W3c));
    match (habit, seen) {
        (None, Some(seen)) => {
            notices.push(format!("recognised as `{}`; `read.format` overrides this", seen.name()));
            Ok(Some(seen))
        }
        // Other feeds reject the records that aren't theirs, but any JSON would pass for CloudTrail's.
        (Some(habit), _) if habit.is_feed() && seen.map_or(habit == Format::Cloudtrail, |seen| seen != habit) => {
            let (own, held) = (seen.unwrap_or(head.plain).name(), habit.name());
            Err(Error::BadObject(format!(
                "it looks like `{own}`, but the table holds `{held}`; load it with a job of its own, or set `read.format`"
            )))
        }
        (Some(habit), Some(seen)) if !habit.is_feed() => {
            notices.push(format!(
                "it looks like `{}`, but was read as plain text like the table's first source; `read.format` overrides this",
                seen.name()
            ));
            Ok(None)
        }
        _ => Ok(habit.filter(|habit| habit.is_feed())),
    }
}

fn recognise(text: &[u8], is_whole: bool) -> Option<Format> {
    recognise_json(text).or_else(|| known::recognise(text, is_whole))
}

/// By the first record, or the second if the first line is broken.
fn recognise_json(text: &[u8]) -> Option<Format> {
    let of_document = |document: &[u8]| {
        let record = walk::first_record(document, RECORDS);
        let keys: Vec<_> = walk::members(record).map(|(key, _)| key).collect();
        let has = |names: &[&str]| names.iter().all(|name| keys.contains(&name.as_bytes()));
        if has(&["messageType", "logGroup", "logEvents"]) {
            Some(Format::CloudwatchLogs)
        } else if cloudtrail::is_event(|key| has(&[key])) {
            Some(Format::Cloudtrail)
        } else {
            dynamodb::is_record(record).then_some(Format::Dynamodb)
        }
    };
    let text = text.trim_ascii_start();
    of_document(text).or_else(|| of_document(&text[memchr::memchr(b'\n', text)? + 1..]))
}

/// Declares a type, unless the job has, or the table has been given another.
fn suggest(rules: &mut Rules, columns: &[Column], path: &FieldPath, ty: Type) {
    let (mut level, mut found) = (columns, None);
    for name in &path.0 {
        found = level.iter().find(|column| column.name == *name);
        level = found.map_or(&[], Column::children);
    }
    if found.is_none_or(|column| column.ty == ty || matches!(column.ty, Type::Provisional(_))) {
        rules.declare(path, ty, None).expect("only a format can be wrong");
    }
}
