//! SQL text to a syntax tree in which each column or nested field is one input, named by its clean path.

use std::ops::ControlFlow;

use chrono::{DateTime, Utc};
use datafusion::sql::parser::DFParser;
use datafusion::sql::sqlparser::ast::{AccessExpr, Expr, Ident, Subscript, Value, VisitMut, VisitorMut};
use inlay_engine::schema::{FieldPath, clean_name, did_you_mean};

use super::compile::{SESSION, message};
use super::operands::{choices, path_of, text_operands};
use super::spark::{check_time_pattern, from_spark};
use crate::failure::{Failure, Result};

/// Functions that the SQL planner knows by itself.
const PLANNED_FUNCTIONS: [&str; 3] = ["row", "struct", "array"];

/// Planning and evaluation recurse, on threads with small stacks.
const DEEPEST: usize = 64;

/// Stands for the quote of a field that is taken as text, and ends its input's name.
pub const TEXT_MARK: char = '#';

pub struct Input {
    pub path: FieldPath,
    /// The expression takes it as text, so it should see the source's spelling.
    pub is_text: bool,
    /// Spark would take it for a constant.
    pub has_double_quotes: bool,
}

impl Input {
    pub fn name(&self) -> String {
        if self.is_text { format!("{}{TEXT_MARK}", self.path) } else { self.path.to_string() }
    }
}

pub struct Parsed {
    pub syntax: Expr,
    pub inputs: Vec<Input>,
    /// Its type is stated, whatever its inputs are.
    pub is_cast: bool,
    /// What `now()` gives.
    pub started: DateTime<Utc>,
}

impl Parsed {
    pub fn new(text: &str) -> Result<Self> {
        let parsed = DFParser::parse_sql_into_expr(text).map_err(|error| Failure::new(message(&error)))?;
        if let Some(alias) = parsed.alias {
            return Err(Failure::new(format!("leave out `AS {alias}`; `derive` names a column by its key")));
        }
        let (mut syntax, mut inputs) = (parsed.expr, Inputs::default());
        if let ControlFlow::Break(failure) = syntax.visit(&mut inputs) {
            return Err(failure);
        }
        Ok(Self { is_cast: matches!(syntax, Expr::Cast { .. }), syntax, inputs: inputs.paths, started: Utc::now() })
    }
}

#[derive(Default)]
struct Inputs {
    paths: Vec<Input>,
    depth: usize,
}

impl Inputs {
    fn add(&mut self, input: Input) {
        if self.paths.iter().all(|known| known.name() != input.name()) {
            self.paths.push(input);
        }
    }
}

impl VisitorMut for Inputs {
    type Break = Failure;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Failure> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return ControlFlow::Break(Failure::new("it nests too deeply; write a long run of `or` as `in (...)`"));
        }
        if let Some(standard) = from_spark(expr) {
            *expr = standard;
        }
        for mut operand in text_operands(expr) {
            while let Expr::Nested(inner) = operand {
                operand = inner;
            }
            match operand {
                Expr::Identifier(name) => name.quote_style = Some(TEXT_MARK),
                Expr::CompoundIdentifier(names) => names[0].quote_style = Some(TEXT_MARK),
                _ => {}
            }
        }
        // Their types may make text of them. If so, the compiler takes these inputs in their place.
        for path in choices(expr).into_iter().filter_map(path_of) {
            self.add(Input { path, is_text: true, has_double_quotes: false });
        }
        let parts = match expr {
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(names) => names,
            Expr::CompoundFieldAccess { access_chain, .. } => {
                access_chain.iter_mut().for_each(name_as_subscript);
                return ControlFlow::Continue(());
            }
            Expr::Function(function) => {
                check_time_pattern(function)?;
                return check_function(&function.name.to_string().to_lowercase());
            }
            Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => {
                return ControlFlow::Break(Failure::new("an expression sees one row, so it can't hold a query"));
            }
            _ => return ControlFlow::Continue(()),
        };
        let path = FieldPath(parts.iter().map(|part| clean_name(&part.value)).collect());
        if let Some(at) = path.0.iter().position(String::is_empty) {
            let name = &parts[at].value;
            return ControlFlow::Break(Failure::new(format!("\"{name}\" is not a column; text goes in single quotes")));
        }
        let quote = parts[0].quote_style;
        let input = Input { path, is_text: quote == Some(TEXT_MARK), has_double_quotes: quote == Some('"') };
        *expr = Expr::Identifier(Ident::with_quote('"', input.name()));
        self.add(input);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<Failure> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}

/// Keeps the `price` of `items[1].price` from being taken for a column.
fn name_as_subscript(access: &mut AccessExpr) {
    if let AccessExpr::Dot(Expr::Identifier(name)) = access {
        let index = Expr::value(Value::SingleQuotedString(clean_name(&name.value)));
        *access = AccessExpr::Subscript(Subscript::Index { index });
    }
}

fn check_function(name: &str) -> ControlFlow<Failure> {
    let functions = SESSION.scalar_functions();
    if functions.contains_key(name) || PLANNED_FUNCTIONS.contains(&name) {
        return ControlFlow::Continue(());
    }
    if SESSION.aggregate_functions().contains_key(name) || SESSION.window_functions().contains_key(name) {
        return ControlFlow::Break(Failure::new(format!(
            "`{name}` looks across rows; use an `aggregate` or `sql` step"
        )));
    }
    let hint = did_you_mean(name, functions.keys().map(String::as_str));
    ControlFlow::Break(Failure::new(format!("unknown function `{name}`{hint}")))
}
