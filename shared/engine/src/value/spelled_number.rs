//! Numbers as people write them: with decimal commas, grouped digits and currency signs.

use std::hint::select_unpredictable;

use fast_float2::FastFloat;

use super::token::Value;

const GROUP_MARKS: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];
const CURRENCY_SIGNS: &str = "$€£¥₹₩₽₺₪₫฿¢";

/// A number split into its parts.
#[derive(Debug)]
pub(super) struct Number<'a> {
    negative: bool,
    /// All but the sign.
    unsigned: &'a str,
    mark: char,
    /// With any grouping.
    integer: &'a str,
    fraction: Option<&'a str>,
    exponent: Option<i32>,
    pub grouped: bool,
}

/// A number's digits without zeros at either end, and the power of ten of the last.
#[derive(PartialEq)]
struct Significant {
    /// Rubbish if there are over `MOST_DIGITS`.
    value: i128,
    count: usize,
    power: i64,
}

const MOST_DIGITS: usize = 38;

#[inline(always)]
fn count_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

impl<'a> Number<'a> {
    /// Reads `text` with `mark` as its decimal mark. A leading zero or `+` makes a code, unless a number was declared.
    #[inline(always)]
    pub fn parse(text: &'a str, mark: char, declared: bool) -> Option<Self> {
        let (negative, unsigned) = if declared { strip_ornaments(text)? } else { strip_minus(text) };
        let (first_group, other_mark) = (count_digits(unsigned), if mark == '.' { ',' } else { '.' });
        let separator = unsigned[first_group..].chars().next().filter(|c| *c == other_mark || GROUP_MARKS.contains(c));
        let (integer, rest) = unsigned.split_at(match separator {
            Some(_) if !(1..=3).contains(&first_group) || unsigned.starts_with('0') => return None,
            Some(separator) => first_group + grouped_length(&unsigned[first_group..], separator, declared)?,
            None => first_group,
        });
        let (fraction, rest) = match rest.strip_prefix(mark).map(|rest| rest.split_at(count_digits(rest))) {
            Some((fraction, rest)) => (Some(fraction), rest),
            None => (None, rest),
        };
        let exponent = match rest.as_bytes() {
            [] => None,
            [b'e' | b'E', ..] if separator.is_none() => Some(rest[1..].parse().ok()?),
            _ => return None,
        };
        let has_digits = !integer.is_empty() || fraction.is_some_and(|digits| !digits.is_empty());
        let is_code = !declared && ((integer.len() > 1 && integer.starts_with('0')) || fraction == Some(""));
        let grouped = separator.is_some();
        (has_digits && !is_code).then_some(Self { negative, unsigned, mark, integer, fraction, exponent, grouped })
    }

    pub fn is_fractional(&self) -> bool {
        self.fraction.is_some() || self.exponent.is_some()
    }

    fn significant(&self) -> Significant {
        let fraction = self.fraction.unwrap_or_default();
        let (mut all, mut value, mut seen, mut count, mut zeros) = (0i128, 0, 0, 0, 0);
        self.integer.bytes().filter(u8::is_ascii_digit).chain(fraction.bytes()).for_each(|digit| {
            all = all.wrapping_mul(10).wrapping_add((digit - b'0').into());
            seen += usize::from((seen > 0) | (digit != b'0'));
            (value, count, zeros) = select_unpredictable(digit == b'0', (value, count, zeros + 1), (all, seen, 0));
        });
        Significant { value, count, power: i64::from(self.exponent.unwrap_or(0)) - fraction.len() as i64 + zeros }
    }

    /// The number times `10^scale`, if that is whole.
    pub fn scaled(&self, scale: u8) -> Option<i128> {
        let Significant { value, count, power } = self.significant();
        if count == 0 {
            return Some(0);
        }
        let zeros =
            u32::try_from(power + i64::from(scale)).ok().filter(|&zeros| count + zeros as usize <= MOST_DIGITS)?;
        Some(if self.negative { -value } else { value } * 10i128.pow(zeros))
    }

    /// The nearest float of this width, unless the number is beyond its range.
    pub fn rounded<F: FastFloat + Into<f64>>(&self) -> Option<f64> {
        let magnitude: F = if self.grouped || self.mark != '.' {
            let mut plain = Vec::with_capacity(self.unsigned.len());
            plain.extend(self.integer.bytes().filter(u8::is_ascii_digit));
            plain
                .extend(self.unsigned[self.integer.len()..].bytes().map(|byte| if byte == b',' { b'.' } else { byte }));
            fast_float2::parse(plain).ok()?
        } else {
            fast_float2::parse(self.unsigned).ok()?
        };
        let magnitude: f64 = magnitude.into();
        let is_in_range = magnitude.is_finite() && (magnitude != 0.0 || self.significant().count == 0);
        is_in_range.then_some(if self.negative { -magnitude } else { magnitude })
    }

    /// The value, if a bigint holds it or a double prints it back.
    pub fn exact(&self) -> Option<Value> {
        if !self.is_fractional() {
            return i64::try_from(self.scaled(0)?).ok().map(Value::Whole);
        }
        let double = self.rounded::<f64>()?;
        let is_short = |digits: usize| digits < 16 && !double.is_subnormal();
        let prints_back = is_short(self.integer.len() + self.fraction.map_or(0, str::len)) || {
            let own = self.significant();
            is_short(own.count) || Number::parse(zmij::Buffer::new().format(double), '.', false)?.significant() == own
        };
        prints_back.then_some(Value::Fraction(double))
    }
}

/// The length of the groups that `text` starts with, each after its separator, if they are regular.
fn grouped_length(text: &str, separator: char, declared: bool) -> Option<usize> {
    let (mut rest, mut digits) = (text, 3);
    while let Some(group) = rest.strip_prefix(separator) {
        // India groups in twos above the first thousand.
        (digits == 3 || (digits == 2 && declared)).then_some(())?;
        digits = count_digits(group);
        rest = &group[digits..];
    }
    (digits == 3).then_some(text.len() - rest.len())
}

#[inline(always)]
fn strip_minus(text: &str) -> (bool, &str) {
    text.strip_prefix(['-', '\u{2212}']).map_or((false, text), |rest| (true, rest))
}

/// Removes a currency sign, and one sign in any of its places: `-$5`, `$-5`, `(5)`, `5-`, `+5`.
fn strip_ornaments(text: &str) -> Option<(bool, &str)> {
    fn bare(text: &str) -> &str {
        text.trim_matches(|c: char| c.is_whitespace() || CURRENCY_SIGNS.contains(c))
    }
    if let [b'0'..=b'9', .., b'0'..=b'9'] = text.as_bytes() {
        return Some((false, text));
    }
    let text = bare(text);
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix(['-', '\u{2212}']).or_else(bracketed).or_else(|| text.strip_suffix('-')) {
        Some(rest) => Some((true, bare(rest))),
        None => Some((false, bare(text.strip_prefix('+').unwrap_or(text)))),
    }
}
