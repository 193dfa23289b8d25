//! JSON's tokens. Each function takes the position of a token's first byte and returns the one after its last.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x64};

use crate::Error;
use crate::read::simd::{block_at, load};
use crate::value::Rules;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    /// The text ended inside a value.
    Incomplete,
    Malformed,
    TooDeep,
}

pub(super) type Scanned<T = usize> = Result<T, Stop>;

impl Stop {
    pub fn into_error(self, rules: &Rules) -> Error {
        Error::BadObject(match self {
            Self::Incomplete => "its JSON is cut short; upload it again".into(),
            Self::Malformed => "its JSON is malformed; mend the file".into(),
            Self::TooDeep => format!("a record nests over {} deep; raise `limits.nesting`", rules.limits.nesting),
        })
    }
}

#[inline(always)]
pub(super) fn byte_at(text: &[u8], at: usize) -> Scanned<u8> {
    text.get(at).copied().ok_or(Stop::Incomplete)
}

#[inline(always)]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The next byte that isn't white space, and its position.
#[inline(always)]
pub(super) fn next_token(text: &[u8], at: usize) -> Scanned<(u8, usize)> {
    let byte = byte_at(text, at)?;
    if byte > b' ' {
        return Ok((byte, at));
    }
    let at = skip_space(text, at);
    Ok((byte_at(text, at)?, at))
}

#[inline(always)]
pub(super) fn expect(text: &[u8], at: usize, wanted: u8) -> Scanned {
    let (byte, at) = next_token(text, at)?;
    if byte == wanted { Ok(at + 1) } else { Err(Stop::Malformed) }
}

/// Also returns whether the string has escapes.
pub(super) fn string(text: &[u8], start: usize) -> Scanned<(usize, bool)> {
    dispatch!(Level::new(), simd => string_with(simd, text, start))
}

#[inline(always)]
pub(super) fn string_with<S: Simd>(simd: S, text: &[u8], start: usize) -> Scanned<(usize, bool)> {
    let (mut at, mut escaped) = (start + 1, false);
    loop {
        while let Some(bytes) = load(simd, text, at) {
            let quotes = bytes.simd_eq(b'"').to_bitmask() as u32;
            let special = (bytes.simd_eq(b'\\') | bytes.simd_lt(b' ')).to_bitmask() as u32;
            if quotes & special.wrapping_sub(1) & !special != 0 {
                return Ok((at + quotes.trailing_zeros() as usize + 1, escaped));
            }
            if special != 0 {
                at += special.trailing_zeros() as usize;
                break;
            }
            at += 32;
        }
        match byte_at(text, at)? {
            b'"' => return Ok((at + 1, escaped)),
            b'\\' => (at, escaped) = (escapes(simd, text, at)?, true),
            0..0x20 => return Err(Stop::Malformed),
            _ => at += 1,
        }
    }
}

/// Passes the escape at `start`, and the escaped quotes that follow it closely, as they do in JSON inside a string.
#[inline(always)]
fn escapes<S: Simd>(simd: S, text: &[u8], start: usize) -> Scanned {
    let mut at = escape(text, start)?.1;
    while let Some(block) = text[at..].first_chunk() {
        let block = u8x64::load_array_ref(simd, block);
        let (backslashes, quotes) = (block.simd_eq(b'\\').to_bitmask(), block.simd_eq(b'"').to_bitmask());
        let others = (backslashes & !(quotes >> 1)) | (quotes & !(backslashes << 1)) | block.simd_lt(b' ').to_bitmask();
        at += others.trailing_zeros() as usize;
        if others != 0 {
            break;
        }
    }
    Ok(at)
}

/// Half of a surrogate pair is malformed, because UTF-8 can't hold it.
#[inline(always)]
fn escape(text: &[u8], backslash: usize) -> Scanned<(char, usize)> {
    let character = match byte_at(text, backslash + 1)? {
        byte @ (b'"' | b'\\' | b'/') => byte as char,
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'u' => return unicode_escape(text, backslash),
        _ => return Err(Stop::Malformed),
    };
    Ok((character, backslash + 2))
}

fn unicode_escape(text: &[u8], backslash: usize) -> Scanned<(char, usize)> {
    let unit = |at: usize| {
        if byte_at(text, at)? != b'\\' || byte_at(text, at + 1)? != b'u' {
            return Err(Stop::Malformed);
        }
        (at + 2..at + 6)
            .try_fold(0, |unit, at| Ok(unit * 16 + char::from(byte_at(text, at)?).to_digit(16).ok_or(Stop::Malformed)?))
    };
    let (code, length) = match unit(backslash)? {
        high @ 0xd800..0xdc00 => match unit(backslash + 6)? {
            low @ 0xdc00..0xe000 => (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12),
            _ => return Err(Stop::Malformed),
        },
        code => (code, 6),
    };
    Ok((char::from_u32(code).ok_or(Stop::Malformed)?, backslash + length))
}

/// Appends the contents of a string that `string` has accepted.
pub(crate) fn write_unescaped(contents: &[u8], out: &mut Vec<u8>) {
    dispatch!(Level::new(), simd => {
        let mut at = 0;
        while at < contents.len() {
            let block = u8x64::load_array(simd, block_at(contents, at));
            let (backslashes, quotes) = (block.simd_eq(b'\\').to_bitmask(), block.simd_eq(b'"').to_bitmask());
            // JSON inside a string is full of escaped quotes, whose backslashes all go at once.
            let other = (backslashes & !(quotes >> 1)).trailing_zeros() as usize;
            let length = other.min(contents.len() - at);
            let kept = !backslashes & u64::MAX.unbounded_shr(64 - length as u32);
            let end = out.len() + kept.count_ones() as usize;
            out.extend_from_slice(block.compress(mask8x64::from_bitmask(simd, kept)).as_slice());
            out.truncate(end);
            at += length;
            if other < 64 {
                let Ok((character, next)) = escape(contents, at) else { return };
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                at = next;
            }
        }
    })
}

/// How many of the word's first bytes are digits.
#[inline(always)]
fn digit_run(word: u64) -> usize {
    let values = word ^ 0x3030_3030_3030_3030;
    // The sum sets the high bit of any byte above nine.
    ((values.wrapping_add(0x7676_7676_7676_7676) | values) & 0x8080_8080_8080_8080).trailing_zeros() as usize / 8
}

#[inline(always)]
fn digits(text: &[u8], start: usize) -> Scanned {
    let mut at = start;
    loop {
        let run = match text.get(at..).and_then(<[u8]>::first_chunk) {
            Some(word) => digit_run(u64::from_le_bytes(*word)),
            None => text.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count(),
        };
        at += run;
        if run < 8 {
            return if at > start { Ok(at) } else { byte_at(text, at).and(Err(Stop::Malformed)) };
        }
    }
}

#[inline(always)]
pub(super) fn number(text: &[u8], start: usize) -> Scanned {
    let first = start + usize::from(text[start] == b'-');
    let mut at = digits(text, first)?;
    if (text[first] == b'0') & (at > first + 1) {
        return Err(Stop::Malformed);
    }
    if text.get(at) == Some(&b'.') {
        at = digits(text, at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = digits(text, at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

/// With no branch on which it is.
#[inline(always)]
pub(super) fn truth(text: &[u8], start: usize) -> Scanned {
    let is_false = usize::from(text[start] == b'f');
    if text[start + is_false..].first_chunk() == Some(&[*b"true", *b"alse"][is_false]) {
        return Ok(start + is_false + 4);
    }
    std::hint::cold_path();
    literal(text, start, b"true").or_else(|stop| if is_false == 1 { literal(text, start, b"false") } else { Err(stop) })
}

#[inline(always)]
pub(super) fn literal<const LENGTH: usize>(text: &[u8], start: usize, word: &[u8; LENGTH]) -> Scanned {
    match text[start..].first_chunk() {
        Some(found) if found == word => Ok(start + LENGTH),
        None if word.starts_with(&text[start..]) => Err(Stop::Incomplete),
        _ => Err(Stop::Malformed),
    }
}
