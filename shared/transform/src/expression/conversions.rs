//! The conversions that an expression gets beyond those that SQL makes by itself.
//!
//! Types are inferred, so a column of codes may be numbers in one object and text in the next. The expression should
//! mean the same for both.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{InList, ScalarFunction};
use datafusion::logical_expr::{Between, BinaryExpr, Cast, Expr, ExprSchemable, Operator, TryCast, cast, lit};
use inlay_engine::schema::{TIMESTAMP, clean_name};

use super::functions::Helper;
use super::order::order_text;
use super::parse::TEXT_MARK;

/// Holds every bigint, and the fractions that text compared with one may have.
const ANY_NUMBER: DataType = DataType::Decimal128(38, 18);

/// Nanoseconds end in 2262, and 9999-12-31 is a common date.
pub fn in_micros(mut expr: Expr) -> Expr {
    if let Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) = &mut expr
        && matches!(field.data_type(), DataType::Timestamp(_, None))
    {
        *field = Arc::new(Field::clone(field).with_data_type(TIMESTAMP));
    }
    expr
}

/// Changes one node, whose children are done.
pub fn adapt(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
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
        Expr::ScalarFunction(ScalarFunction { func, args }) => match (func.name(), &mut args[..]) {
            ("get_field" | "array_element", [whole, part, ..]) => {
                let is_present = find_part(whole, part, schema)?;
                return Ok(if is_present { expr } else { lit(ScalarValue::Null) });
            }
            ("nullif", [value, other]) if is_only_text(other, &value.get_type(schema)?) => {
                return Ok(std::mem::take(value));
            }
            ("coalesce" | "nvl", choices) => make_interchangeable(choices, schema)?,
            _ => {}
        },
        // Negation wraps, and subtraction can be told not to.
        Expr::Negative(inner) if inner.get_type(schema)?.is_integer() => {
            return Ok(lit(0i64) - std::mem::take(&mut **inner));
        }
        Expr::Cast(_) | Expr::TryCast(_) => return Ok(in_micros(expr)),
        _ => {}
    }
    Ok(order_text(expr, schema))
}

/// Gives a member its clean name, and says whether any row has had that member, or an element.
fn find_part(whole: &Expr, part: &mut Expr, schema: &DFSchema) -> Result<bool> {
    let name = part.as_literal().and_then(|name| name.try_as_str()?).map(clean_name);
    Ok(match (whole.get_type(schema)?, name) {
        (DataType::Struct(members), Some(name)) => {
            let member = members.iter().find(|member| clean_name(member.name()) == name);
            member.inspect(|member| *part = lit(member.name())).is_some()
        }
        (DataType::List(element), None) => !element.data_type().is_null(),
        (whole, _) => !whole.is_null(),
    })
}

/// Whether it is constant text that can't be read as a value of the type.
fn is_only_text(expr: &Expr, beside: &DataType) -> bool {
    let text = expr.as_literal().filter(|constant| constant.data_type().is_string() && is_readable(beside));
    text.and_then(|text| text.to_array().ok()).is_some_and(|text| !Helper::can_read(&text, beside))
}

fn is_readable(ty: &DataType) -> bool {
    ty.is_numeric() || matches!(ty, DataType::Boolean | DataType::Date32 | DataType::Timestamp(_, None))
}

/// A typed column falls back to text as text. Only a typed constant, as in `coalesce(qty, 0)`, asks for its type.
fn make_interchangeable(choices: &mut [Expr], schema: &DFSchema) -> Result<()> {
    let types = choices.iter().map(|choice| choice.get_type(schema)).collect::<Result<Vec<_>>>()?;
    let all = || choices.iter().zip(&types);
    let Some(typed) = types.iter().find(|ty| is_readable(ty)) else { return Ok(()) };
    let has_typed_constant = all().any(|(choice, ty)| choice.as_literal().is_some() && is_readable(ty));
    let has_text_column = all().any(|(choice, ty)| choice.as_literal().is_none() && ty.is_string());
    if (has_text_column && !has_typed_constant) || choices.iter().any(|choice| is_only_text(choice, typed)) {
        return choices.iter_mut().try_for_each(|choice| convert(choice, &DataType::Utf8, schema));
    }
    let mut texts = choices.iter_mut().zip(&types).filter(|(_, ty)| ty.is_string());
    texts.try_for_each(|(text, _)| convert(text, typed, schema))
}

fn is_number_or_text(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    let data_type = expr.get_type(schema)?;
    Ok(data_type.is_numeric() || data_type.is_string() || data_type.is_null())
}

pub fn convert(expr: &mut Expr, to: &DataType, schema: &DFSchema) -> Result<()> {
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
    let common = if operands.iter().any(|operand| is_only_text(operand, &common)) { DataType::Utf8 } else { common };
    let is_convertible = |ty: &DataType| common != TIMESTAMP || is_instant(ty) || ty.is_string() || ty.is_null();
    let convertible = operands.iter_mut().zip(&types).filter(|(_, ty)| is_convertible(ty));
    convertible.into_iter().try_for_each(|(operand, _)| convert(operand, &common, schema))
}

pub fn cast_as_the_reader_does(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Expr::Cast(Cast { expr: inner, field }) = &mut expr
        && let Expr::Column(column) = &mut **inner
        && let written = format!("{}{TEXT_MARK}", column.name)
        && field.data_type().is_string()
        && schema.has_column_with_unqualified_name(&written)
    {
        column.name = written;
    }
    let (Expr::Cast(Cast { expr: inner, field }) | Expr::TryCast(TryCast { expr: inner, field })) = &expr else {
        return Ok(expr);
    };
    let (from, to) = (inner.get_type(schema)?, field.data_type().clone());
    let is_by_text = if from.is_string() { is_readable(&to) } else { to.is_string() && !from.is_null() };
    if is_by_text {
        let of = inner.to_string().replace(TEXT_MARK, "");
        return Ok(Helper::Cast { of, to, or_null: matches!(expr, Expr::TryCast(_)) }.call((**inner).clone()));
    }
    Ok(expr)
}
