//! Tells the parts of a broken record from the records around it, since many a part is valid JSON by itself.
//!
//! Where it can't be told, a record goes to the rejects rather than a part to the table.

use super::scan::{self, Scanned, Stop, skip_space};
use super::tree::Tree;
use crate::value::Rules;

/// How far text is followed, to see whether it was all one record. Both limits keep the time linear.
const LONGEST_DOUBT: usize = 64 << 10;
const MOST_DOUBTED_BRACES: isize = 16;

/// What follows a text's first record, and so probably the others.
#[derive(Clone, Copy, Default)]
pub(super) struct Gap {
    pub has_comma: bool,
    /// If records end their lines, a `}{` in a broken one lies inside it.
    pub ends_line: bool,
}

impl Gap {
    pub fn at(text: &[u8], end: usize) -> Self {
        let mark = skip_blanks(text, end);
        let has_comma = text.get(mark) == Some(&b',');
        let next = skip_blanks(text, mark + usize::from(has_comma));
        Self { has_comma, ends_line: matches!(text.get(next), Some(b'\r' | b'\n')) }
    }
}

pub(super) struct Fragments {
    gap: Gap,
    is_last: bool,
    longest_doubt: usize,
    /// The values before this have been followed, and are records.
    trusted_until: usize,
}

impl Fragments {
    pub fn new(gap: Gap, is_last: bool, rules: &Rules) -> Self {
        let longest_doubt = LONGEST_DOUBT.min(rules.limits.record_size.as_u64() as usize / 4);
        Self { gap, is_last, longest_doubt, trusted_until: 0 }
    }

    /// Fails if what follows shows that an outermost value was only a part: of a record that closed too soon, or of
    /// one whose start is lost.
    #[inline]
    pub fn check_whole(&mut self, tree: &mut Tree, end: usize) -> Scanned<()> {
        let (text, mut at) = (tree.text, end);
        if matches!(text.get(end), None | Some(b'\n' | b'\r' | b'{')) || end < self.trusted_until {
            return Ok(());
        }
        self.check_element(text, end, false)?;
        while at - end <= self.longest_doubt {
            at = match text.get(at) {
                Some(b'}' | b']') => return Err(Stop::Malformed),
                Some(b'{' | b'[') if text[end..at].trim_ascii().is_empty() => break,
                Some(b'{' | b'[') if let Some(end) = self.end_of_value(tree, at)? => end,
                Some(b'{' | b'[' | b'\n' | b'\r') => break,
                Some(_) => at + 1,
                None if self.is_last => break,
                None => return Err(Stop::Incomplete),
            };
        }
        self.trusted_until = at;
        Ok(())
    }

    /// Fails if a key follows what seemed to be an array's element, or if `may_close` its array, the end of that.
    #[inline]
    pub fn check_element(&self, text: &[u8], end: usize, may_close: bool) -> Scanned<()> {
        let is_key_next = || {
            let (mark, at) = scan::next_token(text, end)?;
            let next = if mark == b']' && may_close { scan::next_token(text, at + 1)? } else { (mark, at) };
            let (b',', comma) = next else { return Ok(false) };
            let (b'"', key) = scan::next_token(text, comma + 1)? else { return Ok(false) };
            Ok(scan::next_token(text, scan::string(text, key)?.0)?.0 == b':')
        };
        match is_key_next() {
            Ok(true) => Err(Stop::Malformed),
            // A chunk usually ends with a record.
            Err(Stop::Incomplete) if !self.is_last && end < text.len() => Err(Stop::Incomplete),
            _ => Ok(()),
        }
    }

    /// Where the record after a broken one starts: at the next line that is indented no further or, if records may
    /// share a line, after a `}{`. While the broken one has braces open, such a place counts only if they never close.
    pub fn next_record(
        &self,
        tree: &mut Tree,
        start: usize,
        (is_top, is_in_object): (bool, bool),
    ) -> Scanned<Option<usize>> {
        let text = tree.text;
        let lead =
            text[..start].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t' | b'[' | b',')).take(256).count();
        let needs_brace = !is_top || is_indented(text, start);
        let starts_record = |line: usize| {
            let indent = skip_blanks(text, line) - line;
            match text.get(line + indent) {
                Some(b'{') => indent <= lead || !needs_brace && indent < 2,
                Some(b']') => {
                    !is_top && (indent < lead || self.is_last && skip_space(text, line + indent + 1) == text.len())
                }
                Some(b'}' | b'\r' | b'\n') | None => false,
                Some(_) => indent <= lead && !needs_brace,
            }
        };
        // Braces in strings count too, since a broken record's quotes can't be trusted.
        let (mut after, mut open, mut doubted, mut has_more) = (start, 0, None, false);
        let mut is_listed = false;
        while let Some(found) = memchr::memchr3(b'\n', b'{', b'}', &text[after..]) {
            after += found + 1;
            let (mark, next) = (text[after - 1], skip_blanks(text, after));
            if let Some((first, open_then)) = doubted
                && (after > first + self.longest_doubt || open > open_then + MOST_DOUBTED_BRACES)
            {
                return Ok(Some(first));
            }
            has_more |= mark == b'{' && open == 0 && after > start + 1;
            open += isize::from(mark == b'{') - isize::from(mark == b'}');
            doubted.take_if(|_| open <= 0);
            let may_start = match mark {
                b'\n' => starts_record(after),
                b'}' => is_top && !self.gap.ends_line && text[next..].starts_with(b"{\""),
                _ => false,
            };
            // The brace of a document around the records would seem to close this one.
            if may_start && (open <= 0 || is_in_object) {
                return Ok(Some(after));
            } else if may_start {
                let (first, _) = *doubted.get_or_insert((after, open));
                let end = if text[next] == b'{' { self.end_of_value(tree, next)? } else { None };
                let Some(end) = end else { continue };
                // Commas part the objects inside a record, and usually not the records.
                let (following, was_listed) = (skip_space(text, end), is_listed);
                is_listed = text.get(following) == Some(&b',') && !self.gap.has_comma && is_top;
                if is_listed || was_listed {
                    doubted = None;
                } else if text.get(following) == Some(&b'{') && text[end..following].contains(&b'\n') {
                    return Ok(Some(first));
                }
                (after, open) = (end - 1, open + 1);
            }
        }
        match doubted {
            _ if !self.is_last => Ok(None),
            // The rest of the text must not pass for one reject.
            None if has_more && !self.gap.ends_line && text.len() - start > self.longest_doubt => Err(Stop::Malformed),
            _ => Ok(doubted.map(|(first, _)| first)),
        }
    }

    fn end_of_value(&self, tree: &mut Tree, start: usize) -> Scanned<Option<usize>> {
        match tree.skip(start) {
            Err(Stop::Incomplete) if !self.is_last => Err(Stop::Incomplete),
            scanned => Ok(scanned.ok()),
        }
    }
}

/// Passes white space within a line.
#[inline(always)]
fn skip_blanks(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

/// Whether the record's opening bracket ends its line.
pub(super) fn is_indented(text: &[u8], start: usize) -> bool {
    matches!(text[start..], [b'{' | b'[', b'\r' | b'\n', ..])
}
