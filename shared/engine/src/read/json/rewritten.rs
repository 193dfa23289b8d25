//! JSON whose records are rewritten as plainer JSON before they are typed. Rejects show what the source has.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;

use super::frame::Framer;
use super::scan::skip_space;
use super::tree::Tree;
use super::{JsonDecoder, JsonRecords, walk};
use crate::Result;
use crate::read::{BadRecord, Context, Decoder, MOST_CELLS, Position, Records, Split, Unsplit, retain_by};
use crate::schema::Schema;
use crate::value::{Misfit, Reader, Rules};

pub(crate) trait Rewrite: Send + Sync {
    /// The record is valid JSON.
    fn rewrite<'a>(&self, record: &'a [u8], out: &mut Rewritten<'a>, rules: &Rules);
}

pub(crate) struct RewritingDecoder<R> {
    rewrite: R,
    json: JsonDecoder,
    /// Allows for the levels that the rewrite takes out.
    context: Context,
}

impl<R> RewritingDecoder<R> {
    pub fn new(rewrite: R, head: &[u8], is_whole: bool, key: Option<&str>, rules: &Rules) -> Result<Self> {
        let mut rules = rules.clone();
        rules.limits.nesting = 2 * rules.limits.nesting + 4;
        let rules = Arc::new(rules);
        let json = JsonDecoder::recognise(key, head, is_whole, &rules)?;
        let context = Context { rules, constants: Vec::new(), is_transcoded: false };
        Ok(Self { rewrite, json, context })
    }
}

impl<R: Rewrite> Decoder for RewritingDecoder<R> {
    fn guess_cut(&self, text: &[u8]) -> (usize, Position) {
        self.json.guess_cut(text)
    }

    fn split<'a>(&'a self, input: Unsplit<'a>) -> Result<(Split, Box<dyn Records + 'a>)> {
        let frame = |most| Framer::new(&self.json, Unsplit { context: &self.context, ..input }).run(most);
        let (split, records) = frame(usize::MAX)?;
        let (source, text) = (input.text, Vec::with_capacity(input.text.len()));
        let mut out = Rewritten { source, text, origins: Vec::new(), rows: Vec::new(), split };
        for (taken, span) in records.spans.into_iter().enumerate() {
            // The framer counts records, and one may give many rows.
            if out.rows.len() * input.known_leaves > MOST_CELLS {
                let (shorter, _) = frame(taken)?;
                out.split.bad.retain(|bad| (bad.span.start as usize) < shorter.consumed);
                out.split = Split { bad: std::mem::take(&mut out.split.bad), tally: out.split.tally, ..shorter };
                break;
            }
            self.rewrite.rewrite(&source[span.start as usize..span.end as usize], &mut out, &input.context.rules);
        }
        if out.text.len() > i32::MAX as usize {
            return Err(crate::Error::BadObject("one record unwraps to over 2 GiB; split it".into()));
        }
        Ok((std::mem::take(&mut out.split), Box::new(out)))
    }
}

pub(crate) struct Rewritten<'a> {
    source: &'a [u8],
    text: Vec<u8>,
    /// Where each row lies in the source, and in the text.
    origins: Vec<Range<u32>>,
    rows: Vec<Range<u32>>,
    split: Split,
}

impl<'a> Rewritten<'a> {
    /// Writes the row of `origin`, which is part of the record, or rejects it for the reason that `write` gives.
    pub fn row<'r>(
        &mut self,
        origin: &'a [u8],
        write: impl FnOnce(&mut RowWriter) -> std::result::Result<(), &'r str>,
    ) {
        let at = origin.as_ptr().addr() - self.source.as_ptr().addr();
        let (span, start) = (at as u32..(at + origin.len()) as u32, self.text.len());
        let mut row = RowWriter::open(&mut self.text);
        match write(&mut row) {
            Ok(()) => {
                row.close();
                self.origins.push(span);
                self.rows.push(start as u32..self.text.len() as u32);
            }
            Err(reason) => {
                self.text.truncate(start);
                self.split.bad.push(BadRecord { span, column: None, reason: reason.into() });
            }
        }
    }

    /// Counts a record that is meant to give no row.
    pub fn count(&mut self, tally: &'static str) {
        self.split.tally.get_or_insert((tally, 0)).1 += 1;
    }
}

impl Records for Rewritten<'_> {
    fn spans(&self) -> &[Range<u32>] {
        &self.origins
    }

    fn retain(&mut self, keep: &[bool]) {
        retain_by(&mut self.origins, keep, 1);
        retain_by(&mut self.rows, keep, 1);
    }

    fn columns(
        &mut self,
        reader: &mut Reader,
        schema: &mut Schema,
        constants: &[(String, String)],
    ) -> Result<Vec<ArrayRef>> {
        let mut inner = reader.inner(&self.text);
        let tree = Tree::new(&self.text, reader.rules);
        let mut records = JsonRecords { tree, spans: self.rows.clone(), is_stale: true };
        let arrays = records.columns(&mut inner, schema, constants)?;
        let in_source = |misfit: Misfit| {
            let row = self.rows.partition_point(|span| span.start as usize <= misfit.at).saturating_sub(1);
            Misfit { at: self.origins[row].start as usize, ..misfit }
        };
        reader.misfits.extend(inner.misfits.into_iter().map(in_source));
        reader.notices.extend(inner.notices);
        reader.evidence.add(inner.evidence);
        Ok(arrays)
    }
}

/// Writes one object.
pub(crate) struct RowWriter<'a> {
    out: &'a mut Vec<u8>,
    is_empty: bool,
}

impl<'a> RowWriter<'a> {
    pub fn open(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, is_empty: true }
    }

    pub fn close(self) {
        self.out.push(b'}');
    }

    fn separate(&mut self) {
        self.out.extend((!std::mem::take(&mut self.is_empty)).then_some(b','));
    }

    /// Starts a member whose key is escaped already. Its value must follow.
    pub fn key(&mut self, key: &[u8]) -> &mut Vec<u8> {
        self.separate();
        self.out.push(b'"');
        self.out.extend_from_slice(key);
        self.out.extend_from_slice(b"\":");
        self.out
    }

    /// The same for a name that isn't.
    pub fn named(&mut self, name: &str) -> &mut Vec<u8> {
        self.separate();
        walk::write_string(name.as_bytes(), self.out);
        self.out.push(b':');
        self.out
    }

    pub fn raw(&mut self, key: &[u8], json: &[u8]) {
        self.key(key).extend_from_slice(json);
    }

    pub fn time(&mut self, key: &[u8], micros: Option<i64>, otherwise: &[u8]) {
        match micros {
            Some(micros) => walk::write_time(micros, self.key(key)),
            None => self.raw(key, otherwise),
        }
    }

    pub fn members_of(&mut self, object: &[u8]) {
        if let [b'{', inside @ .., b'}'] = object.trim_ascii()
            && !inside.trim_ascii().is_empty()
        {
            self.separate();
            self.out.extend_from_slice(inside);
        }
    }
}

pub(crate) fn is_json_object(text: &[u8], rules: &Rules) -> bool {
    let start = skip_space(text, 0);
    text.get(start) == Some(&b'{') && Tree::new(text, rules).skip(start) == Ok(text.len())
}
