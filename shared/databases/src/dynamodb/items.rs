//! A column's values as DynamoDB's attributes. Numbers keep every digit.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use aws_sdk_dynamodb::types::{AttributeValue, ScalarAttributeType};
use inlay_engine::cast::to_text;
use inlay_lake::{Error, Result};

use super::Shape;

/// One for each row. A null has none.
pub(super) type Attributes = Vec<Option<AttributeValue>>;

/// A key's type is the table's to choose.
pub(super) fn column(
    array: &ArrayRef,
    key: Option<&ScalarAttributeType>,
    source: Option<&Shape>,
) -> Result<Attributes> {
    if let Some(ty @ (ScalarAttributeType::S | ScalarAttributeType::N)) = key {
        return spelled(array, ty);
    }
    let mut values = attributes(array)?;
    if let Some(shape) = source {
        values.iter_mut().flatten().try_for_each(|value| shape.restore(value))?;
    }
    if key.is_some() && !values.iter().flatten().all(AttributeValue::is_b) {
        return Err(Error::Permanent("a binary key needs a `binary` column".into()));
    }
    Ok(values)
}

fn attributes(array: &ArrayRef) -> Result<Attributes> {
    let each = |value: &mut dyn FnMut(usize) -> AttributeValue| {
        (0..array.len()).map(|row| array.is_valid(row).then(|| value(row))).collect()
    };
    let take = |values: &mut Attributes, at: i32| values[at as usize].take().unwrap_or(AttributeValue::Null(true));
    Ok(match array.data_type() {
        DataType::Boolean => array.as_boolean().iter().map(|truth| truth.map(AttributeValue::Bool)).collect(),
        DataType::Binary => each(&mut |row| AttributeValue::B(array.as_binary::<i32>().value(row).into())),
        DataType::Struct(fields) => {
            let mut members = array.as_struct().columns().iter().map(attributes).collect::<Result<Vec<_>>>()?;
            each(&mut |row| AttributeValue::M(item(fields.iter().map(|field| field.name()), &mut members, row)))
        }
        DataType::List(_) => {
            let (offsets, mut elements) =
                (array.as_list::<i32>().offsets(), attributes(array.as_list::<i32>().values())?);
            each(&mut |row| {
                AttributeValue::L((offsets[row]..offsets[row + 1]).map(|at| take(&mut elements, at)).collect())
            })
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (offsets, keys, mut values) = (map.offsets(), to_text(map.keys())?, attributes(map.values())?);
            let mut entry = |at: i32| (keys.value(at as usize).to_owned(), take(&mut values, at));
            each(&mut |row| AttributeValue::M((offsets[row]..offsets[row + 1]).map(&mut entry).collect()))
        }
        other if other.is_numeric() => spelled(array, &ScalarAttributeType::N)?,
        _ => spelled(array, &ScalarAttributeType::S)?,
    })
}

fn spelled(array: &ArrayRef, ty: &ScalarAttributeType) -> Result<Attributes> {
    let tag = if *ty == ScalarAttributeType::N { AttributeValue::N } else { AttributeValue::S };
    let texts = to_text(array)?;
    if *ty == ScalarAttributeType::N && !texts.iter().flatten().all(|text| text.parse().is_ok_and(f64::is_finite)) {
        return Err(Error::Permanent("a value is not a finite number, as DynamoDB needs it to be".into()));
    }
    Ok(texts.iter().map(|text| text.map(|text| tag(text.to_owned()))).collect())
}

/// Takes one row out of the columns.
pub(super) fn item<'a>(
    names: impl Iterator<Item = &'a String>,
    columns: &mut [Attributes],
    row: usize,
) -> HashMap<String, AttributeValue> {
    names.zip(columns).filter_map(|(name, values)| Some((name.clone(), values[row].take()?))).collect()
}
