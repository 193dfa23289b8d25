//! The settings of `join`, and the reference data that a job's joins read.

use indexmap::IndexMap;
use inlay_engine::options::ReadOptions;
use inlay_engine::schema::FieldPath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Paths, ShortOr, Step, TypeSpelling, every_step};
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

/// The literal prefixes of the files that the steps read.
pub(in crate::job) fn references(steps: &[Step]) -> Vec<String> {
    let files = every_step(steps).into_iter().filter_map(|step| match step {
        Step::Join(join) if let ShortOr::Short(files) = &join.with => Some(Pattern::split(files).0),
        _ => None,
    });
    files.collect()
}

/// Makes the steps' relative paths absolute.
pub(in crate::job) fn resolve_paths(steps: &mut [Step], resolve: &dyn Fn(&str) -> Result<String>) -> Result<()> {
    for step in steps {
        if let Step::Join(join) = step
            && let ShortOr::Short(files) = &mut join.with
        {
            *files = resolve(files)?;
        }
        step.outputs_mut().try_for_each(|output| resolve_paths(&mut output.steps, resolve))?;
    }
    Ok(())
}
