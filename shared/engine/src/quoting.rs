//! Quotes text as a CSV field.

pub(crate) fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut start = 0;
    // Each quote ends one piece and starts the next, and so is doubled.
    for quote in memchr::memchr_iter(b'"', text) {
        out.extend_from_slice(&text[std::mem::replace(&mut start, quote)..=quote]);
    }
    out.extend_from_slice(&text[start..]);
    out.push(b'"');
}
