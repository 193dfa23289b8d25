//! What a job would make of a sample, step by step. Nothing is written.

use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use indexmap::IndexMap;
use inlay_engine::Rules;
use inlay_engine::cast::to_text;
use inlay_engine::convert::{Loaded, Origin, Output, Reject, Transform, Transformed};
use inlay_engine::schema::{Column, Schema, join};
use inlay_lake::store::{LocalStore, Object};
use inlay_lake::{Account, Error, Gather, Gathered, Job, Lake, Result};

use crate::across::{Stages, gathered_steps};
use crate::expression::Expression;
use crate::pipeline::Pipeline;
use crate::rehearsal::{Rehearsal, lock};
use crate::rows::Rows;
use crate::run::Run;
use crate::steps::Planning;
use crate::{StepPlanner, failure, within_job};

const SHOWN_ROWS: usize = 10;

/// The rows after one step.
#[derive(Debug, Clone, Default)]
pub struct Stage {
    /// The way to the step, such as `step 2 (route)`, then its output, then a step of that. Empty for the source.
    pub labels: Vec<String>,
    pub columns: Schema,
    pub rows: u64,
}

impl Stage {
    pub(crate) fn of(rows: &Rows) -> Self {
        let columns = rows.columns.iter().map(|node| Column::from_field(&node.field)).collect();
        Self { labels: Vec::new(), columns, rows: rows.len() as u64 }
    }
}

/// Values as text, by column. Nulls are left out.
pub type ShownRow = IndexMap<String, String>;

pub struct TablePreview {
    /// With those that are partition keys.
    pub columns: Schema,
    pub rows: u64,
    pub partitions: usize,
    pub first_rows: Vec<ShownRow>,
}

pub struct Preview {
    pub stages: Vec<Stage>,
    pub tables: IndexMap<String, TablePreview>,
    pub counts: Loaded,
    pub first_rejects: Vec<Reject>,
}

/// Finds the mistakes that show in the steps themselves.
pub fn validate(lake: &Lake, job: &Job) -> Result<()> {
    within_job(job, plan_dry(lake, job).map(drop))
}

/// Also finds those that show when the steps run on no rows, such as a function with too many arguments.
pub fn check(lake: &Lake, job: &Job) -> Result<()> {
    let nothing = Object { url: String::new(), version: String::new(), size: 0, modified: Default::default() };
    let origin = Origin { source: Arc::new(job.source(&nothing)), ..Origin::default() };
    within_job(job, plan_dry(lake, job).and_then(|pipeline| pipeline.run(Rows::default(), &mut Run::new(&origin))))
}

fn plan_dry(lake: &Lake, job: &Job) -> failure::Result<Pipeline> {
    let (planner, gathered) = (StepPlanner::default(), gathered_steps(job));
    let planning = Planning { is_dry: true, ..planner.planning(lake, job) };
    for condition in job.spec.from.tables().filter_map(|source| source.condition.as_deref()) {
        Expression::parse(condition)?;
    }
    job.gathers().then(|| Stages::plan(job, planning.clone())).transpose()?;
    Pipeline::plan(&job.spec.steps[gathered..], gathered + 1, &planning)
}

/// Treats the sample as the first object of a new table.
pub fn preview(lake: &Lake, job: &Job, sample: &Object) -> Result<Preview> {
    if !job.gathers() {
        let rules = job.rules(job.spec.partition_by.as_deref().unwrap_or_default()).map_err(Error::Usage)?;
        return preview_batches(lake, job, sample, rules);
    }
    let Gathered { rows, account: Account { mut counts, rejects, .. } } =
        StepPlanner::default().stages(lake, job)?.gather(sample, std::slice::from_ref(sample), Default::default())?;
    let mut preview = preview_batches(lake, job, &LocalStore::temporary(&rows)?, job.rules_for_gathered())?;
    counts.add_later(std::mem::take(&mut preview.counts));
    if let Some(first) = preview.stages.first_mut() {
        first.labels = vec![format!("steps 1 to {}", gathered_steps(job))];
    }
    let rejects = std::fs::File::open(&rejects).map_err(|error| Error::from_io(&error, "the temporary folder"))?;
    let earlier = serde_json::Deserializer::from_reader(std::io::BufReader::new(rejects)).into_iter();
    let first_rejects =
        earlier.map_while(std::result::Result::ok).chain(preview.first_rejects).take(SHOWN_ROWS).collect();
    Ok(Preview { counts, first_rejects, ..preview })
}

/// The steps that work on a batch at a time.
fn preview_batches(lake: &Lake, job: &Job, sample: &Object, mut rules: Rules) -> Result<Preview> {
    let pipeline = StepPlanner::default().pipeline(lake, job, &mut rules)?;
    // Columns that no step keeps still have a type worth showing.
    (rules.wanted, rules.unwanted) = Default::default();
    let watched = Arc::new(Watched { pipeline, seen: Mutex::default() });
    let start_again = |_| *lock(&watched.seen) = Seen::default();
    let objects = std::slice::from_ref(sample);
    let rehearsal = Rehearsal { lake, job, objects, on_open: &start_again, files: Mutex::default() };
    let mut converted = rehearsal.run(rules, watched.clone())?;
    let counts = converted.objects.remove(0)?;
    let Seen { stages, mut first_rows } = std::mem::take(&mut *lock(&watched.seen));
    let tables = converted.tables.into_iter().map(|(name, written)| {
        let rows = written.files.iter().flat_map(|file| &file.runs).map(|run| run.rows).sum();
        let partitions: std::collections::HashSet<_> = written.files.iter().map(|file| &file.partition).collect();
        let first_rows = first_rows.swap_remove(&name).unwrap_or_default();
        (name, TablePreview { partitions: partitions.len(), columns: written.columns, rows, first_rows })
    });
    let mut first_rejects = rehearsal.rejects(counts.rejects.as_deref());
    first_rejects.truncate(SHOWN_ROWS);
    Ok(Preview { stages, tables: tables.collect(), counts, first_rejects })
}

#[derive(Default)]
struct Seen {
    stages: Vec<Stage>,
    first_rows: IndexMap<String, Vec<ShownRow>>,
}

struct Watched {
    pipeline: Pipeline,
    seen: Mutex<Seen>,
}

impl Transform for Watched {
    fn apply(&self, batch: RecordBatch, origin: &Origin) -> std::result::Result<Transformed, String> {
        let (mut run, rows) = Run::start(&batch, origin).map_err(|failure| failure.message)?;
        run.stages = Some(vec![Stage::of(&rows)]);
        self.pipeline.run(rows, &mut run).map_err(|failure| failure.message)?;
        let mut seen = lock(&self.seen);
        for stage in run.stages.take().into_iter().flatten() {
            match seen.stages.iter_mut().find(|known| known.labels == stage.labels) {
                Some(known) => {
                    join(&mut known.columns, &stage.columns);
                    known.rows += stage.rows;
                }
                None => seen.stages.push(stage),
            }
        }
        let result = run.finish(batch.num_rows());
        for output in &result.outputs {
            let shown = seen.first_rows.entry(output.table.clone()).or_default();
            show_rows(output, &result, shown).map_err(|error| error.to_string())?;
        }
        Ok(result)
    }

    fn hides_records(&self) -> bool {
        self.pipeline.hides_records()
    }
}

fn show_rows(output: &Output, result: &Transformed, shown: &mut Vec<ShownRow>) -> inlay_engine::Result<()> {
    let is_kept = |&row: &usize| result.rejected.iter().all(|bad| bad.row != output.origins[row] as usize);
    for row in (0..output.origins.len()).filter(is_kept).take(SHOWN_ROWS - shown.len()) {
        let mut values = ShownRow::new();
        for (field, array) in output.batch.schema_ref().fields().iter().zip(output.batch.columns()) {
            let text = to_text(&array.slice(row, 1))?;
            values.extend(text.iter().flatten().map(|text| (field.name().clone(), text.to_owned())));
        }
        shown.push(values);
    }
    Ok(())
}
