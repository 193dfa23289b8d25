//! A batch of a stream's records, each as it was sent.
//!
//! The records are unwrapped and checked one by one, and the sound ones are then read together as text.

use std::io::{Cursor, Read, Write};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use prost::Message;

use super::compression::expand;
use super::contents::Spool;
use super::csv::LoneRecords;
use super::input::{Stream, carried};
use super::json::documents;
use super::source::{Known, Object, Opened};
use super::{Chunk, ObjectReader, SourceReader, feeds, simd};
use crate::convert::Reject;
use crate::options::Format;
use crate::pool::Pool;
use crate::schema::Schema;
use crate::value::Rules;
use crate::{Error, Result};

/// How the name of such a batch ends.
pub const STREAMED_ENDING: &str = ".inlay-records";
const FORMAT: &[u8] = b"inlay records 1\n";
/// What the Kinesis Producer Library puts around the records that it joins into one: this mark, and an MD5 sum.
const AGGREGATE_MARK: &[u8] = b"\xf3\x89\x9a\xc2";
const AGGREGATE_SUM: usize = 16;
/// Each of DynamoDB's 32 levels takes two in its typed JSON, inside those of the change.
const DYNAMODB_NESTING: usize = 72;
/// A delimiter is recognised from the first records, until they come to this many bytes.
const SAMPLE: usize = 16 << 10;

/// The fields are numbered as in that library's aggregates, so that one type reads those too.
#[derive(Message)]
struct Records {
    #[prost(message, repeated, tag = "3")]
    records: Vec<Record>,
}

#[derive(Message)]
struct Record {
    #[prost(bytes = "bytes", tag = "3")]
    data: Bytes,
}

pub fn pack_records(records: impl Iterator<Item = Bytes>) -> Vec<u8> {
    [FORMAT, &Records { records: records.map(|data| Record { data }).collect() }.encode_to_vec()].concat()
}

pub(super) fn open<'a>(mut object: Object<'a>, mut stream: Stream, known: Known) -> Opened<'a> {
    let mut packed = Vec::new();
    stream.read_to_end(&mut packed).map_err(carried)?;
    let batch = packed.strip_prefix(FORMAT).and_then(|packed| Records::decode(packed).ok());
    let batch = batch.ok_or_else(|| Error::BadObject("it is damaged, or a later release of Inlay wrote it".into()))?;
    let records: Vec<_> = batch.records.into_iter().flat_map(separate).map(|record| record.data).collect();
    let mut rules = object.plan.rules.clone();
    let delimited = is_delimited(&rules).then(|| sample(&records, &rules)).transpose()?;
    let settle = |sample: Vec<u8>| LoneRecords::settle(&sample, Arc::make_mut(&mut rules), &mut known.0.delimiter);
    let delimited = delimited.map(settle).transpose()?;
    let (rules, mut unreadable) = (&rules, Vec::new());
    let text = Spool::written(|out| {
        let mut lines = Lines { out, rules, delimited, count: 0, unreadable: &mut unreadable };
        records.into_iter().try_for_each(|data| lines.add(data))
    })?;
    // Whatever the first record looks like, the name settles the format.
    object.source.url = format!("{STREAMED_ENDING}{}", if rules.read.says_lines() { "" } else { ".json" }).into();
    object.source.size = text.len();
    Ok(Box::new(StreamedReader { text: object.open_text(Box::new(text), rules, known)?, unreadable }))
}

fn is_delimited(Rules { read, .. }: &Rules) -> bool {
    let has_other_fields = read.grok.is_some() || read.regex.is_some() || read.widths.is_some();
    read.says_lines() && !has_other_fields && matches!(read.format, None | Some(Format::Csv | Format::Tsv))
}

fn sample(records: &[Bytes], rules: &Rules) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    for data in records {
        if text.len() >= SAMPLE {
            break;
        }
        Lines { out: &mut text, rules, delimited: None, count: 0, unreadable: &mut Vec::new() }.add(data.clone())?;
    }
    Ok(text)
}

/// The records that a producer has joined, or else the one.
fn separate(record: Record) -> Vec<Record> {
    let inside = record.data.strip_prefix(AGGREGATE_MARK);
    let inside = inside.and_then(|inside| inside.get(..inside.len().checked_sub(AGGREGATE_SUM)?));
    let joined = inside.and_then(|inside| Records::decode(inside).ok()).filter(|joined| !joined.records.is_empty());
    joined.map_or_else(|| vec![record], |joined| joined.records)
}

/// Sound text goes to `out`. The rest leaves a blank line there, so that all rejects are numbered alike.
struct Lines<'a> {
    out: &'a mut dyn Write,
    rules: &'a Rules,
    delimited: Option<LoneRecords>,
    count: u64,
    unreadable: &'a mut Vec<Reject>,
}

impl Lines<'_> {
    fn add(&mut self, data: Bytes) -> Result<()> {
        let longest = self.rules.limits.record_size.as_u64();
        let mut plain = Vec::new();
        let expanded = expand(Box::new(Cursor::new(data.clone())), "", &self.rules.limits)
            .and_then(|(stream, _)| stream.take(longest).read_to_end(&mut plain).map_err(carried));
        let text = plain.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&plain);
        let flaw = match expanded {
            Err(_) => Some("its compression is damaged; the record is shown in base64"),
            Ok(length) if length as u64 == longest => {
                Some("it is past `limits.record_size`; the record is shown in base64")
            }
            _ if simdutf8::basic::from_utf8(text).is_err() || text.contains(&0) => {
                Some("it isn't UTF-8 text; the record is shown in base64")
            }
            _ => None,
        };
        if flaw.is_some() {
            return self.write(BASE64_STANDARD.encode(data).as_bytes(), flaw);
        }
        if self.rules.read.says_lines() {
            return self.add_lines(text);
        }
        let mut found = documents(text, self.rules);
        if found.iter().any(|(_, flaw)| flaw.is_some()) && feeds::is_dynamodb(text) {
            let mut deeper = self.rules.clone();
            deeper.limits.nesting = DYNAMODB_NESTING;
            found = documents(text, &deeper);
        }
        found.into_iter().try_for_each(|(piece, flaw)| self.write(piece, flaw))
    }

    /// A quote that was left open would run on into the next record.
    fn add_lines(&mut self, mut text: &[u8]) -> Result<()> {
        while let Some(line) = self.delimited.and_then(|records| records.unclosed_line(text)) {
            if line.start > 0 {
                self.write(without_break(&text[..line.start]), None)?;
            }
            self.write(without_break(&text[line.clone()]), Some("a quoted field doesn't close within its record"))?;
            text = &text[line.end..];
            if text.is_empty() {
                return Ok(());
            }
        }
        self.write(without_break(text), None)
    }

    fn write(&mut self, piece: &[u8], flaw: Option<&str>) -> Result<()> {
        self.count += 1;
        if let Some(reason) = flaw {
            let record = Some(String::from_utf8_lossy(piece).into_owned());
            self.unreadable.push(Reject { line: self.count, column: None, reason: reason.into(), record });
        } else {
            self.count += simd::count(piece, b'\n') as u64;
            self.out.write_all(piece)?;
        }
        Ok(self.out.write_all(b"\n")?)
    }
}

fn without_break(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\n").unwrap_or(text)
}

struct StreamedReader {
    text: Box<ObjectReader>,
    unreadable: Vec<Reject>,
}

impl SourceReader for StreamedReader {
    fn next(&mut self, pool: &Pool, schema: &mut Arc<Schema>) -> Result<Option<Chunk>> {
        self.text.next(pool, schema)
    }

    fn take_unreadable(&mut self) -> Option<Vec<Reject>> {
        Some(std::mem::take(&mut self.unreadable))
    }

    fn into_notices(self: Box<Self>) -> Vec<String> {
        self.text.findings.notices
    }
}

impl crate::options::ReadOptions {
    /// Whether they say that each record of a stream is lines of text, and not JSON.
    pub fn says_lines(&self) -> bool {
        use crate::options::Format::{Cloudtrail, CloudwatchLogs, Dynamodb, Json};
        let has_fields = self.header.is_some() || self.grok.is_some() || self.regex.is_some() || self.widths.is_some();
        let is_json = |format| matches!(format, Json | Cloudtrail | CloudwatchLogs | Dynamodb);
        has_fields || self.delimiter.is_some() || !self.format.is_none_or(is_json)
    }
}
