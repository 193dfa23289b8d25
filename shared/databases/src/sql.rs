//! Users' names and text, as they go into a statement.

pub(crate) use postgres_protocol::escape::{escape_identifier as identifier, escape_literal as literal};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

/// The schema, if one is named, and the table.
pub(crate) fn split<'a>(schema: Option<&'a str>, table: &'a str) -> (Option<&'a str>, &'a str) {
    match (schema, table.split_once('.')) {
        (None, Some((schema, table))) => (Some(schema), table),
        _ => (schema, table),
    }
}

pub(crate) fn qualified(schema: Option<&str>, table: &str) -> String {
    let (schema, table) = split(schema, table);
    schema.map_or(String::new(), |schema| identifier(schema) + ".") + &identifier(table)
}

pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// A query in brackets, without the `;` that ends it or the comments after that.
pub(crate) fn subquery(query: &str) -> String {
    let tokens = Tokenizer::new(&PostgreSqlDialect {}, query).tokenize().unwrap_or_default();
    let body = tokens.iter().rposition(|token| !matches!(token, Token::Whitespace(_) | Token::SemiColon));
    let ending = tokens[body.map_or(0, |last| last + 1)..].iter().skip_while(|token| **token != Token::SemiColon);
    let marks: usize = ending.map(|token| token.to_string().matches(';').count()).sum();
    let end = query.rmatch_indices(';').take(marks).last().map_or(query.len(), |(at, _)| at);
    // The line break ends a comment.
    format!("({}\n)", query[..end].trim_end().trim_end_matches(';'))
}
