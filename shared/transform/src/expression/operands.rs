//! The operands that an expression may take as text, which should therefore have their source's spelling.

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
};
use inlay_engine::schema::{FieldPath, clean_name};

/// Functions whose first argument is text, and those whose arguments all are.
const TEXT_FUNCTIONS: &str = "btrim char_length character_length contains ends_with initcap instr left length lower \
    lpad ltrim md5 regexp_count regexp_like regexp_match regexp_replace replace reverse right rpad rtrim sha224 sha256 \
    sha384 sha512 split_part starts_with string_to_array strpos substr substring substring_index translate upper";
const JOINING_FUNCTIONS: [&str; 2] = ["concat", "concat_ws"];

/// Functions that bring their arguments to one type.
const MERGING_FUNCTIONS: [&str; 8] = ["coalesce", "nvl", "nvl2", "ifnull", "greatest", "least", "array", "make_array"];

/// Those that are always text.
pub fn text_operands(expr: &mut Expr) -> Vec<&mut Expr> {
    use BinaryOperator::*;
    match expr {
        Expr::Cast { expr, data_type: DataType::String(_) | DataType::Text | DataType::Varchar(_), .. }
        | Expr::Like { expr, .. }
        | Expr::ILike { expr, .. }
        | Expr::Substring { expr, .. }
        | Expr::Trim { expr, .. } => vec![&mut **expr],
        Expr::BinaryOp { left, op: StringConcat | PGRegexMatch | PGRegexNotMatch, right } => vec![left, right],
        Expr::Function(function) => {
            let name = function.name.to_string().to_lowercase();
            let is_listed = TEXT_FUNCTIONS.split(' ').any(|listed| listed == name);
            let count = if JOINING_FUNCTIONS.contains(&name.as_str()) { usize::MAX } else { usize::from(is_listed) };
            arguments(function).take(count).collect()
        }
        _ => Vec::new(),
    }
}

/// Those that are all text if one is, as in `coalesce(price, note)`. Beside only constants such as `0`, none is.
pub fn choices(expr: &mut Expr) -> Vec<&mut Expr> {
    let mut choices: Vec<_> = match expr {
        Expr::Case { conditions, else_result, .. } => {
            conditions.iter_mut().map(|case| &mut case.result).chain(else_result.as_deref_mut()).collect()
        }
        Expr::Array(array) => array.elem.iter_mut().collect(),
        Expr::Function(function) => {
            let merges = MERGING_FUNCTIONS.contains(&function.name.to_string().to_lowercase().as_str());
            arguments(function).filter(|_| merges).collect()
        }
        _ => Vec::new(),
    };
    choices.retain(|choice| !matches!(choice, Expr::Value(constant) if constant.clone().into_string().is_none()));
    if choices.len() > 1 { choices } else { Vec::new() }
}

/// The field that it names, if that is all it does.
pub fn path_of(expr: &mut Expr) -> Option<FieldPath> {
    match expr {
        Expr::Nested(inner) => path_of(inner),
        Expr::Identifier(name) => Some(FieldPath(vec![clean_name(&name.value)])),
        Expr::CompoundIdentifier(names) => Some(FieldPath(names.iter().map(|name| clean_name(&name.value)).collect())),
        _ => None,
    }
}

fn arguments(function: &mut Function) -> impl Iterator<Item = &mut Expr> {
    let listed = match &mut function.args {
        FunctionArguments::List(list) => &mut list.args[..],
        _ => &mut [],
    };
    listed.iter_mut().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Some(argument),
        _ => None,
    })
}
