//! The steps that write to named outputs, and the tables that a job's steps write.

use indexmap::IndexMap;
use inlay_engine::partition::PartitionKey;
use inlay_engine::schema::clean_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Paths, Step};
use crate::job::table_name;

pub type Outputs = IndexMap<String, NamedOutput>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NamedOutput {
    /// In a `route`, the SQL expression that chooses its rows.
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// The output's name by default.
    pub table: Option<String>,
    #[serde(deserialize_with = "super::step_list")]
    pub steps: Vec<Step>,
    /// The job's by default.
    #[schemars(with = "Option<Vec<String>>")]
    pub partition_by: Option<Vec<PartitionKey>>,
}

impl NamedOutput {
    pub fn table_name(&self, own_name: &str) -> String {
        clean_name(self.table.as_deref().unwrap_or(own_name))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SplitRows {
    /// A SQL expression.
    #[serde(rename = "where")]
    pub condition: String,
    /// Two outputs: for the rows where it is true, and for the rest.
    pub into: Outputs,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SplitFields {
    pub fields: Paths,
    /// Fields that go to both outputs, so that they can be joined again.
    #[serde(default)]
    pub keys: Paths,
    /// Two outputs: for the listed fields, and for the rest.
    pub into: Outputs,
}

impl Step {
    pub fn outputs(&self) -> impl Iterator<Item = (&String, &NamedOutput)> {
        let (Self::SplitRows(SplitRows { into, .. }) | Self::SplitFields(SplitFields { into, .. }) | Self::Route(into)) =
            self
        else {
            return None.into_iter().flatten();
        };
        Some(into).into_iter().flatten()
    }

    pub(super) fn outputs_mut(&mut self) -> impl Iterator<Item = &mut NamedOutput> {
        let outputs = match self {
            Self::SplitRows(SplitRows { into, .. }) | Self::SplitFields(SplitFields { into, .. }) => Some(into),
            Self::Route(outputs) => Some(outputs),
            _ => None,
        };
        outputs.into_iter().flat_map(Outputs::values_mut)
    }
}

/// A table that steps write, with its partition keys if they are stated.
type Written = (String, Option<Vec<PartitionKey>>);

/// `own` is where the rows go that reach the end of the steps. A name that ends with `*` is a prefix.
fn written(steps: &[Step], own: Written) -> Vec<Written> {
    let mut tables = Vec::new();
    for step in steps {
        match step {
            Step::Relationalize(_) => tables.push((format!("{}_*", own.0), None)),
            Step::Sample(sample) => tables.push((sample.table_name(&own.0), None)),
            _ => tables.extend(step.outputs().flat_map(|(name, output)| {
                written(&output.steps, (output.table_name(name), output.partition_by.clone().or(own.1.clone())))
            })),
        }
    }
    tables.extend(steps.last().is_none_or(|last| last.outputs().next().is_none()).then_some(own));
    tables
}

/// The tables that the steps write besides the job's own. A name that ends with `*` is a prefix.
pub(in crate::job) fn other_tables(steps: &[Step], job_table: &str) -> Vec<String> {
    let names = written(steps, (job_table.to_owned(), None)).into_iter().map(|(name, _)| name);
    names.filter(|name| name != job_table).collect()
}

/// The partition keys stated for one of a job's tables.
pub(in crate::job) fn partition_by(steps: &[Step], job: Written, table: &str) -> Option<Vec<PartitionKey>> {
    written(steps, job.clone()).into_iter().chain([job]).find(|(name, _)| name == table)?.1
}

/// Rows that share a table by accident could never be told apart.
pub(in crate::job) fn check_tables(steps: &[Step], job_table: &str) -> Result<(), String> {
    let tables = written(steps, (job_table.to_owned(), None));
    for (at, (name, _)) in tables.iter().enumerate() {
        table_name(name).map_err(|error| error.to_string())?;
        if tables[..at].iter().any(|(earlier, _)| earlier == name) {
            return Err(format!("its steps write table `{name}` twice; give one of the outputs another `table`"));
        }
    }
    Ok(())
}
