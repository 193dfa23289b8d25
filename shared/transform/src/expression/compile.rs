//! A syntax tree and its columns' types to a physical expression.

use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::{PhysicalExpr, expressions as physical};
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::ExprWithAlias;
use inlay_engine::schema::Type;

use super::conversions::{adapt, cast_as_the_reader_does, convert};
use super::keep_decimal;
use super::parse::Parsed;
use crate::failure::Failure;

pub static SESSION: LazyLock<SessionState> = LazyLock::new(|| {
    let mut config = SessionConfig::new();
    config.options_mut().sql_parser.map_string_types_to_utf8view = false;
    SessionStateBuilder::new().with_config(config).with_default_features().build()
});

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
        let fields = parsed.inputs.iter().zip(types).map(|(input, ty)| Field::new(input.name(), ty.clone(), true));
        DFSchema::try_from(Schema::new(fields.collect::<Vec<_>>()))
    };
    let (schema, seen_schema) = (Arc::new(schema_of(types)?), schema_of(seen_as)?);
    let syntax = ExprWithAlias { expr: parsed.syntax.clone(), alias: None };
    let expr = rewrite(SESSION.create_logical_expr_from_sql_expr(syntax, &seen_schema)?, |mut expr| {
        if let Expr::Column(_) = expr {
            let seen_as = expr.get_type(&seen_schema)?;
            return convert(&mut expr, &seen_as, &schema).map(|()| expr);
        }
        adapt(keep_decimal(expr, &schema), &schema)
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

fn fail_on_overflow(expr: Arc<dyn PhysicalExpr>) -> Transformed<Arc<dyn PhysicalExpr>> {
    match expr.downcast_ref::<physical::BinaryExpr>() {
        Some(binary) => Transformed::yes(Arc::new(binary.clone().with_fail_on_overflow(true))),
        None => Transformed::no(expr),
    }
}
