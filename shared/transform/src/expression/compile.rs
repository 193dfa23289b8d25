//! A syntax tree and its columns' types to a physical expression.
//!
//! Types are inferred, so a column of codes may be numbers in one object and text in the next. The expression should
//! mean the same for both, which takes a few more conversions than SQL makes by itself.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::expr::{InList, ScalarFunction};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Between, BinaryExpr, Cast, Expr, ExprSchemable, Operator, TryCast, cast, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::{PhysicalExpr, expressions as physical};
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use inlay_engine::schema::{TIMESTAMP, Type};

use super::functions::Helper;
use super::parse::Parsed;
use crate::failure::Failure;

pub static SESSION: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = SessionConfig::new();
    config.options_mut().sql_parser.map_string_types_to_utf8view = false;
    SessionStateBuilder::new().with_config(config).with_default_features().build()
});

/// Holds every bigint, and the fractions that text compared with one may have.
const ANY_NUMBER: DataType = DataType::Decimal128(38, 18);

pub struct Compiled {
    pub physical: Arc<dyn PhysicalExpr>,
    pub data_type: DataType,
}

/// If the types don't suit the expression, tries columns as other types, as `upper(code)` needs of a code that has
/// been all digits so far.
pub fn compile(parsed: &Parsed, types: &[DataType]) -> std::result::Result<Compiled, Failure> {
    let first_error = match compile_as(parsed, types, types) {
        Ok(compiled) => return Ok(compiled),
        Err(error) => error,
    };
    let may_become = |from: &DataType, to: &DataType| {
        from.is_null() || (!from.is_nested() && !to.is_nested() && from.is_string() != to.is_string())
    };
    let nested = [Type::array(Type::String), Type::map(Type::String)];
    let scalars = [Type::String, Type::Double, Type::Timestamp, Type::BigInt, Type::Boolean];
    let candidates: Vec<DataType> = scalars.iter().chain(&nested).map(Type::data_type).collect();
    let each_or_all = (0..types.len()).map(Some).chain([None]);
    for only in each_or_all {
        for to in &candidates {
            let retype = |(at, from): (usize, &DataType)| {
                if only.is_none_or(|only| only == at) && may_become(from, to) { to.clone() } else { from.clone() }
            };
            let seen_as: Vec<DataType> = types.iter().enumerate().map(retype).collect();
            if let Some(Ok(compiled)) = (seen_as != types).then(|| compile_as(parsed, types, &seen_as)) {
                return Ok(compiled);
            }
        }
    }
    Err(Failure::new(message(&first_error)))
}

/// The first line of DataFusion's message.
pub fn message(error: &DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::SQL(error, _) => error.to_string().trim_start_matches("sql parser error: ").to_owned(),
        other => other.message().lines().next().unwrap_or_default().to_owned(),
    }
}

fn compile_as(parsed: &Parsed, types: &[DataType], seen_as: &[DataType]) -> Result<Compiled> {
    let schema_of = |types: &[DataType]| {
        let fields = parsed.inputs.iter().zip(types).map(|(path, ty)| Field::new(path.to_string(), ty.clone(), true));
        DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>()))
    };
    let (schema, seen_schema) = (Arc::new(schema_of(types)?), schema_of(seen_as)?);
    let syntax = ExprWithAlias { expr: parsed.syntax.clone(), alias: None };
    let expr = rewrite(SESSION.create_logical_expr_from_sql_expr(syntax, &seen_schema)?, |mut expr| {
        if let Expr::Column(_) = expr {
            let seen_as = expr.get_type(&seen_schema)?;
            return convert(&mut expr, &seen_as, &schema).map(|()| expr);
        }
        adapt(expr, &schema)
    })?;
    let context = SimplifyContext::builder()
        .with_schema(schema.clone())
        .with_config_options(SESSION.config_options().clone())
        .with_query_execution_start_time(Some(parsed.started));
    let simplifier = ExprSimplifier::new(context.build());
    let expr = rewrite(simplifier.coerce(expr, &schema)?, |expr| cast_as_the_reader_does(expr, &schema))?;
    let physical = SESSION.create_physical_expr(simplifier.simplify(expr)?, &schema)?;
    let physical = physical.transform_up(|expr| Ok(fail_on_overflow(expr)))?.data;
    Ok(Compiled { data_type: physical.data_type(schema.as_arrow())?, physical })
}

fn rewrite(expr: Expr, change: impl Fn(Expr) -> Result<Expr>) -> Result<Expr> {
    Ok(expr.transform_up(|expr| change(expr).map(Transformed::yes))?.data)
}

/// Changes one node, whose children are done.
fn adapt(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    use Operator::*;
    match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom => {
                make_comparable(vec![left, right], schema)?;
            }
            Divide if is_number_or_text(left, schema)? && is_number_or_text(right, schema)? => {
                convert(left, &DataType::Float64, schema)?;
                convert(right, &DataType::Float64, schema)?;
                **right = Helper::Divisor.call(std::mem::take(right));
            }
            _ => {}
        },
        Expr::InList(InList { expr, list, .. }) => {
            make_comparable([&mut **expr].into_iter().chain(list).collect(), schema)?
        }
        Expr::Between(Between { expr, low, high, .. }) => make_comparable(vec![expr, low, high], schema)?,
        Expr::ScalarFunction(call) if is_absent_part(call, schema)? => return Ok(lit(ScalarValue::Null)),
        // Negation wraps, and subtraction can be told not to.
        Expr::Negative(inner) if inner.get_type(schema)?.is_integer() => {
            return Ok(lit(0i64) - std::mem::take(&mut **inner));
        }
        // Nanoseconds end in 2262, and 9999-12-31 is a common date.
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => {
            if matches!(field.data_type(), DataType::Timestamp(_, None)) {
                *field = Arc::new(Field::clone(field).with_data_type(TIMESTAMP));
            }
        }
        _ => {}
    }
    Ok(expr)
}

/// Whether it picks a member or an element that no row has had yet.
fn is_absent_part(call: &ScalarFunction, schema: &DFSchema) -> Result<bool> {
    let ("get_field" | "array_element", [whole, part, ..]) = (call.name(), &call.args[..]) else { return Ok(false) };
    let name = part.as_literal().and_then(|name| name.try_as_str()?);
    Ok(match (whole.get_type(schema)?, name) {
        (DataType::Struct(members), Some(name)) => members.find(name).is_none(),
        (DataType::List(element), None) => element.data_type().is_null(),
        (whole, _) => whole.is_null(),
    })
}

fn is_number_or_text(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    let data_type = expr.get_type(schema)?;
    Ok(data_type.is_numeric() || data_type.is_string() || data_type.is_null())
}

fn convert(expr: &mut Expr, to: &DataType, schema: &DFSchema) -> Result<()> {
    if expr.get_type(schema)? != *to {
        *expr = cast(std::mem::take(expr), to.clone());
    }
    Ok(())
}

/// Text beside a number or a time is read as one, unless it is a constant that can't be: then all are text.
fn make_comparable(mut operands: Vec<&mut Expr>, schema: &DFSchema) -> Result<()> {
    let types = operands.iter().map(|operand| operand.get_type(schema)).collect::<Result<Vec<_>>>()?;
    let any = |test: fn(&DataType) -> bool| types.iter().any(test);
    let is_instant = |ty: &DataType| matches!(ty, DataType::Date32 | DataType::Timestamp(_, None));
    let common = match () {
        _ if any(is_instant) && types.iter().any(|ty| *ty != types[0]) => TIMESTAMP,
        _ if !any(DataType::is_string) => return Ok(()),
        _ if any(DataType::is_floating) => DataType::Float64,
        _ if any(DataType::is_numeric) => ANY_NUMBER,
        _ if types.contains(&DataType::Boolean) => DataType::Boolean,
        _ => return Ok(()),
    };
    let is_only_text = |operand: &&mut Expr| {
        let text = operand.as_literal().filter(|constant| constant.data_type().is_string());
        text.and_then(|text| text.to_array().ok()).is_some_and(|text| !Helper::can_read(&text, &common))
    };
    let common = if operands.iter().any(is_only_text) { DataType::Utf8 } else { common };
    let is_convertible = |ty: &DataType| common != TIMESTAMP || is_instant(ty) || ty.is_string() || ty.is_null();
    let convertible = operands.iter_mut().zip(&types).filter(|(_, ty)| is_convertible(ty));
    convertible.into_iter().try_for_each(|(operand, _)| convert(operand, &common, schema))
}

fn cast_as_the_reader_does(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let (Expr::Cast(Cast { expr: inner, field }) | Expr::TryCast(TryCast { expr: inner, field })) = &expr else {
        return Ok(expr);
    };
    let (from, to) = (inner.get_type(schema)?, field.data_type().clone());
    let is_readable =
        to.is_numeric() || matches!(to, DataType::Boolean | DataType::Date32 | DataType::Timestamp(_, None));
    let is_by_text = if from.is_string() { is_readable } else { to.is_string() && !from.is_null() };
    if is_by_text {
        return Ok(Helper::Cast { to, or_null: matches!(expr, Expr::TryCast(_)) }.call((**inner).clone()));
    }
    Ok(expr)
}

fn fail_on_overflow(expr: Arc<dyn PhysicalExpr>) -> Transformed<Arc<dyn PhysicalExpr>> {
    match expr.downcast_ref::<physical::BinaryExpr>() {
        Some(binary) => Transformed::yes(Arc::new(binary.clone().with_fail_on_overflow(true))),
        None => Transformed::no(expr),
    }
}
