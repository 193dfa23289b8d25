//! Numbers as people write them: with decimal commas, grouped digits and currency signs.

use super::token::Value;

const GROUP_MARKS: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];
const CURRENCY_SIGNS: &str = "$€£¥₹₩₽₺₪₫฿¢";

/// A number split into its parts, with any grouping removed.
#[derive(Debug)]
pub(super) struct Number<'a> {
    negative: bool,
    integer: String,
    fraction: Option<&'a str>,
    exponent: Option<i32>,
    pub grouped: bool,
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Number<'a> {
    /// Reads `text` with `mark` as its decimal mark. A leading zero or `+` makes a code, unless a number was declared.
    pub fn parse(text: &'a str, mark: char, declared: bool) -> Option<Self> {
        let (negative, text) = if declared { strip_ornaments(text)? } else { strip_minus(text) };
        let (text, exponent) = match text.split_once(['e', 'E']) {
            Some((text, exponent)) => (text, Some(exponent.parse().ok()?)),
            None => (text, None),
        };
        let (integer, fraction) = text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)));
        let other_mark = if mark == '.' { ',' } else { '.' };
        let separator = integer.chars().find(|c| *c == other_mark || GROUP_MARKS.contains(c));
        if let Some(separator) = separator {
            let lengths: Vec<usize> = integer.split(separator).map(str::len).collect();
            let [1..=3, ref middle @ .., 3] = lengths[..] else { return None };
            // India groups in twos above the first thousand.
            let regular = middle.iter().all(|&length| length == 3 || (length == 2 && declared));
            if !regular || integer.starts_with('0') || exponent.is_some() {
                return None;
            }
        }
        let integer: String = integer.chars().filter(|&c| Some(c) != separator).collect();
        let has_digits = !integer.is_empty() || fraction.is_some_and(|digits| !digits.is_empty());
        let is_code = !declared && ((integer.len() > 1 && integer.starts_with('0')) || fraction == Some(""));
        (has_digits && !is_code && all_digits(&integer) && fraction.is_none_or(all_digits)).then_some(Self {
            negative,
            integer,
            fraction,
            exponent,
            grouped: separator.is_some(),
        })
    }

    pub fn is_fractional(&self) -> bool {
        self.fraction.is_some() || self.exponent.is_some()
    }

    /// The digits without zeros at either end, and the power of ten of the last.
    fn significant(&self) -> (String, i64) {
        let fraction = self.fraction.unwrap_or_default();
        let all = format!("{}{fraction}", self.integer);
        let kept = all.trim_end_matches('0');
        let power = i64::from(self.exponent.unwrap_or(0)) - fraction.len() as i64 + (all.len() - kept.len()) as i64;
        (kept.trim_start_matches('0').to_owned(), power)
    }

    /// The number times `10^scale`, if that is whole.
    pub fn scaled(&self, scale: u8) -> Option<i128> {
        let (digits, power) = self.significant();
        if digits.is_empty() {
            return Some(0);
        }
        let factor = 10i128.checked_pow(u32::try_from(power + i64::from(scale)).ok()?)?;
        digits.parse::<i128>().ok()?.checked_mul(if self.negative { -factor } else { factor })
    }

    /// The nearest double, unless the number is beyond a double's range.
    pub fn rounded(&self) -> Option<f64> {
        let (digits, power) = self.significant();
        let magnitude: f64 = fast_float2::parse(format!("0{digits}e{power}")).ok()?;
        (magnitude.is_finite() && (magnitude != 0.0 || digits.is_empty())).then_some(if self.negative {
            -magnitude
        } else {
            magnitude
        })
    }

    /// The value, if a bigint holds it or a double prints it back.
    pub fn exact(&self) -> Option<Value> {
        if !self.is_fractional() {
            return i64::try_from(self.scaled(0)?).ok().map(Value::Whole);
        }
        let double = self.rounded()?;
        let digits = self.significant().0;
        let prints_back = (digits.len() < 16 && !double.is_subnormal())
            || Number::parse(zmij::Buffer::new().format(double), '.', false)?.significant().0 == digits;
        prints_back.then_some(Value::Fraction(double))
    }
}

fn strip_minus(text: &str) -> (bool, &str) {
    text.strip_prefix(['-', '\u{2212}']).map_or((false, text), |rest| (true, rest))
}

/// Removes a currency sign, and one sign in any of its places: `-$5`, `$-5`, `(5)`, `5-`, `+5`.
fn strip_ornaments(text: &str) -> Option<(bool, &str)> {
    fn bare(text: &str) -> &str {
        text.trim_matches(|c: char| c.is_whitespace() || CURRENCY_SIGNS.contains(c))
    }
    let text = bare(text);
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix(['-', '\u{2212}']).or_else(bracketed).or_else(|| text.strip_suffix('-')) {
        Some(rest) => Some((true, bare(rest))),
        None => Some((false, bare(text.strip_prefix('+').unwrap_or(text)))),
    }
}
