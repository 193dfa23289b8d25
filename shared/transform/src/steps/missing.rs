//! `fill_missing` with a value, and `drop_null_fields`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, StringArray, UInt32Array};
use arrow::compute::take;
use indexmap::IndexMap;
use inlay_engine::Rules;
use inlay_engine::cast::{parse, to_text};
use inlay_engine::schema::{Blank, Column, FieldPath, Type};
use inlay_lake::job::steps::{self as spec, Constant, Filling};

use super::Operation;
use crate::demands::Demands;
use crate::failure::Result;
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::{Found, Layer, Node};

/// Each path's value, as one row.
pub struct FillMissing(Vec<(FieldPath, Node)>);

impl FillMissing {
    pub fn new(fillings: &IndexMap<FieldPath, Filling>) -> Result<Self> {
        let typed = |(path, filling): (&FieldPath, &Filling)| match filling {
            Filling::Value(value) => Ok((path.clone(), constant(value)?)),
            Filling::Statistic { .. } => Err(super::needs_scope()),
        };
        fillings.iter().map(typed).collect::<Result<_>>().map(Self)
    }
}

/// As one row.
pub fn constant(value: &Constant) -> Result<Node> {
    let text: ArrayRef = Arc::new(StringArray::from(vec![value.to_string()]));
    let mut column = match value {
        Constant::Fraction(_) => Column::new("value", Type::Double),
        _ => Column::provisional("value"),
    };
    let (inferred, _) = parse(&text, &mut column, &Rules::default())?;
    let stays_text = matches!(value, Constant::Text(_)) && !inferred.data_type().is_temporal();
    Ok(Node::new("value", if stays_text { text } else { inferred }))
}

/// Puts the one row of `value` wherever the values are null or empty text.
pub fn fill(mut found: Found, value: &Node) -> Result<Found> {
    let (node, mut value) = (&found.node, value.clone());
    let node = match node.text() {
        // `NA` is null in a column that the value is about to give a type.
        Some(text) if node.ty() == Type::Provisional(Blank::Words) && value.text().is_none() => {
            Node::null("", text.len())
        }
        Some(text) => node.null_where(&BooleanArray::from_unary(text, str::is_empty))?,
        None => node.clone(),
    };
    if !matches!(node.ty(), Type::Provisional(_)) {
        let mut own = Column::declared("value", node.ty(), None);
        let (fitted, misfits) = parse(&value.array, &mut own, &Rules::default())?;
        if misfits.is_empty() && fitted.null_count() == 0 {
            value = Node::typed(&own, fitted);
        }
    }
    let everywhere = take(&value.array, &UInt32Array::from(vec![0; node.array.len()]), None)?;
    found.node = node.or(&value.with(everywhere))?;
    found.layers.iter_mut().filter(|layer| layer.is_struct()).for_each(|layer| layer.nulls = None);
    Ok(found)
}

impl Operation for FillMissing {
    fn apply(&self, mut rows: Rows, run: &mut Run) -> Result<Rows> {
        for (path, value) in &self.0 {
            let found = run.read(&rows, path)?;
            rows.put(fill(found, value)?)?;
        }
        Ok(rows)
    }

    fn demand(&self, demands: &mut Demands) {
        self.0.iter().for_each(|(path, _)| demands.read(path));
    }
}

/// A table only gains columns, so leaving a field out of each batch in which it is all null keeps it out of the table
/// until some row has a value for it.
pub struct DropNullFields {
    nulls: Vec<String>,
}

impl DropNullFields {
    pub fn new(options: &spec::DropNullFields) -> Self {
        Self { nulls: options.nulls.iter().map(Constant::to_string).collect() }
    }

    fn prune(&self, node: Node) -> Result<Option<Node>> {
        let node = match Layer::open(&node)? {
            Some((layer, members)) if layer.is_struct() && !members.is_empty() => {
                let members = self.prune_all(members)?;
                return (!members.is_empty()).then(|| layer.close(node.name(), members)).transpose();
            }
            Some((layer, elements)) if !layer.is_struct() => {
                let element = self.prune(elements[0].clone())?;
                let element = element.unwrap_or_else(|| Node::null("", elements[0].array.len()));
                layer.close(node.name(), vec![element])?
            }
            _ if self.nulls.is_empty() => node,
            _ => {
                let is_listed = |text: &str| self.nulls.iter().any(|null| null == text);
                node.null_where(&BooleanArray::from_unary(&to_text(&node.array)?, is_listed))?
            }
        };
        let is_empty_object = node.ty() == Type::Provisional(Blank::EmptyObjects);
        Ok((!node.is_all_null() && !is_empty_object).then_some(node))
    }

    fn prune_all(&self, nodes: Vec<Node>) -> Result<Vec<Node>> {
        nodes.into_iter().filter_map(|node| self.prune(node).transpose()).collect()
    }
}

impl Operation for DropNullFields {
    fn apply(&self, rows: Rows, _: &mut Run) -> Result<Rows> {
        Ok(Rows { columns: self.prune_all(rows.columns)?, origins: rows.origins })
    }

    fn demand(&self, demands: &mut Demands) {
        if !self.nulls.is_empty() {
            demands.forget_hints();
        }
    }
}
