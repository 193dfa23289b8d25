//! Flattens a nested column into Parquet's leaves: values without nulls, and levels that say where they belong.

use std::rc::Rc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use crate::Result;

pub(super) struct Leaf {
    pub values: ArrayRef,
    pub levels: Levels,
}

/// One entry for each slot of an array, and one for each list above it that is null or empty.
#[derive(Clone)]
pub(super) struct Levels {
    pub entries: usize,
    /// `None` if every entry is defined all the way down.
    pub definition: Option<Rc<[u8]>>,
    /// `None` outside lists.
    pub repetition: Option<Rc<[u8]>>,
    depth: u8,
    /// Entries defined at least this far have a slot.
    slot_depth: u8,
    list_depth: u8,
    /// The slots that are null here or above.
    nulls: Option<NullBuffer>,
}

pub(super) fn leaves(array: &ArrayRef) -> Result<Vec<Leaf>> {
    let (definition, repetition, nulls) = (None, None, None);
    let top = Levels { entries: array.len(), definition, repetition, depth: 0, slot_depth: 0, list_depth: 0, nulls };
    let mut leaves = Vec::new();
    descend(array, &top, &mut leaves)?;
    Ok(leaves)
}

fn descend(array: &ArrayRef, parent: &Levels, leaves: &mut Vec<Leaf>) -> Result<()> {
    let levels = parent.optional(array.logical_nulls().filter(|nulls| nulls.null_count() > 0));
    match array.data_type() {
        DataType::Struct(_) => {
            array.as_struct().columns().iter().try_for_each(|member| descend(member, &levels, leaves))?
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            descend(
                &levels.elements(list.value_offsets(), list.values())?,
                &levels.repeated(list.value_offsets()),
                leaves,
            )?;
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let entries = levels.repeated(map.value_offsets());
            leaves.push(Leaf { values: levels.elements(map.value_offsets(), map.keys())?, levels: entries.clone() });
            descend(&levels.elements(map.value_offsets(), map.values())?, &entries, leaves)?;
        }
        _ => {
            let values = match &levels.nulls {
                Some(nulls) => arrow::compute::filter(array, &BooleanArray::new(nulls.inner().clone(), None))?,
                None => array.clone(),
            };
            leaves.push(Leaf { values, levels });
        }
    }
    Ok(())
}

impl Levels {
    /// One step down, to a field that may be null.
    fn optional(&self, own_nulls: Option<NullBuffer>) -> Self {
        let depth = self.depth;
        let nulls = NullBuffer::union(self.nulls.as_ref(), own_nulls.as_ref());
        let definition = match (&self.definition, nulls.as_ref().filter(|_| own_nulls.is_some())) {
            (None, None) => None,
            (Some(above), None) => Some(above.iter().map(|&level| level + u8::from(level == depth)).collect()),
            (None, Some(nulls)) => Some(bytes_of(nulls).iter().map(|valid| depth + valid).collect()),
            (Some(above), Some(nulls)) if above.len() == nulls.len() => {
                Some(above.iter().zip(bytes_of(nulls)).map(|(level, valid)| level + valid).collect())
            }
            (Some(above), Some(nulls)) => {
                let mut valid = bytes_of(nulls).into_iter();
                let deepen = |&level: &u8| level + if level >= self.slot_depth { valid.next().unwrap_or(0) } else { 0 };
                Some(above.iter().map(deepen).collect())
            }
        };
        Self { definition, depth: depth + 1, nulls, repetition: self.repetition.clone(), ..*self }
    }

    /// One step down, from lists to their elements.
    fn repeated(&self, offsets: &[i32]) -> Self {
        let (depth, list_depth) = (self.depth + 1, self.list_depth + 1);
        let most = self.entries + (offsets[offsets.len() - 1] - offsets[0]) as usize;
        let (mut definition, mut repetition) = (vec![depth; most], vec![list_depth; most]);
        let (mut slot, mut entries) = (0, 0);
        for entry in 0..self.entries {
            let level = self.definition.as_ref().map_or(self.depth, |levels| levels[entry]);
            let length = if level == self.depth { (offsets[slot + 1] - offsets[slot]) as usize } else { 0 };
            definition[entries] = level + u8::from(length > 0);
            repetition[entries] = self.repetition.as_ref().map_or(0, |levels| levels[entry]);
            entries += length.max(1);
            slot += usize::from(level >= self.slot_depth);
        }
        let (definition, repetition) = (Some(definition[..entries].into()), Some(repetition[..entries].into()));
        Self { entries, definition, repetition, depth, slot_depth: depth, list_depth, nulls: None }
    }

    /// The elements of the lists that aren't null.
    fn elements(&self, offsets: &[i32], values: &ArrayRef) -> Result<ArrayRef> {
        let range = |slot: usize| offsets[slot] as u32..offsets[slot + 1] as u32;
        let total = (offsets[offsets.len() - 1] - offsets[0]) as usize;
        match &self.nulls {
            Some(nulls) if nulls.valid_indices().map(|slot| range(slot).len()).sum::<usize>() < total => {
                Ok(arrow::compute::take(
                    values,
                    &UInt32Array::from_iter_values(nulls.valid_indices().flat_map(range)),
                    None,
                )?)
            }
            _ => Ok(values.slice(offsets[0] as usize, total)),
        }
    }
}

/// One for each valid slot and zero for each null.
fn bytes_of(nulls: &NullBuffer) -> Vec<u8> {
    let spread = |bits: u8| {
        let own_bit = (u64::from(bits) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
        (((own_bit + 0x7f7f_7f7f_7f7f_7f7f) >> 7) & 0x0101_0101_0101_0101).to_le_bytes()
    };
    let mut bytes = nulls.inner().sliced().iter().map(|&bits| spread(bits)).collect::<Vec<_>>().into_flattened();
    bytes.truncate(nulls.len());
    bytes
}
