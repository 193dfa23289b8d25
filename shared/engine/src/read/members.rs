//! Matches the fields that a chunk has, in a header or an object, with the columns that the table has.

use arrow::array::{ArrayRef, new_null_array};

use crate::schema::{Blank, Column, Rule, Type, assign_columns, clean_name};
use crate::value::{Cell, Kind, Reader};
use crate::{Error, Result};

/// Ends the name of a column whose name a folder key took.
const DISPLACED: &str = "_2";

/// The named fields of a chunk's records, or of one struct in them.
pub(super) trait Fields {
    fn spellings(&self) -> Vec<String>;

    /// Whether some record has both fields.
    fn meet(&self, first: usize, second: usize) -> bool;

    fn cells(&self, field: usize) -> Vec<Cell>;

    /// Reads the fields, which are spellings of one name, as one column.
    fn read(&mut self, fields: &[usize], column: &mut Column, reader: &mut Reader) -> Result<ArrayRef>;
}

/// Appends the columns that are new, and lists the fields of each column.
pub(super) fn match_fields(fields: &impl Fields, columns: &mut Vec<Column>) -> Vec<Vec<usize>> {
    let assigned = assign_columns(columns, &fields.spellings(), |first, second| fields.meet(first, second));
    group(assigned.into_iter().zip(0..), columns.len())
}

fn group(pairs: impl Iterator<Item = (usize, usize)>, columns: usize) -> Vec<Vec<usize>> {
    let mut groups = vec![Vec::new(); columns];
    pairs.for_each(|(column, field)| groups[column].push(field));
    groups
}

pub(super) fn read_member(
    fields: &mut impl Fields,
    group: &[usize],
    column: &mut Column,
    rows: usize,
    reader: &mut Reader,
) -> Result<ArrayRef> {
    if group.is_empty() {
        return Ok(new_null_array(&column.ty.data_type(), rows));
    }
    reader.within(column, |reader, column| fields.read(group, column, reader))
}

/// Reads the top-level columns, with those that the object's key supplies.
///
/// A key replaces a field of the same name and values. A field whose values differ is kept as `name_2`.
pub(super) fn read_root(
    fields: &mut impl Fields,
    columns: &mut Vec<Column>,
    rows: usize,
    constants: &[(String, String)],
    reader: &mut Reader,
) -> Result<Vec<ArrayRef>> {
    let (mut spellings, mut kept, mut displaced) = (Vec::new(), Vec::new(), Vec::new());
    for (field, spelling) in fields.spellings().into_iter().enumerate() {
        let mut spelling = super::renamed::mapped(spelling, &reader.rules.read);
        if let Some((name, value)) = constants.iter().find(|(name, _)| *name == clean_name(&spelling)) {
            spelling = format!("{name}{DISPLACED}");
            let known = columns.iter().any(|column| column.displaced && column.spellings.contains(&spelling));
            if !known && fields.cells(field).into_iter().all(|cell| agrees(cell.bytes(reader.text), value)) {
                continue;
            }
            displaced.push(spellings.len());
        }
        spellings.push(spelling);
        kept.push(field);
    }
    spellings.extend(constants.iter().map(|(name, _)| name.clone()));
    let meet = |first: usize, second: usize| match (kept.get(first), kept.get(second)) {
        (Some(&first), Some(&second)) => fields.meet(first, second),
        _ => true,
    };
    let assigned = assign_columns(columns, &spellings, meet);
    displaced.into_iter().for_each(|spelling| columns[assigned[spelling]].displaced = true);
    let groups = group(assigned.iter().copied().zip(kept.iter().copied()), columns.len());
    let read_column = |(index, (column, group)): (usize, (&mut Column, &Vec<usize>))| {
        if let Some(constant) = assigned[kept.len()..].iter().position(|&column| column == index) {
            return read_constant(&constants[constant].1, column, rows, reader);
        }
        let is_wanted = reader.rules.is_wanted(&column.name);
        read_member(fields, if is_wanted { group } else { &[] }, column, rows, reader)
    };
    columns.iter_mut().zip(&groups).enumerate().map(read_column).collect()
}

/// Whether dropping the cell in favour of the key loses nothing. Folders pad numbers with zeros.
fn agrees(cell: &[u8], key: &str) -> bool {
    let is_padded = key.bytes().all(|byte| byte.is_ascii_digit()) && key.len() > cell.len();
    let unpadded = key.as_bytes().strip_suffix(cell).filter(|zeros| zeros.iter().all(|&zero| zero == b'0'));
    cell == key.as_bytes() || (is_padded && !cell.is_empty() && unpadded.is_some())
}

fn read_constant(value: &str, column: &mut Column, rows: usize, outer: &Reader) -> Result<ArrayRef> {
    // The fast loops read past a value's end.
    let padded = [value.as_bytes(), &[0; 128]].concat();
    let mut reader = outer.inner(&padded);
    let array = reader.within(column, |reader, column| {
        if column.ty == Type::Provisional(Blank::Nulls) && column.rule != Rule::Declared {
            column.ty = Type::String;
        }
        reader.leaf(column, &vec![Cell::new(0, value.len(), Kind::Bare); rows])
    })?;
    match reader.misfits.first() {
        Some(misfit) => Err(Error::BadObject(format!("`{}` in its key is {}", column.name, misfit.reason))),
        None => Ok(array),
    }
}
