//! Orders two texts as numbers if both are, so that a row fares the same once other rows have made its columns text.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{AsArray, Int8Array};
use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{
    Between, BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility, binary_expr, lit,
};

/// Rust would also read `inf` and `nan`.
pub fn as_number(text: &str) -> Option<f64> {
    text.trim_ascii().parse().ok().filter(|number: &f64| number.is_finite())
}

fn compare(left: &str, right: &str) -> Ordering {
    let as_numbers = || {
        let rounded = as_number(left)?.partial_cmp(&as_number(right)?)?;
        // Long whole numbers may round to one double.
        let exact = || Some(left.parse::<i128>().ok()?.cmp(&right.parse().ok()?));
        Some(rounded.then_with(|| exact().unwrap_or(Ordering::Equal)))
    };
    as_numbers().unwrap_or_else(|| left.cmp(right))
}

/// Rewrites `<`, `<=`, `>`, `>=` or `BETWEEN` if all of its operands are text.
pub fn order_text(expr: Expr, schema: &DFSchema) -> Expr {
    use Operator::{Gt, GtEq, Lt, LtEq};
    let is_text = |operand: &Expr| operand.get_type(schema).is_ok_and(|ty| ty.is_string());
    let ordered = |left: &Expr, op, right: &Expr| {
        let function = ScalarUDF::new_from_impl(Compare(Signature::any(2, Volatility::Immutable)));
        binary_expr(function.call(vec![left.clone(), right.clone()]), op, lit(0i8))
    };
    match &expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Gt | GtEq), right })
            if is_text(left) && is_text(right) =>
        {
            ordered(left, *op, right)
        }
        Expr::Between(Between { expr, negated, low, high }) if is_text(expr) && is_text(low) && is_text(high) => {
            let inside = ordered(expr, GtEq, low).and(ordered(expr, LtEq, high));
            if *negated { !inside } else { inside }
        }
        _ => expr,
    }
}

/// Gives -1, 0 or 1.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Compare(Signature);

impl ScalarUDFImpl for Compare {
    fn name(&self) -> &str {
        "compare"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let text = |at: usize| call.args[at].cast_to(&DataType::Utf8, None)?.into_array(call.number_rows);
        let (left, right) = (text(0)?, text(1)?);
        let pairs = left.as_string::<i32>().iter().zip(right.as_string::<i32>());
        let orders: Int8Array = pairs.map(|(left, right)| Some(compare(left?, right?) as i8)).collect();
        Ok(ColumnarValue::Array(Arc::new(orders)))
    }
}
