//! One chunk of text to one batch of rows. A pure function of the text and the schema, so any thread can run it.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema as ArrowSchema;

use super::{Decoder, Position, Split, Unsplit, simd};
use crate::cast::Findings;
use crate::schema::{Schema, count_leaves, fields_of};
use crate::value::{Evidence, Misfit, Reader, Rules};
use crate::{Error, Result};

/// What stays the same through one object.
pub(crate) struct Context {
    pub rules: Arc<Rules>,
    /// Columns that the object's key supplies, by clean name.
    pub constants: Vec<(String, String)>,
    pub is_transcoded: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct BadRecord {
    pub span: Range<u32>,
    pub column: Option<String>,
    pub reason: String,
}

pub(super) struct Decoded {
    pub split: Split,
    pub batch: RecordBatch,
    pub spans: Vec<Range<u32>>,
    /// Present if the chunk changed it.
    pub schema: Option<Schema>,
    pub written: Vec<crate::Written>,
    pub findings: Findings,
    pub line_break: u8,
    pub lines: usize,
}

pub(super) fn decode(
    decoder: &dyn Decoder,
    context: &Context,
    text: &[u8],
    (position, is_last): (Position, bool),
    known: &Schema,
) -> Result<Decoded> {
    let limits = &context.rules.limits;
    let input = Unsplit { text, position, is_last, known_leaves: count_leaves(known), context };
    let (mut split, mut records) = decoder.split(input)?;
    let longest = limits.record_size.as_u64() as usize;
    let unfinished = if split.stopped_early { 0 } else { text.len() - split.consumed };
    let mut spans = records.spans().iter().chain(split.bad.iter().map(|bad| &bad.span));
    if text.len() > longest && (unfinished > longest || spans.any(|span| span.len() > longest)) {
        return Err(Error::BadObject(format!(
            "a record is longer than {}; raise `limits.record_size`, or set `read.records` if one document holds them all",
            limits.record_size
        )));
    }
    let used = &text[..split.consumed];
    let mut misfits = unreadable_records(used, records.spans(), context.is_transcoded);
    let mut evidence = Evidence::default();
    // A rejected record must leave no trace in the schema, so the others are read again without it.
    let (schema, arrays, notices, written) = loop {
        if !misfits.is_empty() {
            let spans = records.spans();
            let mut keep = vec![true; spans.len()];
            for Misfit { at, column, reason } in misfits {
                let row = spans.partition_point(|span| span.start as usize <= at).saturating_sub(1);
                if std::mem::take(&mut keep[row]) {
                    split.bad.push(BadRecord { span: spans[row].clone(), column, reason });
                }
            }
            records.retain(&keep);
        }
        let mut schema = known.clone();
        let mut reader = Reader::new(text, &context.rules);
        let arrays = records.columns(&mut reader, &mut schema, &context.constants)?;
        misfits = reader.misfits;
        evidence.add(reader.evidence);
        if misfits.is_empty() {
            break (schema, arrays, reader.notices, reader.written);
        }
    };
    if count_leaves(&schema) > limits.columns {
        return Err(too_many_columns(&context.rules));
    }
    let spans = records.spans().to_vec();
    let options = RecordBatchOptions::new().with_row_count(Some(spans.len()));
    let batch = RecordBatch::try_new_with_options(Arc::new(ArrowSchema::new(fields_of(&schema))), arrays, &options)?;
    let line_break = if memchr::memchr(b'\n', used).is_some() { b'\n' } else { b'\r' };
    let lines = simd::count(used, line_break);
    Ok(Decoded {
        split,
        batch,
        spans,
        schema: Some(schema).filter(|schema| schema != known),
        written,
        findings: Findings { evidence, notices },
        line_break,
        lines,
    })
}

pub(super) fn too_many_columns(rules: &Rules) -> Error {
    Error::BadObject(format!(
        "it has over {} columns; raise `limits.columns`, or declare the field with endless keys as `json` or `map`",
        rules.limits.columns
    ))
}

pub(super) fn is_readable(text: &[u8], is_transcoded: bool) -> bool {
    let has_replacement = || memchr::memmem::find(text, "\u{fffd}".as_bytes()).is_some();
    simdutf8::basic::from_utf8(text).is_ok() && !(is_transcoded && has_replacement())
}

fn unreadable_records(text: &[u8], spans: &[Range<u32>], is_transcoded: bool) -> Vec<Misfit> {
    if is_readable(text, is_transcoded) {
        return Vec::new();
    }
    let spans = spans.iter().map(|span| span.start as usize..span.end as usize);
    let reason = "the bytes are not valid text; set `read.encoding`";
    spans
        .filter(|span| !is_readable(&text[span.clone()], is_transcoded))
        .map(|span| Misfit { at: span.start, column: None, reason: reason.into() })
        .collect()
}
