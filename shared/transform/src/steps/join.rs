//! `join` with reference data, which is held in memory with a hash index on its keys.
//!
//! Keys are compared as text, so `7` meets `"7"` whichever types were inferred on the two sides.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray, StringArray, StringBuilder, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use inlay_engine::cast::to_text;
use inlay_engine::schema::{FieldPath, clean_name};
use inlay_lake::job::steps::{self as spec, JoinKind};

use super::{Operation, Planning};
use crate::demands::Demands;
use crate::failure::{Failure, Result};
use crate::reference::Reference;
use crate::rows::{Rows, take_each};
use crate::run::Run;
use crate::tree::{Node, append_distinct};

/// More rows than this from one batch mean that the key hardly tells reference rows apart.
const MOST_JOINED_ROWS: usize = 2_000_000;

pub struct Join {
    kind: JoinKind,
    keys: Vec<FieldPath>,
    reference: Arc<Reference>,
    /// The reference's columns, less the keys that both sides name alike.
    added: Vec<Node>,
}

/// The reference rows that have each key.
#[derive(Default)]
pub struct Index(foldhash::HashMap<Box<str>, Vec<u32>>);

impl Index {
    pub fn of(rows: &Rows, join: &spec::Join) -> Result<Self> {
        let column = |(_, path): &(FieldPath, FieldPath)| {
            let found = rows.find(path)?;
            if found.position.is_none() && rows.len() > 0 {
                return Err(Failure::new(format!("the reference data has no `{path}`{}", rows.suggest(path)?)));
            }
            found.into_column("")
        };
        let mut rows_by_key = foldhash::HashMap::<_, Vec<u32>>::default();
        for (key, row) in key_text(&join.key_pairs().iter().map(column).collect::<Result<Vec<_>>>()?)?.iter().zip(0..) {
            key.into_iter().for_each(|key| rows_by_key.entry(key.into()).or_default().push(row));
        }
        Ok(Self(rows_by_key))
    }

    fn rows(&self, key: Option<&str>) -> &[u32] {
        key.and_then(|key| self.0.get(key)).map_or(&[], Vec::as_slice)
    }
}

/// One text for each row, which is null if any part of the key is.
pub fn key_text(parts: &[Node]) -> Result<StringArray> {
    let text = |part: &Node| match part.array.data_type() {
        DataType::Int64 => Ok(arrow::compute::cast(&part.array, &DataType::Utf8)?.as_string().clone()),
        DataType::Decimal128(_, 1..) => {
            let padded = to_text(&part.array)?;
            Ok(padded.iter().map(|text| Some(text?.trim_end_matches('0').trim_end_matches('.'))).collect())
        }
        _ => Ok(to_text(&part.array)?),
    };
    let mut parts = parts.iter().map(text).collect::<Result<Vec<StringArray>>>()?;
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    let mut keys = StringBuilder::new();
    for row in 0..parts[0].len() {
        if parts.iter().any(|part| part.is_null(row)) {
            keys.append_null();
            continue;
        }
        parts.iter().try_for_each(|part| write!(keys, "{}:{}", part.value(row).len(), part.value(row)))?;
        keys.append_value("");
    }
    Ok(keys.finish())
}

impl Join {
    pub fn new(options: &spec::Join, planning: &Planning) -> Result<Self> {
        let (keys, their_keys): (Vec<_>, Vec<_>) = options.key_pairs().into_iter().unzip();
        if keys.is_empty() {
            return Err(Failure::new("`on` names no key"));
        }
        let reference =
            if planning.is_dry { Arc::default() } else { planning.references.load(planning.lake, options)? };
        let is_shared = |node: &&Node| {
            keys.iter().zip(&their_keys).any(|(ours, theirs)| ours == theirs && theirs.flat_name() == node.name())
        };
        let prefixed = |node: &Node| node.clone().named(&clean_name(&format!("{}{}", options.prefix, node.name())));
        let added = reference.rows.columns.iter().filter(|node| !is_shared(node)).map(prefixed).collect();
        Ok(Self { kind: options.kind, keys, reference, added })
    }
}

impl Operation for Join {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let parts = self.keys.iter().map(|path| run.read(&rows, path)?.into_column(""));
        let keys = key_text(&parts.collect::<Result<Vec<_>>>()?)?;
        let matches: Vec<&[u32]> = keys.iter().map(|key| self.reference.index.rows(key)).collect();
        let is_matched = BooleanBuffer::collect_bool(rows.len(), |row| !matches[row].is_empty());
        let joined: usize = matches.iter().map(|theirs| theirs.len()).sum();
        let (mut rows, theirs): (Rows, UInt32Array) = match self.kind {
            JoinKind::Semi => return rows.filter(&is_matched),
            JoinKind::Anti => return rows.filter(&!&is_matched),
            JoinKind::Right | JoinKind::Full => return Err(super::needs_scope()),
            _ if joined > MOST_JOINED_ROWS.max(rows.len()) => {
                let each = joined / rows.len();
                return Err(Failure::new(format!(
                    "a row matches {each} reference rows on average; add to the keys in `on`"
                )));
            }
            JoinKind::Inner => {
                let matched = is_matched.count_set_bits();
                run.tally(rows.len() - matched, || "rows removed because a join found no match".to_owned());
                let theirs = UInt32Array::from_iter_values(matches.iter().flat_map(|theirs| theirs.iter().copied()));
                let ours = if joined == matched { rows.filter(&is_matched) } else { rows.take(repeats(&matches, 0)) };
                (ours?, theirs)
            }
            JoinKind::Left => {
                let or_null =
                    matches.iter().flat_map(|theirs| (0..theirs.len().max(1)).map(|at| theirs.get(at).copied()));
                (rows.take(repeats(&matches, 1))?, or_null.collect())
            }
        };
        let own = rows.columns.len();
        append_distinct(&mut rows.columns, take_each(&self.added, &theirs)?);
        let names = self.added.iter().zip(&rows.columns[own..]);
        run.result.namings.extend(names.map(|(asked, given)| (asked.name().to_owned(), given.name().to_owned())));
        Ok(rows)
    }

    fn demand(&self, demands: &mut Demands) {
        if self.kind != JoinKind::Left {
            demands.may_remove_rows();
        }
        self.keys.iter().for_each(|key| demands.read(key));
    }
}

/// Each row's position, once for each of its matches.
fn repeats(matches: &[&[u32]], at_least: usize) -> Vec<u32> {
    matches.iter().zip(0..).flat_map(|(theirs, row)| std::iter::repeat_n(row, theirs.len().max(at_least))).collect()
}
