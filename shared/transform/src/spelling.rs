//! Gives a step a field as the source wrote it, although earlier steps have used it as a number or a time.
//!
//! The reader hands over the text beside the typed values. Their field gets a mark, which follows them through every
//! step that only moves them, and which a step that computes new values doesn't pass on.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray, UInt32Array};
use arrow::compute::take;
use inlay_engine::Written;
use inlay_engine::cast::{conform, to_text};
use inlay_engine::schema::{Column, FieldPath, Type};

use crate::failure::{Failure, Result};
use crate::rows::Rows;
use crate::tree::{Found, Node};

const MARK: &str = "inlay_spelling";

/// Starts the name of a column that carries a field's spelling through the temporary folder.
const CARRIER: &str = "_inlay_written_";
/// With two digits for each byte, a longer path wouldn't fit in a name.
const LONGEST_CARRIED: usize = 110;

/// The name survives cleaning, and gives the path back.
pub fn carrier_of(path: &FieldPath) -> Option<String> {
    let text = Some(path.to_string()).filter(|text| path.arrays() == 0 && text.len() <= LONGEST_CARRIED)?;
    Some(text.bytes().fold(CARRIER.to_owned(), |name, byte| format!("{name}{byte:02x}")))
}

pub fn is_carrier(name: &str) -> bool {
    name.starts_with(CARRIER)
}

/// Whether values of this type may print otherwise than their source wrote them.
pub fn has_spelling(ty: &Type) -> bool {
    !matches!(ty, Type::String | Type::Json | Type::Provisional(_))
}

fn carried_by(column: &Node) -> Option<Written> {
    let digits = column.name().strip_prefix(CARRIER)?;
    let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
    let path = String::from_utf8(bytes.collect::<Option<_>>()?).ok()?;
    let text = column.text().cloned().unwrap_or_else(|| StringArray::new_null(column.array.len()));
    Some(Written { path, text, is_declared: false })
}

/// Removes the carriers. A field that the reader has made text takes its spelling back at once.
fn take_carried(rows: &mut Rows) -> Result<Vec<Written>> {
    let (mut carried, mut of_typed) = (Vec::new(), Vec::new());
    rows.columns.retain(|column| carried_by(column).map(|written| carried.push(written)).is_none());
    for mut written in carried {
        let found = rows.find(&written.path.parse::<FieldPath>().map_err(Failure::new)?)?;
        if found.node.text().is_some() {
            rows.put(Found { node: found.node.with(Arc::new(written.text)).or(&found.node)?, ..found })?;
        } else if !found.node.ty().is_nested() {
            // Rows that a join has brought in have no spelling.
            if written.text.null_count() > 0 {
                written.text = to_text(&Node::new("", Arc::new(written.text)).or(&found.node)?.array)?;
            }
            of_typed.push(written);
        }
    }
    Ok(of_typed)
}

/// DataFusion takes structs whose members have different marks for different types.
pub fn unmarked(node: Node) -> Result<Node> {
    if !node.array.data_type().is_nested() {
        return Ok(node);
    }
    Ok(Node::new(node.name(), conform(&node.array, &node.ty().data_type())?))
}

/// A field as it was read.
struct Original {
    found: Found,
    /// One for each of its values.
    text: ArrayRef,
    is_declared: bool,
}

#[derive(Default)]
pub struct Spellings(Vec<Original>);

impl Spellings {
    /// The rows must be as the reader gave them.
    pub fn mark(written: &[Written], rows: &mut Rows) -> Result<Self> {
        let (mut originals, carried) = (Vec::new(), take_carried(rows)?);
        for Written { path, text, is_declared } in written.iter().chain(&carried) {
            let mut found = rows.find(&path.parse::<FieldPath>().map_err(Failure::new)?)?;
            let Some(text) = align(text, &found.node.array)?.filter(|_| found.position.is_some()) else { continue };
            let mut marks = found.node.field.metadata().clone();
            marks.insert(MARK.to_owned(), originals.len().to_string());
            found.node.field = Arc::new(found.node.field.as_ref().clone().with_metadata(marks));
            rows.put(found.clone())?;
            originals.push(Original { found, text, is_declared: *is_declared });
        }
        Ok(Self(originals))
    }

    /// Makes text, as written, of values whose type was inferred. Any others stay as they are.
    pub fn restore(&self, found: Found, rows: &Rows) -> Result<Found> {
        if found.node.text().is_some() { Ok(found) } else { self.restore_kinds(found, rows) }
    }

    /// The same, but text that was read from JSON becomes JSON again.
    pub fn restore_kinds(&self, found: Found, rows: &Rows) -> Result<Found> {
        let Some(original) = self.original(&found).filter(|original| !original.is_declared) else { return Ok(found) };
        let Some(text) = original.text_for(&found, rows)? else { return Ok(found) };
        let ty = if found.node.text().is_some() { Type::Json } else { Type::String };
        Ok(Found { node: Node::typed(&Column::new(found.node.name(), ty), text), ..found })
    }

    /// [`restore`](Self::restore), with a null where a null word such as `NA` was read as one.
    pub fn restore_values(&self, found: Found, rows: &Rows) -> Result<Found> {
        let nulls = found.node.array.nulls().cloned();
        let restored = self.restore(found, rows)?;
        Ok(Found { node: restored.node.under(nulls.as_ref())?, ..restored })
    }

    /// The spelling of typed values, even if the job declares their type.
    pub fn of(&self, found: &Found, rows: &Rows) -> Result<Option<ArrayRef>> {
        let original = self.original(found).filter(|_| found.node.text().is_none());
        original.map_or(Ok(None), |original| original.text_for(found, rows))
    }

    fn original(&self, found: &Found) -> Option<&Original> {
        self.0.get(found.node.field.metadata().get(MARK)?.parse::<usize>().ok()?)
    }
}

fn align(text: &StringArray, values: &ArrayRef) -> Result<Option<ArrayRef>> {
    if text.len() == values.len() {
        return Ok(Some(Arc::new(text.clone())));
    }
    if text.len() - text.null_count() != values.len() - values.null_count() {
        return Ok(None);
    }
    let mut present = (0..text.len() as u32).filter(|&at| text.is_valid(at as usize));
    let places = (0..values.len()).map(|at| if values.is_valid(at) { present.next() } else { None });
    Ok(Some(take(text, &places.collect::<UInt32Array>(), None)?))
}

impl Original {
    /// `None` if a step has changed the values in place.
    fn text_for(&self, found: &Found, rows: &Rows) -> Result<Option<ArrayRef>> {
        let places = match (self.found.path.arrays(), found.path.arrays()) {
            (0, 0) => UInt32Array::from(rows.origins.clone()),
            _ if found.node.array.as_ref() == self.found.node.array.as_ref()
                && records(found, |row| rows.origins[row] as usize).eq(records(&self.found, |row| row)) =>
            {
                return Ok(Some(self.text.clone()));
            }
            _ => self.places_by_value(found, rows)?,
        };
        let is_unchanged = take(&self.found.node.array, &places, None)?.as_ref() == found.node.array.as_ref();
        Ok(is_unchanged.then(|| take(&self.text, &places, None)).transpose()?)
    }

    /// Finds each element of an array among those of its own record.
    fn places_by_value(&self, found: &Found, rows: &Rows) -> Result<UInt32Array> {
        let (before, now, text) = (to_text(&self.found.node.array)?, to_text(&found.node.array)?, to_text(&self.text)?);
        let mut known = foldhash::HashMap::<_, Vec<u32>>::default();
        for (key, place) in records(&self.found, |row| row).zip(&before).zip(0..).filter(|(key, _)| key.1.is_some()) {
            known.entry(key).or_default().push(place);
        }
        let keys = || records(found, |row| rows.origins[row] as usize).zip(&now);
        let mut uses = foldhash::HashMap::<_, (usize, usize)>::default();
        keys().for_each(|key| uses.entry(key).or_default().1 += 1);
        let place = |key| {
            let (Some(places), Some((next, all))) = (known.get(&key), uses.get_mut(&key)) else { return Ok(None) };
            let spelling = |&place: &u32| text.value(place as usize);
            if *next == 0 && *all != places.len() && places.iter().any(|place| spelling(place) != spelling(&places[0]))
            {
                return Err(Failure::new(format!(
                    "a record spells one value of `{0}` in two ways, and an earlier step has lost which is which; \
                     declare it in `columns`: `\"{0}\": string`",
                    self.found.path
                )));
            }
            *next += 1;
            Ok(Some(places[(*next - 1) % places.len()]))
        };
        keys().map(place).collect()
    }
}

/// The record that holds each value.
fn records(found: &Found, record_of: impl Fn(usize) -> usize) -> impl Iterator<Item = Option<usize>> {
    (0..found.node.array.len()).map(move |value| found.row_of(value).map(&record_of))
}
