//! Types as Arrow holds them in memory. There, a column that has only been null is `Null`, and takes no space.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};

use super::{Blank, Column, ELEMENT, Type};

/// Microseconds, in UTC.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// Field metadata that marks the types which Arrow holds as plain strings.
const MARK: &str = "inlay";
const MARKED: [(&str, Type); 3] = [
    ("words", Type::Provisional(Blank::Words)),
    ("empty_objects", Type::Provisional(Blank::EmptyObjects)),
    ("json", Type::Json),
];

pub fn fields_of(columns: &[Column]) -> Fields {
    columns.iter().map(Column::field).collect()
}

pub fn list_of(element: Field) -> DataType {
    DataType::List(Arc::new(element.with_name("element").with_nullable(true)))
}

pub fn map_of(value: Field) -> DataType {
    let pair = vec![Field::new("key", DataType::Utf8, false), value.with_name("value").with_nullable(true)];
    DataType::Map(Arc::new(Field::new("key_value", DataType::Struct(pair.into()), false)), false)
}

impl Column {
    pub fn field(&self) -> Field {
        let field = Field::new(&self.name, self.ty.data_type(), true);
        match MARKED.iter().find(|(_, ty)| *ty == self.ty) {
            Some((mark, _)) => field.with_metadata(HashMap::from([(MARK.to_owned(), (*mark).to_owned())])),
            None => field,
        }
    }

    /// The column that holds a field's values without loss.
    pub fn from_field(field: &Field) -> Self {
        let mark = field.metadata().get(MARK).filter(|_| *field.data_type() == DataType::Utf8);
        let marked = MARKED.into_iter().find(|(name, _)| mark.is_some_and(|mark| mark == name));
        Self::new(field.name(), marked.map_or_else(|| Type::from_data_type(field.data_type()), |(_, ty)| ty))
    }
}

impl Type {
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Provisional(Blank::Nulls) => DataType::Null,
            Self::Provisional(_) | Self::String | Self::Json | Self::Undecided(_) => DataType::Utf8,
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Self::Date => DataType::Date32,
            Self::Timestamp => TIMESTAMP,
            Self::Binary => DataType::Binary,
            Self::Struct(members) => DataType::Struct(fields_of(members)),
            Self::Array(element) => list_of(element.field()),
            Self::Map(value) => map_of(value.field()),
        }
    }

    /// Types that Athena lacks become the nearest one that holds them, or text.
    pub fn from_data_type(data_type: &DataType) -> Self {
        use DataType::*;
        let inner = |field: &Field| Box::new(Column { name: ELEMENT.into(), ..Column::from_field(field) });
        match data_type {
            Null => Self::Provisional(Blank::Nulls),
            Boolean => Self::Boolean,
            Int8 => Self::TinyInt,
            Int16 | UInt8 => Self::SmallInt,
            Int32 | UInt16 => Self::Int,
            Int64 | UInt32 => Self::BigInt,
            UInt64 => Self::Decimal(20, 0),
            Float16 | Float32 => Self::Float,
            Float64 => Self::Double,
            Decimal32(precision, scale @ 0..)
            | Decimal64(precision, scale @ 0..)
            | Decimal128(precision, scale @ 0..) => Self::Decimal(*precision, *scale as u8),
            Date32 | Date64 => Self::Date,
            Timestamp(..) => Self::Timestamp,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Binary,
            Dictionary(_, values) => Self::from_data_type(values),
            Struct(members) if members.is_empty() => Self::Provisional(Blank::EmptyObjects),
            Struct(members) => Self::Struct(members.iter().map(|member| Column::from_field(member)).collect()),
            List(element) | LargeList(element) | FixedSizeList(element, _) => Self::Array(inner(element)),
            Map(entries, _) => match entries.data_type() {
                Struct(pair) if pair.len() == 2 => Self::Map(inner(&pair[1])),
                _ => Self::String,
            },
            _ => Self::String,
        }
    }
}
