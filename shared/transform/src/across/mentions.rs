//! Which columns a query can see, before their names and types are known, so that the others needn't be read.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Query, Select, SelectItem, TableFactor, Visit, Visitor};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use inlay_engine::schema::FieldPath;

/// Every word of the query, or nothing if it can reach a column without naming it.
pub fn mentions(sql: &str) -> Option<Vec<FieldPath>> {
    Parser::parse_sql(&GenericDialect, sql).ok()?.visit(&mut Unnamed).continue_value()?;
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize().ok()?;
    let spell = |token: Token| match token {
        Token::Whitespace(_) => None,
        Token::Word(word) => Some(word.value.to_lowercase()),
        // A join's `using` takes even a string for a name.
        Token::SingleQuotedString(text) => Some(text.to_lowercase()),
        other => Some(other.to_string()),
    };
    let words: Vec<String> = tokens.into_iter().filter_map(spell).collect();
    let is_wildcard = |at: usize| {
        let ends_argument = words.get(at + 1).is_some_and(|next| next == ")" || next == ",");
        let is_whole_argument = at > 0 && ["(", ",", ".", "distinct", "all"].contains(&words[at - 1].as_str());
        (ends_argument || is_whole_argument)
            && words.get(at.wrapping_sub(2)..at).is_none_or(|call| call != ["count", "("])
    };
    let reaches_all = |(at, word): (usize, &String)| match word.as_str() {
        "*" => is_wildcard(at),
        word => word == "natural" || word == "table",
    };
    (!words.iter().enumerate().any(reaches_all)).then(|| words.into_iter().map(|word| FieldPath(vec![word])).collect())
}

/// Stops at `select *`, at a query with no `select`, and at columns that are renamed by position.
struct Unnamed;

fn stop_if(is_unnamed: bool) -> ControlFlow<()> {
    if is_unnamed { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Visitor for Unnamed {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        stop_if(!query.pipe_operators.is_empty())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        let is_named =
            |item: &SelectItem| matches!(item, SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. });
        stop_if(select.projection.is_empty() || !select.projection.iter().all(is_named))
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        stop_if(match table {
            TableFactor::Table { alias, .. } => alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()),
            other => !matches!(other, TableFactor::Derived { .. }),
        })
    }
}
