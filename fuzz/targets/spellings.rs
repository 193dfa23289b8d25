//! The small parsers: values, types, paths, partition keys and source patterns.

#![no_main]

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use inlay_engine::Rules;
use inlay_engine::cast::{parse, to_text};
use inlay_engine::partition::{PartitionKey, folder, parse_folder};
use inlay_engine::schema::{Column, FieldPath, Type};
use inlay_lake::job::Pattern;

/// Alone in its buffer a short value takes the slow path, and with text after it the fast one.
fn read(text: &str, column: &Column, padding: usize) -> (Type, Option<String>) {
    let values: ArrayRef = Arc::new(StringArray::from(vec![text, &" ".repeat(padding)]));
    let mut column = column.clone();
    let array = parse(&values, &mut column, &Rules::default()).expect("a value is never an error").0;
    let text = to_text(&array).expect("every value has a text form");
    (column.ty, text.iter().next().flatten().map(str::to_owned))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let declared =
        [Type::BigInt, Type::Double, Type::Decimal(20, 4), Type::Timestamp].map(|ty| Column::declared("v", ty, None));
    for column in declared.iter().chain([&Column::provisional("v")]) {
        assert_eq!(read(text, column, 0), read(text, column, 20));
    }
    if let Ok(ty) = text.parse::<Type>() {
        assert_eq!(ty.to_string().parse::<Type>().map(|again| again.to_string()), Ok(ty.to_string()));
    }
    if let Ok(path) = text.parse::<FieldPath>() {
        assert_eq!(path.to_string().parse(), Ok(path));
    }
    for key in PartitionKey::parse_list(text).unwrap_or_default() {
        assert_eq!(key.to_string().parse(), Ok(key));
    }
    let escaped = folder("k", text);
    assert_eq!(escaped.matches('/').count(), 1);
    assert!(parse_folder(escaped.trim_end_matches('/')).is_some_and(|(_, value)| value == text || value.is_empty()));
    if text.len() < 24
        && let Ok(pattern) = Pattern::new(text, &[])
    {
        pattern.matches(text);
    }
});
