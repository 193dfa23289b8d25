//! Delimited records that were sent one by one, and so must not affect each other.

use std::ops::Range;

use super::dialect::{DELIMITERS, Line, Sample};
use super::record::{Flaw, NO_QUOTE, Syntax, end_of_line};
use crate::options::{Format, Header};
use crate::value::Rules;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct LoneRecords(Syntax);

impl LoneRecords {
    /// States the syntax in `rules`. A batch may be one record, so the quote is never guessed, and the delimiter only
    /// until the table has a `habit`.
    pub fn settle(sample: &[u8], rules: &mut Rules, habit: &mut Option<char>) -> Result<Self> {
        rules.read.quote.get_or_insert_with(|| "\"".into());
        let quote = rules.read.quote_byte().flatten().unwrap_or(NO_QUOTE);
        let stated = rules.read.delimiter.or((rules.read.format == Some(Format::Tsv)).then_some('\t'));
        if stated.or(*habit).is_none() {
            *habit = only_delimiter(sample, quote, rules)?;
        }
        let delimiter = *rules.read.delimiter.insert(stated.or(*habit).unwrap_or(','));
        Ok(Self(Syntax { delimiter: delimiter as u8, quote }))
    }

    /// The first line with a quote that the text never closes, with its line break.
    pub fn unclosed_line(self, text: &[u8]) -> Option<Range<usize>> {
        memchr::memchr(self.0.quote, text)?;
        let (mut at, mut ends) = (0, Vec::new());
        while at < text.len() {
            let next_line = end_of_line(text, at, true).map_or(text.len(), |(_, next)| next);
            at = match self.0.split_record(text, at, true, &mut ends) {
                Err(Flaw::UnclosedQuote) => return Some(at..next_line),
                outcome => outcome.unwrap_or(next_line),
            };
        }
        None
    }
}

/// The one that gives most lines a field for each of the job's names. Nothing, if the sample doesn't show any.
fn only_delimiter(text: &[u8], quote: u8, rules: &Rules) -> Result<Option<char>> {
    let width = if let Some(Header::Names(names)) = &rules.read.header { names.len() } else { 0 };
    let fits = |line: &&Line| {
        line.cells.len() == width || (line.cells.len() == width + 1 && line.cells.last().is_some_and(String::is_empty))
    };
    let scored = DELIMITERS.into_iter().filter(|&delimiter| width > 1 && delimiter != quote).map(|delimiter| {
        let sample = Sample::take(text, 0, true, Syntax { delimiter, quote }, rules);
        ((sample.lines.iter().filter(fits).count(), sample.detail().0), char::from(delimiter))
    });
    let mut scored: Vec<_> = scored.filter(|((fitting, _), _)| *fitting > 0).collect();
    scored.sort_unstable();
    match scored[..] {
        [.., (next, one), (best, other)] if next == best => {
            Err(Error::BadObject(format!("its delimiter could be {one:?} or {other:?}; set `read.delimiter`")))
        }
        _ => Ok(scored.pop().map(|(_, delimiter)| delimiter)),
    }
}
