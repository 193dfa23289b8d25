//! SQL expressions, evaluated by DataFusion.
//!
//! An expression is parsed once, and compiled once for each set of types that its columns turn out to have. A row
//! that makes it fail is found by halving the batch, and is rejected alone.

mod compile;
mod conversions;
mod decimals;
mod functions;
mod operands;
mod order;
mod parse;
mod spark;

use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use inlay_engine::cast::{BadRow, conform};
use inlay_engine::schema::{Blank, Column, FieldPath, Type};

use self::compile::{Compiled, compile};
pub use self::compile::{SESSION, message};
pub use self::conversions::in_micros;
pub use self::decimals::keep_decimal;
pub use self::functions::Helper;
use self::functions::Unfit;
pub use self::order::{ORDER_KEY, Ordered, as_number, order_text};
use self::parse::{Input, Parsed};
pub use self::spark::check_time_patterns;
use crate::demands::{Demands, Hint};
use crate::failure::{Failure, Result};
use crate::rehearsal::lock;
use crate::rows::{Rows, batch_of};
use crate::run::Run;
use crate::spelling::unmarked;
use crate::tree::Node;

pub struct Expression {
    pub text: String,
    parsed: Parsed,
    compiled: Mutex<Vec<(Vec<DataType>, Arc<Compiled>)>>,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        let parsed = Parsed::new(text).map_err(|failure| failure.within(&format!("`{text}`")))?;
        Ok(Self { text: text.to_owned(), parsed, compiled: Mutex::default() })
    }

    /// The columns and fields that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = &FieldPath> {
        self.parsed.inputs.iter().map(|input| &input.path)
    }

    pub fn demand(&self, demands: &mut Demands) {
        for Input { path, is_text, .. } in &self.parsed.inputs {
            demands.read(path);
            if *is_text {
                demands.beside(path, Hint::Spelling);
            }
        }
    }

    /// One value for each row. The rows that it fails on are null, and are listed.
    pub fn evaluate(&self, rows: &Rows, run: &mut Run) -> Result<(Node, Vec<BadRow>)> {
        let read = |input: &Input| {
            let found = run.read(rows, &input.path)?;
            if input.has_double_quotes && found.position.is_none() && found.node.is_untyped() {
                let path = &input.path;
                run.result.standing.push(format!("double quotes make `{path}` a column; text goes in single quotes"));
            }
            let found = if input.is_text { run.spellings.restore_values(found, rows)? } else { found };
            unmarked(found.into_column(&input.name())?)
        };
        let inputs: Vec<Node> = self.parsed.inputs.iter().map(read).collect::<Result<_>>()?;
        let has_words = inputs.iter().any(Node::holds_only_words);
        let (mut values, mut bad) = self.evaluate_all(&inputs, rows.len(), run)?;
        if has_words && !bad.is_empty() {
            // A row that can't take its null words as text takes them as null.
            let mut has_failed = vec![false; rows.len()];
            bad.iter().for_each(|bad| has_failed[bad.row] = true);
            let has_failed = BooleanArray::from(has_failed);
            let blank =
                |input: &Node| if input.holds_only_words() { input.null_where(&has_failed) } else { Ok(input.clone()) };
            (values, bad) =
                self.evaluate_all(&inputs.iter().map(blank).collect::<Result<Vec<_>>>()?, rows.len(), run)?;
        }
        // The type of a result that depends on an untyped column is a guess, which must not reach the table.
        let is_guess = !self.parsed.is_cast && (has_words || inputs.iter().any(Node::is_untyped));
        let is_blank = is_guess && values.logical_null_count() == values.len();
        let data_type = if is_blank { DataType::Null } else { Type::from_data_type(values.data_type()).data_type() };
        let result = Node::new("", conform(&values, &data_type)?);
        let is_word = |text: &str| {
            let words = inputs.iter().filter(|input| input.holds_only_words()).filter_map(Node::text);
            words.flatten().flatten().any(|word| word == text)
        };
        let passes_words_on = || {
            let distinct = result.text().map(|text| text.iter().flatten().collect::<foldhash::HashSet<_>>());
            distinct.is_some_and(|distinct| distinct.into_iter().all(is_word))
        };
        if is_guess && has_words && passes_words_on() {
            return Ok((Node::typed(&Column::new("", Type::Provisional(Blank::Words)), result.array), bad));
        }
        Ok((result, bad))
    }

    fn evaluate_all(&self, inputs: &[Node], len: usize, run: &Run) -> Result<(ArrayRef, Vec<BadRow>)> {
        let (mut parts, mut bad) = (Vec::new(), Vec::new());
        let (compiled, inputs) = (self.compiled_for(inputs)?, batch_of(inputs, len)?);
        let readings = run.readings.within_expression(&self.text);
        readings.lend(|| self.evaluate_part(&compiled, &inputs, 0, &mut parts, &mut bad));
        let values = match &parts[..] {
            [whole] => whole.clone(),
            _ => arrow::compute::concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?,
        };
        Ok((values, bad))
    }

    /// [`evaluate`](Self::evaluate) for a condition.
    pub fn verdicts(&self, rows: &Rows, run: &mut Run) -> Result<(BooleanArray, Vec<BadRow>)> {
        let (result, bad) = self.evaluate(rows, run)?;
        let values = if result.holds_only_words() { Node::null("", rows.len()).array } else { result.array };
        if !matches!(values.data_type(), DataType::Boolean | DataType::Null) {
            let found = Type::from_data_type(values.data_type());
            return Err(Failure::new(format!("`{}` must be true or false, but it is a {found}", self.text)));
        }
        Ok((conform(&values, &DataType::Boolean)?.as_boolean().clone(), bad))
    }

    fn compiled_for(&self, inputs: &[Node]) -> Result<Arc<Compiled>> {
        let types: Vec<DataType> = inputs.iter().map(|input| input.array.data_type().clone()).collect();
        let mut known = lock(&self.compiled);
        if let Some((_, compiled)) = known.iter().find(|(known, _)| *known == types) {
            return Ok(compiled.clone());
        }
        let compiled = compile(&self.parsed, &types).map_err(|failure| failure.within(&format!("`{}`", self.text)))?;
        known.push((types, Arc::new(compiled)));
        Ok(known[known.len() - 1].1.clone())
    }

    fn evaluate_part(
        &self,
        compiled: &Compiled,
        inputs: &RecordBatch,
        first_row: usize,
        parts: &mut Vec<ArrayRef>,
        bad: &mut Vec<BadRow>,
    ) {
        let len = inputs.num_rows();
        match compiled.physical.evaluate(inputs).and_then(|values| values.into_array(len)) {
            Ok(values) => parts.push(values),
            Err(_) if len > 1 => {
                for (start, len) in [(0, len / 2), (len / 2, len - len / 2)] {
                    self.evaluate_part(compiled, &inputs.slice(start, len), first_row + start, parts, bad);
                }
            }
            Err(error) => {
                let reason = format!("`{}` failed: {}", self.text, cause(&error));
                bad.extend((len == 1).then_some(BadRow { row: first_row, column: None, reason }));
                parts.push(new_null_array(&compiled.data_type, len));
            }
        }
    }
}

/// DataFusion's own messages quote values, so only their kind is told.
pub fn cause(error: &DataFusionError) -> String {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let told = causes.find_map(|error| match error.downcast_ref::<ArrowError>() {
        Some(ArrowError::DivideByZero) => Some("division by zero".to_owned()),
        Some(ArrowError::ArithmeticOverflow(_)) => Some("the result overflows its type".to_owned()),
        Some(ArrowError::CastError(_) | ArrowError::ParseError(_)) => Some("a value doesn't fit its type".to_owned()),
        _ => error.downcast_ref::<Unfit>().map(Unfit::to_string),
    });
    told.unwrap_or_else(|| "a function or a cast can't take this row's values".to_owned())
}
