//! What Glue jobs write in Spark's dialect.

use std::ops::ControlFlow;

use datafusion::sql::parser::{DFParser, Statement};
use datafusion::sql::sqlparser::ast::{Expr, Function, FunctionArguments, visit_expressions};

use crate::failure::{Failure, Result};

/// DataFusion's spelling of it, if it has another.
pub fn from_spark(expr: &Expr) -> Option<Expr> {
    let standard = match expr {
        Expr::RLike { negated, expr, pattern, .. } => {
            format!("({expr}) {}~ ({pattern})", if *negated { "!" } else { "" })
        }
        Expr::Function(Function { name, args: FunctionArguments::List(arguments), .. }) => {
            match (name.to_string().to_lowercase().as_str(), &arguments.args[..]) {
                ("date", _) => format!("cast({arguments} as date)"),
                ("if", [condition, then, otherwise]) => {
                    format!("case when {condition} then {then} else {otherwise} end")
                }
                (part @ ("year" | "month" | "day" | "hour" | "minute"), _) => {
                    format!("date_part('{part}', {arguments})")
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    DFParser::parse_sql_into_expr(&standard).ok().map(|parsed| parsed.expr)
}

/// DataFusion would print `yyyy-MM-dd` as it stands, and read the `.5` at a `%f` as five nanoseconds.
pub fn check_time_pattern(function: &Function) -> ControlFlow<Failure> {
    let name = function.name.to_string().to_lowercase();
    let is_reading = ["to_date", "to_timestamp", "to_unixtime"].iter().any(|start| name.starts_with(start));
    let (true, FunctionArguments::List(list)) =
        (is_reading || name == "date_format" || name == "to_char", &function.args)
    else {
        return ControlFlow::Continue(());
    };
    for pattern in list.args.iter().skip(1).map(ToString::to_string).filter(|pattern| pattern.starts_with('\'')) {
        let problem = if !pattern.contains('%') {
            format!("takes a pattern such as '%Y-%m-%d %H:%M:%S', and {pattern} has no `%`")
        } else if is_reading && pattern.replace("%%", "").contains("%f") {
            "would read `%f` as a count of nanoseconds; write `%.f` for the point and its fraction".to_owned()
        } else {
            continue;
        };
        return ControlFlow::Break(Failure::new(format!("`{name}` {problem}")));
    }
    ControlFlow::Continue(())
}

/// [`check_time_pattern`] for a whole query. One that doesn't parse is left to the planner.
pub fn check_time_patterns(sql: &str) -> Result<()> {
    let Some(Statement::Statement(query)) = DFParser::parse_sql(sql).unwrap_or_default().pop_front() else {
        return Ok(());
    };
    let check = |expr: &Expr| match expr {
        Expr::Function(function) => check_time_pattern(function),
        _ => ControlFlow::Continue(()),
    };
    visit_expressions(&*query, check).break_value().map_or(Ok(()), Err)
}
