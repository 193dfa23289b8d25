//! Functions that the compiler puts into expressions. Jobs can't call them.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use inlay_engine::Rules;
use inlay_engine::cast::{conform, parse, to_text};
use inlay_engine::schema::{Column, TIMESTAMP, Type};

use crate::readings::Readings;

/// A value that a cast can't read, without the value.
#[derive(Debug, thiserror::Error)]
#[error("a value is not a valid {0}")]
pub struct Unfit(&'static str);

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    /// To or from text by the reader's rules, so that an expression and a `cast` step agree.
    /// `of` names the argument.
    Cast { of: String, to: DataType, or_null: bool },
    /// Passes a double through, unless it is zero.
    Divisor,
}

impl Helper {
    pub fn call(self, argument: Expr) -> Expr {
        let function = Function { helper: self, signature: Signature::any(1, Volatility::Immutable) };
        ScalarUDF::new_from_impl(function).call(vec![argument])
    }

    /// Whether constant text is a value of this type, and not a null word or a code such as `02139`.
    pub fn can_read(text: &ArrayRef, to: &DataType) -> bool {
        let mut inferred = Column::provisional("value");
        let is_code = parse(text, &mut inferred, &Rules::default()).is_err() || inferred.ty == Type::String;
        !is_code
            && Self::Cast { of: String::new(), to: to.clone(), or_null: false }
                .apply(text)
                .is_ok_and(|read| read.null_count() == 0)
    }

    fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let external = |error| DataFusionError::External(Box::new(error));
        match self {
            Self::Divisor if values.as_primitive::<Float64Type>().iter().any(|value| value == Some(0.0)) => {
                Err(ArrowError::DivideByZero.into())
            }
            Self::Divisor => Ok(values.clone()),
            Self::Cast { to, .. } if to.is_string() => {
                let normal = conform(values, &Type::from_data_type(values.data_type()).data_type());
                Ok(arrow::compute::cast(&normal.and_then(|values| to_text(&values)).map_err(external)?, to)?)
            }
            Self::Cast { of, to, or_null } => {
                // In SQL, a cast to a date drops the time of day.
                let ty = Type::from_data_type(if to.is_temporal() { &TIMESTAMP } else { to });
                let column = Column::declared(of, ty, None);
                // Not the job's rules: `read.decimal` would misread the text of `replace(price, ',', '.')`.
                let (parsed, bad) = Readings::lent().parse(values, column, &Rules::default()).map_err(external)?;
                if !bad.is_empty() && !or_null {
                    return Err(DataFusionError::External(Box::new(Unfit(kind(to)))));
                }
                let strict = arrow::compute::CastOptions { safe: *or_null, ..Default::default() };
                Ok(arrow::compute::cast_with_options(&parsed, to, &strict)?)
            }
        }
    }
}

fn kind(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Boolean => "boolean",
        _ if data_type.is_temporal() => "date or timestamp",
        _ if data_type.is_integer() => "whole number",
        _ => "number",
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    helper: Helper,
    signature: Signature,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        match self.helper {
            Helper::Cast { .. } => "cast",
            Helper::Divisor => "divisor",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(match &self.helper {
            Helper::Cast { to, .. } => to.clone(),
            Helper::Divisor => DataType::Float64,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        self.helper.apply(&values).map(ColumnarValue::Array)
    }
}
