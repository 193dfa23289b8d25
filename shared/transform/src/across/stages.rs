//! A job's steps up to the last that looks across rows, and the account of what became of each record.

use std::ops::ControlFlow;
use std::sync::Arc;

use inlay_engine::Rules;
use inlay_engine::convert::{Habits, Loaded};
use inlay_engine::schema::FieldPath;
use inlay_lake::job::Step;
use inlay_lake::store::Object;
use inlay_lake::{Account, Error, Gather, Gathered, Job};
use tempfile::NamedTempFile;

use super::host::Reading;
use super::product::Product;
use super::{Across, Work, plan};
use crate::demands::Demands;
use crate::failure::{Failure, Result};
use crate::pipeline::Pipeline;
use crate::steps::{Handover, Planning};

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
    handover: Handover,
    /// The fields whose spelling later stages need.
    wanted: Vec<FieldPath>,
}

pub struct Stages<'a> {
    job: &'a Job,
    planning: Planning<'a>,
    stages: Vec<Stage>,
}

/// A stage's position, and a field that its last step makes text of.
type Need = (usize, FieldPath);

impl<'a> Stages<'a> {
    pub fn plan(job: &'a Job, planning: Planning<'a>) -> Result<Self> {
        Self::plan_for(job, planning, &[])
    }

    fn plan_for(job: &'a Job, planning: Planning<'a>, needs: &[Need]) -> Result<Self> {
        let steps = &job.spec.steps[..gathered_steps(job)];
        let mut groups: Vec<_> = steps.split_inclusive(Step::looks_across_rows).collect();
        groups.extend(steps.is_empty().then_some(steps));
        // From the last stage back, since each must know what the next makes text of.
        let (mut stages, mut first, mut later) = (Vec::new(), steps.len() + 1, Demands::default());
        let last =
            Pipeline::plan(&job.spec.steps[steps.len()..], first, &Planning { is_dry: true, ..planning.clone() })?;
        last.segment.demand(&mut later);
        for (position, group) in groups.into_iter().enumerate().rev() {
            let number = first - 1;
            first -= group.len();
            let across = group.last().filter(|last| last.looks_across_rows());
            let mut pipeline = Pipeline::plan(&group[..group.len() - usize::from(across.is_some())], first, &planning)?;
            let labelled = |step: &Step| {
                plan(step, &planning)
                    .map_err(|failure| failure.within(&planning.label(step, number)))
                    .map(|across| (format!("step {number} ({})", step.name()), across))
            };
            let across = across.map(labelled).transpose()?;
            let own = needs.iter().filter(|(stage, _)| *stage == position).map(|(_, path)| path);
            let step = across.as_ref().map(|(_, across)| across);
            let texts = later.texts().chain(own.clone()).filter(|path| step.is_none_or(|step| step.passes_on(path)));
            let (texts, wanted): (Vec<_>, Vec<_>) = (texts.cloned().collect(), later.spelled().cloned().collect());
            let is_carried = |path: &&FieldPath| step.is_none_or(|step| step.carries(path)) && !texts.contains(path);
            let carried = wanted.iter().chain(own).filter(is_carried).cloned().collect();
            let mut only = step.and_then(|step| step.fields());
            // A declared type rejects records whether or not the step uses its column.
            only.iter_mut().for_each(|only| only.extend(job.spec.columns.keys().cloned()));
            let handover = Handover { texts, carried, only, keys: step.map_or(Vec::new(), |step| step.keys()) };
            pipeline.segment.push(&format!("step {number}"), handover.clone());
            let mut rules = if first == 1 { job.rules(&[]).map_err(Failure::new)? } else { job.rules_for_gathered() };
            pipeline.narrow(&mut rules)?;
            pipeline.hides_records = job.spec.steps.iter().any(Step::masks);
            later = Demands::default();
            pipeline.segment.demand(&mut later);
            stages.insert(0, Stage { rules: rules.into(), pipeline: pipeline.into(), across, handover, wanted });
        }
        Ok(Self { job, planning, stages })
    }

    /// Stops at a step that lacks spellings.
    fn run(&self, inputs: &[Object], work: &mut Work) -> inlay_lake::Result<ControlFlow<Vec<Need>, Product>> {
        let mut product = None;
        for (position, Stage { rules, pipeline, across, handover, wanted }) in self.stages.iter().enumerate() {
            (work.handover, work.wanted) = (handover.clone(), wanted.clone());
            let reading = match &product {
                None => Reading::of_objects(work.lake, self.job, inputs)?,
                Some(earlier) => Reading::of_product(earlier, &work.unit)?,
            };
            let mut habits = work.habits.clone();
            let (rows, counts) = reading.read(rules.clone(), pipeline.clone(), &mut habits, work)?;
            // A header is told by the table's column names too, which a scratch table starts without.
            work.habits = Habits { has_header: work.habits.has_header, ..habits };
            work.counts.rows_in += if product.take().is_none() { counts.rows_in } else { 0 };
            work.counts.add_later(counts);
            product = Some(match across {
                Some((label, across)) => {
                    let rows_in = rows.len();
                    let made = across.apply(rows, work).map_err(|failure| failure.within(label))?;
                    if !work.lacking.is_empty() {
                        return Ok(ControlFlow::Break(work.lacking.drain(..).map(|path| (position, path)).collect()));
                    }
                    account_for(label, rows_in + made.rows_brought_in, &made, &mut work.counts);
                    made
                }
                None => Product::write(rows.batches())?,
            });
        }
        let product = product.map(ControlFlow::Continue);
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
    /// Only the rows' types tell which fields a union or a query makes text of. The sources are then read again.
    fn gather(&self, unit: &Object, inputs: &[Object], habits: Habits) -> inlay_lake::Result<Gathered> {
        let (lake, mut needs, mut replanned) = (self.planning.lake, Vec::new(), None);
        crate::query::allocator::keep_within(lake.options.memory);
        loop {
            let mut work = Work {
                lake,
                unit: self.job.gathered_source(unit),
                hides_records: self.job.spec.steps.iter().any(Step::masks),
                handover: Handover::default(),
                wanted: Vec::new(),
                lacking: Vec::new(),
                counts: Loaded::default(),
                habits: habits.clone(),
                rejects: NamedTempFile::new().map_err(|error| Error::from_io(&error, "the temporary folder"))?,
            };
            match replanned.as_ref().unwrap_or(self).run(inputs, &mut work)? {
                ControlFlow::Break(more) => needs.extend(more),
                ControlFlow::Continue(product) => {
                    let Work { counts, rejects, habits, .. } = work;
                    let account = Account { counts, rejects: rejects.into_temp_path(), habits };
                    return Ok(Gathered { rows: product.file, account });
                }
            }
            replanned = Some(Self::plan_for(self.job, self.planning.clone(), &needs)?);
        }
    }
}
