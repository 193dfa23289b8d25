//! Where a value lies in a chunk of text, and how it is written there.

/// A span of the chunk, without any quotes around it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cell {
    pub start: u32,
    pub end: u32,
    pub kind: Kind,
}

/// CSV's kinds, then JSON's. A JSON null has no cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
// A narrower one would leave padding in a cell, and copying that stalls every loop over them.
#[repr(u32)]
pub(crate) enum Kind {
    Bare,
    /// May hold doubled quotes.
    Quoted,
    Number,
    Boolean,
    String,
    EscapedString,
    Object,
    Array,
}

impl Cell {
    #[inline(always)]
    pub fn new(start: usize, end: usize, kind: Kind) -> Self {
        Self { start: start as u32, end: end as u32, kind }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline(always)]
    pub fn bytes(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }

    pub fn is_csv(self) -> bool {
        self.kind <= Kind::Quoted
    }

    pub fn is_json_string(self) -> bool {
        matches!(self.kind, Kind::String | Kind::EscapedString)
    }

    /// Appends the value as text: without escapes, or as compact JSON if it is nested.
    pub fn write_text(self, text: &[u8], doubled_quote: Option<u8>, out: &mut Vec<u8>) {
        let bytes = self.bytes(text);
        match (self.kind, doubled_quote) {
            (Kind::Quoted, Some(quote)) => crate::read::write_undoubled(bytes, quote, out),
            (Kind::EscapedString, _) => crate::read::json::write_unescaped(bytes, out),
            (Kind::Object | Kind::Array, _) => write_compact(bytes, out),
            _ => out.extend_from_slice(bytes),
        }
    }
}

fn write_compact(json: &[u8], out: &mut Vec<u8>) {
    let (mut in_string, mut escaped) = (false, false);
    out.extend(json.iter().filter(|&&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    }));
}
