//! What a timestamp column of a catalog's table takes besides the usual spellings, because Firehose does.

use super::spelled_time::coarse_instant;
use super::time_format::read_epoch;
use crate::schema::Leeway;

impl Leeway {
    /// Microseconds since 1970, for a value that only this leeway allows.
    pub(super) fn read(self, text: &str) -> Option<i64> {
        if self == Self::None {
            return None;
        }
        let text = text.trim();
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let is_number = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        // Other lengths are as likely to be `20240131` or `20240131235959`.
        let places = match (self, whole.len()) {
            (Self::EpochsAndNanos, _) if !is_number && fraction.bytes().take_while(u8::is_ascii_digit).count() > 6 => {
                return coarse_instant(text);
            }
            (_, 9 | 10) if is_number => 6,
            (_, 13) if is_number => 3,
            _ => return None,
        };
        let kept = if self == Self::EpochsAndNanos { text.len().min(whole.len() + 1 + places) } else { text.len() };
        read_epoch(&text[..kept], places as u8)
    }
}
