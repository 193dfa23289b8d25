//! One named column, at any depth.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, NullArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{is_not_null, nullif};
use arrow::datatypes::{DataType, Field, FieldRef};
use inlay_engine::Rules;
use inlay_engine::cast::{BadRow, conform, to_text};
use inlay_engine::schema::{Blank, Column, Type};

use crate::failure::Result;
use crate::readings::Readings;

/// The field keeps the engine's marks on text that is provisional or JSON.
#[derive(Debug, Clone)]
pub struct Node {
    pub field: FieldRef,
    pub array: ArrayRef,
}

impl Node {
    pub fn new(name: &str, array: ArrayRef) -> Self {
        Self { field: Arc::new(Field::new(name, array.data_type().clone(), true)), array }
    }

    pub fn typed(column: &Column, array: ArrayRef) -> Self {
        Self { field: Arc::new(column.field().with_data_type(array.data_type().clone())), array }
    }

    pub fn null(name: &str, len: usize) -> Self {
        Self::new(name, Arc::new(NullArray::new(len)))
    }

    pub fn name(&self) -> &str {
        self.field.name()
    }

    pub fn named(self, name: &str) -> Self {
        if self.name() == name {
            return self;
        }
        Self { field: Arc::new(Field::clone(&self.field).with_name(name)), array: self.array }
    }

    /// Other values of the same type.
    pub fn with(&self, array: ArrayRef) -> Self {
        Self { field: self.field.clone(), array }
    }

    pub fn ty(&self) -> Type {
        Column::from_field(&self.field).ty
    }

    /// No row has had a value yet, so there is no type.
    pub fn is_untyped(&self) -> bool {
        *self.array.data_type() == DataType::Null
    }

    /// Rows have had only `NA` and the like, which are text unless the column gains a type.
    pub fn holds_only_words(&self) -> bool {
        self.text().is_some() && self.ty() == Type::Provisional(Blank::Words)
    }

    pub fn is_all_null(&self) -> bool {
        self.array.logical_null_count() == self.array.len()
    }

    pub fn text(&self) -> Option<&StringArray> {
        self.array.as_string_opt()
    }

    pub fn null_where(&self, condition: &BooleanArray) -> Result<Self> {
        Ok(if self.is_untyped() { self.clone() } else { self.with(nullif(&self.array, condition)?) })
    }

    /// A member is null wherever its struct is.
    pub fn under(self, parent: Option<&NullBuffer>) -> Result<Self> {
        match parent.filter(|parent| !self.array.nulls().is_some_and(|own| own.contains(parent))) {
            Some(parent) => self.null_where(&BooleanArray::new(!parent.inner(), None)),
            None => Ok(self),
        }
    }

    /// These values, or `other`'s where they are null, in a type that holds both.
    pub fn or(&self, other: &Self) -> Result<Self> {
        let mut column = Column::from_field(&self.field);
        column.wide = self.is_past_double() || other.is_past_double();
        column.join(&Column::from_field(&other.field));
        let data_type = column.ty.data_type();
        let (own, other) = (conform(&self.array, &data_type)?, conform(&other.array, &data_type)?);
        Ok(Self::typed(&column, if self.is_all_null() { other } else { zip(&is_not_null(&own)?, &own, &other)? }))
    }

    fn is_past_double(&self) -> bool {
        let wholes = self.array.as_primitive_opt::<arrow::datatypes::Int64Type>();
        wholes.is_some_and(|wholes| wholes.iter().flatten().any(|whole| whole.unsigned_abs() > 1 << 53))
    }

    /// Reads each value's text as JSON. The types are inferred from these rows alone.
    pub fn parse_json(&self) -> Result<(Self, Vec<BadRow>)> {
        self.parse_json_as(&mut Column::provisional(self.name()), Rules::default(), &Readings::default())
    }

    /// The same, growing a column that earlier rows have typed. The rules' paths start with that column's name.
    pub fn parse_json_as(
        &self,
        column: &mut Column,
        mut rules: Rules,
        readings: &Readings,
    ) -> Result<(Self, Vec<BadRow>)> {
        rules.unboxed.insert(column.name.clone());
        let (array, bad) = readings.parse_remembered(&self.array, column, &rules)?;
        Ok((Self::typed(column, array).named(self.name()), bad))
    }

    /// A column that mixes kinds of value is text. This gives its values that are JSON starting with `opener`.
    pub fn nested_values(&self, opener: char) -> Result<Self> {
        let Some(text) = self.text() else { return Ok(self.clone()) };
        let is_other = BooleanArray::from_unary(text, |text| !text.starts_with(opener));
        Ok(self.null_where(&is_other)?.parse_json()?.0)
    }

    /// Puts edited [`nested_values`](Self::nested_values) back among the values of other kinds.
    pub fn with_nested_values(&self, edited: Self) -> Result<Self> {
        if self.text().is_none() || self.ty() == Type::Provisional(Blank::EmptyObjects) {
            return Ok(edited);
        }
        let text: ArrayRef = Arc::new(to_text(&edited.array)?);
        Ok(self.with(zip(&is_not_null(&text)?, &text, &self.array)?))
    }
}
