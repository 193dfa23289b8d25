//! Streams one object through the pool, a chunk at a time.
//!
//! Chunks are decoded ahead on two guesses: that each starts at a record, and that the schema won't change.
//! They are then taken in order, and decoded again if a guess was wrong. So the result never depends on the threads.

use std::collections::VecDeque;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::{Bytes, BytesMut};

use super::chunk::{BadRecord, Context, Decoded, decode, is_readable};
use super::csv::CsvDecoder;
use super::feeds::{self, Head};
use super::input::Input;
use super::json::{JsonDecoder, RewritingDecoder};
use super::stored::record_text;
use super::{Bookmark, Decoder, Fetch, Position, Stretch, simd};
use crate::cast::Findings;
use crate::convert::{Habits, Reject, Source};
use crate::options::Format;
use crate::pool::{Pool, Task};
use crate::schema::{Column, Schema, count_leaves};
use crate::value::Rules;
use crate::{Error, Result};

/// What a format is recognised from, unless its lines are long.
const FIRST_BLOCK: usize = 64 << 10;
const FEWEST_SAMPLE_LINES: usize = 20;
const LARGEST_SAMPLE: usize = 2 << 20;

/// The rows of one chunk, with what is needed to reject any of them later.
pub(crate) struct Chunk {
    pub batch: RecordBatch,
    pub bad: Vec<BadRecord>,
    pub spans: Vec<Range<u32>>,
    /// What was passed over on purpose, and how often.
    pub tally: Option<(&'static str, u64)>,
    pub written: Vec<crate::Written>,
    pub(super) text: Bytes,
    first_line: u64,
    line_break: u8,
    /// For a format without lines: the rows as they are stored. Spans and lines then count rows.
    stored: Option<RecordBatch>,
}

impl Chunk {
    pub(super) fn of_rows(
        batch: RecordBatch,
        bad: Vec<BadRecord>,
        spans: Vec<Range<u32>>,
        stored: RecordBatch,
        first_row: u64,
    ) -> Self {
        Self {
            batch,
            bad,
            spans,
            tally: None,
            written: Vec::new(),
            text: Bytes::new(),
            first_line: first_row,
            line_break: b'\n',
            stored: Some(stored),
        }
    }

    /// The bad records in the order of the source, each with its line.
    pub fn take_rejects(&mut self) -> impl Iterator<Item = Reject> {
        self.bad.sort_by_key(|bad| bad.span.start);
        self.bad.dedup_by_key(|bad| bad.span.start);
        let (mut line, mut counted) = (self.first_line, 0);
        let (text, line_break, stored) = (&self.text, self.line_break, &self.stored);
        self.bad.drain(..).map(move |BadRecord { span, column, reason }| {
            let (start, end) = (span.start as usize, span.end as usize);
            if let Some(rows) = stored {
                return Reject { line: line + start as u64, column, reason, record: record_text(rows, start) };
            }
            line += simd::count(&text[std::mem::replace(&mut counted, start)..start], line_break) as u64;
            Reject { line, column, reason, record: Some(String::from_utf8_lossy(&text[start..end]).into_owned()) }
        })
    }
}

struct Guess {
    text: Bytes,
    position: Position,
    is_last: bool,
    schema: Arc<Schema>,
    task: Task<Result<Decoded>>,
}

pub(crate) struct ObjectReader {
    input: Input,
    decoder: Arc<dyn Decoder>,
    context: Arc<Context>,
    chunk_size: usize,
    /// Read, but after the last cut. `None` once all has been cut.
    uncut: Option<(Vec<u8>, Position)>,
    input_ended: bool,
    ahead: VecDeque<Guess>,
    /// What the last decode left unused, and whether it is the object's end.
    rest: (Bytes, bool),
    rest_has_records: bool,
    position: Position,
    line: u64,
    /// Where `rest` starts in the object.
    offset: u64,
    /// Reading stops between records, at an offset in this range.
    stop: Range<u64>,
    has_started: bool,
    pub findings: Findings,
}

impl ObjectReader {
    /// `learned` is the table's habits, which the object sets if it is the first, and its columns.
    pub fn open(
        stream: Box<dyn Read + Send>,
        source: &Source,
        rules: &Arc<Rules>,
        (habits, columns): (&mut Habits, &[Column]),
        chunk_size: usize,
    ) -> Result<Self> {
        let mut input = Input::open(stream, rules)?;
        let mut head = Vec::new();
        let mut input_ended = input.fill(&mut head, FIRST_BLOCK.min(source.size as usize * 8 + 64))?;
        let first_block = |head: &[u8]| head.len().min(FIRST_BLOCK);
        while !input_ended && (head.len() < FIRST_BLOCK || wants_more_lines(&head, rules)) {
            let wanted = head.len();
            input_ended = input.fill(&mut head, wanted)?;
        }
        check_is_text(&head[..first_block(&head)], input.is_transcoded)?;
        let mut notices = Vec::new();
        let mut skipped = skip_lines(&head, rules.read.skip.unwrap_or(0), input_ended)?;
        let body = &head[skipped..];
        let (plain, mut rules) = (format_of(&source.url, body, rules), rules.clone());
        let start = Head { url: &source.url, text: body, is_whole: input_ended, plain };
        let of_feed = feeds::choose(start, &mut rules, (&mut habits.format, columns), &mut notices)?;
        if rules.dms.is_some() && plain != Format::Json {
            // DMS's default for `CsvNullValue`.
            Arc::make_mut(&mut rules).read.nulls.get_or_insert_with(|| vec!["NULL".to_owned()]);
        }
        let decoder: Arc<dyn Decoder> = match (of_feed, plain) {
            (Some(decoder), _) => decoder,
            (None, Format::Json) if rules.dms.is_some() => {
                Arc::new(RewritingDecoder::new(feeds::DmsRecords, body, input_ended, None, &rules)?)
            }
            (None, Format::Json) => Arc::new(JsonDecoder::recognise(None, body, input_ended, &rules)?),
            (None, format) => {
                let learned = (&mut habits.has_header, columns);
                let (decoder, preamble) = match &rules.dms {
                    Some(names) => CsvDecoder::for_dms((body, input_ended), (&source.url, format), names, &rules)?,
                    None => CsvDecoder::recognise(body, input_ended, format, &rules, learned, &mut notices)?,
                };
                skipped += preamble;
                Arc::new(decoder)
            }
        };
        let line = 1 + simd::count(&head[..skipped], if head.contains(&b'\n') { b'\n' } else { b'\r' }) as u64;
        head.drain(..skipped);
        let context = Context { rules, constants: source.constants.clone(), is_transcoded: input.is_transcoded };
        Ok(Self {
            offset: (input.mark + skipped) as u64,
            stop: 0..0,
            input,
            decoder,
            context: Arc::new(context),
            chunk_size,
            uncut: Some((head, Position::default())),
            input_ended,
            ahead: VecDeque::new(),
            rest: (Bytes::new(), false),
            rest_has_records: false,
            position: Position::default(),
            line,
            has_started: false,
            findings: Findings { notices, ..Findings::default() },
        })
    }

    /// Before any rows are read: the dialect, the lines above the first record, and whether the text isn't UTF-8.
    pub(super) fn outline(&self) -> (Option<super::inspect::Dialect>, u64, bool) {
        (self.decoder.dialect(), self.line - 1, self.context.is_transcoded)
    }

    /// Reads only this stretch of an object of `size` bytes, with the decoder that its start called for.
    pub fn confine(&mut self, Stretch { start, length }: Stretch, size: u64, mut fetch: Fetch) -> Result<()> {
        if start.offset > 0 {
            self.input.stream = fetch(start.offset..size).map_err(Error::Source)?;
            (self.uncut, self.input_ended) = (Some((Vec::new(), start.position)), false);
            (self.offset, self.line, self.position) = (start.offset, start.line, start.position);
        }
        self.stop = self.offset.saturating_add(length.max(1))..size;
        self.chunk_size = self.chunk_size.min((length / 2).max(1) as usize);
        Ok(())
    }

    /// Where the next stretch starts, once this one has ended.
    pub fn bookmark(&self) -> Option<Bookmark> {
        let Self { offset, line, position, .. } = *self;
        self.stop.contains(&offset).then(|| Bookmark { offset, line, position, ..Bookmark::default() })
    }

    /// The next rows, after growing `schema` to hold them.
    pub fn next(&mut self, pool: &Pool, schema: &mut Arc<Schema>) -> Result<Option<Chunk>> {
        let next = if self.bookmark().is_some() { None } else { self.decode_next(pool, schema)? };
        let Some((text, is_last, decoded)) = next else {
            return self.findings.judge().map(|()| None);
        };
        let Decoded { split, batch, spans, schema: grown, written, findings, line_break, lines } = decoded;
        if let Some(grown) = grown {
            self.findings.follow(schema, &grown, &self.context.rules);
            *schema = Arc::new(grown);
        }
        self.findings.add(findings);
        self.rest = (text.slice(split.consumed..), is_last);
        (self.position, self.rest_has_records, self.has_started) = (split.position, split.stopped_early, true);
        let first_line = self.line;
        self.line += lines as u64;
        self.offset += split.consumed as u64;
        if split.is_dead_end {
            return Err(Error::BadObject(format!(
                "its JSON is malformed in the value that starts on line {}, {} bytes into the text, and no later record \
                 can be told apart; mend the file",
                self.line, self.offset
            )));
        }
        Ok(Some(Chunk {
            batch,
            bad: split.bad,
            spans,
            written,
            tally: split.tally,
            text,
            first_line,
            line_break,
            stored: None,
        }))
    }

    fn decode_next(&mut self, pool: &Pool, schema: &Arc<Schema>) -> Result<Option<(Bytes, bool, Decoded)>> {
        let (mut text, mut is_last) = std::mem::take(&mut self.rest);
        if !self.rest_has_records {
            // Doubling keeps the retries of one long record linear.
            let enough = (2 * text.len()).min(self.context.rules.limits.record_size.as_u64() as usize + 1);
            let mut joined = BytesMut::from(&text[..]);
            loop {
                self.read_ahead(pool, schema)?;
                let Some(guess) = self.ahead.pop_front() else { return Ok(None) };
                if joined.is_empty() && guess.position == self.position && Arc::ptr_eq(&guess.schema, schema) {
                    return Ok(Some((guess.text, guess.is_last, pool.wait(guess.task)?)));
                }
                joined.extend_from_slice(&guess.text);
                is_last = guess.is_last;
                if is_last || joined.len() >= enough {
                    break;
                }
            }
            text = joined.freeze();
        }
        let decoded = decode(&*self.decoder, &self.context, &text, (self.position, is_last), schema)?;
        Ok(Some((text, is_last, decoded)))
    }

    fn read_ahead(&mut self, pool: &Pool, schema: &Arc<Schema>) -> Result<()> {
        // The first chunk nearly always changes the schema.
        let depth = if self.has_started { 1 + pool.lookahead() } else { 1 };
        // Wide rows need longer chunks, or each array would hold only a few values.
        let size = self.chunk_size * (1 + count_leaves(schema) / 64).min(16);
        while self.ahead.len() < depth
            && let Some((mut text, position)) = self.uncut.take()
        {
            if !self.input_ended {
                self.input_ended = self.input.fill(&mut text, size)?;
            }
            let is_last = self.input_ended && text.len() <= 2 * size;
            if !is_last {
                let (cut, next) = self.decoder.guess_cut(&text[..text.len().min(2 * size)]);
                let mut uncut = Vec::with_capacity(text.len() - cut + size);
                uncut.extend_from_slice(&text[cut..]);
                self.uncut = Some((uncut, next));
                text.truncate(cut);
            }
            let text = Bytes::from(text);
            let (decoder, context, chunk, known) =
                (self.decoder.clone(), self.context.clone(), text.clone(), schema.clone());
            let task = pool.spawn(move || decode(&*decoder, &context, &chunk, (position, is_last), &known));
            self.ahead.push_back(Guess { text, position, is_last, schema: schema.clone(), task });
        }
        Ok(())
    }
}

fn wants_more_lines(head: &[u8], rules: &Rules) -> bool {
    let lines = simd::count(head, b'\n').max(simd::count(head, b'\r'));
    head.len() < LARGEST_SAMPLE && lines < FEWEST_SAMPLE_LINES + rules.read.skip.unwrap_or(0)
}

fn check_is_text(block: &[u8], is_transcoded: bool) -> Result<()> {
    // The block may end inside a character.
    let whole = match block.iter().rposition(|byte| !(0x80..0xc0).contains(byte)) {
        Some(last_character) if block.len() == FIRST_BLOCK => &block[..last_character],
        _ => block,
    };
    // UTF-16 without a byte order mark is valid UTF-8, half of it zeros.
    if is_readable(whole, is_transcoded) && simd::count(block, 0) * 4 <= block.len() {
        return Ok(());
    }
    Err(Error::BadObject(
        "it is not CSV or JSON in the expected encoding; if it is text, set `read.encoding`, such as `windows-1252`"
            .into(),
    ))
}

fn skip_lines(head: &[u8], lines: usize, is_whole: bool) -> Result<usize> {
    let Some(last) = lines.checked_sub(1) else { return Ok(0) };
    let mut ends = memchr::memchr2_iter(b'\n', b'\r', head).filter(|&at| !head[at..].starts_with(b"\r\n"));
    let end = ends.nth(last).map(|at| at + 1).or(is_whole.then_some(head.len()));
    end.ok_or_else(|| Error::BadObject("`read.skip` passes over more than 2 MiB; lower it".into()))
}

pub(super) fn format_of(url: &str, head: &[u8], rules: &Rules) -> Format {
    let name = url.to_lowercase();
    let name = super::identify::without_compression(&name);
    let named = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let read = &rules.read;
    let start = head.trim_ascii_start();
    let second = start.get(1..).and_then(|rest| rest.trim_ascii_start().first());
    match (read.format, start.first(), second) {
        (Some(format), ..) => format,
        _ if read.records.is_some() => Format::Json,
        (_, Some(b'{'), Some(b'"' | b'}')) | (_, Some(b'['), Some(b'{')) if read.delimiter.is_none() => Format::Json,
        _ if named(&[".json", ".jsonl", ".ndjson"]) => Format::Json,
        _ if named(&[".csv", ".tsv", ".tab"]) || read.delimiter.is_some() => Format::Csv,
        (_, Some(b'{'), _) | (_, Some(b'['), Some(b'[' | b']' | b'"')) => Format::Json,
        _ => Format::Csv,
    }
}
