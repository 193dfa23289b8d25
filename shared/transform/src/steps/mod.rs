//! The steps that work row by row.

mod cast;
mod choice;
mod fields;
mod handover;
mod join;
mod kinds;
mod mapping;
mod mask;
mod missing;
mod mixed;
mod nesting;
mod reach;
mod relationalize;
mod sample;
mod split;
mod sql;
mod unbox;

use std::sync::Arc;

use indexmap::IndexMap;
use inlay_engine::Rules;
use inlay_engine::cast::BadRow;
use inlay_engine::schema::FieldPath;
use inlay_lake::Lake;
use inlay_lake::job::Step;
use inlay_lake::job::steps::TypeSpelling;

pub use self::handover::Handover;
pub use self::join::Index;
pub use self::missing::{constant, fill};
use crate::demands::Demands;
use crate::failure::{Failure, Result};
use crate::reference::References;
use crate::rows::Rows;
use crate::run::Run;

pub trait Operation: Send + Sync {
    /// What a row becomes must not depend on the other rows of its batch.
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows>;

    /// Turns what later steps ask of this one's output into what it asks of its input.
    fn demand(&self, demands: &mut Demands) {
        demands.read_all();
    }
}

/// What a step may consult before the first row.
#[derive(Clone)]
pub struct Planning<'a> {
    pub lake: &'a Lake,
    pub references: &'a References,
    /// Where the rows go, which also names the tables that steps add.
    pub table: &'a str,
    /// The job's ways of reading text, without its declarations.
    pub reading: Arc<Rules>,
    /// The job's declarations.
    pub columns: &'a IndexMap<FieldPath, TypeSpelling>,
    /// Where each step of the list starts in the jobs file, if that is known.
    pub lines: &'a [u64],
    /// The steps are only being checked, so nothing outside the jobs file is consulted.
    pub is_dry: bool,
}

impl Planning<'_> {
    /// `number` counts from 1.
    pub fn label(&self, step: &Step, number: usize) -> String {
        let line = self.lines.get(number - 1).map_or(String::new(), |line| format!(", line {line}"));
        format!("step {number} ({}{line})", step.name())
    }
}

fn needs_scope() -> Failure {
    Failure::new("it looks across rows, so it can't run on a batch of them")
}

fn bad_rows(rows: impl Iterator<Item = usize>, reason: &str) -> Vec<BadRow> {
    rows.map(|row| BadRow { row, column: None, reason: reason.to_owned() }).collect()
}

pub fn plan(step: &Step, planning: &Planning) -> Result<Box<dyn Operation>> {
    Ok(match step {
        Step::ApplyMapping(mappings) => Box::new(mapping::ApplyMapping::new(mappings, planning)?),
        Step::Select(paths) => Box::new(fields::Select(paths.to_vec())),
        Step::Drop(paths) => Box::new(fields::DropFields(paths.to_vec())),
        Step::Rename(names) => Box::new(fields::Rename::new(names)?),
        Step::Cast(types) => Box::new(cast::Cast::new(types, planning)?),
        Step::DropNullFields(options) => Box::new(missing::DropNullFields::new(options)),
        Step::FillMissing(values) => Box::new(missing::FillMissing::new(values)?),
        Step::ResolveChoice(choices) => choice::plan(choices, planning)?,
        Step::Filter(condition) => Box::new(sql::Filter::keeping(condition)?),
        Step::DropRows(condition) => Box::new(sql::Filter::dropping(condition)?),
        Step::Derive(columns) => Box::new(sql::Derive::new(columns)?),
        Step::Expect(checks) => Box::new(sql::Expect::new(checks)?),
        Step::Unbox(options) => Box::new(unbox::Unbox::new(options)?),
        Step::Flatten(options) => Box::new(nesting::Flatten(options.columns.to_vec())),
        Step::Explode(options) => Box::new(nesting::Explode::new(options, planning)?),
        Step::Relationalize(_) => Box::new(relationalize::Relationalize { root: planning.table.to_owned() }),
        Step::SplitRows(split) => Box::new(split::Split::by_condition(split, planning)?),
        Step::SplitFields(split) => Box::new(split::Split::by_fields(split, planning)?),
        Step::Route(routes) => Box::new(split::Split::by_routes(routes, planning)?),
        Step::Join(options) => Box::new(join::Join::new(options, planning)?),
        Step::Mask(masks) => Box::new(mask::Mask::new(masks, planning)?),
        Step::Sample(options) => Box::new(sample::Sample::new(options, planning)?),
        Step::Union(_) | Step::Distinct(_) | Step::Aggregate(_) | Step::Sort(_) | Step::Sql(_) => {
            return Err(needs_scope());
        }
    })
}
