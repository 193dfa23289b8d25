//! The text by which a join compares keys. It doesn't depend on the type that either side was inferred as.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray, StringArray, StringBuilder};
use arrow::datatypes::DataType;
use indexmap::IndexMap;
use inlay_engine::cast::to_text;
use inlay_engine::schema::{FieldPath, Type};
use inlay_lake::job::steps::TypeSpelling;

use crate::expression::as_number;
use crate::failure::Result;
use crate::tree::Node;

/// For each key, whether the job declares it as text, which makes its spelling count.
pub fn declared_as_text(keys: &[FieldPath], columns: &IndexMap<FieldPath, TypeSpelling>) -> Vec<bool> {
    keys.iter().map(|key| columns.get(key).is_some_and(|ty| ty.to_long().r#type.0 == Type::String)).collect()
}

/// Whether `1.10` and `1.1` have become one value.
pub fn has_fractions(part: &Node) -> bool {
    matches!(part.array.data_type(), DataType::Float32 | DataType::Float64 | DataType::Decimal128(_, 1..))
}

/// One text for each row, which is null if any part of the key is.
pub fn key_text(parts: &[Node], by_spelling: &[bool]) -> Result<StringArray> {
    let parts = parts.iter().zip(by_spelling).map(|(part, by_spelling)| part_text(part, *by_spelling));
    let mut parts = parts.collect::<Result<Vec<StringArray>>>()?;
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    let mut keys = StringBuilder::new();
    for row in 0..parts[0].len() {
        if parts.iter().any(|part| part.is_null(row)) {
            keys.append_null();
            continue;
        }
        parts.iter().try_for_each(|part| write!(keys, "{}:{}", part.value(row).len(), part.value(row)))?;
        keys.append_value("");
    }
    Ok(keys.finish())
}

/// Whether the text spells one value in two ways.
pub fn has_rival_spellings(part: &Node) -> Result<bool> {
    let distinct = |by_spelling| -> Result<usize> {
        Ok(part_text(part, by_spelling)?.iter().collect::<foldhash::HashSet<_>>().len())
    };
    Ok(part.text().is_some() && distinct(true)? > distinct(false)?)
}

fn part_text(part: &Node, by_spelling: bool) -> Result<StringArray> {
    match part.array.data_type() {
        DataType::Int64 => Ok(arrow::compute::cast(&part.array, &DataType::Utf8)?.as_string().clone()),
        DataType::Decimal128(_, 1..) => {
            let padded = to_text(&part.array)?;
            Ok(padded.iter().map(|text| Some(text?.trim_end_matches('0').trim_end_matches('.'))).collect())
        }
        DataType::Utf8 if !by_spelling => canonical(part.array.as_string()),
        _ => Ok(to_text(&part.array)?),
    }
}

/// Spells each value as it would be spelt if its column had been given the value's own type.
fn canonical(texts: &StringArray) -> Result<StringArray> {
    if !texts.iter().flatten().any(may_be_respelt) {
        return Ok(texts.clone());
    }
    let mut known = foldhash::HashMap::default();
    for text in texts.iter().flatten().filter(|text| may_be_respelt(text)) {
        if let std::collections::hash_map::Entry::Vacant(entry) = known.entry(text) {
            let typed = Node::new("key", Arc::new(StringArray::from(vec![text]))).infer()?;
            entry.insert(part_text(&typed, true)?.iter().flatten().next().unwrap_or(text).to_owned());
        }
    }
    Ok(texts.iter().map(|text| text.map(|text| known.get(text).map_or(text, String::as_str))).collect())
}

/// A quick test, which spares most keys the reader's.
fn may_be_respelt(text: &str) -> bool {
    match text.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', ..] => true,
        [b't' | b'T' | b'f' | b'F', ..] => text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"),
        bytes => !bytes.iter().all(u8::is_ascii_digit) && as_number(text).is_some(),
    }
}
