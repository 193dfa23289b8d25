//! The two steps whose items are spelled as in Glue's scripts.

use inlay_engine::schema::{FieldPath, Type, clean_name, nearest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Glue's words for a value that is moved as it is.
const UNCHANGED: [&str; 6] = ["struct", "array", "set", "map", "choice", "null"];
const RESOLUTIONS: [&str; 5] = ["cast:TYPE", "project:TYPE", "make_cols", "make_struct", "match_catalog"];

/// `[source, target]`, `[source, target, type]` or `[source, source type, target, type]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Mapping {
    pub source: FieldPath,
    pub source_type: Option<Type>,
    pub target: FieldPath,
    pub target_type: Option<Type>,
    spelling: Vec<String>,
}

impl TryFrom<Vec<String>> for Mapping {
    type Error = String;

    fn try_from(spelling: Vec<String>) -> Result<Self, String> {
        let (source, source_type, target, target_type) = match &spelling[..] {
            [source, target] => (source, None, target, None),
            [source, target, target_type] => (source, None, target, Some(target_type)),
            [source, source_type, target, target_type] => (source, Some(source_type), target, Some(target_type)),
            _ => return Err("write a mapping as [source, source type, target, type], or leave out the types".into()),
        };
        let ty = |name: Option<&String>| {
            let is_unchanged = |name: &&String| UNCHANGED.iter().any(|word| word.eq_ignore_ascii_case(name));
            name.filter(|name| !is_unchanged(name)).map(|name| name.parse()).transpose()
        };
        let (source_type, target_type) = (ty(source_type)?, ty(target_type)?);
        Ok(Self { source: source.parse()?, source_type, target: target.parse()?, target_type, spelling })
    }
}

impl From<Mapping> for Vec<String> {
    fn from(mapping: Mapping) -> Self {
        mapping.spelling
    }
}

/// `cast:TYPE`, `project:TYPE`, `make_cols`, `make_struct`, `match_catalog` or `match_catalog:TABLE`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Resolution {
    Cast(Type),
    Project(Type),
    MakeCols,
    MakeStruct,
    MatchCatalog(Option<String>),
}

impl TryFrom<String> for Resolution {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (action, argument) = text.split_once(':').map_or((&*text, None), |(action, rest)| (action, Some(rest)));
        match (action.to_lowercase().as_str(), argument) {
            ("cast", Some(ty)) => ty.parse().map(Self::Cast),
            ("project", Some(ty)) => ty.parse().map(Self::Project),
            ("make_cols", None) => Ok(Self::MakeCols),
            ("make_struct", None) => Ok(Self::MakeStruct),
            ("match_catalog", table) => Ok(Self::MatchCatalog(table.map(clean_name))),
            _ => {
                let meant = nearest(action, RESOLUTIONS).unwrap_or(RESOLUTIONS[0]);
                Err(format!("`{text}` doesn't resolve a choice; did you mean `{meant}`?"))
            }
        }
    }
}

impl From<Resolution> for String {
    fn from(resolution: Resolution) -> Self {
        match resolution {
            Resolution::Cast(Type::Json) => "cast:json".into(),
            Resolution::Cast(ty) => format!("cast:{ty}"),
            Resolution::Project(ty) => format!("project:{ty}"),
            Resolution::MakeCols => "make_cols".into(),
            Resolution::MakeStruct => "make_struct".into(),
            Resolution::MatchCatalog(None) => "match_catalog".into(),
            Resolution::MatchCatalog(Some(table)) => format!("match_catalog:{table}"),
        }
    }
}
