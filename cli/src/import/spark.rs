//! Spark SQL as Inlay's SQL. Only what means the same in both passes, since a query that runs and differs is worse
//! than one that is named.

use inlay_engine::schema::clean_name;

use super::tokens::Token::{self, Gap, Mark, Quoted, Word};
use super::tokens::{split, unescape};

/// The words that may precede a bracket: keywords, types, then functions.
const SAME_BEFORE_BRACKET: &str = "\
    all and any as between by case cube distinct else except exists filter from having in intersect join like not on \
    or over rollup select sets then union using values when where \
    decimal varchar \
    abs avg cast ceil coalesce concat_ws corr count covar_pop covar_samp cume_dist current_date current_timestamp \
    dense_rank exp first_value floor greatest ifnull instr lag last_value lead least length lower lpad max md5 \
    median min now ntile nullif nvl nvl2 percent_rank pow power rank repeat replace reverse round row_number rpad \
    sqrt stddev stddev_pop stddev_samp sum try_cast upper var_pop var_samp";
/// Functions whose further arguments differ in order or meaning.
const SAME_WITH_ONE_ARGUMENT: [&str; 3] = ["trim", "ltrim", "rtrim"];
const TIME_PARTS: [&str; 6] = ["year", "quarter", "month", "day", "hour", "minute"];
const TYPES: [(&str, &str); 4] =
    [("byte", "tinyint"), ("short", "smallint"), ("long", "bigint"), ("decimal", "decimal(10,0)")];
const AFTER_SORT_KEYS: [&str; 4] = ["limit", "offset", "range", "rows"];
const SPARK_ONLY: [&str; 9] =
    ["cluster", "distribute", "div", "lateral", "minus", "regexp", "rlike", "tablesample", "unpivot"];

pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub fn quote_name(name: &str) -> String {
    format!("\"{}\"", clean_name(name))
}

pub fn translate(spark: &str) -> Result<String, String> {
    let tokens = with_null_order(split(spark.trim().trim_end_matches(';'), &["--"])?);
    let mut sql = String::new();
    let mut is_call_open = false;
    for (at, token) in tokens.iter().enumerate() {
        let (previous, rest) = (tokens[..at].last(), &tokens[at + 1..]);
        let next = || rest.iter().find(|token| !matches!(token, Gap(_)));
        sql += &match *token {
            Gap(space) if space.trim().is_empty() => space.replace('\r', "").replace('\t', "    "),
            Gap(_) => " ".to_owned(),
            // Spark joins strings that touch, where other SQL reads a doubled quote.
            Quoted(..) if matches!(rest.first(), Some(Quoted(..))) => return Err(differs("a doubled quote")),
            Quoted(..) if matches!(previous, Some(Word("r" | "R"))) => return Err(differs("a raw string")),
            Quoted('`', name) if clean_name(name).is_empty() => return Err(format!("`{name}` can't name a column")),
            Quoted('`', name) => quote_name(name),
            Quoted(_, text) => quote_text(&unescape(text)?),
            Word(word) if next() == Some(&Mark('(')) => {
                let part = TIME_PARTS.iter().find(|part| part.eq_ignore_ascii_case(word));
                is_call_open = part.is_some();
                part.map_or_else(|| same_call(word, rest), |part| Ok(format!("date_part('{part}', ")))?
            }
            Word(word) if next() == Some(&Mark(')')) && ends_with_word(&tokens[..at], "as") => {
                let own = TYPES.iter().find(|(spark, _)| spark.eq_ignore_ascii_case(word));
                own.map_or(word, |(_, own)| own).to_owned()
            }
            Word(word) => same_word(word)?,
            Mark('!') if rest.first() != Some(&Mark('=')) => " not ".to_owned(),
            Mark('(') if std::mem::take(&mut is_call_open) => String::new(),
            Mark('[') => return Err(differs("a subscript, which counts from 0,")),
            Mark(mark @ (';' | '$' | '{')) => return Err(differs(&format!("`{mark}`"))),
            Mark(mark) => mark.to_string(),
        };
    }
    Ok(sql.trim().to_owned())
}

/// Spark sorts nulls as the least of values, and Inlay as the greatest, so each sort key must say where they go.
fn with_null_order(written: Vec<Token>) -> Vec<Token> {
    let (mut tokens, mut depth) = (Vec::new(), 0usize);
    // The depth of each `order by` whose keys are still being listed.
    let mut lists = Vec::new();
    for token in written {
        let ends_list = token == Mark(')') || AFTER_SORT_KEYS.iter().any(|word| ends_with_word(&[token], word));
        if lists.last() == Some(&depth) && (ends_list || token == Mark(',')) {
            end_sort_key(&mut tokens);
            lists.pop_if(|_| ends_list);
        }
        match token {
            Mark('(') => depth += 1,
            Mark(')') => depth = depth.saturating_sub(1),
            _ if ends_with_word(&[token], "by") && ends_with_word(&tokens, "order") => lists.push(depth),
            _ => {}
        }
        tokens.push(token);
    }
    if !lists.is_empty() {
        end_sort_key(&mut tokens);
    }
    tokens
}

fn end_sort_key(tokens: &mut Vec<Token>) {
    let Some(last) = tokens.iter().rposition(|token| !matches!(token, Gap(_))) else { return };
    if !ends_with_word(&tokens[..last], "nulls") {
        let place = if ends_with_word(tokens, "desc") { "last" } else { "first" };
        tokens.splice(last + 1..last + 1, [Gap(" "), Word("nulls"), Gap(" "), Word(place)]);
    }
}

fn ends_with_word(tokens: &[Token], word: &str) -> bool {
    matches!(tokens.iter().rfind(|token| !matches!(token, Gap(_))), Some(Word(last)) if last.eq_ignore_ascii_case(word))
}

fn same_call(function: &str, rest: &[Token]) -> Result<String, String> {
    let name = function.to_lowercase();
    let arguments = || rest.iter().take_while(|token| **token != Mark(')')).filter(|token| !matches!(token, Gap(_)));
    let is_same = match name.as_str() {
        // Spark takes 0 for 1, and counts a negative start from the end.
        "substr" | "substring" => {
            let start = arguments().skip(1).skip_while(|token| !matches!(token, Mark(',' | '('))).take(2);
            matches!(start.collect::<Vec<_>>()[..], [Mark(','), Word(start)] if start.parse::<u32>().is_ok_and(|at| at > 0))
        }
        name if SAME_WITH_ONE_ARGUMENT.contains(&name) => {
            arguments().skip(1).all(|token| !matches!(token, Mark(',' | '(')))
        }
        name => SAME_BEFORE_BRACKET.split(' ').any(|same| same == name),
    };
    if is_same { Ok(function.to_owned()) } else { Err(differs(&format!("`{function}(...)`"))) }
}

fn same_word(word: &str) -> Result<String, String> {
    let is_suffixed_number = word.starts_with(|c: char| c.is_ascii_digit()) && word.ends_with(char::is_alphabetic);
    if is_suffixed_number || SPARK_ONLY.contains(&word.to_lowercase().as_str()) {
        return Err(differs(&format!("`{word}`")));
    }
    Ok(word.to_owned())
}

fn differs(what: &str) -> String {
    format!("{what} is not known to mean the same in Inlay's SQL as in Spark's; rewrite the SQL by hand")
}
