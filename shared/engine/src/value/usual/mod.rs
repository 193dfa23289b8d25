//! The usual spelling of each type, read eight cells at a time. A cell that isn't read here takes the slow path.

mod lanes;
mod loose;
mod number;
mod time;

use fearless_simd::{Level, dispatch, prelude::*};

use self::lanes::{Flags, LANES, Lanes, lanes};
use super::cell::{Cell, Kind};
use crate::schema::Reading;

pub(super) const BLOCK: usize = 64;

/// Whether the day or the month comes first in a date that ends with its year, if such dates may be read here.
type Order = Option<Reading>;

#[derive(Debug, Clone, Copy)]
pub(super) enum Usual {
    Whole { least: i64, most: i64 },
    Double { mark: u8 },
    Float { mark: u8 },
    Decimal { mark: u8, precision: u8, scale: u8 },
    Truth,
    Date(Order),
    Timestamp(Order),
}

/// For each cell of a block, eight bytes from in or near it.
type Words = [u64; BLOCK];

pub(super) struct UsualReader {
    usual: Usual,
    /// No cell of a later kind has this spelling.
    last_kind: Kind,
    /// Whether cells stray from it in the ways that `loose` undoes. Unknown until many have gone unread.
    is_loose: Option<bool>,
}

impl UsualReader {
    pub fn new(usual: Usual, last_kind: Kind) -> Self {
        Self { usual, last_kind, is_loose: None }
    }

    pub fn settle_order(&mut self, reading: Order) {
        if let Usual::Date(order @ None) | Usual::Timestamp(order @ None) = &mut self.usual
            && reading.is_some()
        {
            (*order, self.is_loose) = (reading, None);
        }
    }

    /// Gives each cell's value as the bits of an integer or a float. Returns one bit for each cell that it couldn't
    /// read, whose value is then zero.
    pub fn read(&self, text: &[u8], block: &[Cell], values: &mut Words) -> u64 {
        let mut read = |block: &[Cell], exponents| dispatch!(Level::new(), simd => self.usual.read(simd, text, block, exponents, self.last_kind, values));
        if self.is_loose != Some(true) {
            return read(block, None);
        }
        let (cores, exponents) = loose::cores(text, block, self.usual);
        read(&cores[..block.len()], Some(&exponents))
    }

    /// Reads the block again, the first time that several cells are unread but not empty, in case the column is loose.
    pub fn reconsider(&mut self, text: &[u8], block: &[Cell], values: &mut Words, unread: u64, empty: u64) -> u64 {
        if self.is_loose.is_some() || (unread & !empty).count_ones() < 4 {
            return unread;
        }
        self.is_loose = Some(true);
        let still_unread = self.read(text, block, values);
        self.is_loose = Some(still_unread != unread);
        still_unread
    }
}

impl Usual {
    /// Only loose cells come with `exponents`.
    #[inline(always)]
    fn read<S: Simd>(
        self,
        simd: S,
        text: &[u8],
        block: &[Cell],
        exponents: Option<&Words>,
        last_kind: Kind,
        values: &mut Words,
    ) -> u64 {
        let (mut lengths, mut longest) = ([0; BLOCK], 0);
        for (length, cell) in lengths.iter_mut().zip(block) {
            *length = u64::from(cell.end.wrapping_sub(cell.start)) * u64::from(cell.kind <= last_kind);
            longest |= length.saturating_sub(1);
        }
        let mut done = 0;
        macro_rules! each_group {
            (|$length:ident, $($words:ident),*| $read:expr) => {
                for group in 0..block.len().div_ceil(LANES).min(BLOCK / LANES) {
                    let $length = lanes(simd, &lengths, group);
                    $(let $words = lanes(simd, &$words, group);)*
                    let (value, is_read): (Lanes<S>, Flags<S>) = $read;
                    is_read.select(value, lanes::all(value, 0)).store_slice(&mut values[group * LANES..][..LANES]);
                    done |= is_read.to_bitmask() << (group * LANES);
                }
            };
        }
        let last = before_end(text, block, 8);
        macro_rules! each_number {
            (|$length:ident, $head:ident, $tail:ident $(, $words:ident)?| $read:expr) => {
                if longest < 8 {
                    each_group!(|$length, last $(, $words)?| {
                        let ($head, $tail) = (number::head_of(last, $length), [last]);
                        $read
                    })
                } else {
                    let (head, second, third) = number_words(text, block);
                    each_group!(|$length, head, last, second, third $(, $words)?| {
                        let ($head, $tail) = (head, [last, second, third]);
                        $read
                    })
                }
            };
        }
        match (self, exponents) {
            (Usual::Whole { least, most }, _) => {
                each_number!(|length, head, tail| number::whole(length, head, tail, least, most))
            }
            (Usual::Double { mark } | Usual::Float { mark }, None) => {
                each_number!(|length, head, tail| number::double(length, head, tail, mark, None))
            }
            (Usual::Double { mark } | Usual::Float { mark }, Some(&exponents)) => {
                each_number!(|length, head, tail, exponents| number::double(length, head, tail, mark, Some(exponents)))
            }
            (Usual::Decimal { mark, precision, scale }, _) => {
                each_number!(|length, head, tail| number::decimal(length, head, tail, mark, (precision, scale)))
            }
            (Usual::Truth, _) => each_group!(|length, last| truth(length, last)),
            (Usual::Date(order), _) => {
                let head = after_start(text, block, 0);
                each_group!(|length, head, last| {
                    let date = if exponents.is_some() { loose::as_iso([head, last], order) } else { [head, last] };
                    time::date(length, date)
                })
            }
            (Usual::Timestamp(order), _) => {
                let (head, day) = (after_start(text, block, 0), after_start(text, block, 3));
                let (clock, fraction) = (after_start(text, block, 11), after_start(text, block, 19));
                each_group!(|length, head, day, clock, fraction, last| {
                    let (mut date, mut length, mut clock) = ([head, (day << 8) | ((head >> 16) & 0xff)], length, clock);
                    if exponents.is_some() {
                        (date, (length, clock)) = (loose::as_iso(date, order), loose::with_seconds(length, clock));
                    }
                    time::timestamp(length, date, [day, clock, fraction], last)
                })
            }
        }
        if let Usual::Float { .. } = self {
            for (at, bits) in values.iter_mut().enumerate() {
                // A double halfway between two floats no longer tells which was nearer.
                let is_halfway = *bits % (1 << 29) == 1 << 28;
                done &= !(u64::from(is_halfway) << at);
                *bits = if is_halfway { 0 } else { (f64::from_bits(*bits) as f32).to_bits().into() };
            }
        }
        !done & u64::MAX.unbounded_shr((BLOCK - block.len()) as u32)
    }
}

/// Bytes that would pass either end of the text are zeros, which no spelling holds.
#[inline(always)]
fn gather<const LENGTH: usize>(text: &[u8], block: &[Cell], position: impl Fn(&Cell) -> u32) -> Words {
    let mut words = [0; BLOCK];
    let Some(last) = text.len().checked_sub(LENGTH) else { return words };
    for (word, cell) in words.iter_mut().zip(block) {
        let at = position(cell) as usize;
        if at <= last {
            let mut bytes = [0; 8];
            bytes[..LENGTH].copy_from_slice(&text[at..at + LENGTH]);
            *word = u64::from_le_bytes(bytes);
        } else {
            // Opaque, so that the loop stays scalar: a vector gather takes twice as long.
            std::hint::cold_path();
            *word = std::hint::black_box(0);
        }
    }
    words
}

#[inline(always)]
fn after_start(text: &[u8], block: &[Cell], offset: u32) -> Words {
    gather::<8>(text, block, |cell| cell.start + offset)
}

#[inline(always)]
fn before_end(text: &[u8], block: &[Cell], offset: u32) -> Words {
    gather::<8>(text, block, |cell| cell.end.wrapping_sub(offset))
}

/// The first two bytes, and the two words before the last.
#[inline(always)]
fn number_words(text: &[u8], block: &[Cell]) -> (Words, Words, Words) {
    (gather::<2>(text, block, |cell| cell.start), before_end(text, block, 16), before_end(text, block, 24))
}

#[inline(always)]
fn truth<S: Simd>(length: Lanes<S>, last: Lanes<S>) -> (Lanes<S>, Flags<S>) {
    let lower = last | lanes::each_byte(0x20);
    let yes = length.simd_eq(4) & (lower >> 32).simd_eq(u64::from_le_bytes(*b"true\0\0\0\0"));
    let no = length.simd_eq(5) & (lower >> 24).simd_eq(u64::from_le_bytes(*b"false\0\0\0"));
    (lanes::one_if(yes), yes | no)
}
