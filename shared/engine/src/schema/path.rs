//! Paths to nested fields, as jobs write them: `vendor.id`, `items[].price`, `` `a.b` ``.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{clean_name, push_segment};

/// The segment that stands for an array's elements or a map's values.
pub const ELEMENT: &str = "[]";

/// Segments hold clean names, so a job may use the source's spelling or the table's.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(description = "A column, or a path such as `vendor.id` or `items[].price`.")]
pub struct FieldPath(pub Vec<String>);

impl FieldPath {
    /// The one column name that the whole path cleans to: `a.b` gives `a_b`.
    pub fn flat_name(&self) -> String {
        self.0.iter().filter(|segment| *segment != ELEMENT).cloned().collect::<Vec<_>>().join("_")
    }

    /// How many arrays or maps it passes through.
    pub fn arrays(&self) -> usize {
        self.0.iter().filter(|segment| *segment == ELEMENT).count()
    }
}

impl FromStr for FieldPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut segments = Vec::new();
        let mut name = String::new();
        let mut end_name = |name: &mut String, element: bool| {
            segments.extend(Some(clean_name(&std::mem::take(name))).filter(|clean| !clean.is_empty()));
            segments.extend(element.then(|| ELEMENT.to_owned()));
        };
        let mut quoted = false;
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '`' => quoted = !quoted,
                '.' if !quoted => end_name(&mut name, false),
                '[' if !quoted && characters.next_if_eq(&']').is_some() => end_name(&mut name, true),
                other => name.push(other),
            }
        }
        end_name(&mut name, false);
        if quoted || segments.first().is_none_or(|first| first == ELEMENT) {
            return Err(format!("`{text}` is not a column or a path such as `vendor.id`; check its backticks"));
        }
        Ok(Self(segments))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut path = String::new();
        for segment in &self.0 {
            push_segment(&mut path, segment);
        }
        formatter.write_str(&path)
    }
}

impl TryFrom<String> for FieldPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<FieldPath> for String {
    fn from(path: FieldPath) -> Self {
        path.to_string()
    }
}
