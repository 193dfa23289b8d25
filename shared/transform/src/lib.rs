//! Runs a job's steps on Arrow batches.
//!
//! [`planner`] is the entry point. A job's steps become a `pipeline` of operations (`steps`), most of which only
//! rearrange a `tree` of columns. SQL is left to DataFusion (`expression`), and whatever the reader can do as it parses
//! is left to the reader (`demands`).

mod demands;
mod detect;
mod expression;
mod failure;
mod pipeline;
pub mod preview;
mod pruning;
pub mod query;
mod reference;
mod rehearsal;
mod rows;
mod run;
mod steps;
mod tree;

use std::sync::Arc;

use inlay_engine::Rules;
use inlay_engine::convert::Transform;
use inlay_lake::job::TableSource;
use inlay_lake::{Job, Lake, Planner};

use self::demands::Demands;
use self::failure::Result;
use self::pipeline::Pipeline;
use self::reference::References;
use self::steps::Planning;

/// Keep it for as long as the process lives: it holds the reference data that joins have read.
pub fn planner() -> Arc<dyn Planner> {
    Arc::new(StepPlanner::default())
}

#[derive(Default)]
struct StepPlanner {
    references: References,
}

impl StepPlanner {
    fn pipeline(&self, lake: &Lake, job: &Job, rules: &mut Rules) -> Result<Pipeline> {
        let reading = Arc::new(Rules::new(rules.read.clone(), rules.limits));
        let planning = Planning { lake, references: &self.references, table: &job.table, reading };
        let pipeline = Pipeline::plan(&job.spec.steps, 1, &planning)?;
        let mut demands = Demands::default();
        pipeline.segment.demand(&mut demands);
        demands.impose(rules)?;
        Ok(pipeline)
    }
}

impl Planner for StepPlanner {
    fn plan(&self, lake: &Lake, job: &Job, rules: &mut Rules) -> inlay_lake::Result<Arc<dyn Transform>> {
        let pipeline =
            self.pipeline(lake, job, rules).map_err(|failure| failure.within(&format!("job `{}`", job.name)));
        Ok(Arc::new(pipeline?))
    }

    fn choose_partitions(
        &self,
        source: &TableSource,
        keys: &[String],
        values: &[Vec<String>],
    ) -> inlay_lake::Result<Vec<bool>> {
        let chosen = pruning::choose_partitions(source.condition.as_deref().unwrap_or("true"), keys, values);
        Ok(chosen.map_err(|failure| failure.within(&format!("the `where` of table `{}`", source.table)))?)
    }
}
