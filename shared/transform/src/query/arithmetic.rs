//! Keeps a query's values exact. Left to itself, DataFusion wraps whole numbers round, and ends time in 2262.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, Projection, SortExpr, cast};

use crate::expression::{Helper, ORDER_KEY, Ordered, in_micros, keep_decimal, order_text};

/// Holds the sum or product of any bigints. The cast back fails where the bigint would have wrapped.
const WIDE: DataType = DataType::Decimal128(19, 0);

/// What `/` does with two whole numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// As in Athena.
    Truncates,
    /// As in a job's expressions, whose results must not depend on the type that was inferred. For the same
    /// reason, texts that are both numbers are ordered as numbers.
    KeepsFraction,
}

pub fn make_exact(plan: LogicalPlan, division: Division) -> Result<LogicalPlan> {
    Ok(plan.transform_up_with_subqueries(|node| amend_node(node, division).map(Transformed::yes))?.data)
}

fn amend_node(node: LogicalPlan, division: Division) -> Result<LogicalPlan> {
    let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
    let rewrite = |node: LogicalPlan, change: &dyn Fn(Expr) -> Expr| {
        let rewrite = |expr: Expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(|part| Ok(Transformed::yes(change(part))))?.update_data(|expr| name.restore(expr)))
        };
        node.map_expressions(rewrite)?.data.recompute_schema()
    };
    let mut node = rewrite(node, &|expr| amend_operator(keep_decimal(in_micros(expr), &schema), &schema, division))?;
    let orders_numbers = division == Division::KeepsFraction;
    if orders_numbers && let LogicalPlan::Sort(sort) = &mut node {
        order_by_keys(&mut sort.expr, &schema);
    }
    if !matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)) {
        return Ok(node);
    }
    let narrow = node.schema().clone();
    let node =
        rewrite(node, &|expr| widen_sum(if orders_numbers { order_within(expr, &schema) } else { expr }, &schema))?;
    if node.schema() == &narrow {
        return Ok(node);
    }
    let narrowed = narrow.iter().zip(node.schema().fields()).map(|((table, field), wide)| {
        let column = Expr::from((table, field));
        if field.data_type() == wide.data_type() {
            column
        } else {
            let column = if *wide.data_type() == ORDER_KEY { Ordered::Text.call(column) } else { column };
            cast(column, field.data_type().clone()).alias_qualified(table.cloned(), field.name())
        }
    });
    Ok(LogicalPlan::Projection(Projection::try_new(narrowed.collect(), Arc::new(node))?))
}

fn has_type(expr: &Expr, schema: &DFSchema, test: fn(&DataType) -> bool) -> bool {
    expr.get_type(schema).is_ok_and(|data_type| test(&data_type))
}

fn amend_operator(expr: Expr, schema: &DFSchema, division: Division) -> Expr {
    let expr = if division == Division::KeepsFraction { order_text(expr, schema) } else { expr };
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &expr else { return expr };
    let both = |test| has_type(left, schema, test) && has_type(right, schema, test);
    let both_as = |ty: DataType| [left, right].map(|operand| cast(Expr::clone(operand), ty.clone()));
    match op {
        Operator::Plus | Operator::Minus | Operator::Multiply if both(DataType::is_signed_integer) => {
            let [left, right] = both_as(WIDE);
            cast(Expr::BinaryExpr(BinaryExpr::new(left.into(), *op, right.into())), DataType::Int64)
        }
        Operator::Divide if division == Division::KeepsFraction && both(DataType::is_numeric) => {
            let [left, right] = both_as(DataType::Float64);
            left / Helper::Divisor.call(right)
        }
        _ => expr,
    }
}

fn as_order_key(expr: &mut Expr, schema: &DFSchema) {
    if has_type(expr, schema, DataType::is_string) {
        *expr = Ordered::Key.call(std::mem::take(expr));
    }
}

fn order_by_keys(terms: &mut [SortExpr], schema: &DFSchema) {
    terms.iter_mut().for_each(|term| as_order_key(&mut term.expr, schema));
}

/// Leaves `min` and `max` giving a key.
fn order_within(mut expr: Expr, schema: &DFSchema) -> Expr {
    let (name, arguments, terms) = match &mut expr {
        // With `distinct`, the terms must be the arguments themselves.
        Expr::AggregateFunction(call) if call.params.distinct && !call.params.order_by.is_empty() => return expr,
        Expr::AggregateFunction(call) => (call.func.name(), &mut call.params.args, &mut call.params.order_by),
        Expr::WindowFunction(call) => (call.fun.name(), &mut call.params.args, &mut call.params.order_by),
        _ => return expr,
    };
    order_by_keys(terms, schema);
    if matches!(name, "min" | "max") {
        arguments.iter_mut().for_each(|argument| as_order_key(argument, schema));
    }
    expr
}

fn widen_sum(mut expr: Expr, schema: &DFSchema) -> Expr {
    let arguments = match &mut expr {
        Expr::AggregateFunction(call) if call.func.name() == "sum" => &mut call.params.args,
        Expr::WindowFunction(call) if call.fun.name() == "sum" => &mut call.params.args,
        _ => return expr,
    };
    for argument in arguments.iter_mut().filter(|argument| has_type(argument, schema, |ty| *ty == DataType::Int64)) {
        *argument = cast(std::mem::take(argument), WIDE);
    }
    expr
}
