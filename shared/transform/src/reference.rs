//! The data that joins look rows up in. It is listed for each batch, and read again only when an object has changed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::Schema;
use indexmap::IndexMap;
use inlay_engine::cast::conform_batch;
use inlay_engine::convert::{Origin, Transform, Transformed};
use inlay_engine::options::ReadOptions;
use inlay_engine::schema::{Column, FieldPath, fields_of, join};
use inlay_engine::write::read_rows;
use inlay_lake::job::steps::{Join, ReferenceTable, ShortOr, TypeSpelling, every_step};
use inlay_lake::job::{JobSpec, Pattern, Sources, Step, TableSource, table_name};
use inlay_lake::store::Object;
use inlay_lake::{Error, Job, Lake};

use crate::failure::{Failure, Result, did_you_mean};
use crate::rehearsal::{Rehearsal, lock};
use crate::rows::{Rows, batch_of};
use crate::steps::Index;
use crate::tree::{Node, position};

/// One reference may take this share of the memory.
const MEMORY_SHARE: usize = 3;

#[derive(Default)]
pub struct Reference {
    objects: Vec<Object>,
    pub rows: Rows,
    pub index: Index,
}

/// By the join's settings.
#[derive(Default)]
pub struct References(Mutex<HashMap<String, Arc<Reference>>>);

impl References {
    pub fn load(&self, lake: &Lake, join: &Join) -> Result<Arc<Reference>> {
        let job = reading_job(lake, &join.with, &join.read, &join.columns)?;
        let objects = list(lake, &job)?;
        let (mut known, name) = (lock(&self.0), serde_json::to_string(&(&job.spec, &join.on))?);
        // The old rows are freed before the new ones are read.
        let reference = match known.remove(&name).filter(|known| known.objects == objects) {
            Some(unchanged) => unchanged,
            None => {
                let rows = read(lake, &job, &objects)?;
                Arc::new(Reference { index: Index::of(&rows, join)?, rows, objects })
            }
        };
        known.insert(name, reference.clone());
        Ok(reference)
    }
}

/// A job whose sources are the reference data.
pub fn reading_job(
    lake: &Lake,
    with: &ShortOr<String, ReferenceTable>,
    read: &ReadOptions,
    columns: &IndexMap<FieldPath, TypeSpelling>,
) -> Result<Job> {
    let from = match with {
        ShortOr::Short(files) => ShortOr::Short(files.clone()),
        ShortOr::Long(named) => match lake.catalog.table(&table_name(&named.table)?)? {
            Some(entry) => ShortOr::Long(TableSource {
                table: entry.name,
                location: Some(Pattern::escape(&entry.location)),
                ..TableSource::default()
            }),
            None => {
                let hint = did_you_mean(&named.table, lake.catalog.table_names()?.iter().map(String::as_str));
                return Err(Error::Permanent(format!("the catalog has no table `{}`{hint}", named.table)).into());
            }
        },
    };
    Ok(Job::new(
        "reference",
        JobSpec { from: Sources(vec![from]), read: read.clone(), columns: columns.clone(), ..JobSpec::default() },
    )?)
}

/// The objects of a [`reading_job`]. A table may be empty, but a path that matches nothing is a mistake.
pub fn list(lake: &Lake, job: &Job) -> Result<Vec<Object>> {
    let (objects, _) = lake.list_sources(job)?;
    if objects.is_empty() && job.spec.from.tables().next().is_none() {
        return Err(Error::Permanent(format!("no reference data matches {}", job.spec.from)).into());
    }
    Ok(objects)
}

/// Those of all the data that a job's steps read.
pub fn all_objects(lake: &Lake, job: &Job) -> Result<Vec<Object>> {
    let references = every_step(&job.spec.steps).into_iter().flat_map(Step::references);
    let listed =
        references.map(|with| list(lake, &reading_job(lake, with, &ReadOptions::default(), &IndexMap::new())?));
    Ok(listed.collect::<Result<Vec<_>>>()?.concat())
}

/// The batches read so far.
struct Collector {
    batches: Mutex<Vec<RecordBatch>>,
    most_bytes: usize,
}

impl Collector {
    fn push(&self, batch: RecordBatch) -> std::result::Result<(), String> {
        let mut batches = lock(&self.batches);
        if batches.iter().chain([&batch]).map(RecordBatch::get_array_memory_size).sum::<usize>() > self.most_bytes {
            return Err("the reference data takes over a third of the memory; raise it, or join a smaller table".into());
        }
        batches.push(batch);
        Ok(())
    }
}

impl Transform for Collector {
    fn apply(&self, batch: RecordBatch, _: &Origin) -> std::result::Result<Transformed, String> {
        self.push(batch).map(|()| Transformed::default())
    }

    fn hides_records(&self) -> bool {
        true
    }
}

fn read(lake: &Lake, job: &Job, objects: &[Object]) -> Result<Rows> {
    let collector = Arc::new(Collector { batches: Mutex::default(), most_bytes: lake.options.memory / MEMORY_SHARE });
    let (parquet, text): (Vec<_>, Vec<_>) =
        objects.iter().cloned().partition(|object| object.url.ends_with(".parquet"));
    let mut columns = read_text(lake, job, &text, &collector)?;
    for object in &parquet {
        read_parquet(lake, job, object, &collector).map_err(|failure| failure.within(&object.url))?;
    }
    let batches = std::mem::take(&mut *lock(&collector.batches));
    for batch in &batches {
        join(
            &mut columns,
            &batch.schema_ref().fields().iter().map(|field| Column::from_field(field)).collect::<Vec<_>>(),
        );
    }
    let schema = Arc::new(Schema::new(fields_of(&columns)));
    let batches = batches.into_iter().map(|batch| conform_batch(&batch, &schema));
    Ok(Rows::of(&arrow::compute::concat_batches(&schema, &batches.collect::<inlay_engine::Result<Vec<_>>>()?)?))
}

/// A bad record fails the join: without it, the rows that it should match would be removed unnoticed.
fn read_text(lake: &Lake, job: &Job, objects: &[Object], collector: &Arc<Collector>) -> Result<Vec<Column>> {
    let start_again = |position: usize| lock(&collector.batches).retain(|_| position > 0);
    let rehearsal = Rehearsal { lake, job, objects, on_open: &start_again, files: Mutex::default() };
    let converted = rehearsal.run(job.rules(&[]).map_err(Failure::new)?, collector.clone())?;
    for (object, outcome) in objects.iter().zip(converted.objects) {
        let outcome = outcome.map_err(Error::from).and_then(|loaded| {
            let Some(reject) = rehearsal.rejects(loaded.rejects.as_deref()).into_iter().next() else { return Ok(()) };
            Err(Error::Permanent(format!("line {}: {}; reference data must be whole", reject.line, reject.reason)))
        });
        outcome.map_err(|error| Failure::from(error).within(&object.url))?;
    }
    Ok(converted.learned.columns)
}

fn read_parquet(lake: &Lake, job: &Job, object: &Object, collector: &Collector) -> Result<()> {
    for batch in read_rows(lake.store.download(object)?, None).map_err(Error::from)? {
        let mut rows = Rows::of(&batch.map_err(Error::from)?);
        for (name, value) in job.constants(&object.url) {
            let values: StringArray =
                std::iter::repeat_n(Some(&value).filter(|value| !value.is_empty()), rows.len()).collect();
            rows.columns.extend(position(&rows.columns, &name).is_none().then(|| Node::new(&name, Arc::new(values))));
        }
        collector.push(batch_of(&rows.columns, rows.len())?).map_err(Error::Permanent)?;
    }
    Ok(())
}
