//! `select`, `drop` and `rename`.

use arrow::array::Array;
use indexmap::IndexMap;
use inlay_engine::cast::BadRow;
use inlay_engine::schema::FieldPath;

use super::mapping::check_moves;
use super::{Operation, bad_rows};
use crate::demands::Demands;
use crate::failure::{Failure, Result};
use crate::rows::Rows;
use crate::run::Run;
use crate::tree::{self, Found};

pub struct Select(pub Vec<FieldPath>);

impl Operation for Select {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let mut columns = Vec::new();
        for path in &self.0 {
            let found = run.read(&rows, path)?;
            // A dotted path that no row has had may turn out to be a header, so it gets no struct yet.
            if found.position.is_some() || found.layers.is_empty() {
                tree::put(&mut columns, Found { position: None, ..found })?;
            }
        }
        Ok(Rows { columns, origins: rows.origins })
    }

    fn demand(&self, demands: &mut Demands) {
        let later = demands.only_named();
        self.0.iter().for_each(|path| demands.inherit(&later, path, path));
    }
}

pub struct DropFields(pub Vec<FieldPath>);

impl Operation for DropFields {
    fn apply(&self, mut rows: Rows, run: &mut Run) -> Result<Rows> {
        for path in &self.0 {
            let found = run.read(&rows, path)?;
            rows.remove(&found)?;
        }
        Ok(rows)
    }

    fn demand(&self, demands: &mut Demands) {
        self.0.iter().for_each(|path| demands.discard(path));
    }
}

/// All names change at once, so two may swap.
pub struct Rename(IndexMap<FieldPath, FieldPath>);

impl Rename {
    pub fn new(names: &IndexMap<FieldPath, FieldPath>) -> Result<Self> {
        check_moves(&names.iter().collect::<Vec<_>>())?;
        Ok(Self(names.clone()))
    }
}

impl Operation for Rename {
    fn apply(&self, mut rows: Rows, run: &mut Run) -> Result<Rows> {
        let mut moves = Vec::new();
        for (source, target) in &self.0 {
            moves.push((run.read(&rows, source)?, target));
        }
        moves.retain(|(found, _)| found.position.is_some() || !found.node.is_untyped());
        moves.iter().try_for_each(|(found, _)| rows.remove(found))?;
        moves.sort_by_key(|(found, _)| found.position);
        let mut bad = Vec::new();
        for (found, target) in moves {
            let source = found.path.clone();
            let (mut moved, existing) = (found.moved_to(target)?, rows.find(target)?);
            if existing.position.is_some() && existing.path == *target {
                bad.extend(merge(&mut moved, &existing, &source)?);
            }
            rows.put(moved)?;
        }
        run.reject(rows, bad)
    }

    fn demand(&self, demands: &mut Demands) {
        demands.rename(self.0.iter());
    }
}

/// A feed that renamed a field has rows with the old name and rows with the new. Only a row with both is a fault.
fn merge(moved: &mut Found, existing: &Found, source: &FieldPath) -> Result<Vec<BadRow>> {
    let [new, old] = [&moved.node, &existing.node].map(|node| node.array.logical_nulls());
    let len = moved.node.array.len();
    if existing.node.array.len() != len {
        return Err(Failure::new(format!("`{}` is taken; `drop` it first", existing.path)));
    }
    let has_both =
        |&row: &usize| [&new, &old].iter().all(|nulls| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
    let reason = format!("renaming `{source}` would overwrite its value; `drop` one of them first");
    let bad = bad_rows((0..len).filter(has_both), &reason);
    moved.node = moved.node.or(&existing.node)?;
    Ok(existing.blame(bad))
}
