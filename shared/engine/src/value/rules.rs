//! What a job says about values, in the form that readers consult.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::time_format::is_format;
use crate::options::{DateOrder, Format, Limits, ReadOptions};
use crate::read::Pattern;
use crate::schema::{Column, Family, FieldPath, Reading, Rule, Type, visit};

const NULL_WORDS: [&str; 7] = ["NA", "N/A", "NULL", "\\N", "#N/A", "null", "n/a"];

#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub read: ReadOptions,
    pub limits: Limits,
    /// The only top-level columns worth parsing, by clean name. The others are read as nulls.
    pub wanted: Option<HashSet<String>>,
    /// Top-level columns that aren't worth parsing either.
    pub unwanted: HashSet<String>,
    /// Paths whose text holds JSON, to be read as if it were nested in place.
    pub unboxed: HashSet<String>,
    /// Paths whose spelling the steps need beside their typed values.
    pub spelled: HashSet<String>,
    /// Paths that tell rows apart, so their text is never read as a double: `1.1` and `1.10` would be one key.
    pub identifiers: HashSet<String>,
    /// Paths whose JSON strings stay text, however much they look like times.
    pub verbatim: HashSet<String>,
    /// The steps need to know the kind of each JSON value that was read as text.
    pub keeps_kinds: bool,
    /// Whether feeds are known by their contents. A table from before they were keeps its shape.
    pub recognises_feeds: bool,
    /// Set if the sources are DMS's: the columns of its full load, once they are known.
    pub dms: Option<Vec<String>>,
    /// A query hands its rows on as it goes, so a late value can't have them read again.
    pub(crate) reads_once: bool,
    /// Compiled once for a batch.
    pattern: OnceLock<Result<Option<Arc<Pattern>>, String>>,
    pub(crate) cells: Cells,
    declared: IndexMap<String, Column>,
    /// The declared paths by flat name, since a header such as `ship.to` is one column, though it reads like a path.
    dotted: IndexMap<String, Column>,
}

/// What the kinds of cell mean, in text that was made from another format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Cells {
    #[default]
    AsWritten,
    /// A bare CSV field was a number, so it has one reading.
    BareAreNumbers,
    /// A JSON string was untyped text, so it is read as a quoted CSV field is.
    StringsAreText,
}

impl Rules {
    /// The rules for UTF-8 text that a reader has made from another format.
    pub(crate) fn for_spelled(&self, format: Format, cells: Cells) -> Self {
        let read = ReadOptions { format: Some(format), encoding: None, records: None, ..self.read.clone() };
        Self { read, cells, ..self.clone() }
    }

    pub fn new(read: ReadOptions, limits: Limits) -> Self {
        Self { read, limits, ..Self::default() }
    }

    /// Fixes the type of a path. The first declaration wins.
    pub fn declare(&mut self, path: &FieldPath, ty: Type, format: Option<String>) -> Result<(), String> {
        if let Some(format) = &format
            && (!matches!(ty, Type::Date | Type::Timestamp) || !is_format(format))
        {
            return Err(format!(
                "`format: {format}` must belong to a date or timestamp, and be a pattern such as `%d/%m/%Y`, \
                     `epoch_seconds`, `epoch_millis` or `epoch_micros`"
            ));
        }
        let mut column = Column::declared(path.flat_name(), ty, format);
        let formats = super::any_of(&self.read.timestamp_formats)?;
        visit(std::slice::from_mut(&mut column), &mut |_, part| {
            if part.ty == Type::Timestamp && part.format.is_none() {
                part.format.clone_from(&formats);
            }
        });
        if path.arrays() == 0 {
            self.dotted.entry(path.flat_name()).or_insert_with(|| column.clone());
        }
        self.declared.entry(path.to_string()).or_insert(column);
        Ok(())
    }

    /// Applies the declarations to columns that already exist, whatever their types were.
    pub fn impose(&self, columns: &mut [Column]) {
        visit(columns, &mut |path, column| self.impose_at(path, column));
    }

    pub(crate) fn impose_at(&self, path: &str, column: &mut Column) {
        let is_dotted = || column.spellings.iter().any(|spelling| spelling.contains('.'));
        if let Some(declared) = self.declared.get(path).or_else(|| self.dotted.get(path).filter(|_| is_dotted())) {
            column.impose(declared);
        }
    }

    pub(crate) fn pattern(&self) -> Result<Option<Arc<Pattern>>, String> {
        self.pattern.get_or_init(|| Ok(Pattern::of(&self.read)?.map(Arc::new))).clone()
    }

    pub(crate) fn is_wanted(&self, name: &str) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| wanted.contains(name)) && !self.unwanted.contains(name)
    }

    pub(crate) fn is_null_word(&self, text: &[u8]) -> bool {
        match &self.read.nulls {
            Some(words) => words.iter().any(|word| word.as_bytes() == text),
            None => NULL_WORDS.iter().any(|word| word.as_bytes() == text),
        }
    }

    /// The reading that the job sets for every column.
    pub(crate) fn reading(&self, family: Family) -> Option<Reading> {
        match (family, self.read.decimal, self.read.thousands) {
            (Family::Number, Some(','), _) | (Family::Number, None, Some('.')) => Some(Reading::DecimalComma),
            (Family::Number, None, None) => None,
            (Family::Number, ..) => Some(Reading::DecimalPoint),
            _ => self.read.date_order.map(|order| match order {
                DateOrder::Dmy => Reading::DayFirst,
                DateOrder::Mdy => Reading::MonthFirst,
            }),
        }
    }
}

impl Column {
    /// Takes on a declared type, and keeps what was learned beside it: spellings, and members that it leaves out.
    pub fn impose(&mut self, declared: &Column) {
        match (&mut self.ty, &declared.ty) {
            (_, Type::Provisional(_)) => return,
            (Type::Struct(members), Type::Struct(declared_members)) => impose_all(members, declared_members),
            (Type::Array(inner), Type::Array(declared)) | (Type::Map(inner), Type::Map(declared)) => {
                inner.impose(declared)
            }
            (ty, declared) => *ty = declared.clone(),
        }
        (self.rule, self.native) = (Rule::Declared, false);
        self.format.clone_from(&declared.format);
        self.leeway = declared.leeway;
    }
}

/// Imposes each declared column on its namesake, or appends it.
pub fn impose_all(columns: &mut Vec<Column>, declared: &[Column]) {
    for declared in declared {
        match columns.iter_mut().find(|column| column.name == declared.name) {
            Some(column) => column.impose(declared),
            None => columns.push(declared.clone()),
        }
    }
}
