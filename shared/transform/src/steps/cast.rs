//! `cast`, and the conversion that every step with a target type shares.

use std::sync::Arc;

use arrow::array::{Array, AsArray, new_null_array};
use arrow::datatypes::Int64Type;
use indexmap::IndexMap;
use inlay_engine::Rules;
use inlay_engine::cast::{BadRow, parse};
use inlay_engine::schema::{Column, FieldPath, Type};
use inlay_lake::job::steps::TypeSpelling;

use super::{Operation, Planning, bad_rows};
use crate::demands::{Demands, Hint};
use crate::failure::{Failure, Result};
use crate::readings::Readings;
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::Node;

/// As milliseconds, smaller numbers fall before March 1973. As seconds, they cover every likely date.
const LEAST_LIKELY_MILLIS: u64 = 100_000_000_000;

/// A type that values must take, or reject their records.
#[derive(Clone)]
pub struct Conversion {
    ty: Type,
    format: Option<String>,
    /// Whole numbers count milliseconds, as Glue assumes of a `long` mapped to a timestamp.
    assumes_millis: bool,
    reading: Arc<Rules>,
}

impl Conversion {
    pub fn new(ty: Type, format: Option<String>, planning: &Planning) -> Result<Self> {
        Rules::default().declare(&FieldPath(Vec::new()), ty.clone(), format.clone()).map_err(Failure::new)?;
        Ok(Self { format, reading: planning.reading.clone(), ..Self::plain(ty) })
    }

    /// For text in JSON's spelling.
    pub fn plain(ty: Type) -> Self {
        Self { ty, format: None, assumes_millis: false, reading: Arc::default() }
    }

    pub fn assuming_millis(self) -> Self {
        Self { assumes_millis: self.ty == Type::Timestamp, ..self }
    }

    pub fn makes_text(&self) -> bool {
        self.ty == Type::String
    }

    /// `None` if the reader can't do it.
    pub fn hint(&self) -> Option<Hint> {
        (!self.assumes_millis).then(|| Hint::Type(self.ty.clone(), self.format.clone()))
    }

    pub fn apply(&self, node: &Node, path: &FieldPath, readings: &Readings) -> Result<(Node, Vec<BadRow>)> {
        let mut column = Column::declared(node.name(), self.ty.clone(), self.format.clone());
        let (from, to) = (node.array.data_type(), self.ty.data_type());
        if *from == to {
            return Ok((Node::typed(&column, node.array.clone()), Vec::new()));
        }
        if node.is_untyped() {
            return Ok((Node::typed(&column, new_null_array(&to, node.array.len())), Vec::new()));
        }
        let mut bad = Vec::new();
        if from.is_temporal() {
            column.format = None;
        } else if let Some(wholes) = node.array.as_primitive_opt::<Int64Type>().filter(|_| self.assumes_millis) {
            column.format = Some("epoch_millis".to_owned());
            let reason = "too small for milliseconds since 1970; `cast` it with `format: epoch_seconds`";
            let is_unlikely = |&row: &usize| {
                wholes.is_valid(row) && (1..LEAST_LIKELY_MILLIS).contains(&wholes.value(row).unsigned_abs())
            };
            bad = bad_rows((0..wholes.len()).filter(is_unlikely), reason);
        }
        // Text made from a typed value has the one spelling, whatever the source's was.
        let (array, misfits) = match node.text() {
            Some(_) => {
                let named = Column::declared(path.to_string(), self.ty.clone(), column.format.clone());
                readings.parse(&node.array, named, &self.reading)?
            }
            None => parse(&node.array, &mut column, &Rules::default())?,
        };
        bad.extend(misfits);
        Ok((Node::typed(&column, array), bad))
    }
}

pub struct Cast(pub Vec<(FieldPath, Conversion)>);

impl Cast {
    pub fn new(types: &IndexMap<FieldPath, TypeSpelling>, planning: &Planning) -> Result<Self> {
        let convert = |(path, spec): (&FieldPath, &TypeSpelling)| {
            let spec = spec.to_long();
            Ok((path.clone(), Conversion::new(spec.r#type.0, spec.format, planning)?))
        };
        types.iter().map(convert).collect::<Result<_>>().map(Self)
    }
}

impl Operation for Cast {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let readings = run.readings.clone();
        self.0.iter().try_fold(rows, |mut rows, (path, conversion)| {
            if conversion.makes_text() {
                run.restore_spelling(&mut rows, path)?;
            }
            run.update(rows, path, |node| conversion.apply(node, path, &readings))
        })
    }

    fn demand(&self, demands: &mut Demands) {
        for (path, conversion) in self.0.iter().rev() {
            demands.read(path);
            conversion.hint().into_iter().for_each(|hint| demands.hint(path, hint));
            if conversion.makes_text() {
                demands.beside(path, Hint::Spelling);
            }
        }
    }
}
