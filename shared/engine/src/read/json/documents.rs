//! Finds the JSON objects in one record of a stream, so that a broken one can't run into the next record.

use super::fragments::{Fragments, Gap};
use super::scan::{Stop, skip_space};
use super::tree::Tree;
use super::walk;
use crate::value::Rules;

/// Each object in `text`, whether in lines, concatenated or in an array, and each piece that is none, with the reason.
pub fn documents<'a>(text: &'a [u8], rules: &Rules) -> Vec<(&'a [u8], Option<&'static str>)> {
    let checked = |value: &'a [u8]| (value, (!value.starts_with(b"{")).then_some("not a JSON object"));
    let (mut tree, mut found, mut start) = (Tree::new(text, rules), Vec::new(), skip_space(text, 0));
    let mut fragments = Fragments::new(Gap { has_comma: false, ends_line: true }, true, rules);
    while start < text.len() {
        let scanned = if matches!(text[start], b'{' | b'[') { tree.skip(start) } else { Err(Stop::Malformed) };
        let scanned = scanned.and_then(|end| fragments.check_whole(&mut tree, end).map(|()| end));
        let next = |_| fragments.next_record(&mut tree, start, (true, false)).ok().flatten().unwrap_or(text.len());
        let end = scanned.unwrap_or_else(next);
        let piece = text[start..end].trim_ascii_end();
        match scanned {
            Ok(_) if piece.starts_with(b"[") => found.extend(walk::elements(piece).map(checked)),
            Ok(_) => found.push((piece, None)),
            Err(Stop::TooDeep) => found.push((piece, Some("it nests deeper than `limits.nesting`"))),
            Err(_) => found.push((piece, Some("not valid JSON"))),
        }
        start = skip_space(text, end);
    }
    found
}
