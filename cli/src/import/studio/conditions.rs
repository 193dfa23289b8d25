//! The nodes that choose rows, and their conditions as SQL.

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::Path;
use super::{Node, Outcome};
use crate::import::spark::quote_text;

/// Each group copies the steps before it.
const MOST_GROUPS: usize = 100;
/// Both Python and Rust accept these, and read them differently.
const AMBIGUOUS_IN_PATTERNS: [&str; 8] = ["\\<", "\\>", "[[", "&&", "~~", "++", "*+", "?+"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Group {
    #[serde(rename = "GroupName")]
    _name: Option<String>,
    logical_operator: Option<Joiner>,
    #[serde(default)]
    filters: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Joiner {
    And,
    Or,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Test {
    operation: Operation,
    negated: Option<bool>,
    values: Vec<Operand>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Operation {
    Eq,
    Lt,
    Gt,
    Lte,
    Gte,
    Regex,
    IsNull,
}

#[derive(Deserialize)]
#[serde(tag = "Type", content = "Value")]
enum Operand {
    #[serde(rename = "COLUMNEXTRACTED")]
    Column(Path),
    #[serde(rename = "CONSTANT")]
    Constant([String; 1]),
}

pub fn filter(node: &Node) -> Outcome<Value> {
    Ok(json!({"filter": node.settings::<Group>()?.to_sql()?.ok_or("it has no condition")?}))
}

/// A step for each group. The default group has no condition, and is last unless it is listed.
pub fn route(node: &Node) -> Outcome<Vec<Value>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase", deny_unknown_fields)]
    struct Route {
        group_filters_list: Vec<Group>,
    }
    let groups = node.settings::<Route>()?.group_filters_list;
    if groups.len() > MOST_GROUPS {
        return Err(format!("it has more than {MOST_GROUPS} groups; use `partition_by` instead"));
    }
    let mut conditions = groups.iter().map(Group::to_sql).collect::<Outcome<Vec<_>>>()?;
    let any = conditions.iter().flatten().map(|sql| format!("({sql})")).collect::<Vec<_>>().join(" or ");
    if any.is_empty() {
        return Err("none of its groups has a condition".into());
    }
    if !conditions.contains(&None) {
        conditions.push(None);
    }
    let step = |condition| match condition {
        Some(sql) => json!({"filter": sql}),
        None => json!({"drop_rows": any}),
    };
    Ok(conditions.into_iter().map(step).collect())
}

impl Group {
    fn to_sql(&self) -> Outcome<Option<String>> {
        let tests = self.filters.iter().map(Test::to_sql).collect::<Outcome<Vec<_>>>()?;
        let joiner = if matches!(self.logical_operator, Some(Joiner::Or)) { " or " } else { " and " };
        Ok((!tests.is_empty()).then(|| tests.join(joiner)))
    }
}

impl Test {
    fn to_sql(&self) -> Outcome<String> {
        let is_negated = self.negated == Some(true);
        let holds = match (self.operation, &self.values[..]) {
            (Operation::IsNull, [Operand::Column(column), ..]) => format!("{} is null", column.to_sql()?),
            (Operation::Regex, [Operand::Column(column), Operand::Constant([pattern])]) => {
                matches_at_start(&format!("cast({} as string)", column.to_sql()?), pattern)?
            }
            // In Glue's Python a null differs from every constant, and equals another null.
            (Operation::Eq, [left, right]) => {
                let is_constant = matches!(left, Operand::Constant(_)) || matches!(right, Operand::Constant(_));
                let (left, right) = (left.to_sql(false)?, right.to_sql(false)?);
                return Ok(match (is_negated, is_constant) {
                    (true, _) => format!("({left} is distinct from {right})"),
                    (false, true) => format!("{left} = {right}"),
                    (false, false) => format!("({left} is not distinct from {right})"),
                });
            }
            (Operation::Lt, [left, right]) => ordered(left, "<", right)?,
            (Operation::Gt, [left, right]) => ordered(left, ">", right)?,
            (Operation::Lte, [left, right]) => ordered(left, "<=", right)?,
            (Operation::Gte, [left, right]) => ordered(left, ">=", right)?,
            _ => return Err("a condition lacks the column or the value that its operation needs".into()),
        };
        Ok(if is_negated { format!("not ({holds})") } else { holds })
    }
}

fn ordered(left: &Operand, sign: &str, right: &Operand) -> Outcome<String> {
    Ok(format!("{} {sign} {}", left.to_sql(true)?, right.to_sql(true)?))
}

impl Operand {
    /// Quoted, a constant takes the type of the column beside it. Only an order needs a number to stay one.
    fn to_sql(&self, is_ordered: bool) -> Outcome<String> {
        match self {
            Self::Column(path) => path.to_sql(),
            Self::Constant([text]) if is_ordered && text.parse::<serde_json::Number>().is_ok() => Ok(text.clone()),
            Self::Constant([text]) => Ok(quote_text(text)),
        }
    }
}

/// Python's `re.match`. Inlay's patterns have no look-ahead, so each at the start becomes a test of its own.
fn matches_at_start(text: &str, pattern: &str) -> Outcome<String> {
    let unsupported = || format!("Inlay can't match the pattern `{pattern}` as Python does; rewrite it as a `filter`");
    let test = |part: &str| {
        let part = part.replace(r"\\", r"\x5c").replace(r"\Z", r"\z");
        let is_clear = !AMBIGUOUS_IN_PATTERNS.iter().any(|odd| part.replace(r"\+", "").contains(odd));
        // Compiled alone, so that a stray bracket can't close the group around it.
        Regex::new(&part).ok().filter(|_| is_clear).ok_or_else(unsupported)?;
        Ok(format!("regexp_like({text}, {})", quote_text(&format!("^(?:{part})"))))
    };
    let (mut tests, mut rest) = (Vec::new(), pattern.strip_prefix('^').unwrap_or(pattern));
    while let Some(inside) = rest.strip_prefix("(?!").or_else(|| rest.strip_prefix("(?=")) {
        let end = find_outside_groups(inside, ')').ok_or_else(unsupported)?;
        tests.push(format!("{}{}", if rest.starts_with("(?!") { "not " } else { "" }, test(&inside[..end])?));
        rest = &inside[end + 1..];
    }
    if tests.is_empty() {
        return test(pattern);
    }
    // A look-ahead binds only the first alternative.
    if find_outside_groups(rest, '|').is_some() {
        return Err(unsupported());
    }
    tests.extend((!matches!(rest, "" | ".*")).then(|| test(rest)).transpose()?);
    Ok(format!("({})", tests.join(" and ")))
}

fn find_outside_groups(pattern: &str, wanted: char) -> Option<usize> {
    let (mut depth, mut is_in_set, mut is_escaped) = (0usize, false, false);
    pattern.find(|character| {
        match character {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '[' | ']' => is_in_set = character == '[',
            _ if is_in_set => {}
            _ if character == wanted && depth == 0 => return true,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        false
    })
}
