//! A job's steps up to the last that looks across rows, and the account of what became of each record.

use std::sync::Arc;

use inlay_engine::Rules;
use inlay_engine::convert::Loaded;
use inlay_lake::job::Step;
use inlay_lake::store::Object;
use inlay_lake::{Account, Error, Gather, Gathered, Job, Lake};

use tempfile::NamedTempFile;

use super::host::Reading;
use super::product::Product;
use super::{Across, Work, plan};
use crate::failure::{Failure, Result};
use crate::pipeline::Pipeline;
use crate::steps::Planning;

/// How many of a job's first steps [`Stages`] runs. The lake runs the rest, on their result.
pub fn gathered_steps(job: &Job) -> usize {
    let steps = &job.spec.steps;
    match steps.iter().rposition(Step::looks_across_rows) {
        Some(last) => last + 1,
        None if job.gathers() => steps.iter().position(Step::writes_elsewhere).unwrap_or(steps.len()),
        None => 0,
    }
}

/// Row-by-row steps, then perhaps one that looks across rows, with its label.
struct Stage {
    rules: Arc<Rules>,
    pipeline: Arc<Pipeline>,
    across: Option<(String, Box<dyn Across>)>,
}

pub struct Stages<'a> {
    lake: &'a Lake,
    job: &'a Job,
    stages: Vec<Stage>,
}

impl<'a> Stages<'a> {
    pub fn plan(lake: &'a Lake, job: &'a Job, planning: &Planning) -> Result<Self> {
        let steps = &job.spec.steps[..gathered_steps(job)];
        let mut stages = Vec::new();
        let mut first = 1;
        for group in steps.split_inclusive(Step::looks_across_rows).chain(steps.is_empty().then_some(steps)) {
            let across = group.last().filter(|last| last.looks_across_rows());
            let by_row = &group[..group.len() - usize::from(across.is_some())];
            let mut rules = if first == 1 { job.rules(&[]).map_err(Failure::new)? } else { job.rules_for_gathered() };
            let mut pipeline = Pipeline::plan(by_row, first, planning)?;
            pipeline.narrow(&mut rules)?;
            pipeline.hides_records = job.spec.steps.iter().any(Step::masks);
            first += group.len();
            let labelled = |step: &Step| {
                let label = format!("step {} ({})", first - 1, step.name());
                plan(step, planning)
                    .map_err(|failure| failure.within(&planning.label(step, first - 1)))
                    .map(|across| (label, across))
            };
            stages.push(Stage {
                rules: rules.into(),
                pipeline: pipeline.into(),
                across: across.map(labelled).transpose()?,
            });
        }
        Ok(Self { lake, job, stages })
    }

    fn run(&self, inputs: &[Object], work: &mut Work) -> inlay_lake::Result<Product> {
        let mut product = None;
        for Stage { rules, pipeline, across } in &self.stages {
            let reading = match &product {
                None => Reading::of_objects(self.lake, self.job, inputs),
                Some(earlier) => Reading::of_product(earlier, &work.unit)?,
            };
            let (rows, counts) = reading.read(rules.clone(), pipeline.clone(), work)?;
            work.counts.rows_in += if product.take().is_none() { counts.rows_in } else { 0 };
            work.counts.add_later(counts);
            product = Some(match across {
                Some((label, across)) => {
                    let rows_in = rows.len();
                    let made = across.apply(rows, work).map_err(|failure| failure.within(label))?;
                    account_for(label, rows_in + made.rows_brought_in, &made, &mut work.counts);
                    made
                }
                None => Product::write(rows.batches())?,
            });
        }
        product.ok_or_else(|| Error::Permanent("the job has no steps to gather its rows with".into()))
    }
}

/// Keeps rows in, with those added, equal to rows out, rejected and removed.
fn account_for(label: &str, rows_in: u64, product: &Product, counts: &mut Loaded) {
    let kept = product.rows_kept.unwrap_or(rows_in.min(product.rows));
    counts.rows_removed += rows_in - kept;
    for (rows, verb) in [(rows_in - kept, "removed or merged"), (product.rows - kept, "added")] {
        counts.tallies.extend((rows > 0).then(|| (format!("rows {verb} by {label}"), rows)));
    }
}

impl Gather for Stages<'_> {
    fn gather(&self, unit: &Object, inputs: &[Object]) -> inlay_lake::Result<Gathered> {
        let on_disk = |error| Error::from_io(&error, "the temporary folder");
        let mut work = Work {
            lake: self.lake,
            unit: self.job.gathered_source(unit),
            hides_records: self.job.spec.steps.iter().any(Step::masks),
            counts: Loaded::default(),
            rejects: NamedTempFile::new().map_err(on_disk)?,
        };
        let product = self.run(inputs, &mut work)?;
        let account = Account { counts: work.counts, rejects: work.rejects.into_temp_path() };
        Ok(Gathered { rows: product.file, account })
    }
}
