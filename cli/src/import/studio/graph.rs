//! The nodes of a Studio job, each after its inputs.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Outcome;

/// Each node copies the steps before it, so the work grows with the square of this.
const MOST_NODES: usize = 500;
/// Members that describe a node, or tune Spark, and have no bearing on the rows.
const IGNORED_MEMBERS: [&str; 11] = [
    "Name",
    "Inputs",
    "OutputSchemas",
    "AdditionalOptions",
    "GroupFiles",
    "GroupSize",
    "MaxBand",
    "MaxFilesInBand",
    "Multiline",
    "NumberTargetPartitions",
    "OptimizePerformance",
];

pub struct Graph {
    /// Those in or below a cycle come last.
    pub nodes: Vec<Node>,
}

pub struct Node {
    pub id: String,
    pub kind: String,
    pub name: String,
    pub inputs: Vec<String>,
    pub members: Value,
}

impl Graph {
    /// Takes GetJob's reply, its `Job`, or that job's map of nodes.
    pub fn parse(json: &str) -> Outcome<Self> {
        let reply: Value = serde_json::from_str(json).map_err(|error| format!("it is not valid JSON: {error}"))?;
        let job = reply.get("Job").unwrap_or(&reply);
        let nodes = job.get("CodeGenConfigurationNodes").unwrap_or(job).as_object();
        let holds_nodes = |nodes: &&Map<_, _>| !nodes.is_empty() && nodes.values().all(Value::is_object);
        let nodes = nodes.filter(holds_nodes).ok_or(
            "it holds no Studio nodes; give the output of `aws glue get-job` for a visual job, or else paste the \
             mapping list from the job's script",
        )?;
        if nodes.len() > MOST_NODES {
            return Err(format!("it has {} nodes, and import takes {MOST_NODES}; split the job", nodes.len()));
        }
        let mut waiting = nodes.iter().map(|(id, node)| Node::parse(id, node)).collect::<Outcome<Vec<_>>>()?;
        let mut unplaced: HashSet<String> = nodes.keys().cloned().collect();
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let ready = waiting.iter().position(|node| node.inputs.iter().all(|id| !unplaced.contains(id)));
            let node = waiting.remove(ready.unwrap_or(0));
            unplaced.remove(&node.id);
            ordered.push(node);
        }
        Ok(Self { nodes: ordered })
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub fn is_read(&self, node: &Node) -> bool {
        self.nodes.iter().any(|other| other.inputs.contains(&node.id))
    }
}

impl Node {
    fn parse(id: &str, node: &Value) -> Outcome<Self> {
        // Some SDKs print every other kind, as null.
        let kinds: Vec<_> = node.as_object().into_iter().flatten().filter(|(_, members)| !members.is_null()).collect();
        let [(kind, members @ Value::Object(_))] = kinds[..] else {
            return Err(format!("node `{id}` must have one key, its kind, as in {{\"Filter\": {{...}}}}"));
        };
        let inputs: Option<_> = serde_json::from_value(members["Inputs"].clone())
            .map_err(|_| format!("the `Inputs` of node `{id}` must be a list of node ids"))?;
        Ok(Self {
            id: id.to_owned(),
            kind: kind.clone(),
            name: members["Name"].as_str().unwrap_or(id).to_owned(),
            inputs: inputs.unwrap_or_default(),
            members: members.clone(),
        })
    }

    /// `T` denies unknown fields, so that a setting which import has never met isn't lost.
    pub fn settings<T: DeserializeOwned>(&self) -> Outcome<T> {
        let members = self.members.as_object().into_iter().flatten();
        let read = members.filter(|(name, value)| !value.is_null() && !IGNORED_MEMBERS.contains(&name.as_str()));
        serde_json::from_value(read.map(|(name, value)| (name.clone(), value.clone())).collect())
            .map_err(|error| format!("its settings can't be read: {error}"))
    }

    /// The names and types of the columns that Studio saw it give.
    pub fn schema(&self) -> impl Iterator<Item = (&str, &str)> {
        let columns = self.members["OutputSchemas"][0]["Columns"].as_array().into_iter().flatten();
        columns.filter_map(|column| Some((column["Name"].as_str()?, column["Type"].as_str().unwrap_or_default())))
    }

    /// Where a node with several inputs keeps the one with this id.
    pub fn position_of(&self, id: &str) -> Outcome<usize> {
        self.inputs.iter().position(|input| input == id).ok_or_else(|| format!("`{id}` is not one of its inputs"))
    }
}
