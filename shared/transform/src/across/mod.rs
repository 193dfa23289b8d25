//! The steps that look across rows.
//!
//! Such a step needs all of its rows, with their final types, before it can start. So the engine runs the row-by-row
//! steps before it into a `scratch` table on disk; the step reads that, mostly through DataFusion, and writes a
//! `product`; and the engine reads the product as the source of the steps that follow.

mod distinct;
mod fill;
mod host;
mod join;
mod lineage;
mod mentions;
mod product;
mod scratch;
mod sql;
mod stages;
mod union;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use inlay_engine::convert::{Habits, Loaded, Source};
use inlay_engine::schema::FieldPath;
use inlay_lake::Lake;
use inlay_lake::job::Step;
use tempfile::NamedTempFile;

use self::product::Product;
use self::scratch::Scratch;
pub use self::stages::{Stages, gathered_steps};
use crate::expression::cause;
use crate::failure::{Failure, Result};
use crate::query::arithmetic::Division;
use crate::query::session::{Session, lake_error, mistake};
use crate::steps::{Handover, Planning};

trait Across {
    fn apply(&self, rows: Scratch, work: &mut Work) -> Result<Product>;

    /// Whether the field comes out as it went in, and may as well be text on the way.
    fn passes_on(&self, _: &FieldPath) -> bool {
        false
    }

    /// Whether a column with the field's spelling stays true beside it.
    fn carries(&self, path: &FieldPath) -> bool {
        self.passes_on(path)
    }

    /// All the fields that it may use, unless it may use any.
    fn fields(&self) -> Option<Vec<FieldPath>> {
        None
    }

    /// The fields whose spelling it needs beside their values.
    fn keys(&self) -> Vec<FieldPath> {
        Vec::new()
    }
}

fn plan(step: &Step, planning: &Planning) -> Result<Box<dyn Across>> {
    Ok(match step {
        Step::Union(options) => Box::new(union::Union((**options).clone())),
        Step::Distinct(options) => Box::new(distinct::Distinct(options.clone())),
        Step::Aggregate(options) => Box::new(sql::Aggregate::new(options)?),
        Step::Sort(keys) => Box::new(sql::Sort::new(keys)?),
        Step::Sql(options) => Box::new(sql::Query::new(options)?),
        Step::FillMissing(fillings) => Box::new(fill::Fill(fillings.clone())),
        Step::Join(options) => Box::new(join::OuterJoin::new(options, planning)?),
        _ => return Err(Failure::new("it works row by row")),
    })
}

/// One run of the steps, over one object or over all.
struct Work<'a> {
    lake: &'a Lake,
    /// What the rows are said to come from once they have been brought together.
    unit: Source,
    hides_records: bool,
    /// How the rows were handed to the current step. Other data that it reads is handed over likewise.
    handover: Handover,
    /// The fields of the current step's result whose spelling later steps need.
    wanted: Vec<FieldPath>,
    /// The fields that the current step turns out to make text of, and whose spelling it wasn't given. If there
    /// are any, its result isn't used.
    lacking: Vec<FieldPath>,
    counts: Loaded,
    /// How the job's own sources are read.
    habits: Habits,
    rejects: NamedTempFile,
}

impl Work<'_> {
    fn session(&self, tables: &[(&str, &Scratch)]) -> Session {
        let mut session = Session::new(&self.lake.options, Division::KeepsFraction);
        for (name, rows) in tables {
            session.add_table(datafusion::common::TableReference::bare(*name), rows.provider());
        }
        session
    }

    fn query(
        &self,
        sql: &str,
        tables: &[(&str, &Scratch)],
    ) -> Result<impl Iterator<Item = Result<arrow::array::RecordBatch>> + use<>> {
        answer(&self.session(tables), sql)
    }
}

fn answer(session: &Session, sql: &str) -> Result<impl Iterator<Item = Result<arrow::array::RecordBatch>> + use<>> {
    Ok(session.plan(sql).and_then(|plan| session.run(&plan)).map_err(explain)?.map(|batch| batch.map_err(explain)))
}

/// Only the messages of planning are passed on. Those of a running query may quote values.
fn explain(error: DataFusionError) -> Failure {
    lake_error(&error)
        .map_or_else(|| Failure::new(mistake(&error).unwrap_or_else(|| cause(&error) + advice(&error))), Failure::from)
}

fn advice(error: &DataFusionError) -> &'static str {
    match error.find_root() {
        DataFusionError::ArrowError(error, _) if matches!(**error, ArrowError::CastError(_)) => {
            "; where text is cast, or compared with a number or a time, `try_cast` gives null for such values"
        }
        _ => "",
    }
}
