//! Splits one record byte by byte. This is the definition of the syntax; the SIMD index only takes the easy records.

use crate::value::{Cell, Kind};

/// A byte that UTF-8 never uses.
pub(super) const NO_QUOTE: u8 = 0xfe;

#[derive(Debug, Clone, Copy)]
pub(super) struct Syntax {
    pub delimiter: u8,
    pub quote: u8,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    /// The record may go on in text that hasn't been read.
    Incomplete,
    UnclosedQuote,
    TextAfterQuote,
}

impl Syntax {
    /// Fills `ends` with the end of each field, and returns where the next record starts.
    pub fn split_record(self, text: &[u8], start: usize, is_last: bool, ends: &mut Vec<u32>) -> Result<usize, Flaw> {
        ends.clear();
        let mut at = start;
        loop {
            if text.get(at) == Some(&self.quote) {
                while text.get(at) == Some(&self.quote) {
                    at += 2 + memchr::memchr(self.quote, &text[at + 1..]).ok_or(Flaw::UnclosedQuote)?;
                }
                at += text[at..].iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter).count();
            } else {
                at += text[at..]
                    .iter()
                    .take_while(|&&byte| byte != self.delimiter && byte != b'\n' && byte != b'\r')
                    .count();
            }
            ends.push(at as u32);
            match text.get(at) {
                Some(&byte) if byte == self.delimiter => at += 1,
                Some(b'\n' | b'\r') | None => return end_of_line(text, at, is_last).map(|(_, next)| next),
                Some(_) => return Err(Flaw::TextAfterQuote),
            }
        }
    }

    #[inline(always)]
    pub fn unquote(self, text: &[u8], cell: Cell) -> Cell {
        if text.get(cell.start as usize) != Some(&self.quote) {
            return cell;
        }
        let mut end = cell.end - 1;
        while text[end as usize] != self.quote {
            end -= 1;
        }
        Cell { start: cell.start + 1, end, kind: Kind::Quoted }
    }

    pub fn cells(self, text: &[u8], start: usize, ends: &[u32]) -> impl Iterator<Item = Cell> {
        let starts = std::iter::once(start as u32).chain(ends.iter().map(|end| end + 1));
        starts.zip(ends).map(move |(start, &end)| self.unquote(text, Cell { start, end, kind: Kind::Bare }))
    }

    /// Whether the line holds only delimiters and padding.
    pub fn is_blank(self, line: &[u8]) -> bool {
        // Old DOS programs end a file with Ctrl-Z.
        line.iter().all(|&byte| byte == self.delimiter || matches!(byte, b' ' | b'\t' | 0x1a))
    }
}

/// Where the line that `from` is on ends, and where the next one starts.
pub(super) fn end_of_line(text: &[u8], from: usize, is_last: bool) -> Result<(usize, usize), Flaw> {
    let end = memchr::memchr2(b'\n', b'\r', &text[from..]).map_or(text.len(), |at| from + at);
    match text[end..] {
        [b'\r', b'\n', ..] => Ok((end, end + 2)),
        [] | [b'\r'] if !is_last => Err(Flaw::Incomplete),
        _ => Ok((end, text.len().min(end + 1))),
    }
}
