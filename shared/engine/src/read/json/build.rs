//! Turns the nodes of a tree into Arrow arrays, growing nested types as they demand.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, UInt32Array, new_null_array};
use arrow::buffer::{BooleanBuffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use foldhash::HashSet;

use super::tree::{MOST_MEMBERS, Tree};
use crate::Result;
use crate::read::chunk::too_many_columns;
use crate::read::members::{Fields, match_fields, read_member};
use crate::schema::{Blank, Column, ELEMENT, Rule, Type, fields_of, repeated_spelling};
use crate::value::{Cell, Cells, Kind, Reader};

/// Fewer keys than this are a struct, whatever they look like.
const FEWEST_DATA_KEYS: usize = 64;

/// The members of one node.
pub(super) struct Members<'t, 'a> {
    tree: &'t mut Tree<'a>,
    nodes: Vec<usize>,
    slots: usize,
}

impl<'t, 'a> Members<'t, 'a> {
    pub fn of(tree: &'t mut Tree<'a>, parent: usize, slots: usize) -> Self {
        Self { nodes: tree.nodes[parent].members.clone(), tree, slots }
    }
}

impl Fields for Members<'_, '_> {
    fn spellings(&self) -> Vec<String> {
        let nodes = self.nodes.iter().map(|&node| &self.tree.nodes[node]);
        nodes.map(|node| repeated_spelling(&String::from_utf8_lossy(&node.key), node.occurrence)).collect()
    }

    fn meet(&self, first: usize, second: usize) -> bool {
        let [first, second] = [first, second].map(|field| &self.tree.nodes[self.nodes[field]].slots);
        second.iter().any(|slot| first.binary_search(slot).is_ok())
    }

    fn cells(&self, field: usize) -> Vec<Cell> {
        self.tree.nodes[self.nodes[field]].cells.clone()
    }

    fn read(&mut self, fields: &[usize], column: &mut Column, reader: &mut Reader) -> Result<ArrayRef> {
        let node = match fields {
            [only] => self.nodes[*only],
            _ => {
                let nodes: Vec<_> = fields.iter().map(|&field| self.nodes[field]).collect();
                self.tree.merge(&nodes).map_err(|stop| stop.into_error(reader.rules))?
            }
        };
        build(self.tree, node, column, self.slots, reader)
    }
}

/// The node's values as an array with one entry for each slot.
pub(super) fn build(
    tree: &mut Tree,
    node: usize,
    column: &mut Column,
    slots: usize,
    reader: &mut Reader,
) -> Result<ArrayRef> {
    if tree.nodes[node].cells.is_empty() {
        return Ok(new_null_array(&column.ty.data_type(), slots));
    }
    if !reader.is_unboxed() {
        choose_shape(tree, node, column, reader);
        match column.ty {
            Type::Struct(_) => return build_struct(tree, node, column, slots, reader),
            Type::Array(_) => return build_array(tree, node, column, slots, reader),
            Type::Map(_) => return build_map(tree, node, column, slots, reader),
            _ => {}
        }
    }
    let node = &tree.nodes[node];
    let as_text = |cell: &Cell| if cell.kind == Kind::String { Cell { kind: Kind::Quoted, ..*cell } } else { *cell };
    let is_text = reader.rules.cells == Cells::StringsAreText && column.ty != Type::Json && reader.is_outermost();
    let texts = is_text.then(|| node.cells.iter().map(as_text).collect::<Vec<_>>());
    let cells = texts.as_ref().unwrap_or(&node.cells);
    let dense = match column.ty {
        Type::Provisional(Blank::EmptyObjects) if !reader.is_unboxed() => Arc::new(reader.strings(cells, false)?),
        _ => reader.leaf(column, cells)?,
    };
    spread(dense, &node.slots, slots)
}

/// Settles whether the column is a struct, an array, or neither.
fn choose_shape(tree: &Tree, node: usize, column: &mut Column, reader: &mut Reader) {
    let node = &tree.nodes[node];
    let all = |kind: Kind| node.cells.iter().all(|cell| cell.kind == kind);
    let was = match &column.ty {
        Type::Provisional(blank) => *blank,
        Type::Struct(_) | Type::Map(_) | Type::Array(_) => {
            let kind = if matches!(column.ty, Type::Array(_)) { Kind::Array } else { Kind::Object };
            if column.rule != Rule::Inferred {
                node.cells.iter().filter(|cell| cell.kind != kind).for_each(|&cell| reader.reject(column, cell));
            } else if !all(kind) {
                reader.fall_back_to_text(column, &Type::String, None);
            }
            return;
        }
        _ => return,
    };
    column.ty = match was {
        Blank::Nulls | Blank::EmptyObjects if all(Kind::Object) && node.members.is_empty() && !node.overflowed => {
            Type::Provisional(Blank::EmptyObjects)
        }
        _ if column.rule == Rule::Settled => return reader.settle_as_text(column),
        _ if all(Kind::Object) && !node.members.is_empty() => Type::Struct(Vec::new()),
        Blank::EmptyObjects => Type::String,
        _ if all(Kind::Array) => Type::array(Type::Provisional(Blank::Nulls)),
        _ => return,
    };
}

fn build_struct(
    tree: &mut Tree,
    node: usize,
    column: &mut Column,
    slots: usize,
    reader: &mut Reader,
) -> Result<ArrayRef> {
    let Type::Struct(members) = &mut column.ty else { unreachable!("the caller matched on the type") };
    let (known, overflowed) = (members.len(), tree.nodes[node].overflowed);
    let mut fields = Members::of(tree, node, slots);
    let groups = match_fields(&fields, members);
    if members.len() > known && column.rule == Rule::Inferred && is_keyed_by_data(members) {
        let mut value = Column::provisional(ELEMENT);
        members.iter().for_each(|member| value.join_value(member));
        column.ty = Type::Map(Box::new(value));
        return build_map(tree, node, column, slots, reader);
    }
    if overflowed {
        return Err(too_many_columns(reader.rules));
    }
    let read = |(member, group): (&mut Column, &Vec<usize>)| read_member(&mut fields, group, member, slots, reader);
    let arrays = members.iter_mut().zip(&groups).map(read).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(fields_of(members), arrays, presence(&tree.nodes[node].slots, slots))?))
}

fn is_keyed_by_data(members: &[Column]) -> bool {
    let is_data = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_digit()) || name.bytes().filter(u8::is_ascii_digit).count() >= 5
    };
    let data_keys = members.iter().filter(|member| is_data(&member.name)).count();
    members.len() > MOST_MEMBERS || (data_keys >= FEWEST_DATA_KEYS && data_keys * 10 >= members.len() * 9)
}

fn build_array(
    tree: &mut Tree,
    node: usize,
    column: &mut Column,
    slots: usize,
    reader: &mut Reader,
) -> Result<ArrayRef> {
    let (element_node, ends) = (tree.nodes[node].element, std::mem::take(&mut tree.nodes[node].array_ends));
    let (offsets, nulls) = offsets(tree, node, Kind::Array, &ends, slots);
    let Some(&count) = ends.last() else { return Ok(new_null_array(&column.ty.data_type(), slots)) };
    let element = &mut column.children_mut()[0];
    let values =
        reader.within(element, |reader, element| build(tree, element_node, element, count as usize, reader))?;
    let DataType::List(field) = column.ty.data_type() else { unreachable!("an array's type is a list") };
    Ok(Arc::new(ListArray::try_new(field, offsets, values, nulls)?))
}

fn build_map(tree: &mut Tree, node: usize, column: &mut Column, slots: usize, reader: &mut Reader) -> Result<ArrayRef> {
    let values_node = tree.add_node();
    let (mut keys, mut ends) = (Vec::new(), Vec::new());
    for object in tree.nodes[node].cells.clone().into_iter().filter(|cell| cell.kind == Kind::Object) {
        tree.entries(object, values_node, &mut keys).map_err(|stop| stop.into_error(reader.rules))?;
        ends.push(keys.len() as u32);
    }
    let (offsets, nulls) = offsets(tree, node, Kind::Object, &ends, slots);
    let no_null_words = crate::Rules::default();
    let names = Reader::new(tree.text, &no_null_words).strings(&keys, false)?;
    let mut seen = HashSet::default();
    for range in offsets.windows(2).filter(|range| range[1] - range[0] > 1) {
        seen.clear();
        if let Some(repeat) = (range[0] as usize..range[1] as usize).find(|&entry| !seen.insert(names.value(entry))) {
            reader.reject_because(keys[repeat].start as usize, "a map has the same key twice");
        }
    }
    let value = &mut column.children_mut()[0];
    let values = reader.within(value, |reader, value| build(tree, values_node, value, keys.len(), reader))?;
    let DataType::Map(field, _) = column.ty.data_type() else { unreachable!("a map's type is a map") };
    let DataType::Struct(pair) = field.data_type() else { unreachable!("a map holds pairs") };
    let entries = StructArray::try_new(pair.clone(), vec![Arc::new(names), values], None)?;
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?))
}

/// `ends` has one entry for each of the node's cells of this kind.
fn offsets(
    tree: &Tree,
    node: usize,
    kind: Kind,
    ends: &[u32],
    slots: usize,
) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
    let node = &tree.nodes[node];
    let filled = node.slots.iter().zip(&node.cells).filter(|(_, cell)| cell.kind == kind).map(|(&slot, _)| slot);
    (spread_offsets(filled.zip(ends.iter().map(|&end| end as i32)), slots), presence(&node.slots, slots))
}

fn spread_offsets(ends: impl Iterator<Item = (u32, i32)>, slots: usize) -> OffsetBuffer<i32> {
    let mut offsets = Vec::with_capacity(slots + 1);
    let mut last = 0;
    for (slot, end) in ends {
        offsets.resize(slot as usize + 1, last);
        last = end;
    }
    offsets.resize(slots + 1, last);
    OffsetBuffer::new(offsets.into())
}

fn presence(filled: &[u32], slots: usize) -> Option<NullBuffer> {
    (filled.len() < slots).then(|| {
        let mut bits = MutableBuffer::new_null(slots);
        let bytes = bits.as_slice_mut();
        filled.iter().for_each(|&slot| bytes[slot as usize / 8] |= 1 << (slot % 8));
        NullBuffer::new(BooleanBuffer::new(bits.into(), 0, slots))
    })
}

/// Moves each value to its slot, with nulls between.
pub(super) fn spread(dense: ArrayRef, filled: &[u32], slots: usize) -> Result<ArrayRef> {
    if filled.len() == slots {
        return Ok(dense);
    }
    let nulls = presence(filled, slots);
    if let Some(strings) = dense.as_string_opt::<i32>().filter(|strings| strings.null_count() == 0) {
        let offsets = spread_offsets(filled.iter().copied().zip(strings.value_offsets()[1..].iter().copied()), slots);
        return Ok(Arc::new(arrow::array::StringArray::try_new(offsets, strings.values().clone(), nulls)?));
    }
    let mut sources = vec![0; slots];
    filled.iter().zip(0..).for_each(|(&slot, source)| sources[slot as usize] = source);
    Ok(arrow::compute::take(&dense, &UInt32Array::new(sources.into(), nulls), None)?)
}
