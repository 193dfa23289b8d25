//! The kinds of value that a column may mix.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, StringArray};
use inlay_engine::cast::{BadRow, to_text};
use inlay_engine::schema::{FieldPath, Type};

use super::cast::Conversion;
use crate::failure::{Failure, Result};
use crate::readings::Readings;
use crate::tree::Node;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Boolean,
    Int,
    Long,
    Double,
    String,
    Array,
    Struct,
}

/// Glue's names for the kinds, in the order of the columns that they give.
pub const KINDS: [(Kind, &str); 7] = [
    (Kind::Boolean, "boolean"),
    (Kind::Int, "int"),
    (Kind::Long, "long"),
    (Kind::Double, "double"),
    (Kind::String, "string"),
    (Kind::Array, "array"),
    (Kind::Struct, "struct"),
];

impl Kind {
    pub fn of(json: &str) -> Self {
        use serde_json::Value;
        match serde_json::from_str(json) {
            Ok(Value::Bool(_)) => Self::Boolean,
            Ok(Value::Number(_)) if json.contains(['.', 'e', 'E']) => Self::Double,
            Ok(Value::Number(number)) => match number.as_i64() {
                Some(whole) if i32::try_from(whole).is_ok() => Self::Int,
                Some(_) => Self::Long,
                None => Self::String,
            },
            Ok(Value::Array(_)) => Self::Array,
            Ok(Value::Object(_)) => Self::Struct,
            _ => Self::String,
        }
    }

    /// Whether a value of this kind counts as being of the type.
    pub fn belongs_to(self, ty: &Type) -> bool {
        match ty {
            Type::Boolean => self == Self::Boolean,
            Type::Struct(_) | Type::Map(_) => self == Self::Struct,
            Type::Array(_) => self == Self::Array,
            _ if ty.data_type().is_numeric() => matches!(self, Self::Int | Self::Long | Self::Double),
            _ => self == Self::String,
        }
    }
}

/// A column's values as plain text, each with its kind.
pub struct Sorted {
    pub text: Node,
    pub kinds: Vec<Option<Kind>>,
}

impl Sorted {
    pub fn of(node: &Node) -> Result<Self> {
        let text = to_text(&node.array)?;
        let kinds = text.iter().map(|json| json.map(Kind::of)).collect();
        let is_json = node.ty() == Type::Json;
        let unquote =
            |json: &str| serde_json::from_str(json).ok().filter(|_| is_json).unwrap_or_else(|| json.to_owned());
        let plain: ArrayRef = Arc::new(text.iter().map(|json| json.map(unquote)).collect::<StringArray>());
        Ok(Self { text: Node::new(node.name(), plain), kinds })
    }

    /// A column for each kind that some value has, named after it.
    pub fn by_kind(&self, bad: &mut Vec<BadRow>) -> Result<Vec<Node>> {
        let mut columns = Vec::new();
        for (kind, name) in KINDS.into_iter().filter(|(kind, _)| self.kinds.contains(&Some(*kind))) {
            let is_other: BooleanArray = self.kinds.iter().map(|own| Some(*own != Some(kind))).collect();
            let values = self.text.null_where(&is_other)?;
            let (values, misfits) = match kind {
                Kind::Array | Kind::Struct => values.parse_json()?,
                _ => Conversion::plain(name.parse().map_err(Failure::new)?).apply(
                    &values,
                    &FieldPath(Vec::new()),
                    &Readings::default(),
                )?,
            };
            bad.extend(misfits);
            columns.push(values.named(name));
        }
        Ok(columns)
    }
}
