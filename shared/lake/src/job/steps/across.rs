//! The settings of the steps that look across rows, and what such steps ask of their job.

use std::fmt;

use indexmap::IndexMap;
use inlay_engine::options::ReadOptions;
use inlay_engine::schema::FieldPath;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Constant, JoinKind, Paths, ReferenceTable, ShortOr, Step, TypeSpelling, every_step};

/// The rows that a step which looks across rows sees at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Those of one source object.
    Object,
    /// Those of every source object. Each run replaces the table.
    All,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Union {
    /// A file, folder or glob of CSV, JSON or Parquet, or a table.
    pub with: ShortOr<String, ReferenceTable>,
    /// Keeps one of each set of equal rows.
    #[serde(default)]
    pub distinct: bool,
    /// How to read the other data.
    #[serde(default)]
    pub read: ReadOptions,
    /// Declared types for the other data.
    #[serde(default)]
    pub columns: IndexMap<FieldPath, TypeSpelling>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Distinct {
    /// The fields to compare. All of them by default.
    pub on: Paths,
    pub keep: Keep,
}

/// Which of a set of equal rows stays. Rows come in the order of their objects' keys, unless a `sort` precedes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    #[default]
    First,
    Last,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    /// The fields to group by. Without any, all rows are one group.
    #[serde(default)]
    pub by: Paths,
    /// Columns, each with a SQL expression such as `sum(amount)`.
    #[serde(default)]
    pub compute: IndexMap<String, String>,
}

/// A field, then `desc` to reverse its order. Nulls come last either way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct SortKey {
    pub path: FieldPath,
    pub is_descending: bool,
}

impl TryFrom<String> for SortKey {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (path, is_descending) = match text.trim().rsplit_once(' ') {
            Some((path, word)) if word.eq_ignore_ascii_case("desc") => (path, true),
            Some((path, word)) if word.eq_ignore_ascii_case("asc") => (path, false),
            _ => (&*text, false),
        };
        Ok(Self { path: path.parse()?, is_descending })
    }
}

impl From<SortKey> for String {
    fn from(key: SortKey) -> Self {
        format!("{} {}", key.path, if key.is_descending { "desc" } else { "asc" })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sql {
    /// A query in which the table `input` holds the rows so far.
    pub query: String,
    /// More tables for the query, by name: each a file, folder or glob, or a table of the catalog.
    #[serde(default)]
    pub with: IndexMap<String, ShortOr<String, ReferenceTable>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "a value, `{with: mean}`, `{with: median}` or `{with: mode}`")]
pub enum Filling {
    Value(Constant),
    Statistic { with: Statistic },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    Mean,
    Median,
    /// The most frequent value, and the least of several.
    Mode,
}

impl fmt::Display for Statistic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Step {
    /// Whether what a row becomes depends on other rows.
    pub fn looks_across_rows(&self) -> bool {
        match self {
            Self::Union(_) | Self::Distinct(_) | Self::Aggregate(_) | Self::Sort(_) | Self::Sql(_) => true,
            Self::FillMissing(fillings) => fillings.values().any(|filling| !matches!(filling, Filling::Value(_))),
            Self::Join(join) => matches!(join.kind, JoinKind::Right | JoinKind::Full),
            _ => false,
        }
    }

    /// Whether it sends rows to a table other than that of the next step.
    pub fn writes_elsewhere(&self) -> bool {
        matches!(self, Self::Relationalize(_) | Self::Sample(_)) || self.outputs().next().is_some()
    }
}

pub(in crate::job) fn check_scope(steps: &[Step], scope: Option<Scope>) -> Result<(), String> {
    let mut has_branched = None;
    for (step, number) in steps.iter().zip(1..) {
        let nested = every_step(std::slice::from_ref(step)).into_iter().skip(1).find(|step| step.looks_across_rows());
        let fault = match (nested, has_branched, scope) {
            (Some(nested), ..) => {
                format!(
                    "`{}` looks across rows, so it can't be under an output; give it a job of its own",
                    nested.name()
                )
            }
            _ if !step.looks_across_rows() => {
                has_branched = has_branched.or(step.writes_elsewhere().then_some(number));
                continue;
            }
            (_, Some(earlier), _) => {
                format!("it looks across rows, so it must come before step {earlier}, which writes other tables")
            }
            (.., None) => "it looks across rows, so the job must say which: `scope: object` for those of each source \
                           object, or `scope: all` to read them all and replace the table"
                .to_owned(),
            _ => continue,
        };
        return Err(format!("step {number} ({}): {fault}", step.name()));
    }
    Ok(())
}
