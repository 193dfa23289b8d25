//! Brings values that already have types to a table's columns, which grow or reject as they do for text.
//!
//! A misfit's position is its row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{is_null, nullif};
use arrow::datatypes::{DataType, TimeUnit, TimestampNanosecondType};

use crate::Result;
use crate::cast::{Findings, conform, mark_wide, parse, to_text};
use crate::read::members::{Fields, match_fields, read_member, read_root};
use crate::schema::{Blank, Column, Rule, Schema, Type, clean_name, fields_of, repeated_spelling};
use crate::value::{Cell, Kind, Misfit, Reader, Rules};

pub(super) struct Typed {
    /// One for each column of the schema.
    pub arrays: Vec<ArrayRef>,
    pub misfits: Vec<Misfit>,
    pub findings: Findings,
}

pub(super) fn read_batch(
    batch: &RecordBatch,
    schema: &mut Schema,
    constants: &[(String, String)],
    rules: &Rules,
) -> Result<Typed> {
    let (mut members, mut text) = (Members::of(&batch.clone().into()), Vec::new());
    for (field, spelling) in members.spellings.iter().enumerate() {
        if constants.iter().any(|(name, _)| *name == clean_name(spelling)) {
            let append = |value: Option<&str>| {
                let start = text.len();
                text.extend_from_slice(value.unwrap_or_default().as_bytes());
                Cell::new(start, text.len(), Kind::Bare)
            };
            members.cells[field] = to_text(&members.arrays[field])?.iter().map(append).collect();
        }
    }
    let mut reader = Reader::new(&text, rules);
    let arrays = read_root(&mut members, schema, batch.num_rows(), constants, &mut reader)?;
    Ok(Typed {
        arrays,
        misfits: reader.misfits,
        findings: Findings { evidence: reader.evidence, notices: reader.notices },
    })
}

/// A batch's columns, or a struct's.
struct Members {
    spellings: Vec<String>,
    arrays: Vec<ArrayRef>,
    /// As text, for those whose name a folder key has too.
    cells: Vec<Vec<Cell>>,
}

impl Members {
    fn of(array: &StructArray) -> Self {
        let mut seen = foldhash::HashMap::<&str, usize>::default();
        let spellings = array.fields().iter().map(|field| {
            repeated_spelling(field.name(), *seen.entry(field.name()).and_modify(|count| *count += 1).or_insert(1))
        });
        let cells = vec![Vec::new(); array.num_columns()];
        Self { spellings: spellings.collect(), arrays: array.columns().to_vec(), cells }
    }
}

impl Fields for Members {
    fn spellings(&self) -> Vec<String> {
        self.spellings.clone()
    }

    fn meet(&self, _: usize, _: usize) -> bool {
        true
    }

    fn cells(&self, field: usize) -> Vec<Cell> {
        self.cells[field].clone()
    }

    fn read(&mut self, fields: &[usize], column: &mut Column, reader: &mut Reader) -> Result<ArrayRef> {
        read_values(&self.arrays[fields[0]], column, reader)
    }
}

fn read_values(array: &ArrayRef, column: &mut Column, reader: &mut Reader) -> Result<ArrayRef> {
    let (is_blank, data_type) = (array.logical_null_count() == array.len(), array.data_type());
    let is_open = matches!(column.ty, Type::Provisional(_)) && column.rule == Rule::Inferred;
    // A table stores a column that has no type yet as strings, so strings that are all null prove nothing.
    if is_blank && (!is_open || matches!(data_type, DataType::Utf8 | DataType::Null)) {
        return Ok(new_null_array(&column.ty.data_type(), array.len()));
    }
    let provisional = Type::Provisional(Blank::Nulls);
    match data_type {
        DataType::Struct(_) if is_open => column.ty = Type::Struct(Vec::new()),
        DataType::List(_) if is_open => column.ty = Type::array(provisional),
        DataType::Map(..) if is_open => column.ty = Type::map(provisional),
        _ => {}
    }
    match (data_type, &mut column.ty) {
        (DataType::Struct(_), Type::Struct(members)) => read_struct(array.as_struct(), members, reader),
        (DataType::List(_), Type::Array(element)) => {
            let list = array.as_list::<i32>();
            let values = read_elements(list.values(), list.offsets(), element, reader)?;
            let DataType::List(field) = column.ty.data_type() else { unreachable!("the column is an array") };
            Ok(Arc::new(ListArray::try_new(field, list.offsets().clone(), values, list.nulls().cloned())?))
        }
        (DataType::Map(..), Type::Map(value)) => {
            let map = array.as_map();
            let values = read_elements(map.values(), map.offsets(), value, reader)?;
            let DataType::Map(field, _) = column.ty.data_type() else { unreachable!("the column is a map") };
            let DataType::Struct(pair) = field.data_type() else { unreachable!("a map holds pairs") };
            let entries = StructArray::try_new(pair.clone(), vec![Arc::new(to_text(map.keys())?), values], None)?;
            Ok(Arc::new(MapArray::try_new(field, map.offsets().clone(), entries, map.nulls().cloned(), false)?))
        }
        _ => read_leaf(array, column, reader),
    }
}

fn read_struct(array: &StructArray, columns: &mut Vec<Column>, reader: &mut Reader) -> Result<ArrayRef> {
    let mut members = Members::of(array);
    if array.null_count() > 0 {
        // A member that is required has arbitrary values wherever its struct is null.
        let is_absent = is_null(array)?;
        for member in members.arrays.iter_mut().filter(|member| !member.data_type().is_null()) {
            *member = nullif(member, &is_absent)?;
        }
    }
    let groups = match_fields(&members, columns);
    let read =
        |(column, group): (&mut Column, &Vec<usize>)| read_member(&mut members, group, column, array.len(), reader);
    let arrays = columns.iter_mut().zip(&groups).map(read).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields_of(columns), arrays, array.nulls().cloned(), array.len())?))
}

fn read_elements(
    values: &ArrayRef,
    offsets: &OffsetBuffer<i32>,
    element: &mut Column,
    reader: &mut Reader,
) -> Result<ArrayRef> {
    let earlier = reader.misfits.len();
    let values = reader.within(element, |reader, element| read_values(values, element, reader))?;
    for misfit in &mut reader.misfits[earlier..] {
        misfit.at = offsets.partition_point(|&offset| offset as usize <= misfit.at).saturating_sub(1);
    }
    Ok(values)
}

fn read_leaf(array: &ArrayRef, column: &mut Column, reader: &mut Reader) -> Result<ArrayRef> {
    let is_too_fine = matches!(array.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _))
        && array.as_primitive::<TimestampNanosecondType>().iter().flatten().any(|nanos| nanos % 1000 != 0);
    let array = if is_too_fine { Arc::new(to_text(array)?) } else { array.clone() };
    let mut own = Column::new(&column.name, Type::from_data_type(array.data_type()));
    let is_text = own.ty == Type::String;
    let array = conform(&array, &own.ty.data_type())?;
    mark_wide(&array, &mut own);
    let mut joined = column.clone();
    joined.join(&own);
    if column.rule == Rule::Inferred || (joined.ty == column.ty && column.format.is_none()) {
        if joined.ty == Type::String && column.ty != Type::String {
            let was = column.ty.clone();
            reader.fall_back_to_text(column, &was, is_too_fine.then_some("its times are finer than microseconds"));
        }
        own.native = own.ty.is_narrow() && column.rule == Rule::Inferred;
        column.join(&own);
        return conform(&array, &column.ty.data_type());
    }
    let mut fixed = Column { name: reader.path.clone(), reading: column.reading.filter(|_| is_text), ..column.clone() };
    let (parsed, bad) = if is_text {
        let (mut findings, rules) = (Findings::default(), Rules::new(reader.rules.read.clone(), reader.rules.limits));
        let parsed = findings.parse(&array, &mut fixed, &rules)?;
        reader.evidence.add(findings.evidence);
        reader.notices.extend(findings.notices);
        parsed
    } else {
        // Text made from a typed value has one spelling, whatever the job says of decimal marks and dates.
        parse(&array, &mut fixed, &Rules::default())?
    };
    let reading = if is_text { fixed.reading } else { column.reading };
    *column = Column { name: own.name, reading, ..fixed };
    bad.into_iter().for_each(|bad| reader.reject_because(bad.row, bad.reason));
    Ok(parsed)
}
