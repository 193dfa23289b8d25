//! Reads values' text as a type, and keeps what that shows of how the text should be read.

use arrow::array::{Array, ArrayRef};

use super::{BadRow, to_text};
use crate::Result;
use crate::convert::add_notices;
use crate::schema::{Column, settles_reading};
use crate::value::{Cell, Evidence, Kind, Misfit, Reader, Rules};

/// To be judged at the object's end, since a later value can show that earlier ones were misread.
#[derive(Debug, Default)]
pub struct Findings {
    pub(crate) evidence: Evidence,
    pub(crate) notices: Vec<String>,
}

impl Findings {
    /// An inferred column widens. Any other leaves nulls, and lists their rows.
    pub fn parse(&mut self, array: &ArrayRef, column: &mut Column, rules: &Rules) -> Result<(ArrayRef, Vec<BadRow>)> {
        let strings = to_text(array)?;
        let offsets = strings.value_offsets();
        let cells = (0..strings.len()).map(|row| {
            let (start, end) = (offsets[row] as usize, offsets[row + 1] as usize);
            match strings.is_valid(row) {
                true if start == end => Cell::new(start, end, Kind::Quoted),
                true => Cell::new(start, end, Kind::Bare),
                false => Cell::new(start, start, Kind::Bare),
            }
        });
        let mut reader = Reader::new(strings.value_data(), rules);
        let parsed = reader.within(column, |reader, column| reader.leaf(column, &Vec::from_iter(cells)))?;
        self.add(Self { evidence: reader.evidence, notices: reader.notices });
        let bad_row = |misfit: Misfit| BadRow {
            row: offsets.partition_point(|&offset| offset as usize <= misfit.at) - 1,
            column: misfit.column,
            reason: misfit.reason,
        };
        Ok((parsed, reader.misfits.into_iter().map(bad_row).collect()))
    }

    pub(crate) fn add(&mut self, Self { evidence, notices }: Self) {
        self.evidence.add(evidence);
        add_notices(&mut self.notices, notices);
    }

    /// Once a reading is settled the object is read again, so what earlier rows assumed no longer counts.
    pub(crate) fn follow(&mut self, before: &[Column], after: &[Column], rules: &Rules) {
        if !rules.reads_once && settles_reading(before, after) {
            self.evidence = Evidence::default();
        }
    }

    /// Fails if the object contradicts the reading that its ambiguous values were given.
    pub(crate) fn judge(&mut self) -> Result<()> {
        std::mem::take(&mut self.evidence).judge(&mut self.notices)
    }
}
