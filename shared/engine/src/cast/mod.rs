//! Changes the type of values that are already in Arrow, by the same rules that read them from text.

mod findings;
mod text;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray, new_null_array,
};
use arrow::datatypes::{DataType, Fields, Schema as ArrowSchema, SchemaRef};

pub use self::findings::Findings;
pub use self::text::to_text;
use crate::schema::{Column, Rule, Type, fields_of, impose_rule, join, needs_rewrite};
use crate::value::Rules;
use crate::{Error, Result};

/// A row whose value can't take the wanted type.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadRow {
    pub row: usize,
    pub column: Option<String>,
    pub reason: String,
}

/// [`Findings::parse`], for text that is all there is to read, or that has one spelling.
pub fn parse(array: &ArrayRef, column: &mut Column, rules: &Rules) -> Result<(ArrayRef, Vec<BadRow>)> {
    Findings::default().parse(array, column, rules)
}

/// Converts values to a type that has widened to hold them. Struct members are matched by name.
pub fn conform(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    use DataType::*;
    Ok(match (array.data_type(), to) {
        (from, to) if from == to => array.clone(),
        (_, to) if *to == Null || array.logical_null_count() == array.len() => new_null_array(to, array.len()),
        (_, Utf8) => Arc::new(to_text(array)?),
        (Struct(_), Struct(members)) => Arc::new(conform_struct(array.as_struct(), members)?),
        (List(_), List(element)) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::try_new(element.clone(), offsets, conform(&values, element.data_type())?, nulls)?)
        }
        (LargeList(element) | FixedSizeList(element, _), List(_)) => {
            conform(&arrow::compute::cast(array, &List(element.clone()))?, to)?
        }
        (Map(..), Map(entries, _)) => {
            let (_, offsets, old, nulls, _) = array.as_map().clone().into_parts();
            let Struct(pair) = entries.data_type() else { unreachable!("a map holds pairs") };
            let columns = old.columns().iter().zip(pair).map(|(column, field)| conform(column, field.data_type()));
            let new = StructArray::try_new(pair.clone(), columns.collect::<Result<_>>()?, None)?;
            Arc::new(MapArray::try_new(entries.clone(), offsets, new, nulls, false)?)
        }
        (from, to) if is_plain_widening(from, to) => {
            let options = arrow::compute::CastOptions { safe: false, ..Default::default() };
            arrow::compute::cast_with_options(array, to, &options)?
        }
        (_, to) => {
            let mut column = Column::declared("value", Type::from_data_type(to), None);
            let (parsed, bad) = parse(array, &mut column, &Rules::default())?;
            if !bad.is_empty() || !column.ty.data_type().equals_datatype(to) {
                return Err(Error::BadObject(format!("a stored value doesn't fit {}", Type::from_data_type(to))));
            }
            conform(&parsed, to)?
        }
    })
}

/// Whether Arrow's own cast is exact, or fails.
fn is_plain_widening(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    matches!(
        (from, to),
        (Date32 | Date64 | Timestamp(..), Timestamp(..))
            | (Date64, Date32)
            | (Float16 | Float32, Float32 | Float64)
            | (LargeBinary | BinaryView | FixedSizeBinary(_), Binary)
            | (Dictionary(..), _)
    ) || (from.is_integer() && to.is_numeric())
}

fn conform_struct(array: &StructArray, members: &Fields) -> Result<StructArray> {
    let mut by_name = None;
    let member = |(index, field): (usize, &arrow::datatypes::FieldRef)| {
        let in_place = array.fields().get(index).is_some_and(|own| own.name() == field.name());
        let position = in_place.then_some(index).or_else(|| {
            let names =
                || array.fields().iter().map(|own| own.name()).zip(0..).collect::<foldhash::HashMap<_, usize>>();
            by_name.get_or_insert_with(names).get(field.name()).copied()
        });
        match position {
            Some(position) => conform(array.column(position), field.data_type()),
            None => Ok(new_null_array(field.data_type(), array.len())),
        }
    };
    let columns = members.iter().enumerate().map(member).collect::<Result<_>>()?;
    Ok(StructArray::try_new_with_length(members.clone(), columns, array.nulls().cloned(), array.len())?)
}

/// The batch with exactly the columns of `schema`.
pub fn conform_batch(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if batch.schema_ref() == schema {
        return Ok(batch.clone());
    }
    let columns = conform_struct(&batch.clone().into(), schema.fields())?.into_parts().1;
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
    )?)
}

/// Brings the output of a job's steps to its table: inferred columns grow, and the others check each value.
pub(crate) fn fit(batch: &RecordBatch, table: &mut Vec<Column>) -> Result<(RecordBatch, Vec<BadRow>)> {
    let (mut arrays, mut fields, mut bad) = (Vec::new(), Vec::new(), Vec::new());
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let mut own = Column::from_field(field);
        let mut array = conform(array, &own.ty.data_type())?;
        mark_wide(&array, &mut own);
        if let Some(fixed) = table.iter_mut().find(|column| column.name == own.name && column.rule != Rule::Inferred) {
            let mut joined = fixed.clone();
            joined.join(&own);
            if needs_rewrite(std::slice::from_ref(fixed), &[joined]) {
                let mut contract = fixed.clone();
                // Text made from a typed value has no second reading, so the looser rule for declarations is safe.
                impose_rule(&mut contract, Rule::Declared);
                let (parsed, misfits) = parse(&array, &mut contract, &Rules::default())?;
                (array, own) = (parsed, contract);
                bad.extend(misfits.into_iter().map(|misfit| advise(misfit, fixed.rule)));
            }
        }
        fields.push(own);
        arrays.push(array);
    }
    join(table, &fields);
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok((RecordBatch::try_new_with_options(Arc::new(ArrowSchema::new(fields_of(&fields))), arrays, &options)?, bad))
}

fn advise(mut misfit: BadRow, rule: Rule) -> BadRow {
    if rule == Rule::Settled {
        misfit.reason += ", and the table has settled; `inlay retype` widens the column";
    }
    misfit
}

pub(crate) fn mark_wide(array: &ArrayRef, column: &mut Column) {
    let children: &[ArrayRef] = match array.data_type() {
        DataType::Int64 => {
            let wholes = array.as_primitive::<arrow::datatypes::Int64Type>();
            let is_wide = |whole: i64| whole.unsigned_abs() > crate::value::EXACT_IN_DOUBLE;
            return column.wide =
                wholes.values().iter().any(|&whole| is_wide(whole)) && wholes.iter().flatten().any(is_wide);
        }
        DataType::Struct(_) => array.as_struct().columns(),
        DataType::List(_) => std::slice::from_ref(array.as_list::<i32>().values()),
        DataType::Map(..) => std::slice::from_ref(array.as_map().values()),
        _ => &[],
    };
    children.iter().zip(column.children_mut()).for_each(|(child, column)| mark_wide(child, column));
}
