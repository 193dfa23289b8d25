//! The nodes that have several inputs.

use inlay_engine::schema::{FieldPath, clean_name};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::fields::{Path, paths};
use super::{Flow, Node, Outcome, Translator};
use crate::import::spark;

const JOIN_KINDS: [(&str, &str); 6] = [
    ("equijoin", "inner"),
    ("left", "left"),
    ("right", "right"),
    ("outer", "full"),
    ("leftsemi", "semi"),
    ("leftanti", "anti"),
];
/// The name under which a `sql` step sees the rows so far.
const INPUT: &str = "input";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Join {
    join_type: String,
    columns: [JoinSide; 2],
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct JoinSide {
    from: String,
    keys: Vec<Path>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Union {
    union_type: UnionType,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum UnionType {
    All,
    Distinct,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Merge {
    source: String,
    primary_keys: Vec<Path>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Query {
    sql_query: String,
    sql_aliases: Vec<Alias>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Alias {
    from: String,
    alias: String,
}

impl Translator<'_> {
    pub(super) fn join(&mut self, node: &Node) -> Outcome<Flow> {
        let Join { join_type, mut columns } = node.settings()?;
        let [left, right] = self.inputs(node)?;
        let how = JOIN_KINDS.iter().find(|(glue, _)| *glue == join_type).map(|(_, how)| *how);
        let how = how.ok_or_else(|| format!("Inlay has no `{join_type}` join"))?;
        if node.position_of(&columns[0].from)? > node.position_of(&columns[1].from)? {
            columns.reverse();
        }
        let on = key_pairs(&paths(&columns[0].keys)?, &paths(&columns[1].keys)?)?;
        let step = self.join_step(node, 1, right, on, how);
        let joined = self.then(node, left, step)?;
        if !joined.needs_all_rows {
            self.note(
                node,
                "each object is joined once, as it arrives; to follow changes on the right, set `scope: all`",
            );
        }
        Ok(joined)
    }

    fn join_step(&mut self, node: &Node, position: usize, other: Flow, on: Value, how: &str) -> Value {
        let (with, reading) = self.side_input(node, position, other);
        let mut join = Map::from_iter([("with".into(), with), ("on".into(), on), ("how".into(), how.into())]);
        join.extend(reading);
        json!({"join": join})
    }

    pub(super) fn union(&mut self, node: &Node) -> Outcome<Flow> {
        let Union { union_type } = node.settings()?;
        let inputs = self.inputs(node)?;
        let both = self.concatenate(node, inputs);
        match union_type {
            UnionType::All => Ok(both),
            UnionType::Distinct => self.then(node, both, json!({"distinct": {}})),
        }
    }

    /// A job with two sources still loads each object as it arrives, which the `union` step can't.
    fn concatenate(&mut self, node: &Node, [mut first, second]: [Flow; 2]) -> Flow {
        // An object that both name would be read once.
        let overlap = |a: &Value, b: &Value| match (a.as_str(), b.as_str()) {
            (Some(a), Some(b)) => a.starts_with(b) || b.starts_with(a),
            _ => a["table"] == b["table"],
        };
        let are_apart = first.from.iter().all(|a| second.from.iter().all(|b| !overlap(a, b)));
        let are_alike = first.reading == second.reading && first.steps == second.steps;
        if are_apart && are_alike && !first.needs_all_rows && !second.needs_all_rows {
            first.from.extend(second.from);
            return first;
        }
        let are_equal = first == second;
        let first = self.stage(node, 0, first);
        let second = if are_equal { self.stage_anew(node, 1, second) } else { self.stage(node, 1, second) };
        Flow::of_tables(&[first, second])
    }

    /// Every row of the other input, and those of the source whose key it lacks.
    pub(super) fn merge(&mut self, node: &Node) -> Outcome<Flow> {
        let Merge { source, primary_keys } = node.settings()?;
        let (mut flows, source) = (self.inputs::<2>(node)?, node.position_of(&source)?);
        let keys = paths(&primary_keys)?;
        let step = self.join_step(node, 1 - source, flows[1 - source].clone(), key_pairs(&keys, &keys)?, "anti");
        flows[source] = self.then(node, flows[source].clone(), step)?;
        self.widen_scope(node, &mut flows[source]);
        Ok(self.concatenate(node, flows))
    }

    pub(super) fn query(&mut self, node: &Node) -> Outcome<Flow> {
        let Query { sql_query, mut sql_aliases } = node.settings()?;
        let query = spark::translate(&sql_query)?;
        if let Some(unnamed) = node.inputs.iter().find(|id| sql_aliases.iter().all(|alias| alias.from != **id)) {
            return Err(format!("its input `{unnamed}` has no alias"));
        }
        let rows = self.input(node, 0)?;
        let main = sql_aliases.iter().position(|alias| node.inputs.first() == Some(&alias.from));
        let main = sql_aliases.remove(main.ok_or("it has no input")?).alias;
        let mut sql = json!({"query": with_alias(&main, &query)});
        for Alias { from, alias } in sql_aliases {
            if matches!(clean_name(&alias).as_str(), INPUT | "") {
                return Err(format!("`{alias}` can't name a second table in Inlay's SQL; rename it"));
            }
            let position = node.position_of(&from)?;
            let flow = self.input(node, position)?;
            // A query's tables take no `read`.
            sql["with"][clean_name(&alias)] = match flow.reading.is_empty() {
                true => self.side_input(node, position, flow).0,
                false => json!({"table": self.stage(node, position, flow)}),
            };
        }
        self.note(node, "name each computed column with AS and cast text before you sum it; a failed cast is an error");
        self.then(node, rows, json!({"sql": sql}))
    }
}

fn key_pairs(ours: &[FieldPath], theirs: &[FieldPath]) -> Outcome<Value> {
    let pairs: Map<_, _> = ours.iter().zip(theirs).map(|(ours, theirs)| (ours.to_string(), json!(theirs))).collect();
    if pairs.is_empty() || pairs.len() != ours.len() || ours.len() != theirs.len() {
        return Err("each of its keys must have one partner on the other side".into());
    }
    Ok(pairs.into())
}

/// The query, with the rows so far under the name that it knows them by.
fn with_alias(alias: &str, query: &str) -> String {
    let definition = format!("with {} as (select * from {INPUT})", spark::quote_name(alias));
    match query.split_once(char::is_whitespace) {
        _ if clean_name(alias) == INPUT => query.to_owned(),
        Some((first, rest)) if first.eq_ignore_ascii_case("with") => format!("{definition},\n{}", rest.trim_start()),
        _ => format!("{definition}\n{query}"),
    }
}
