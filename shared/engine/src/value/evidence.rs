//! What an object shows of how to read a column whose type is fixed.
//!
//! A value that proves the other reading only rejects its record. But if nothing in the object proves the reading that
//! its ambiguous values were given, they are probably wrong, and it fails.

use indexmap::IndexMap;

use super::cell::{Cell, Kind};
use super::spelled_number::Number;
use super::token::Token;
use super::widen::{Contradiction, family_of};
use super::{Commas, Reader};
use crate::Result;
use crate::schema::{Column, Family, Reading};

/// By path.
#[derive(Debug, Default)]
pub(crate) struct Evidence(IndexMap<String, Seen>);

/// For each of the family's two readings, whether a value proved it, and whether an ambiguous one was given it.
#[derive(Debug, Clone, Copy)]
struct Seen {
    family: Family,
    proved: [bool; 2],
    assumed: [bool; 2],
}

impl Evidence {
    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(path, seen)| self.note(path, seen));
    }

    fn note(&mut self, path: String, seen: Seen) {
        let all = self.0.entry(path).or_insert(seen);
        for reading in [0, 1] {
            all.proved[reading] |= seen.proved[reading];
            all.assumed[reading] |= seen.assumed[reading];
        }
    }

    /// At the object's end.
    pub fn judge(self, notices: &mut Vec<String>) -> Result<()> {
        for (path, Seen { family, proved, assumed }) in self.0 {
            for reading in [0, 1].into_iter().filter(|&reading| assumed[reading] && !proved[reading]) {
                if proved[1 - reading] {
                    return Err(Contradiction(family).into_error(&path));
                } else if family.readings()[reading] == Reading::DecimalComma {
                    notices.push(format!("column `{path}` was read with decimal commas; {}", family.advice()));
                }
            }
        }
        Ok(())
    }
}

impl Reader<'_> {
    /// Notes what the cells show, up to the first that proves the column's own reading.
    pub(super) fn weigh(&mut self, column: &Column, cells: &[Cell]) {
        let is_open = |family: &Family| column.format.is_none() && self.rules.reading(*family).is_none();
        let Some(family) = family_of(&column.ty).filter(is_open) else { return };
        // Until a reading is known, ambiguous dates are rejected, and numbers are read with points.
        let Some(own) = column.reading.or((family == Family::Number).then_some(Reading::DecimalPoint)) else { return };
        let (index, mut seen) = (
            |reading| usize::from(reading == family.readings()[1]),
            Seen { family, proved: [false; 2], assumed: [false; 2] },
        );
        seen.proved[index(own)] = own == Reading::DecimalComma && self.commas == Commas::Decimal;
        for &cell in cells.iter().filter(|&&cell| cell.kind != Kind::Number && self.may_prove(family, cell)) {
            match self.proven_reading(column, cell) {
                Some(reading) => seen.proved[index(reading)] = true,
                None => seen.assumed[index(own)] = seen.assumed[index(own)] || self.is_ambiguous(column, family, cell),
            }
            if seen.proved[index(own)] {
                break;
            }
        }
        self.evidence.note(self.path.clone(), seen);
    }

    pub(super) fn may_prove(&self, family: Family, cell: Cell) -> bool {
        match (family, cell.bytes(self.text)) {
            (Family::Number, bytes) => bytes.iter().any(|byte| matches!(byte, b'.' | b',')),
            (_, bytes) => !matches!(bytes, [_, _, _, _, b'-', ..]),
        }
    }

    fn is_ambiguous(&self, column: &Column, family: Family, cell: Cell) -> bool {
        self.meaning(cell).is_some_and(|text| match family {
            Family::Number => ['.', ','].iter().all(|&mark| Number::parse(&text, mark, true).is_some()),
            _ => matches!(self.token(column, &text, cell.kind), Token::Spelled(time) if time.plain.is_none()),
        })
    }
}
