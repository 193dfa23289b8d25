//! The nodes that choose, rename and retype fields.

use inlay_engine::schema::{ELEMENT, FieldPath, clean_name};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Node, Outcome, Translator};
use crate::import::spark::quote_name;

/// Studio's path to a field: one name for each level.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Path(pub Vec<String>);

impl Path {
    pub fn clean(&self) -> Outcome<FieldPath> {
        let segments: Vec<String> = self.0.iter().map(|name| clean_name(name)).collect();
        if segments.is_empty() || segments.iter().any(String::is_empty) {
            return Err(format!("the path {:?} has a name with no letter or digit; use the name in the table", self.0));
        }
        Ok(FieldPath(segments))
    }

    pub fn to_sql(&self) -> Outcome<String> {
        Ok(self.clean()?.0.iter().map(|name| quote_name(name)).collect::<Vec<_>>().join("."))
    }
}

pub fn paths(paths: &[Path]) -> Outcome<Vec<FieldPath>> {
    paths.iter().map(Path::clean).collect()
}

pub fn listed(node: &Node) -> Outcome<Vec<FieldPath>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase", deny_unknown_fields)]
    struct Listed {
        paths: Vec<Path>,
    }
    paths(&node.settings::<Listed>()?.paths)
}

pub fn split(node: &Node) -> Outcome<Vec<Value>> {
    listed(node).map(|fields| vec![json!({"select": fields}), json!({"drop": fields})])
}

pub fn rename(node: &Node) -> Outcome<Value> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase", deny_unknown_fields)]
    struct Rename {
        source_path: Path,
        target_path: Path,
    }
    let Rename { source_path, target_path } = node.settings()?;
    Ok(json!({"rename": {source_path.clean()?.to_string(): target_path.clean()?}}))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Mapping {
    from_path: Path,
    from_type: Option<String>,
    to_key: Option<String>,
    to_type: Option<String>,
    dropped: Option<bool>,
    children: Option<Vec<Mapping>>,
}

impl Mapping {
    /// Adds its rows of `apply_mapping`. The paths are its parent's, and are empty at the top.
    fn add_rows(&self, from: &[String], to: &[String], rows: &mut Vec<[String; 4]>) -> Outcome<()> {
        if self.dropped == Some(true) {
            return Ok(());
        }
        let mut source = continued(from, self.from_path.clean()?.0);
        let target = self.to_key.as_deref().map_or_else(|| self.from_path.clean(), str::parse)?;
        let mut target = continued(to, target.0);
        let from_type = self.from_type.as_deref().unwrap_or("choice").to_lowercase();
        let to_type = self.to_type.as_deref().map_or(from_type.clone(), str::to_lowercase);
        let is_array = from_type.starts_with("array");
        let children = self.children.as_deref().unwrap_or_default();
        let is_opened = if is_array { children.iter().any(Self::changes) } else { !children.is_empty() };
        if !is_opened || to_type == "string" {
            rows.push([FieldPath(source).to_string(), from_type, FieldPath(target).to_string(), to_type]);
            return Ok(());
        }
        source.extend(is_array.then(|| ELEMENT.to_owned()));
        target.extend(is_array.then(|| ELEMENT.to_owned()));
        children.iter().try_for_each(|child| child.add_rows(&source, &target, rows))
    }

    fn changes(&self) -> bool {
        let is_renamed = self.to_key.as_ref().is_some_and(|key| Some(key) != self.from_path.0.last());
        let is_retyped = self.to_type.is_some() && self.to_type != self.from_type;
        self.dropped == Some(true) || is_renamed || is_retyped || self.children.iter().flatten().any(Self::changes)
    }
}

/// A child's path may repeat its parent's, or start where that ends.
fn continued(parent: &[String], own: Vec<String>) -> Vec<String> {
    let named: Vec<String> = parent.iter().filter(|segment| *segment != ELEMENT).cloned().collect();
    [parent, own.strip_prefix(&named[..]).filter(|rest| !rest.is_empty()).unwrap_or(&own)].concat()
}

impl Translator<'_> {
    pub(super) fn apply_mapping(&mut self, node: &Node) -> Outcome<Value> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase", deny_unknown_fields)]
        struct ApplyMapping {
            mapping: Vec<Mapping>,
        }
        let mut rows = Vec::new();
        node.settings::<ApplyMapping>()?.mapping.iter().try_for_each(|field| field.add_rows(&[], &[], &mut rows))?;
        if rows.is_empty() {
            return Err("it keeps no field".into());
        }
        for [_, _, target, _] in rows.iter().filter(|[.., to_type]| to_type == "decimal") {
            self.note(node, format!("`{target}` is a decimal(10,2), which rejects the digits that Glue rounds away"));
        }
        Ok(json!({"apply_mapping": rows}))
    }

    pub(super) fn drop_null_fields(&mut self, node: &Node) -> Outcome<Value> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "PascalCase", deny_unknown_fields)]
        struct DropNullFields {
            null_check_box_list: Value,
            null_text_list: Vec<Value>,
        }
        let DropNullFields { null_check_box_list: boxes, null_text_list: listed } = node.settings()?;
        let choices = [("IsEmpty", json!("")), ("IsNullString", json!("null")), ("IsNegOne", json!(-1))];
        let ticked = choices.into_iter().filter(|(name, _)| boxes[name] == true).map(|(_, value)| value);
        let nulls: Vec<Value> = ticked.chain(listed.iter().map(|null| null["Value"].clone())).collect();
        if nulls.is_empty() {
            return Ok(json!({"drop_null_fields": {}}));
        }
        self.note(
            node,
            "the values under `nulls` become null in every field, and not only in those that hold no other",
        );
        Ok(json!({"drop_null_fields": {"nulls": nulls}}))
    }
}
