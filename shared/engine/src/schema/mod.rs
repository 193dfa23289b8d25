//! The columns of a table, and what has been learned about each.

mod arrow_types;
mod change;
mod hive;
mod ids;
mod names;
mod path;
mod within;

use serde::{Deserialize, Serialize};

pub use self::arrow_types::{TIMESTAMP, fields_of, list_of, map_of};
pub use self::change::{join, needs_reread, needs_rewrite, retypes_values, settles_reading, settles_words};
pub use self::ids::{FieldId, FieldIds, ROW_COLUMN, SOURCE_COLUMN, ids_of, shares_id};
pub(crate) use self::names::{assign_columns, repeated_spelling, spelling_of};
pub use self::names::{clean_name, did_you_mean, nearest};
pub use self::path::{ELEMENT, FieldPath};
pub use self::within::within;

/// The top-level columns, in order.
pub type Schema = Vec<Column>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// No value has shown the type yet. Stored as a string.
    Provisional(Blank),
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal(u8, u8),
    Date,
    Timestamp,
    String,
    /// Any JSON value, stored as its text.
    Json,
    Binary,
    Struct(Vec<Column>),
    Array(Box<Column>),
    /// Keyed by strings.
    Map(Box<Column>),
    /// Numbers or dates with two readings. By the end of the object one is settled, or the column is a string.
    #[serde(skip)]
    Undecided(Undecided),
}

/// What a provisional column has held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blank {
    Nulls,
    /// `NA` and the like, which stay text unless the column gains a type.
    Words,
    EmptyObjects,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Undecided {
    pub(crate) family: Family,
    /// Which of the family's two readings every value so far allows.
    pub(crate) possible: [bool; 2],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Number,
    Date,
    Timestamp,
}

/// How a column's numbers or dates are spelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    DecimalPoint,
    DecimalComma,
    DayFirst,
    MonthFirst,
}

/// What happens to a value that doesn't fit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Rule {
    /// The column widens.
    #[default]
    Inferred,
    /// The record is rejected, because the user chose the type.
    Declared,
    /// The record is rejected, because the table is too large to retype for one stray value.
    Settled,
}

/// What a declared timestamp takes besides its usual spellings or its format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Leeway {
    #[default]
    None,
    /// Seconds or milliseconds since 1970, told apart by their length.
    Epochs,
    /// Those, and times finer than microseconds, for a job that asks for the finer digits to be dropped.
    EpochsAndNanos,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    /// The headers and keys that mean this column.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spellings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
    /// Holds a whole number past 53 bits, so it can never become a double.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wide: bool,
    /// Holds a source column whose name a folder key took.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub displaced: bool,
    /// Its type came with a source's values, though text is never inferred to have it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub native: bool,
    #[serde(skip)]
    pub rule: Rule,
    /// The declared spelling of a date or timestamp.
    #[serde(skip)]
    pub format: Option<String>,
    #[serde(skip)]
    pub leeway: Leeway,
    /// Set only in the files of an Iceberg table.
    #[serde(skip)]
    pub id: Option<FieldId>,
    /// The type or reading comes from the object being read, not from earlier ones.
    #[serde(skip)]
    pub(crate) tentative: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self {
            name: name.into(),
            ty,
            spellings: Vec::new(),
            reading: None,
            wide: false,
            displaced: false,
            native: false,
            rule: Rule::Inferred,
            format: None,
            leeway: Leeway::None,
            id: None,
            tentative: false,
        }
    }

    pub fn provisional(name: impl Into<String>) -> Self {
        Self::new(name, Type::Provisional(Blank::Nulls))
    }

    /// A column whose type is a contract, at every depth that the type spells out.
    pub fn declared(name: impl Into<String>, ty: Type, format: Option<String>) -> Self {
        let mut column = Self { format, ..Self::new(name, ty) };
        impose_rule(&mut column, Rule::Declared);
        column
    }

    pub fn children(&self) -> &[Column] {
        match &self.ty {
            Type::Struct(members) => members,
            Type::Array(inner) | Type::Map(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Column] {
        match &mut self.ty {
            Type::Struct(members) => members,
            Type::Array(inner) | Type::Map(inner) => std::slice::from_mut(inner),
            _ => &mut [],
        }
    }
}

impl Type {
    pub fn array(element: Type) -> Self {
        Self::Array(Box::new(Column::new(ELEMENT, element)))
    }

    pub fn map(value: Type) -> Self {
        Self::Map(Box::new(Column::new(ELEMENT, value)))
    }

    /// The numbers that only a declaration or a typed source gives.
    pub fn is_narrow(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::Float | Self::Decimal(..))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Struct(_) | Self::Array(_) | Self::Map(_))
    }
}

/// Sets the rule of every part of the column that has a type.
pub(crate) fn impose_rule(column: &mut Column, rule: Rule) {
    if !matches!(column.ty, Type::Provisional(_)) {
        column.rule = rule;
    }
    column.children_mut().iter_mut().for_each(|child| impose_rule(child, rule));
}

/// Calls `action` with the path of every column at every depth, parents first.
pub fn visit(columns: &mut [Column], action: &mut dyn FnMut(&str, &mut Column)) {
    fn descend(columns: &mut [Column], path: &mut String, action: &mut dyn FnMut(&str, &mut Column)) {
        for column in columns {
            let parent = push_segment(path, &column.name);
            action(path, column);
            descend(column.children_mut(), path, action);
            path.truncate(parent);
        }
    }
    descend(columns, &mut String::new(), action);
}

/// Extends a path such as `items[].price`, and returns the length to cut it back to.
pub(crate) fn push_segment(path: &mut String, name: &str) -> usize {
    let parent = path.len();
    if parent > 0 && name != ELEMENT {
        path.push('.');
    }
    path.push_str(name);
    parent
}

/// The number of columns that Parquet stores.
pub fn count_leaves(columns: &[Column]) -> usize {
    columns.iter().map(|column| count_leaves(column.children()).max(1)).sum()
}
