//! `flatten` and `explode`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, StringArray, UInt32Array};
use inlay_engine::schema::{Blank, ELEMENT, FieldPath, Type};
use inlay_lake::job::steps::{self as spec, ShortOr};

use super::{Operation, Planning};
use crate::demands::Demands;
use crate::failure::{Failure, Result};
use crate::rows::{Rows, take_each};
use crate::run::Run;
use crate::tree::{Found, Layer, Node, append_distinct};

/// The top-level structs to flatten, or all of them if none is listed.
pub struct Flatten(pub Vec<FieldPath>);

impl Operation for Flatten {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let listed = self.0.iter().map(|path| Ok(run.read(&rows, path)?.path)).collect::<Result<Vec<_>>>()?;
        let is_chosen = |path: &[String]| listed.is_empty() || listed.iter().any(|listed| listed.0 == path[..1]);
        Ok(Rows { columns: flatten(rows.columns, &is_chosen, run)?, origins: rows.origins })
    }

    fn demand(&self, demands: &mut Demands) {
        demands.want_all();
        demands.unflatten(|path| self.0.is_empty() || self.0.iter().any(|listed| listed.0 == path[..1]));
    }
}

/// Replaces structs with their members, at every depth. Of two that get one name, the shallower keeps it.
pub fn flatten(columns: Vec<Node>, is_chosen: &dyn Fn(&[String]) -> bool, run: &mut Run) -> Result<Vec<Node>> {
    let mut leaves = Vec::new();
    let mut pending: Vec<_> = columns.into_iter().rev().map(|node| (vec![node.name().to_owned()], node)).collect();
    while let Some((path, node)) = pending.pop() {
        match Layer::open(&node)? {
            Some((layer, members)) if layer.is_struct() && !members.is_empty() && is_chosen(&path) => pending
                .extend(members.into_iter().rev().map(|node| ([&path[..], &[node.name().to_owned()]].concat(), node))),
            _ => leaves.push((leaves.len(), path, node)),
        }
    }
    leaves.sort_by_key(|(_, path, _)| path.len());
    let mut named = Vec::new();
    append_distinct(&mut named, leaves.iter().map(|(_, path, node)| node.clone().named(&path.join("_"))).collect());
    let mut placed: Vec<_> = leaves.iter().zip(named).collect();
    placed.sort_by_key(|((place, ..), _)| *place);
    run.result.namings.extend(placed.iter().map(|((_, path, _), node)| (path.join("."), node.name().to_owned())));
    Ok(placed.into_iter().map(|(_, node)| node).collect())
}

/// An array's elements, one to a row.
#[derive(Default)]
pub struct Elements {
    /// The row that each belongs to.
    pub parents: Vec<u32>,
    /// Where each lies among all the values, and in its own array.
    pub values: Vec<Option<u32>>,
    pub indexes: Vec<Option<i32>>,
}

impl Elements {
    /// A row without elements gets one null if `keeps_empty`.
    pub fn of(array: &Layer, keeps_empty: bool) -> Self {
        let mut elements = Self::default();
        for row in 0..array.len {
            let range = array.range(row);
            let filler = (keeps_empty && range.is_empty()).then_some(None);
            for value in range.clone().map(Some).chain(filler) {
                elements.parents.push(row as u32);
                elements.values.push(value.map(|value| value as u32));
                elements.indexes.push(value.map(|value| (value - range.start) as i32));
            }
        }
        elements
    }

    pub fn pick(&self, values: &Node) -> Result<Node> {
        if self.values.iter().copied().eq((0..values.array.len() as u32).map(Some)) {
            return Ok(values.clone());
        }
        Ok(take_each(std::slice::from_ref(values), &UInt32Array::from_iter(&self.values))?.remove(0))
    }

    pub fn index(&self) -> ArrayRef {
        Arc::new(Int32Array::from_iter(&self.indexes))
    }
}

pub struct Explode {
    options: spec::Explode,
    most_bytes: usize,
}

impl Explode {
    pub fn new(options: &ShortOr<FieldPath, spec::Explode>, planning: &Planning) -> Result<Self> {
        let options = match options {
            ShortOr::Short(path) => spec::Explode { path: path.clone(), index: None, drop_empty: false },
            ShortOr::Long(options) => options.clone(),
        };
        if options.path.arrays() > 0 {
            return Err(Failure::new(
                "name an array without `[]`; to reach one inside another, explode the outer first",
            ));
        }
        Ok(Self { options, most_bytes: planning.lake.options.memory })
    }
}

/// In a column that mixes kinds, makes each object an array of one, so that it is typed with the arrays' elements.
fn objects_as_arrays(node: &Node) -> Node {
    let Some(text) = node.text().filter(|_| node.ty() != Type::Provisional(Blank::EmptyObjects)) else {
        return node.clone();
    };
    let wrap = |value: &str| if value.starts_with('{') { format!("[{value}]") } else { value.to_owned() };
    node.with(Arc::new(text.iter().map(|value| value.map(wrap)).collect::<StringArray>()))
}

impl Operation for Explode {
    fn apply(&self, mut rows: Rows, run: &mut Run) -> Result<Rows> {
        let found = run.read(&rows, &self.options.path)?;
        let (array, values) = match Layer::open(&objects_as_arrays(&found.node).nested_values('[')?)?
            .filter(|(layer, _)| !layer.is_struct())
        {
            Some((map @ Layer { keys: Some(_), .. }, mut values)) => {
                let len = values[0].array.len();
                let pair =
                    map.keys.iter().map(|keys| Node::new("key", keys.clone())).chain([values.remove(0).named("value")]);
                let entries = Layer::of_struct(len).close("", pair.collect())?;
                (map, entries)
            }
            Some((array, mut values)) => (array, values.remove(0)),
            None => (Layer::absent(rows.len(), ELEMENT), Node::null("", 0)),
        };
        // In a column that mixes kinds, a value that is no array stands for itself.
        let lone = match array.nulls.as_ref().map(|nulls| nulls.inner().clone()) {
            Some(is_array) if !found.node.holds_only_words() => found.node.null_where(&is_array.into())?,
            _ => Node::null("", rows.len()),
        };
        let mut elements = Elements::of(&array, true);
        if let Some(text) = found.node.text() {
            // A lone object has no index, just as when its whole column is objects.
            let places = elements.parents.iter().zip(&mut elements.indexes);
            places.filter(|(row, _)| text.value(**row as usize).starts_with('{')).for_each(|(_, index)| *index = None);
        }
        let mut exploded = elements.pick(&values)?;
        if !lone.is_all_null() {
            exploded = exploded.or(&take_each(&[lone], &elements.parents.clone().into())?[0])?;
        }
        // The arrays themselves must not be copied once for each of their elements.
        rows.put(Found { node: Node::null("", rows.len()), ..found.clone() })?;
        let bytes: usize = rows.columns.iter().map(|node| node.array.get_buffer_memory_size()).sum();
        if (bytes / rows.len().max(1)).saturating_mul(elements.parents.len() - rows.len()) > self.most_bytes {
            return Err(Failure::new(
                "repeating the other columns for each element needs more memory; `drop` large ones first",
            ));
        }
        let mut rows = rows.take(elements.parents.clone())?;
        let has_value = arrow::compute::is_not_null(&exploded.array)?;
        rows.put(Found { node: exploded, ..rows.find(&found.path)? })?;
        if let Some(index) = &self.options.index {
            if rows.find(index)?.position.is_some() {
                return Err(Failure::new(format!("`{index}` is taken; give `index` another name")));
            }
            rows.put(Found::top_level(Node::new("", elements.index())).moved_to(index)?)?;
        }
        if !self.options.drop_empty {
            return Ok(rows);
        }
        rows.filter(&(elements.values.iter().zip(has_value.values())).map(|(at, has)| at.is_some() || has).collect())
    }

    fn demand(&self, demands: &mut Demands) {
        if self.options.drop_empty {
            demands.may_remove_rows();
        }
        demands.explode(&self.options.path);
        self.options.index.iter().for_each(|index| demands.overwrite(index));
    }
}
