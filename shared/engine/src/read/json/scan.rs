//! JSON's tokens. Each function takes the position of a token's first byte and returns the one after its last.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::Error;
use crate::read::simd::load;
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

/// Passes the escape at `start`, and what follows it up to the first thing that is neither plain text nor a common escape.
#[inline(always)]
fn escapes<S: Simd>(simd: S, text: &[u8], start: usize) -> Scanned {
    let mut at = escape(text, start)?.1;
    while let Some(block) = text[at..].first_chunk() {
        let block = u8x64::load_array_ref(simd, block);
        let (backslashes, quotes) = (block.simd_eq(b'\\').to_bitmask(), block.simd_eq(b'"').to_bitmask());
        let letters = block.simd_eq(b'/') | block.simd_eq(b'n') | block.simd_eq(b'r') | block.simd_eq(b't');
        let (starts, simple) = (escape_starts(backslashes), quotes | backslashes | letters.to_bitmask());
        let lower = block | 0x20;
        let hex = ((block - b'0').simd_lt(10) | (lower - b'a').simd_lt(6)).to_bitmask();
        // Surrogates start with a `d`.
        let units = hex & hex >> 1 & hex >> 2 & hex >> 3 & !lower.simd_eq(b'd').to_bitmask();
        let common = simple | (block.simd_eq(b'u').to_bitmask() & units >> 1);
        let others = (starts & !(common >> 1)) | (quotes & !(starts << 1)) | block.simd_lt(b' ').to_bitmask();
        at += others.trailing_zeros() as usize;
        if others != 0 {
            break;
        }
    }
    Ok(at)
}

/// The first, third and so on of each run of backslashes, in a block that doesn't begin inside an escape.
#[inline(always)]
pub(super) fn escape_starts(backslashes: u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    // Adding its first bit clears a run.
    let odd_runs = backslashes & backslashes.wrapping_add(backslashes & !(backslashes << 1) & EVEN);
    backslashes & (odd_runs ^ EVEN)
}

/// Half of a surrogate pair is malformed, because UTF-8 can't hold it.
#[inline(always)]
pub(super) fn escape(text: &[u8], backslash: usize) -> Scanned<(char, usize)> {
    let character = match byte_at(text, backslash + 1)? {
        byte @ (b'"' | b'\\' | b'/') => byte as char,
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'u' if let Some(character) = unit(text, backslash + 2).and_then(char::from_u32) => {
            return Ok((character, backslash + 6));
        }
        b'u' => return surrogate_pair(text, backslash),
        _ => return Err(Stop::Malformed),
    };
    Ok((character, backslash + 2))
}

/// Four hexadecimal digits.
#[inline(always)]
fn unit(text: &[u8], at: usize) -> Option<u32> {
    static VALUES: [i8; 256] = {
        let (mut values, mut byte) = ([-1; 256], 0);
        while byte < 128 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as i8;
            }
            byte += 1;
        }
        values
    };
    let digits = text.get(at..)?.first_chunk::<4>()?;
    digits.iter().fold(0, |unit, &digit| unit << 4 | i32::from(VALUES[usize::from(digit)])).try_into().ok()
}

#[cold]
fn surrogate_pair(text: &[u8], backslash: usize) -> Scanned<(char, usize)> {
    let half = |at: usize| {
        // A cut-off half is malformed as soon as one of its bytes is.
        for (at, wanted) in (at..at + 6).zip(b"\\u0000") {
            let byte = byte_at(text, at)?;
            (byte == *wanted || (*wanted == b'0' && byte.is_ascii_hexdigit())).then_some(()).ok_or(Stop::Malformed)?;
        }
        unit(text, at + 2).map(|unit| unit as u16).ok_or(Stop::Malformed)
    };
    let high = Some(half(backslash)?).filter(|high| (0xd800..0xdc00).contains(high)).ok_or(Stop::Malformed)?;
    let character = char::decode_utf16([high, half(backslash + 6)?]).next().and_then(Result::ok);
    Ok((character.ok_or(Stop::Malformed)?, backslash + 12))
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
