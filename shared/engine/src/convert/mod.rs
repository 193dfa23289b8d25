//! Converts a batch of objects into staged files, one for each partition.
//!
//! Types are inferred while the rows are written. If a late value shows that earlier rows were read wrongly, or an
//! object fails after some of its rows were written, the pass only surveys from there on, and a second pass writes
//! the batch with the final types. Steps may then need a third, if only now they learn how to read some text.

mod iceberg;
mod outputs;
mod pass;
mod rejects;
mod transform;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;

pub use self::iceberg::{IcebergSetup, source_column};
use self::pass::Pass;
pub use self::rejects::Reject;
pub use self::transform::{Origin, Output, READINGS, Transform, Transformed};
use crate::options::WriteOptions;
use crate::partition::PartitionKey;
use crate::pool::Pool;
use crate::schema::Schema;
use crate::value::Rules;
use crate::write::{Staging, WrittenFile};
use crate::{Bookmark, Error, Result, Stretch};

/// With its index and its columns, a chunk of this size stays in a core's own cache.
pub const CHUNK_SIZE: usize = 256 << 10;

#[derive(Debug, Clone, Default)]
pub struct Source {
    pub url: Arc<str>,
    pub version: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
    /// Columns that the key supplies, by clean name. An empty value is null.
    pub constants: Vec<(String, String)>,
}

/// What reading a table's earlier sources has taught.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Learned {
    pub columns: Schema,
    /// See [`Transformed::remembered`].
    pub remembered: Schema,
    pub habits: Habits,
}

/// How a table's first text was read, which later sources follow.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Habits {
    pub has_header: Option<bool>,
    pub format: Option<crate::options::Format>,
    pub row_tag: Option<String>,
    /// Only that of a stream's records, since a file has enough lines to show its own.
    pub delimiter: Option<char>,
}

pub struct Plan {
    pub batch: String,
    /// Where rows go if there is no transform.
    pub table: String,
    pub rules: Arc<Rules>,
    pub learned: Learned,
    pub transform: Option<Arc<dyn Transform>>,
    pub threads: usize,
    pub memory: usize,
    pub chunk_size: usize,
}

/// How one table is written.
#[derive(Debug, Clone, Default)]
pub struct TableSetup {
    /// Its columns so far, partition columns included. Without a transform, the learned columns take their place.
    pub columns: Schema,
    pub keys: Vec<PartitionKey>,
    pub zone: Option<Tz>,
    pub write: WriteOptions,
    /// If given, columns and members that aren't among these are read, but not written.
    pub only: Option<Schema>,
    pub iceberg: Option<IcebergSetup>,
}

/// The world outside the engine.
pub trait Host: Staging {
    /// Sources are opened in order, and once more each if there is a second pass.
    fn open(&self, source: usize) -> io::Result<Box<dyn Read + Send>>;

    /// A part of the source that was last opened, for a format that seeks. A host that can do better than skip should.
    fn open_range(&self, source: usize, range: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        let mut stream = self.open(source)?;
        io::copy(&mut stream.by_ref().take(range.start), &mut io::sink())?;
        Ok(Box::new(stream.take(range.end - range.start)))
    }

    /// The size of what was last opened, if the host has put something else in the source's place.
    fn size(&self, _source: usize) -> Option<u64> {
        None
    }

    /// What to read of a [splittable](crate::is_splittable) source, if not all of it.
    fn stretch(&self, _source: usize) -> Option<Stretch> {
        None
    }

    fn table(&self, name: &str) -> io::Result<TableSetup>;
}

#[derive(Debug, Clone, Default)]
pub struct Loaded {
    pub rows_in: u64,
    pub rows_rejected: u64,
    /// Rows that a step removed.
    pub rows_removed: u64,
    /// The staged file of rejects, if there are any.
    pub rejects: Option<String>,
    pub notices: Vec<String>,
    /// For each notice of the steps that counts rows, how many.
    pub tallies: BTreeMap<String, u64>,
    /// Where the next stretch starts, unless the source was read to its end.
    pub rest: Option<Bookmark>,
}

impl Loaded {
    /// Adds what later steps did with the same records.
    pub fn add_later(&mut self, later: Self) {
        self.rows_rejected += later.rows_rejected;
        self.rows_removed += later.rows_removed;
        add_notices(&mut self.notices, later.notices);
        later.tallies.into_iter().for_each(|(notice, rows)| *self.tallies.entry(notice).or_default() += rows);
    }
}

/// Leaves out those that were given before.
pub(crate) fn add_notices(notices: &mut Vec<String>, mut more: Vec<String>) {
    more.retain(|notice| !notices.contains(notice));
    notices.extend(more);
}

#[derive(Debug, Clone)]
pub struct WrittenTable {
    pub columns: Schema,
    pub files: Vec<WrittenFile>,
    /// The paths that [`TableSetup::only`] left out.
    pub omitted: Vec<String>,
}

pub struct Converted {
    /// In the order of the sources. One that failed has no rows in any file, and no effect on any schema.
    pub objects: Vec<Result<Loaded>>,
    pub learned: Learned,
    pub tables: BTreeMap<String, WrittenTable>,
}

/// Fails only if output can't be written.
pub fn convert(sources: &[Source], plan: &Plan, host: &dyn Host) -> Result<Converted> {
    let pool = Pool::new(plan.threads);
    let mut objects: Vec<Result<Loaded>> = sources.iter().map(|_| Ok(Loaded::default())).collect();
    let mut known = plan.learned.clone();
    for attempt in 0..3 * sources.len() + 4 {
        let mut pass = Pass::new(plan, host, &pool, known);
        let mut has_new_failure = false;
        for (index, (source, object)) in sources.iter().zip(&mut objects).enumerate() {
            let Ok(earlier) = object else { continue };
            // Only the first reading of a column knows why it became text.
            let notices = std::mem::take(&mut earlier.notices);
            *object = match pass.object(index, source) {
                Err(Error::Output(error)) => return Err(Error::Output(error)),
                Ok(loaded) if attempt > 0 => Ok(Loaded { notices, ..loaded }),
                outcome => outcome,
            };
            has_new_failure |= object.is_err();
        }
        // The columns that this pass began with may owe something to an object that has now failed.
        let is_tainted = has_new_failure && attempt > 0 && pass.began_with_survey();
        if pass.is_clean() && !is_tainted {
            for (index, notice) in std::mem::take(&mut pass.notices_of_steps) {
                objects[index].iter_mut().for_each(|loaded| loaded.notices.push(notice.clone()));
            }
            let (learned, tables) = pass.finish()?;
            return Ok(Converted { objects, learned, tables });
        }
        known = if is_tainted { plan.learned.clone() } else { pass.learned() };
    }
    Err(Error::Output(io::Error::other("the types of the batch never settled; declare them in `columns`")))
}
