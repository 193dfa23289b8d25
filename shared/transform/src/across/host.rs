//! Runs the engine over some objects, into a scratch table.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use inlay_engine::Rules;
use inlay_engine::convert::{CHUNK_SIZE, Habits, Host, Learned, Loaded, Plan, Source, TableSetup, convert};
use inlay_engine::write::{Sink, Staging};
use inlay_lake::store::{LocalStore, Object, Store};
use inlay_lake::{Error, Job, Lake};
use tempfile::TempDir;

use super::Work;
use super::product::Product;
use super::scratch::Scratch;
use crate::failure::{Failure, Result};
use crate::pipeline::Pipeline;
use crate::reference::list;
use crate::steps::Handover;

/// Objects, each with what the engine is told of it.
pub struct Reading<'a> {
    store: &'a dyn Store,
    objects: inlay_lake::Readable,
    sources: Vec<Source>,
}

impl<'a> Reading<'a> {
    pub fn of_objects(lake: &'a Lake, job: &Job, objects: &[Object]) -> inlay_lake::Result<Self> {
        let (sources, objects) = lake.readable_sources(job, objects)?;
        Ok(Self { store: &*lake.store, objects, sources })
    }

    pub fn of_product(product: &Product, unit: &Source) -> inlay_lake::Result<Self> {
        let object = LocalStore::temporary(&product.file)?;
        Ok(Self {
            store: &LocalStore,
            sources: vec![Source { size: object.size, ..unit.clone() }],
            objects: object.into(),
        })
    }

    /// Fails if any object does. The rejects go to the work's.
    pub fn read(
        &self,
        rules: Arc<Rules>,
        pipeline: Arc<Pipeline>,
        habits: &mut Habits,
        work: &mut Work,
    ) -> inlay_lake::Result<(Scratch, Loaded)> {
        let on_disk = |error| Error::from_io(&error, "the temporary folder");
        let host = ScratchHost { reading: self, folder: TempDir::new().map_err(on_disk)?, files_made: Cell::new(0) };
        let (threads, memory) = (work.lake.options.threads, work.lake.options.memory);
        let (batch, table, learned) =
            (String::new(), String::new(), Learned { habits: habits.clone(), ..Learned::default() });
        let plan =
            Plan { batch, table, rules, learned, transform: Some(pipeline), threads, memory, chunk_size: CHUNK_SIZE };
        let converted = convert(&self.sources, &plan, &host)?;
        *habits = converted.learned.habits;
        let mut counts = Loaded::default();
        for (source, outcome) in self.sources.iter().zip(converted.objects) {
            let loaded = outcome.map_err(|error| match Error::from(error) {
                Error::Permanent(problem) if source.url != work.unit.url => {
                    Error::Permanent(format!("{}: {problem}", source.url))
                }
                other => other,
            })?;
            if let Some(name) = &loaded.rejects {
                host.fetch(name).and_then(|mut rejects| io::copy(&mut rejects, &mut work.rejects)).map_err(on_disk)?;
            }
            counts.rows_in += loaded.rows_in;
            counts.add_later(loaded);
        }
        Ok((Scratch::new(host.folder, converted.tables.into_values().next()), counts))
    }
}

impl Work<'_> {
    /// Reads the sources of a job that has no steps.
    pub fn read_other(&mut self, job: &Job, handover: Handover) -> Result<(Scratch, Loaded)> {
        let (mut rules, mut pipeline) =
            (job.rules(&[]).map_err(Failure::new)?, Pipeline::without_steps(self.hides_records));
        pipeline.segment.push("the other data", handover);
        pipeline.narrow(&mut rules)?;
        Ok(Reading::of_objects(self.lake, job, &list(self.lake, job)?)?.read(
            rules.into(),
            pipeline.into(),
            &mut Habits::default(),
            self,
        )?)
    }

    /// A bad record fails the step: without it, the rows that it should match would change unnoticed.
    pub fn read_reference(&mut self, job: &Job, handover: Handover) -> Result<Scratch> {
        let earlier = self.rejects.stream_position()?;
        let (rows, counts) = self.read_other(job, handover)?;
        if counts.rows_rejected == 0 {
            return Ok(rows);
        }
        self.rejects.seek(io::SeekFrom::Start(earlier))?;
        let mut lines = serde_json::Deserializer::from_reader(io::BufReader::new(&self.rejects)).into_iter();
        let first: serde_json::Value = lines.next().transpose()?.unwrap_or_default();
        let [source, reason] = ["source", "reason"].map(|key| first[key].as_str().unwrap_or_default());
        Err(Error::Permanent(format!("{source}: line {}: {reason}; reference data must be whole", first["line"]))
            .into())
    }
}

struct ScratchHost<'a> {
    reading: &'a Reading<'a>,
    folder: TempDir,
    files_made: Cell<u32>,
}

impl Host for ScratchHost<'_> {
    fn open(&self, source: usize) -> io::Result<Box<dyn Read + Send>> {
        self.open_range(source, 0..self.reading.objects[source].size)
    }

    fn open_range(&self, source: usize, range: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        Ok(self.reading.store.read(&self.reading.objects[source], range)?)
    }

    fn table(&self, _: &str) -> io::Result<TableSetup> {
        Ok(TableSetup::default())
    }
}

impl Staging for ScratchHost<'_> {
    fn create(&self) -> io::Result<(String, Box<dyn Sink>)> {
        let name = self.files_made.replace(self.files_made.get() + 1).to_string();
        let file = File::create(self.folder.path().join(&name))?;
        Ok((name, Box::new(file)))
    }

    fn fetch(&self, name: &str) -> io::Result<File> {
        File::open(self.folder.path().join(name))
    }
}
