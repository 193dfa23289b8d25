//! Runs one SQL query within a memory budget. Sorts, groups and joins that pass it spill to the temporary folder.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemorySchemaProvider, TableProvider};
use datafusion::common::SchemaError::{DuplicateUnqualifiedField, FieldNotFound};
use datafusion::common::{TableReference, plan_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SQLOptions, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::StreamExt;
use futures::executor::block_on;
use inlay_engine::schema::did_you_mean;
use inlay_lake::{Error, Options};
use tokio::runtime::{Builder, Runtime};

use super::arithmetic::{Division, make_exact};
use crate::expression::{SESSION, message};

/// The operators' share of the memory. Batches in flight and the readers take the rest.
const OPERATOR_SHARE: usize = 2;
/// Each thread sorts and groups in memory of its own, and can't merge its spills with much less than this.
const THREAD_MEMORY: usize = 64_000_000;

/// The allocator keeps memory for a thread that has gone idle, so none outlasts its query, or its read of a spill.
fn runtime(threads: usize) -> std::io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(threads).thread_keep_alive(Duration::from_millis(1));
    builder.thread_name("inlay-sql").thread_stack_size(8 << 20).enable_time().build()
}

pub struct Session {
    /// For the operators.
    budget: usize,
    threads: usize,
    tables: Vec<(TableReference, Arc<dyn TableProvider>)>,
    division: Division,
}

pub struct Batches {
    first: Option<RecordBatch>,
    rest: futures::stream::Fuse<SendableRecordBatchStream>,
    runtime: Runtime,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// One side of each join must fit in memory, and so must a few batches of the widest rows.
    Fast,
    /// Sorted joins, and small batches.
    Frugal,
}

/// The tables that a query reads. Anything but a query is refused.
pub fn tables_named(sql: &str) -> Result<Vec<TableReference>> {
    let statement = SESSION.sql_to_statement(sql, &SESSION.config_options().sql_parser.dialect)?;
    match &statement {
        Statement::Statement(query) if matches!(**query, ast::Statement::Query(_)) => {}
        Statement::Explain(_) => {}
        _ => return plan_err!("only a query, such as SELECT, can run here"),
    }
    let mut names = SESSION.resolve_table_references(&statement)?;
    names.retain(|name| !SESSION.table_functions().contains_key(name.table()));
    Ok(names)
}

/// The mistake in the query, if planning found one. Such a message quotes no value of any row.
pub fn mistake(error: &DataFusionError) -> Option<String> {
    use DataFusionError::*;
    match error.find_root() {
        SchemaError(problem, _) if let FieldNotFound { field, valid_fields } = &**problem => {
            let hint = did_you_mean(&field.name, valid_fields.iter().map(|field| field.name.as_str()));
            Some(format!("there is no column `{}`{hint}", field.flat_name()))
        }
        SchemaError(problem, _) if let DuplicateUnqualifiedField { name } = &**problem => Some(format!(
            "two results are both known as `{name}`; name each with `as`, or if they differ only by a cast, do the cast \
             first, in a subquery or a `derive`"
        )),
        Plan(problem) if let Some(advice) = advise_on_types(problem) => Some(advice),
        SQL(..) | Plan(_) | SchemaError(..) | NotImplemented(_) => Some(message(error)),
        _ => None,
    }
}

/// For a call that matches no signature, DataFusion lists them all.
fn advise_on_types(problem: &str) -> Option<String> {
    let (_, call) = problem.split_once("No function matches the given name and argument types '")?;
    let (function, types) = call.split_once(")'")?.0.split_once('(')?;
    matches!(types, "Utf8" | "Utf8View").then(|| {
        format!(
            "`{function}` can't take text; cast its argument, as in `{function}(cast(x as double))`, or declare the \
             column's type in `columns`"
        )
    })
}

/// The failure of a store or of the memory budget, if that is what stopped the query.
pub fn lake_error(error: &DataFusionError) -> Option<Error> {
    match error.find_root() {
        DataFusionError::External(cause) => cause.downcast_ref().cloned(),
        DataFusionError::IoError(cause) => Some(Error::from_io(cause, "could not spill to the temporary folder")),
        DataFusionError::ResourcesExhausted(_) => Some(Error::Permanent(
            "part of the query can't spill to disk, and needs more memory; raise --memory, or the function's".into(),
        )),
        _ => None,
    }
}

/// Whatever stops planning is a mistake in the query, unless a store has failed.
fn as_mistake(error: DataFusionError) -> DataFusionError {
    match error.find_root() {
        DataFusionError::External(_) | DataFusionError::SchemaError(..) => error,
        _ => DataFusionError::Plan(message(&error)),
    }
}

impl Session {
    pub fn new(&Options { memory, threads, .. }: &Options, division: Division) -> Self {
        super::allocator::keep_within(memory);
        let (budget, threads) = (memory / OPERATOR_SHARE, threads.min(memory / THREAD_MEMORY).max(1));
        Self { budget, threads, tables: Vec::new(), division }
    }

    /// For a query that only sorts. DataFusion's sort takes half as much again as it counts, and is no slower for
    /// spilling sooner.
    pub fn spilling_early(self) -> Self {
        Self { budget: (self.budget / 2).max(self.budget.min(self.threads * THREAD_MEMORY / 2)), ..self }
    }

    pub fn add_table(&mut self, name: TableReference, table: Arc<dyn TableProvider>) {
        self.tables.push((name, table));
    }

    /// Reads no row. Every cast that the query needs is explicit in the result.
    pub fn plan(&self, sql: &str) -> Result<LogicalPlan> {
        let state = self.context(Pace::Fast)?.state();
        let plan = block_on(state.create_logical_plan(sql)).and_then(|plan| {
            let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
            read_only.verify_plan(&plan)?;
            match make_exact(plan, self.division)? {
                explained @ LogicalPlan::Explain(_) => Ok(explained),
                plan => state.analyzer().execute_and_check(plan, state.config_options(), |_, _| ()),
            }
        });
        plan.map_err(as_mistake)
    }

    /// Whether the query suits the tables' types.
    pub fn can_plan(&self, sql: &str) -> bool {
        let prepare = |plan| block_on(self.context(Pace::Fast)?.state().create_physical_plan(&plan));
        self.plan(sql).and_then(prepare).is_ok()
    }

    pub fn run(&self, plan: &LogicalPlan) -> Result<Batches> {
        match self.start(plan, Pace::Fast) {
            Err(error) if matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) => {
                self.start(plan, Pace::Frugal)
            }
            outcome => outcome,
        }
    }

    /// Goes as far as the first rows, by which time a hash join has built its table.
    fn start(&self, plan: &LogicalPlan, pace: Pace) -> Result<Batches> {
        let context = self.context(pace)?;
        let runtime = runtime(self.threads)?;
        let (first, rest) = runtime.block_on(async {
            let plan = context.state().create_physical_plan(plan).await.map_err(as_mistake)?;
            let mut rest = execute_stream(plan, context.task_ctx())?.fuse();
            Ok::<_, DataFusionError>((rest.next().await.transpose()?, rest))
        })?;
        Ok(Batches { first, rest, runtime })
    }

    fn context(&self, pace: Pace) -> Result<SessionContext> {
        let budget = self.budget;
        // DataFusion plans a sorted join only over several partitions.
        let partitions = if pace == Pace::Frugal { self.threads.max(2) } else { self.threads };
        // Left without a limit, one sort's merge takes the whole pool and starves the others.
        let (batch_rows, merged_at_once) = if pace == Pace::Frugal { (128, 4) } else { (1024, 8) };
        let mut config = SESSION.config().clone().with_target_partitions(partitions).with_batch_size(batch_rows);
        let options = config.options_mut();
        options.catalog.create_default_catalog_and_schema = true;
        options.optimizer.prefer_hash_join = pace == Pace::Fast;
        options.execution.sort_spill_reservation_bytes = budget / partitions / 8;
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(budget)));
        let runtime = runtime.with_max_spill_merge_fan_in(merged_at_once).build_arc()?;
        let state = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features();
        let context = SessionContext::new_with_state(state.build());
        let catalog = context.catalog(&SESSION.config_options().catalog.default_catalog);
        for (name, table) in &self.tables {
            if let Some((catalog, database)) = catalog.as_ref().zip(name.schema())
                && catalog.schema(database).is_none()
            {
                catalog.register_schema(database, Arc::new(MemorySchemaProvider::new()))?;
            }
            context.register_table(name.clone(), table.clone())?;
        }
        Ok(context)
    }
}

impl Batches {
    pub fn schema(&self) -> SchemaRef {
        self.rest.get_ref().schema()
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.first.take().map(Ok).or_else(|| self.runtime.block_on(self.rest.next()))
    }
}
