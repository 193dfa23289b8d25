//! The jobs file being written, and what its reader must be told.

use std::fmt;

use inlay_lake::Jobs;
use inlay_lake::job::Step;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::yaml;

/// Neither a key nor a step that a jobs file may hold, so a file with it can't run.
const MARK: &str = "untranslated";
const DEFAULT_LAKE: &str = "lake/";

#[derive(Default)]
pub struct Draft {
    pub lake: Option<String>,
    pub database: Option<String>,
    pub jobs: Map<String, Value>,
    /// Where the result differs from Glue's.
    pub notes: Vec<Remark>,
    pub untranslated: Vec<Remark>,
}

#[derive(Clone, Serialize)]
pub struct Remark {
    /// A node's name, or the text of a script.
    pub name: String,
    pub kind: String,
    pub message: String,
}

impl Remark {
    pub fn new(name: &str, kind: &str, message: impl Into<String>) -> Self {
        Self { name: name.to_owned(), kind: kind.to_owned(), message: message.into() }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`{}` ({}): {}", self.name, self.kind, self.message)
    }
}

/// Holds the place of a step that is left to the user.
pub fn gap(name: &str) -> Value {
    json!({MARK: name})
}

pub fn is_gap(step: &Value) -> bool {
    step.get(MARK).is_some()
}

pub fn checked_step(step: Value) -> Result<Value, String> {
    serde_json::from_value::<Step>(step.clone()).map(|_| step).map_err(|error| error.to_string())
}

impl Draft {
    /// A draft that has no gap, and still doesn't parse, gets one that says why.
    pub fn verified(mut self) -> Self {
        if self.untranslated.is_empty()
            && let Err(error) = Jobs::parse(&self.to_yaml(), "")
        {
            self.untranslated.push(Remark::new("jobs", "jobs file", error.to_string()));
        }
        self
    }

    pub fn to_yaml(&self) -> String {
        let mut text = String::new();
        let mut file = Map::new();
        self.notes.iter().for_each(|note| text += &yaml::comment(&format!("Note: {note}")));
        self.untranslated.iter().for_each(|gap| text += &yaml::comment(&format!("NOT TRANSLATED: {gap}")));
        if !self.untranslated.is_empty() {
            text += &yaml::comment(&format!("This file can't run until you deal with these and remove each `{MARK}`."));
            file.insert(MARK.into(), self.untranslated.iter().map(|gap| gap.name.as_str()).collect());
        }
        file.insert("lake".into(), self.lake.as_deref().unwrap_or(DEFAULT_LAKE).into());
        file.extend(self.database.as_deref().map(|database| ("database".into(), database.into())));
        file.insert("jobs".into(), self.jobs.clone().into());
        text + &yaml::document(&file)
    }
}
