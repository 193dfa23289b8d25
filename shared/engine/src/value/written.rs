//! What typing a column loses, kept beside it for the steps that need both.

use arrow::array::{ArrayRef, StringArray};

use super::{Cell, Reader};
use crate::Result;
use crate::schema::{Column, Rule};

/// One chunk's values at a path, in order. JSON's nulls are left out.
#[derive(Debug, Clone)]
pub struct Written {
    pub path: String,
    /// For a column of text this is JSON, in which `"2"` differs from `2`.
    pub text: StringArray,
    pub is_declared: bool,
}

impl Reader<'_> {
    pub(super) fn keep_written(&mut self, column: &Column, values: &ArrayRef, cells: &[Cell]) -> Result<()> {
        let (is_text, is_declared) = (values.data_type().is_string(), column.rule == Rule::Declared);
        let is_wanted = match is_text {
            true => self.rules.keeps_kinds && !is_declared && cells.first().is_some_and(|cell| !cell.is_csv()),
            false => self.rules.spelled.contains(&self.path) && !values.data_type().is_null(),
        };
        if is_wanted {
            self.written.push(Written { path: self.path.clone(), text: self.strings(cells, is_text)?, is_declared });
        }
        Ok(())
    }
}
