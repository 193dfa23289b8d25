//! The settings of the smaller steps.

use inlay_engine::schema::{FieldPath, clean_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Constant, Paths};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DropNullFields {
    /// Values such as `""` or `-1` that count as null in choosing the fields. Those that stay are unchanged.
    pub nulls: Vec<Constant>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unbox {
    pub path: FieldPath,
    #[serde(default)]
    pub format: BoxedFormat,
    /// The names of a CSV line's fields.
    #[serde(default)]
    pub columns: Vec<String>,
    /// The character between a CSV line's fields. A comma by default.
    #[serde(default)]
    pub delimiter: Option<char>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BoxedFormat {
    #[default]
    Json,
    Csv,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Flatten {
    /// The top-level structs to flatten. All of them by default.
    pub columns: Paths,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Explode {
    pub path: FieldPath,
    /// A column for each element's position, from 0.
    #[serde(default)]
    pub index: Option<FieldPath>,
    /// Removes the rows whose array is null or empty. By default each stays, with a null.
    #[serde(default)]
    pub drop_empty: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Relationalize {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sample {
    /// `<table>_sample` by default.
    pub table: Option<String>,
    /// The most records to take from each object.
    #[serde(alias = "topk")]
    pub records: u32,
    /// The chance that a record is taken.
    #[serde(alias = "prob")]
    pub probability: f64,
}

impl Default for Sample {
    fn default() -> Self {
        Self { table: None, records: 100, probability: 1.0 }
    }
}

impl Sample {
    pub fn table_name(&self, sampled: &str) -> String {
        self.table.as_deref().map_or_else(|| format!("{sampled}_sample"), clean_name)
    }
}
