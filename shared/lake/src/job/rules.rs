//! What a job tells the readers about its values.

use inlay_engine::Rules;
use inlay_engine::options::{Format, ReadOptions};
use inlay_engine::partition::PartitionKey;
use inlay_engine::schema::{FieldPath, Type};

use super::{ColumnSpec, Job, Preset, Upsert};

impl Job {
    /// How values are read, given the table's partition keys.
    pub fn rules(&self, keys: &[PartitionKey]) -> Result<Rules, String> {
        let mut rules = Rules::new(self.spec.read.clone(), self.spec.limits);
        rules.dms = (self.spec.preset() == Some(Preset::Dms)).then(Vec::new);
        rules.recognises_feeds = self.recognises_feeds && rules.dms.is_none();
        rules.identifiers = self.spec.upsert.iter().flat_map(Upsert::key_columns).collect();
        if self.spec.preset() == Some(Preset::Dynamodb) {
            // One sort key may hold times for some items and words for others.
            let is_time = |name: &str| keys.iter().any(|key| key.is_by_time() && key.source.flat_name() == name);
            rules.verbatim = rules.identifiers.iter().filter(|name| !is_time(name)).cloned().collect();
        }
        for (path, column) in &self.spec.columns {
            let ColumnSpec { r#type, format } = column.to_long();
            rules.declare(path, r#type.0, format)?;
        }
        if let Some(name) = self.arrival_column() {
            rules.declare(&FieldPath(vec![name]), Type::Timestamp, Some("%+".into()))?;
        }
        // Read as text, a partition's value can't depend on the type that its neighbours suggest.
        for key in keys.iter().filter(|key| key.replaces_column() && key.source.0.len() == 1 && !self.has_steps()) {
            rules.declare(&key.source, Type::String, None)?;
        }
        Ok(rules)
    }

    /// How rows are read again once they have been gathered, by when their declared types have been applied.
    pub fn rules_for_gathered(&self) -> Rules {
        Rules::new(ReadOptions { format: Some(Format::Parquet), ..self.spec.read.clone() }, self.spec.limits)
    }
}
