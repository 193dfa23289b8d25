//! Text to typed columns, for every format that spells its values out.
//!
//! A format only finds where each value lies, as [`Cell`]s. Each column is then read in one tight loop for its
//! current type. A value that the loop can't read takes the slow path, which knows every spelling, and which
//! widens the column or marks a misfit.

mod attempt;
mod cell;
mod evidence;
mod joda;
mod leaf;
mod leeway;
mod rules;
mod scalar;
mod spelled_number;
mod spelled_time;
mod strings;
mod time_format;
mod token;
mod usual;
mod validity;
mod widen;
mod written;

pub(crate) use self::cell::{Cell, Kind};
pub(crate) use self::evidence::Evidence;
pub use self::joda::any_of;
pub(crate) use self::leaf::{Commas, Misfit, Reader};
pub(crate) use self::rules::Cells;
pub use self::rules::{Rules, impose_all};
pub(crate) use self::spelled_time::coarse_instant;
pub(crate) use self::token::{Token, Value};
pub(crate) use self::widen::end_object;
pub use self::written::Written;

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;

/// The largest magnitude up to which a double holds every whole number.
pub(crate) const EXACT_IN_DOUBLE: u64 = 1 << 53;
