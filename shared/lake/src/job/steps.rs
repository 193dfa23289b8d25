//! A job's steps, as data. `inlay-transform` runs them.

use inlay_engine::partition::PartitionKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// Keeps only the listed fields, each as `[source, source type, target, target type]`.
    ApplyMapping(Vec<Vec<String>>),
}

/// The partition keys that the steps state for `table`, one of the outputs of a job whose own table is `job_table`.
pub(super) fn partition_by(_steps: &[Step], _job_table: &str, _table: &str) -> Option<Vec<PartitionKey>> {
    None
}

/// The tables that the steps write besides the job's own. A name that ends with `*` is a prefix.
pub(super) fn other_tables(_steps: &[Step], _job_table: &str) -> Vec<String> {
    Vec::new()
}

/// The literal prefixes of the data that the steps read.
pub(super) fn references(_steps: &[Step]) -> Vec<String> {
    Vec::new()
}

/// Makes the steps' relative paths absolute.
pub(super) fn resolve_paths(
    _steps: &mut [Step],
    _resolve: &dyn Fn(&str) -> crate::Result<String>,
) -> crate::Result<()> {
    Ok(())
}
