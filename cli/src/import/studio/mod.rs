//! A Glue Studio job as a jobs file.
//!
//! Each target becomes a job that holds the steps on the way to it. A branch that feeds a join, a union or a query
//! from the side becomes a job too, unless it is a bare source.

mod combine;
mod conditions;
mod fields;
mod flow;
mod graph;
mod pii;
mod sources;
mod summarise;
mod targets;

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::json;

use self::flow::Flow;
use self::graph::{Graph, Node};
use super::draft::{Draft, Remark};

/// A problem is told to the user under the node's name.
type Outcome<T> = Result<T, String>;

/// What a node hands on.
enum Output {
    Rows(Flow),
    Collection(Vec<Flow>),
    Written,
}

struct Translator<'a> {
    graph: &'a Graph,
    draft: Draft,
    /// By node id.
    outputs: HashMap<&'a str, Output>,
    /// The names of the tables that are read or written.
    tables: HashSet<String>,
    /// The branches that have a table of their own, with its name.
    staged: Vec<(Flow, String)>,
    /// The tables of the samples that some job takes.
    sampled: HashSet<String>,
}

pub fn translate(json: &str, lake: Option<&str>, database: Option<&str>) -> Outcome<Draft> {
    let graph = &Graph::parse(json)?;
    let mut translator = Translator {
        graph,
        draft: targets::empty_draft(graph, lake, database),
        outputs: HashMap::new(),
        tables: HashSet::new(),
        staged: Vec::new(),
        sampled: HashSet::new(),
    };
    translator.reserve_source_tables();
    graph.nodes.iter().for_each(|node| translator.visit(node));
    let mut draft = translator.draft;
    if !draft.lake.as_deref().is_some_and(|lake| lake.starts_with("s3://")) && database.is_none() {
        // Glue's catalog can't hold a local trial's tables.
        draft.database = None;
    }
    Ok(draft)
}

impl<'a> Translator<'a> {
    fn visit(&mut self, node: &'a Node) {
        let output = self.output_of(node).unwrap_or_else(|problem| {
            self.flag(node, problem);
            let input = self.input(node, 0).unwrap_or_default();
            Output::Rows(input.with_gap(&node.name))
        });
        match &output {
            // The steps that lead here are kept, for the user to finish.
            Output::Rows(flow) if !self.graph.is_read(node) => {
                if !flow.has_gap() {
                    self.flag(node, "it leads to no target; remove its job, or give that job's table a name");
                }
                let table = self.new_table(&node.name);
                self.add_job(&table, flow.clone(), json!({}));
            }
            Output::Collection(_) if !self.graph.is_read(node) => self.flag(node, "it leads to no target"),
            _ => {}
        }
        self.outputs.insert(&node.id, output);
    }

    fn output_of(&mut self, node: &Node) -> Outcome<Output> {
        let step = match node.kind.as_str() {
            "S3CsvSource" | "S3JsonSource" | "S3ParquetSource" => return self.files(node).map(Output::Rows),
            "S3CatalogSource" | "CatalogSource" => return self.catalog_table(node).map(Output::Rows),
            "S3DirectTarget" | "S3GlueParquetTarget" | "S3CatalogTarget" | "CatalogTarget" => {
                return self.target(node).map(|()| Output::Written);
            }
            "Join" => return self.join(node).map(Output::Rows),
            "Union" => return self.union(node).map(Output::Rows),
            "Merge" => return self.merge(node).map(Output::Rows),
            "SparkSQL" => return self.query(node).map(Output::Rows),
            "SelectFromCollection" => return self.choose(node).map(Output::Rows),
            "SplitFields" => return self.collection(node, fields::split(node)?),
            "Route" => return self.collection(node, conditions::route(node)?),
            "ApplyMapping" => self.apply_mapping(node)?,
            "SelectFields" => json!({"select": fields::listed(node)?}),
            "DropFields" => json!({"drop": fields::listed(node)?}),
            "RenameField" => fields::rename(node)?,
            "DropNullFields" => self.drop_null_fields(node)?,
            "Filter" => conditions::filter(node)?,
            "DropDuplicates" => summarise::distinct(node)?,
            "Aggregate" => summarise::aggregate(node, &self.input(node, 0)?)?,
            "Spigot" => self.sample(node)?,
            "PIIDetection" => self.mask(node)?,
            "FillMissingValues" => {
                return Err("Glue's model can't be reproduced; `derive` a copy of the column, then `fill_missing` \
                            it with a value, or its mean, median or mode"
                    .into());
            }
            "CustomCode" | "DynamicTransform" => return Err("Inlay runs no Python or Scala; write it as steps".into()),
            _ => return Err("import doesn't know this kind of node; Inlay reads files and writes Parquet".into()),
        };
        let [input] = self.inputs(node)?;
        self.then(node, input, step).map(Output::Rows)
    }

    fn collection(&mut self, node: &Node, steps: Vec<serde_json::Value>) -> Outcome<Output> {
        let [input] = self.inputs(node)?;
        let flows = steps.into_iter().map(|step| self.then(node, input.clone(), step));
        flows.collect::<Outcome<_>>().map(Output::Collection)
    }

    fn choose(&self, node: &Node) -> Outcome<Flow> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase", deny_unknown_fields)]
        struct Choice {
            index: usize,
        }
        let Choice { index } = node.settings()?;
        match node.inputs.first().and_then(|id| self.outputs.get(id.as_str())) {
            Some(Output::Collection(flows)) => {
                flows.get(index).cloned().ok_or_else(|| format!("its input has no output {index}, counting from 0"))
            }
            _ => Err(format!("it takes output {index} of a node that gave no collection")),
        }
    }

    fn input(&self, node: &Node, position: usize) -> Outcome<Flow> {
        let id = node.inputs.get(position).ok_or("it has no input")?;
        match self.outputs.get(id.as_str()) {
            Some(Output::Rows(flow)) => Ok(flow.clone()),
            Some(Output::Collection(_)) => {
                Err("its input has several outputs; put a SelectFromCollection between".into())
            }
            Some(Output::Written) => Err("its input is a target".into()),
            None if self.graph.node(id).is_some() => Err("its inputs form a cycle".into()),
            None => Err(format!("its input `{id}` is not in the job")),
        }
    }

    fn inputs<const COUNT: usize>(&self, node: &Node) -> Outcome<[Flow; COUNT]> {
        let flows = (0..node.inputs.len()).map(|position| self.input(node, position)).collect::<Outcome<Vec<_>>>()?;
        flows.try_into().map_err(|_| format!("it has {} inputs, and takes {COUNT}", node.inputs.len()))
    }

    fn note(&mut self, node: &Node, message: impl Into<String>) {
        self.draft.notes.push(Remark::new(&node.name, &node.kind, message));
    }

    /// Keeps the file from running.
    fn flag(&mut self, node: &Node, message: impl Into<String>) {
        self.draft.untranslated.push(Remark::new(&node.name, &node.kind, message));
    }
}
