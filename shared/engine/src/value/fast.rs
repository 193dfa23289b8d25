//! The usual spelling of each type. These are types, not closures, so that each is sure to be inlined in its loop.

use super::cell::{Cell, Kind};
use super::{number, time};

pub(super) trait Fast<T>: Copy {
    /// `None` only means "take the slow path".
    fn read(self, text: &[u8], cell: Cell) -> Option<T>;
}

/// Kinds after `last_kind` aren't numbers, whatever their text.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub last_kind: Kind,
}

#[derive(Clone, Copy)]
pub(super) struct Double {
    pub last_kind: Kind,
    pub mark: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Truth;

#[derive(Clone, Copy)]
pub(super) struct Date;

#[derive(Clone, Copy)]
pub(super) struct Timestamp;

#[derive(Clone, Copy)]
pub(super) struct Never;

impl<T: TryFrom<i64>> Fast<T> for Whole {
    #[inline(always)]
    fn read(self, text: &[u8], cell: Cell) -> Option<T> {
        if cell.kind > self.last_kind {
            None
        } else {
            number::whole(text, cell.start as usize, cell.len())?.try_into().ok()
        }
    }
}

impl Fast<f64> for Double {
    #[inline(always)]
    fn read(self, text: &[u8], cell: Cell) -> Option<f64> {
        if cell.kind > self.last_kind { None } else { number::double(text, cell.start as usize, cell.len(), self.mark) }
    }
}

impl Fast<i8> for Truth {
    #[inline(always)]
    fn read(self, text: &[u8], cell: Cell) -> Option<i8> {
        let word = cell.bytes(text);
        let last_four = word.last_chunk::<4>()?.map(|letter| letter | 0x20);
        let yes = (word.len() == 4) & (last_four == *b"true");
        let no = (word.len() == 5) & (word[0] | 0x20 == b'f') & (last_four == *b"alse");
        ((yes | no) & !cell.is_json_string()).then_some(yes.into())
    }
}

impl Fast<i32> for Date {
    #[inline(always)]
    fn read(self, text: &[u8], cell: Cell) -> Option<i32> {
        if cell.len() == 10 { time::date(text, cell.start as usize) } else { None }
    }
}

impl Fast<i64> for Timestamp {
    #[inline(always)]
    fn read(self, text: &[u8], cell: Cell) -> Option<i64> {
        time::timestamp(text, cell.start as usize, cell.len())
    }
}

impl<T> Fast<T> for Never {
    fn read(self, _: &[u8], _: Cell) -> Option<T> {
        None
    }
}
