//! A source with the steps so far, and how it becomes a job.

use inlay_engine::schema::clean_name;
use serde_json::{Map, Value, json};

use super::{Node, Outcome, Translator};
use crate::import::draft::{checked_step, gap, is_gap};

/// Leaves room for a suffix within the longest name of a table.
const LONGEST_STEM: usize = 45;

#[derive(Clone, Default, PartialEq)]
pub struct Flow {
    pub from: Vec<Value>,
    /// The job's `exclude`, `read` and `columns`.
    pub reading: Map<String, Value>,
    pub steps: Vec<Value>,
    pub needs_all_rows: bool,
}

impl Flow {
    pub fn of_tables(tables: &[String]) -> Self {
        Self { from: tables.iter().map(|table| json!({"table": table})).collect(), ..Self::default() }
    }

    pub fn with_gap(mut self, name: &str) -> Self {
        self.steps.push(gap(name));
        self
    }

    pub fn has_gap(&self) -> bool {
        self.steps.iter().any(is_gap)
    }

    /// Whether the latest mapping, or else the source, says that the column is text.
    pub fn declares_text(&self, column: &str) -> bool {
        match self.steps.iter().rev().find_map(|step| step["apply_mapping"].as_array()) {
            Some(rows) => rows.iter().any(|row| row[2] == column && row[3] == "string"),
            None => self.reading.get("columns").is_some_and(|columns| columns[column] == "string"),
        }
    }

    /// Its only source, if a step's `with` can name that.
    fn bare_source(&self) -> Option<&Value> {
        let [source] = &self.from[..] else { return None };
        let is_narrowed =
            self.reading.contains_key("exclude") || source.get("where").is_some() || source.get("database").is_some();
        (self.steps.is_empty() && !is_narrowed).then_some(source)
    }
}

impl Translator<'_> {
    pub(super) fn then(&mut self, node: &Node, mut flow: Flow, step: Value) -> Outcome<Flow> {
        let step = checked_step(step)?;
        let is_outer_join = step["join"]["how"] == "right" || step["join"]["how"] == "full";
        if is_outer_join || ["distinct", "aggregate", "sql"].iter().any(|name| step.get(name).is_some()) {
            // A step that looks across rows can't follow one that writes another table.
            if flow.steps.iter().any(|step| step.get("sample").is_some()) {
                flow = Flow::of_tables(&[self.stage(node, 0, flow)]);
            }
            self.widen_scope(node, &mut flow);
        }
        if step.get("apply_mapping").is_some() && flow.steps.is_empty() {
            // The mapping states every type itself.
            flow.reading.shift_remove("columns");
        }
        flow.steps.push(step);
        Ok(flow)
    }

    pub(super) fn widen_scope(&mut self, node: &Node, flow: &mut Flow) {
        if !std::mem::replace(&mut flow.needs_all_rows, true) {
            self.note(
                node,
                "it looks across rows, so its job has `scope: all`: a run replaces the table, where Glue appends",
            );
        }
    }

    /// The `with` of a step that reads this input from the side, and its `read` and `columns` if it has any.
    pub(super) fn side_input(&mut self, node: &Node, position: usize, flow: Flow) -> (Value, Map<String, Value>) {
        match flow.bare_source() {
            Some(source) => (source.clone(), flow.reading),
            None => (json!({"table": self.stage(node, position, flow)}), Map::new()),
        }
    }

    /// The table that holds one of a node's inputs.
    pub(super) fn stage(&mut self, node: &Node, position: usize, flow: Flow) -> String {
        let known = self.staged.iter().find(|(staged, _)| *staged == flow).map(|(_, table)| table.clone());
        known.unwrap_or_else(|| self.stage_anew(node, position, flow))
    }

    pub(super) fn stage_anew(&mut self, node: &Node, position: usize, flow: Flow) -> String {
        let input = node.inputs.get(position).and_then(|id| self.graph.node(id)).unwrap_or(node);
        let table = self.new_table(&format!("staged {}", input.name));
        self.note(node, format!("it reads `{}` from a new table, `{table}`", input.name));
        self.staged.push((flow.clone(), table.clone()));
        self.add_job(&table, flow, json!({"partition_by": []}));
        table
    }

    /// A valid name, like the one wanted, that no other table has.
    pub(super) fn new_table(&mut self, wanted: &str) -> String {
        let stem = match inlay_lake::job::table_name(&clean_name(wanted)) {
            Ok(valid) if !self.tables.contains(&valid) => valid,
            _ => clean_name(wanted).trim_start_matches('_').chars().take(LONGEST_STEM).collect(),
        };
        let stem = if stem.is_empty() { "output".to_owned() } else { stem };
        let (mut name, mut count) = (stem.clone(), 1);
        while !self.tables.insert(name.clone()) {
            count += 1;
            name = format!("{stem}_{count}");
        }
        name
    }

    /// `writing` holds the job's `partition_by` and `write`.
    pub(super) fn add_job(&mut self, table: &str, flow: Flow, writing: Value) {
        let Flow { from, reading, mut steps, needs_all_rows } = flow;
        // Of the jobs that share a Spigot, the first takes the sample.
        steps.retain(|step| step["sample"]["table"].as_str().is_none_or(|sample| self.sampled.insert(sample.into())));
        let mut job = Map::new();
        job.insert("from".into(), if let [only] = &from[..] { only.clone() } else { from.into() });
        job.extend(reading);
        job.extend(needs_all_rows.then(|| ("scope".into(), "all".into())));
        job.extend((!steps.is_empty()).then(|| ("steps".into(), steps.into())));
        job.extend(writing.as_object().cloned().unwrap_or_default());
        self.draft.jobs.insert(table.to_owned(), job.into());
    }
}
