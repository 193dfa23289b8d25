//! Notices for a column that is text only because it mixes numbers with other values.

use inlay_engine::schema::{FieldPath, Type};
use regex::Regex;

use super::{Scratch, Work};
use crate::expression::as_number;
use crate::failure::{Failure, Result};
use crate::rows::Rows;

/// The argument of `min` or `max`, or the terms of `order by`.
const ORDERING: &str = r"(?is)\b(?:min|max)\s*\([^()]*\)|\border\s+by\b[^()]*";

pub fn mixes_numbers(rows: &Scratch, path: &FieldPath) -> Result<bool> {
    let found = rows.find(path)?;
    if found.node.text().is_none() {
        return Ok(false);
    }
    let mut column = rows.clone();
    column.columns.retain(|column| column.name == found.path.0[0]);
    let (mut has_number, mut has_other) = (false, false);
    for batch in column.batches() {
        for text in Rows::of(&batch?).find(path)?.node.text().into_iter().flatten().flatten() {
            *(if as_number(text).is_some() { &mut has_number } else { &mut has_other }) = true;
            if has_number && has_other {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

pub fn note_order(rows: &Scratch, path: &FieldPath, work: &mut Work) -> Result<()> {
    if mixes_numbers(rows, path)? {
        work.note(format!(
            "`{path}` mixes numbers with other values, so it is ordered as text, where 10 comes before 9; to order \
             its numbers, use `try_cast({path} as double)`, or list the other values in `read.nulls`"
        ));
    }
    Ok(())
}

/// [`note_order`] for each text column that a query orders as it is.
pub fn note_orders(sql: &str, rows: &Scratch, work: &mut Work) -> Result<()> {
    let ordering = Regex::new(ORDERING).map_err(|error| Failure::new(error.to_string()))?;
    let is_gap = |character: char| !character.is_alphanumeric() && character != '_';
    let words: Vec<_> = ordering.find_iter(sql).flat_map(|part| part.as_str().split(is_gap)).collect();
    let texts = rows.columns.iter().filter(|column| column.ty == Type::String);
    let mut ordered = texts.filter(|column| words.iter().any(|word| word.to_lowercase() == column.name));
    ordered.try_for_each(|column| note_order(rows, &FieldPath(vec![column.name.clone()]), work))
}
