//! Recognises the delimiter and the quote from an object's first lines.

use std::ops::Range;

use super::record::{Flaw, NO_QUOTE, Syntax, end_of_line};
use crate::options::{Format, Header};
use crate::schema::Reading;
use crate::value::{Commas, Kind, Rules, Token};

/// In order of preference, where the sample leaves a tie.
pub(super) const DELIMITERS: [u8; 5] = [b',', b'\t', b';', b'|', 0x01];
const SAMPLE_LINES: usize = 100;

/// One record of the sample that isn't blank.
pub(super) struct Line {
    pub span: Range<usize>,
    pub next: usize,
    pub after_blank: bool,
    pub cells: Vec<String>,
    quoted_cells: usize,
}

/// The first lines of an object, split one way.
pub(super) struct Sample {
    pub syntax: Syntax,
    pub lines: Vec<Line>,
    /// The start of the first record that breaks the quoting rules.
    pub first_flaw: Option<usize>,
    flaws: usize,
}

impl Sample {
    /// Splits the head in each plausible way, and keeps the most regular.
    pub fn best(head: &[u8], is_whole: bool, format: Format, rules: &Rules) -> Self {
        let (start, hinted) = separator_line(head);
        let stated = rules.read.delimiter.map(|c| c as u8).or((format == Format::Tsv).then_some(b'\t')).or(hinted);
        let present = |byte: &u8| *byte == DELIMITERS[0] || memchr::memchr(*byte, head).is_some();
        let delimiters = stated.map_or_else(|| DELIMITERS.into_iter().filter(present).collect(), |stated| vec![stated]);
        let take = |delimiter, quote| Self::take(head, start, is_whole, Syntax { delimiter, quote }, rules);
        let samples = delimiters.into_iter().map(|delimiter| match rules.read.quote_byte() {
            Some(quote) => take(delimiter, quote.unwrap_or(NO_QUOTE)),
            None => {
                let double = take(delimiter, b'"');
                let may_be_single = double.lines.iter().all(|line| line.quoted_cells == 0) && present(&b'\'');
                let single = may_be_single.then(|| take(delimiter, b'\''));
                single.filter(|single| single.is_quoted_better_than(&double)).unwrap_or(double)
            }
        });
        let fits_names = |sample: &Self| matches!(&rules.read.header, Some(Header::Names(names)) if names.len() > 1 && names.len() == sample.usual_width().0);
        let better = |best: Self, next: Self| {
            let order = (next.regularity(), fits_names(&next)).cmp(&(best.regularity(), fits_names(&best)));
            let order = order.then_with(|| next.detail().cmp(&best.detail()));
            if order.is_gt() { next } else { best }
        };
        samples.reduce(better).expect("the comma is always tried")
    }

    pub fn take(head: &[u8], mut at: usize, is_whole: bool, syntax: Syntax, rules: &Rules) -> Self {
        let mut sample = Self { syntax, lines: Vec::new(), first_flaw: None, flaws: 0 };
        let (mut ends, mut after_blank) = (Vec::new(), false);
        while at < head.len() && sample.lines.len() + sample.flaws < SAMPLE_LINES {
            // A first line longer than the head still shows its delimiter and width.
            let next = match syntax.split_record(head, at, is_whole || sample.lines.is_empty(), &mut ends) {
                Ok(next) => next,
                Err(Flaw::Incomplete) => break,
                Err(Flaw::UnclosedQuote) if !is_whole && !sample.lines.is_empty() => break,
                Err(_) => {
                    sample.flaws += 1;
                    sample.first_flaw.get_or_insert(at);
                    at = end_of_line(head, at, true).map_or(head.len(), |(_, next)| next);
                    continue;
                }
            };
            let span = at..ends.last().map_or(at, |&end| end as usize);
            let is_blank = syntax.is_blank(&head[span.clone()]);
            if !is_blank {
                ends.truncate(rules.limits.columns + 2);
                let text_of = |cell: crate::value::Cell| {
                    let mut text = Vec::new();
                    cell.write_text(head, Some(syntax.quote), &mut text);
                    String::from_utf8_lossy(&text).into_owned()
                };
                let cells = syntax.cells(head, at, &ends).map(text_of).collect();
                let quoted_cells = syntax.cells(head, at, &ends).filter(|cell| cell.kind == Kind::Quoted).count();
                sample.lines.push(Line { span, next, after_blank, cells, quoted_cells });
            }
            (at, after_blank) = (next, is_blank);
        }
        sample
    }

    /// Apostrophes are quotes if they wrap the header, or if the rows only line up with them.
    fn is_quoted_better_than(&self, double: &Self) -> bool {
        let wraps_header = self.lines.first().is_some_and(|line| line.quoted_cells > 0);
        self.flaws == 0 && (wraps_header || self.regularity() > double.regularity())
    }

    /// The lines from the first that has a delimiter. Those above it may be titles.
    fn table_lines(&self) -> &[Line] {
        let first = self.lines.iter().position(|line| line.cells.len() > 1);
        &self.lines[first.filter(|&first| first + 1 < self.lines.len()).unwrap_or(0)..]
    }

    /// What the sample says of a comma between digits.
    pub fn commas(&self) -> Commas {
        let proves_decimal = |cell: &String| {
            cell.contains(',')
                && matches!(Token::of(cell.trim(), Kind::Bare, false), Token::Spelled(number) if number.settles == Some(Reading::DecimalComma))
        };
        match self.syntax.delimiter {
            b',' => Commas::Grouping,
            _ if self.lines.iter().flat_map(|line| &line.cells).any(proves_decimal) => Commas::Decimal,
            b';' => Commas::Either,
            _ => Commas::Grouping,
        }
    }

    /// The commonest number of fields, and how many lines have it.
    pub fn usual_width(&self) -> (usize, usize) {
        commonest_width(self.table_lines())
    }

    /// Whether the delimiter splits most lines, then the share of lines that agree on their width.
    fn regularity(&self) -> (bool, usize) {
        let (width, agreeing) = self.usual_width();
        let splits_first = self.lines.first().is_some_and(|line| line.cells.len() > 1);
        let share = agreeing * 1000 / (self.table_lines().len() + self.flaws).max(1);
        // Of two readings that agree as well, the one that needs no titles is simpler.
        (width > 1 || splits_first, if width > 1 { 2 * share + usize::from(splits_first) } else { 0 })
    }

    /// Breaks ties: the right delimiter leaves whole numbers and dates, and no other delimiter, in its cells.
    pub fn detail(&self) -> (isize, usize) {
        let cells = self.lines.iter().take(10).flat_map(|line| &line.cells);
        let unsplit = cells.filter(|cell| !is_typed(cell) && cell.bytes().any(|byte| DELIMITERS.contains(&byte)));
        (-(unsplit.count() as isize), self.usual_width().0)
    }
}

/// On a tie, the earliest.
pub(super) fn commonest_width(lines: &[Line]) -> (usize, usize) {
    let with_count =
        |line: &Line| (line.cells.len(), lines.iter().filter(|other| other.cells.len() == line.cells.len()).count());
    lines.iter().rev().map(with_count).max_by_key(|(_, count)| *count).unwrap_or((0, 0))
}

pub(super) fn is_typed(cell: &str) -> bool {
    let cell = cell.trim();
    let is_code = || !cell.is_empty() && cell.trim_start_matches('+').bytes().all(|byte| byte.is_ascii_digit());
    !matches!(Token::of(cell, Kind::Bare, true), Token::Text(None)) || is_code()
}

/// The end of Excel's `sep=;` line, and the delimiter that it names.
pub(super) fn separator_line(head: &[u8]) -> (usize, Option<u8>) {
    let Ok((end, next)) = end_of_line(head, 0, true) else { return (0, None) };
    match head[..end] {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter]
        | [b'"', b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, b'"']
            if delimiter.is_ascii() && delimiter != b'"' =>
        {
            (next, Some(delimiter))
        }
        _ => (0, None),
    }
}
