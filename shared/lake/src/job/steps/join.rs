//! The settings of `join`, and the reference data that a job's joins read.

use indexmap::IndexMap;
use inlay_engine::options::ReadOptions;
use inlay_engine::schema::{FieldPath, clean_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Paths, Resolution, ShortOr, Step, TypeSpelling, every_step};
use crate::Result;
use crate::job::Pattern;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// A file, folder or glob of CSV, JSON or Parquet, or a table.
    pub with: ShortOr<String, ReferenceTable>,
    pub on: JoinKeys,
    #[serde(default, rename = "how", alias = "type")]
    pub kind: JoinKind,
    /// Goes before the name of each column that the join adds.
    #[serde(default)]
    pub prefix: String,
    /// How to read the reference data.
    #[serde(default)]
    pub read: ReadOptions,
    /// Declared types for the reference data.
    #[serde(default)]
    pub columns: IndexMap<FieldPath, TypeSpelling>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReferenceTable {
    /// A table in the job's catalog.
    pub table: String,
}

/// The keys that both sides name alike, or each key here with its name in the reference data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a key, a list of keys, or pairs such as {id: person_id}")]
pub enum JoinKeys {
    Shared(Paths),
    Paired(IndexMap<FieldPath, FieldPath>),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JoinKind {
    #[default]
    Inner,
    Left,
    /// Keeps the rows that have a match, and adds nothing.
    Semi,
    /// Keeps the rows that have none.
    Anti,
    /// Also keeps the reference rows that have no match. Needs `scope`.
    Right,
    /// Keeps the rows of both sides that have none. Needs `scope`.
    #[serde(alias = "outer")]
    Full,
}

impl Join {
    /// Each key's path here, and in the reference data.
    pub fn key_pairs(&self) -> Vec<(FieldPath, FieldPath)> {
        match &self.on {
            JoinKeys::Shared(keys) => keys.iter().map(|key| (key.clone(), key.clone())).collect(),
            JoinKeys::Paired(pairs) => pairs.clone().into_iter().collect(),
        }
    }
}

impl Step {
    /// The other data that it reads.
    pub fn references(&self) -> Vec<&ShortOr<String, ReferenceTable>> {
        match self {
            Self::Join(join) => vec![&join.with],
            Self::Union(union) => vec![&union.with],
            Self::Sql(ShortOr::Long(sql)) => sql.with.values().collect(),
            _ => Vec::new(),
        }
    }

    fn references_mut(&mut self) -> Vec<&mut ShortOr<String, ReferenceTable>> {
        match self {
            Self::Join(join) => vec![&mut join.with],
            Self::Union(union) => vec![&mut union.with],
            Self::Sql(ShortOr::Long(sql)) => sql.with.values_mut().collect(),
            _ => Vec::new(),
        }
    }
}

/// The literal prefixes of the files that the steps read.
pub(in crate::job) fn references(steps: &[Step]) -> Vec<String> {
    let files = every_step(steps).into_iter().flat_map(Step::references).filter_map(|with| match with {
        ShortOr::Short(files) => Some(Pattern::split(files).0),
        ShortOr::Long(_) => None,
    });
    files.collect()
}

pub(in crate::job) fn reference_tables(steps: &[Step]) -> Vec<String> {
    let tables = every_step(steps).into_iter().flat_map(Step::references).filter_map(|with| match with {
        ShortOr::Short(_) => None,
        ShortOr::Long(named) => Some(clean_name(&named.table)),
    });
    let matched = every_step(steps).into_iter().filter_map(|step| match step {
        Step::ResolveChoice(ShortOr::Short(Resolution::MatchCatalog(table))) => table.clone(),
        _ => None,
    });
    tables.chain(matched).collect()
}

/// Makes the steps' relative paths absolute.
pub(in crate::job) fn resolve_paths(steps: &mut [Step], resolve: &dyn Fn(&str) -> Result<String>) -> Result<()> {
    for step in steps {
        for with in step.references_mut() {
            if let ShortOr::Short(files) = with {
                *files = resolve(files)?;
            }
        }
        step.outputs_mut().try_for_each(|output| resolve_paths(&mut output.steps, resolve))?;
    }
    Ok(())
}
