//! Values that a jobs file may spell in more than one way.

use std::fmt;
use std::ops::Deref;

use inlay_engine::schema::FieldPath;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::de::value::{Error as TextError, StrDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

use crate::job::{ColumnSpec, TypeName, short_or_long};

/// Text, or a list or mapping that says more.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum ShortOr<S, L> {
    Short(S),
    Long(L),
}

impl<'de, S: DeserializeOwned, L: Deserialize<'de>> Deserialize<'de> for ShortOr<S, L> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Spelled<S, L>(ShortOr<S, L>);
        impl<'de, S, L: Deserialize<'de>> Deserialize<'de> for Spelled<S, L> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                L::deserialize(deserializer).map(|long| Self(ShortOr::Long(long)))
            }
        }
        let from_text = |text: &str| match S::deserialize(StrDeserializer::<TextError>::new(text)) {
            Ok(short) => Ok(Spelled(ShortOr::Short(short))),
            Err(error) => Err(error.to_string()),
        };
        short_or_long(deserializer, from_text).map(|spelled| spelled.0)
    }
}

/// A type's name, or a type with a format.
pub type TypeSpelling = ShortOr<TypeName, ColumnSpec>;

impl TypeSpelling {
    pub fn to_long(&self) -> ColumnSpec {
        match self {
            Self::Short(name) => ColumnSpec { r#type: name.clone(), format: None },
            Self::Long(spec) => spec.clone(),
        }
    }
}

/// One path, or a list of them.
pub type Paths = ShortOr<FieldPath, Vec<FieldPath>>;

impl Default for Paths {
    fn default() -> Self {
        Self::Long(Vec::new())
    }
}

impl Deref for Paths {
    type Target = [FieldPath];

    fn deref(&self) -> &[FieldPath] {
        match self {
            Self::Short(only) => std::slice::from_ref(only),
            Self::Long(all) => all,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "text, a number, true or false")]
pub enum Constant {
    Boolean(bool),
    Whole(i64),
    Fraction(f64),
    Text(String),
}

impl fmt::Display for Constant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(truth) => truth.fmt(out),
            Self::Whole(whole) => whole.fmt(out),
            Self::Fraction(fraction) => fraction.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}
