//! A struct, array or map taken apart, so that its contents can be changed and put back.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use inlay_engine::schema::{Blank, ELEMENT, Type, clean_name};

use super::Node;
use crate::failure::{Failure, Result};

#[derive(Debug, Clone)]
pub struct Layer {
    pub len: usize,
    pub nulls: Option<NullBuffer>,
    /// Present for an array or a map.
    pub offsets: Option<OffsetBuffer<i32>>,
    /// Present for a map.
    pub keys: Option<ArrayRef>,
}

impl Layer {
    /// A struct that every row has.
    pub fn of_struct(len: usize) -> Self {
        Self { len, nulls: None, offsets: None, keys: None }
    }

    /// The container that `segment` would look into, if no row has one.
    pub fn absent(len: usize, segment: &str) -> Self {
        let offsets = (segment == ELEMENT).then(|| OffsetBuffer::new_zeroed(len));
        Self { len, nulls: Some(NullBuffer::new_null(len)), offsets, keys: None }
    }

    /// The container and its contents: a struct's members, or the one node of an array's or a map's values.
    pub fn open(node: &Node) -> Result<Option<(Self, Vec<Node>)>> {
        let layer = Self { nulls: node.array.nulls().cloned(), ..Self::of_struct(node.array.len()) };
        let element = |field: &Arc<Field>, array: &ArrayRef| {
            vec![Node { field: field.clone(), array: array.clone() }.named(ELEMENT)]
        };
        Ok(Some(match node.array.data_type() {
            DataType::Struct(fields) => {
                let members = fields.iter().zip(node.array.as_struct().columns());
                let members = members.map(|(field, array)| Node { field: field.clone(), array: array.clone() });
                let members = members.map(|member| member.under(layer.nulls.as_ref())).collect::<Result<_>>()?;
                (layer, members)
            }
            DataType::List(field) => {
                let list = node.array.as_list::<i32>();
                let layer = Self { offsets: Some(list.offsets().clone()), ..layer };
                // A slice of a list still has the values that followed it.
                let values = list.values().slice(0, layer.inner_len());
                (layer, element(field, &values))
            }
            DataType::Map(..) => {
                let map = node.array.as_map();
                let layer = Self { offsets: Some(map.offsets().clone()), ..layer };
                let entries = map.entries().slice(0, layer.inner_len());
                (
                    Self { keys: Some(entries.column(0).clone()), ..layer },
                    element(&entries.fields()[1], entries.column(1)),
                )
            }
            DataType::Utf8 if node.ty() == Type::Provisional(Blank::EmptyObjects) => (layer, Vec::new()),
            _ => return Ok(None),
        }))
    }

    pub fn close(self, name: &str, contents: Vec<Node>) -> Result<Node> {
        let Some(offsets) = self.offsets else {
            let (fields, arrays): (Vec<_>, _) = contents.into_iter().map(|node| (node.field, node.array)).unzip();
            let members = StructArray::try_new_with_length(fields.into(), arrays, self.nulls, self.len)?;
            return Ok(Node::new(name, Arc::new(members)));
        };
        let Some(values) = contents.into_iter().next() else {
            return Err(Failure::new(format!(
                "`{name}[]` can't be removed on its own; name `{name}` or a field in it"
            )));
        };
        let array: ArrayRef = match self.keys {
            None => {
                let Node { field, array } = values.named("element");
                Arc::new(ListArray::try_new(field, offsets, array, self.nulls)?)
            }
            Some(keys) => {
                let Node { field, array } = values.named("value");
                let pair = vec![Arc::new(Field::new("key", keys.data_type().clone(), false)), field];
                let entries = StructArray::try_new(pair.into(), vec![keys, array], None)?;
                let field = Arc::new(Field::new("key_value", entries.data_type().clone(), false));
                Arc::new(MapArray::try_new(field, offsets, entries, self.nulls, false)?)
            }
        };
        Ok(Node::new(name, array))
    }

    pub fn is_struct(&self) -> bool {
        self.offsets.is_none()
    }

    /// How many values each of the contents holds.
    pub fn inner_len(&self) -> usize {
        self.offsets.as_ref().map_or(self.len, |offsets| offsets[self.len] as usize)
    }

    /// Where a row's values lie in the contents.
    pub fn range(&self, row: usize) -> Range<usize> {
        match &self.offsets {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => 0..0,
            Some(offsets) => offsets[row] as usize..offsets[row + 1] as usize,
            None => row..row + 1,
        }
    }

    /// The row that holds a value of the contents.
    pub fn row_of(&self, value: usize) -> Option<usize> {
        let Some(offsets) = &self.offsets else { return Some(value) };
        let row = offsets.partition_point(|&offset| offset as usize <= value).checked_sub(1)?;
        (row < self.len && self.range(row).contains(&value)).then_some(row)
    }

    /// Each row's value for one key of a map, as if the map were a struct.
    pub fn entry(&self, values: &Node, name: &str) -> Result<Node> {
        let keys = self.keys.as_ref().and_then(|keys| keys.as_string_opt::<i32>());
        let is_named = |&at: &usize| keys.is_some_and(|keys| clean_name(keys.value(at)) == name);
        let entries: UInt32Array = (0..self.len).map(|row| Some(self.range(row).find(is_named)? as u32)).collect();
        Ok(values.with(take(&values.array, &entries, None)?).named(name))
    }
}
