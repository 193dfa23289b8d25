//! The list of mappings in a Python or Scala script.

use std::collections::BTreeSet;

use inlay_lake::job::table_name_for;
use serde_json::{Value, json};

use super::draft::{Draft, Remark, checked_step, gap};
use super::tokens::Token::{self, Gap, Mark, Quoted, Word};
use super::tokens::{split, unescape};

const DEFAULT_SOURCE: &str = "input/";
const SCALA_LISTS: [&str; 3] = ["Seq", "List", "Array"];
const MAPPING_CALLS: [&str; 4] = ["ApplyMapping.apply", "ApplyMapping", "apply_mapping", "applyMapping"];

pub fn translate(text: &str, from: Option<&str>, lake: Option<&str>, database: Option<&str>) -> Result<Draft, String> {
    let mut tokens = split(text, &["#", "//"])?;
    // `u` is the prefix of Python 2's strings.
    tokens.retain(|token| !matches!(token, Gap(_) | Word("u") | Mark('\\')));
    let (before, items, after) = find_list(&tokens).ok_or(
        "it is neither a Glue Studio job's JSON nor a list of mappings such as [(\"a\", \"string\", \"b\", \"long\")]",
    )?;
    let mut draft = Draft { lake: lake.map(Into::into), database: database.map(Into::into), ..Draft::default() };
    let mut mappings = Vec::new();
    for item in items {
        match mapping(item) {
            Ok(mapping) => mappings.push(mapping),
            Err(problem) => draft.untranslated.push(Remark::new(&spelled(item), "mapping", problem)),
        }
    }
    for code in other_code(before, after) {
        draft.untranslated.push(Remark::new(&code, "code", "import reads one mapping list; write the rest as steps"));
    }
    if from.is_none() || lake.is_none() {
        let advice = "a mapping list names neither its source nor its lake: check `from` and `lake`";
        draft.notes.push(Remark::new("apply_mapping", "step", advice));
    }
    let from = from.unwrap_or(DEFAULT_SOURCE);
    let gaps = draft.untranslated.iter().map(|remark| gap(&remark.name));
    let steps: Vec<Value> = [json!({"apply_mapping": mappings})].into_iter().chain(gaps).collect();
    let table = table_name_for(from).unwrap_or_else(|_| "mapped".into());
    draft.jobs.insert(table, json!({"from": from, "steps": steps}));
    Ok(draft)
}

type Tokens<'a> = &'a [Token<'a>];

/// What precedes the first list that holds a tuple of strings, that list's items, and what follows it.
fn find_list(tokens: Tokens<'_>) -> Option<(Tokens<'_>, Vec<Tokens<'_>>, Tokens<'_>)> {
    let list_at = |at: usize| match tokens[at..] {
        [Mark('('), Quoted(..), Mark(','), ..] if at == 0 => Some(0),
        [Mark('['), Mark('('), ..] => Some(at + 1),
        [Word(list), Mark('('), Mark('('), ..] if SCALA_LISTS.contains(&list) => Some(at + 2),
        _ => None,
    };
    let (opening, start) = (0..tokens.len()).find_map(|at| Some((at, list_at(at)?)))?;
    let (mut items, mut item_start, mut depth) = (Vec::new(), start, 0usize);
    let mut end = tokens.len();
    for (at, token) in tokens.iter().enumerate().skip(start) {
        match token {
            Mark('(' | '[') => depth += 1,
            Mark(')' | ']') if depth > 0 => depth -= 1,
            Mark(',') if depth == 0 => items.push(&tokens[std::mem::replace(&mut item_start, at + 1)..at]),
            Mark(')' | ']') => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    // A list that was opened and never closed has been cut short.
    if start > 0 && end == tokens.len() {
        return None;
    }
    items.extend(Some(&tokens[item_start..end]).filter(|last| !last.is_empty()));
    Some((&tokens[..opening], items, tokens.get(end + 1..).unwrap_or_default()))
}

fn mapping(item: Tokens<'_>) -> Result<Value, String> {
    let not_literal = || "only a tuple of plain strings can be read; write this mapping out".to_owned();
    let ([Mark('('), parts @ .., Mark(','), Mark(')')] | [Mark('('), parts @ .., Mark(')')]) = item else {
        return Err(not_literal());
    };
    let part = |part: Tokens<'_>| match part {
        [Quoted('"' | '\'', text)] => unescape(text),
        _ => Err(not_literal()),
    };
    let mapping = json!(parts.split(|token| *token == Mark(',')).map(part).collect::<Result<Vec<_>, _>>()?);
    checked_step(json!({"apply_mapping": [mapping]})).map(|_| mapping)
}

/// The calls and operators around the list that do more than apply it.
fn other_code(before: Tokens<'_>, after: Tokens<'_>) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (code, calls_allowed) in [(before, 1), (after, 0)] {
        let call = |at: usize| match code[..=at] {
            [.., Word(class), Mark('.'), Word("apply"), Mark('(')] => Some(format!("{class}.apply")),
            [.., Word(function), Mark('(')] => Some(function.to_owned()),
            _ => None,
        };
        let (mapping_calls, others): (Vec<_>, Vec<_>) =
            (0..code.len()).filter_map(call).partition(|call| MAPPING_CALLS.contains(&call.as_str()));
        found.extend(mapping_calls.into_iter().skip(calls_allowed).chain(others));
        found.extend(code.contains(&Mark('+')).then(|| "+".to_owned()));
    }
    found.extend(find_list(after).map(|(_, items, _)| items.into_iter().take(1).map(spelled).collect()));
    found
}

fn spelled(tokens: Tokens<'_>) -> String {
    let spell = |(at, token): (usize, &Token)| match (tokens[..at].last(), token) {
        (Some(Mark(',')), _) | (Some(Word(_)), Word(_)) => format!(" {token}"),
        _ => token.to_string(),
    };
    tokens.iter().enumerate().map(spell).collect()
}
