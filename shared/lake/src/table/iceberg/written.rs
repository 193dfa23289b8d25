//! Files that earlier tries at a commit have written. They serve again after a lost race.

use std::collections::HashMap;

use crate::Result;
use crate::iceberg::{NewFile, Table};

#[derive(Default)]
pub(super) struct Written {
    terms: String,
    /// By what they were made from.
    files: HashMap<Vec<String>, Vec<NewFile>>,
}

impl Written {
    /// Forgets files that were written with other field ids or partitions.
    pub fn keep_for(&mut self, target: &Table) {
        let terms = serde_json::json!([target.metadata.current_schema(), target.metadata.default_partition_spec()]);
        if std::mem::replace(&mut self.terms, terms.to_string()) != self.terms {
            self.files.clear();
        }
    }

    pub fn get_or(&mut self, from: Vec<String>, write: impl FnOnce() -> Result<Vec<NewFile>>) -> Result<Vec<NewFile>> {
        if !self.files.contains_key(&from) {
            self.files.insert(from.clone(), write()?);
        }
        Ok(self.files[&from].clone())
    }
}
