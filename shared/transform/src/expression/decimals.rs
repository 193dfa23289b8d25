//! Keeps arithmetic on decimals exact. DataFusion reads `1.2` as a double, which would make `price * 1.2` one too.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, lit};

/// A double prints back any number of this many digits.
const MOST_DIGITS: usize = 15;

/// Beside a decimal, reads the fractions in the other operand as decimals.
pub fn keep_decimal(mut expr: Expr, schema: &DFSchema) -> Expr {
    if let Some([left, right]) = operands(&mut expr) {
        let is_decimal = |operand: &Expr| operand.get_type(schema).is_ok_and(|ty| ty.is_decimal());
        if is_decimal(left) || is_decimal(right) {
            [left, right].into_iter().for_each(read_exactly);
        }
    }
    expr
}

fn operands(expr: &mut Expr) -> Option<[&mut Expr; 2]> {
    use Operator::{Minus, Modulo, Multiply, Plus};
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Plus | Minus | Multiply | Modulo, right }) => Some([left, right]),
        _ => None,
    }
}

fn read_exactly(expr: &mut Expr) {
    match expr {
        &mut Expr::Literal(ScalarValue::Float64(Some(double)), _) => {
            let text = double.to_string();
            let (digits, scale) = (text.replace('.', ""), text.split_once('.').map_or(0, |(_, places)| places.len()));
            let precision = digits.trim_start_matches('-').len();
            if let Some(units) = digits.parse().ok().filter(|_| precision <= MOST_DIGITS) {
                *expr = lit(ScalarValue::Decimal128(Some(units), precision as u8, scale as i8));
            }
        }
        Expr::Case(case) => {
            let results = case.when_then_expr.iter_mut().map(|(_, then)| then).chain(&mut case.else_expr);
            results.for_each(|result| read_exactly(result));
        }
        other => operands(other).into_iter().flatten().for_each(read_exactly),
    }
}
