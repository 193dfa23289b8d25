//! Runs a job's steps on Arrow batches.
//!
//! [`planner`] is the entry point. A job's steps become a `pipeline` of operations (`steps`), most of which only
//! rearrange a `tree` of columns. SQL is left to DataFusion (`expression`), and whatever the reader can do as it parses
//! is left to the reader (`demands`). Steps that look across rows run on disk (`across`), by the same means as a `query`.

mod across;
mod demands;
mod detect;
mod expression;
mod failure;
mod keys;
mod pipeline;
pub mod preview;
mod pruning;
pub mod query;
mod readings;
mod reference;
mod rehearsal;
mod rows;
mod run;
mod spelling;
mod steps;
mod tree;

use std::sync::Arc;

use inlay_engine::Rules;
use inlay_engine::convert::Transform;
use inlay_lake::job::{Step, TableSource};
use inlay_lake::store::Object;
use inlay_lake::{Gather, Job, Lake, Planner};

use self::across::{Stages, gathered_steps};
use self::failure::Result;
use self::pipeline::Pipeline;
pub use self::pruning::filter_partitions;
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
    fn planning<'a>(&'a self, lake: &'a Lake, job: &'a Job) -> Planning<'a> {
        let reading = Arc::new(Rules::new(job.spec.read.clone(), job.spec.limits));
        Planning {
            lake,
            references: &self.references,
            table: &job.table,
            reading,
            columns: &job.spec.columns,
            lines: &job.step_lines,
            is_dry: false,
        }
    }

    /// The steps that follow any which look across rows.
    fn pipeline(&self, lake: &Lake, job: &Job, rules: &mut Rules) -> Result<Pipeline> {
        let (steps, gathered) = (&job.spec.steps, gathered_steps(job));
        let mut pipeline = Pipeline::plan(&steps[gathered..], gathered + 1, &self.planning(lake, job))?;
        pipeline.hides_records = steps.iter().any(Step::masks);
        pipeline.narrow(rules)?;
        Ok(pipeline)
    }

    fn stages<'a>(&'a self, lake: &'a Lake, job: &'a Job) -> Result<Stages<'a>> {
        Stages::plan(job, self.planning(lake, job))
    }
}

fn within_job<T>(job: &Job, outcome: Result<T>) -> inlay_lake::Result<T> {
    Ok(outcome.map_err(|failure| failure.within(&format!("job `{}`", job.name)))?)
}

impl Planner for StepPlanner {
    fn plan(&self, lake: &Lake, job: &Job, rules: &mut Rules) -> inlay_lake::Result<Arc<dyn Transform>> {
        Ok(Arc::new(within_job(job, self.pipeline(lake, job, rules))?))
    }

    fn gatherer<'a>(&'a self, lake: &'a Lake, job: &'a Job) -> inlay_lake::Result<Box<dyn Gather + 'a>> {
        Ok(Box::new(within_job(job, self.stages(lake, job))?))
    }

    fn reference_objects(&self, lake: &Lake, job: &Job) -> inlay_lake::Result<Vec<Object>> {
        within_job(job, reference::all_objects(lake, job))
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
