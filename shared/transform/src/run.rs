//! One batch's way through the steps: where it came from, and all that is set aside, written or said on the way.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use inlay_engine::cast::BadRow;
use inlay_engine::convert::{Origin, Output, Transformed};
use inlay_engine::schema::{Column, FieldPath, Schema, Type};

use crate::failure::Result;
use crate::preview::Stage;
use crate::readings::Readings;
use crate::rows::Rows;
use crate::spelling::Spellings;
use crate::tree::{Found, Node};

pub struct Run<'a> {
    pub origin: &'a Origin,
    pub result: Transformed,
    /// The rows after each step, if someone is watching.
    pub stages: Option<Vec<Stage>>,
    /// The rows as they were before each step that leaves out fields for having no values.
    pub with_null_fields: Vec<Rows>,
    /// The columns that `make_cols` would have made, had this batch held values of their kinds.
    pub unmade: Vec<FieldPath>,
    pub spellings: Spellings,
    pub readings: Readings,
    /// How many steps have used their memory.
    recalls: usize,
}

impl<'a> Run<'a> {
    pub fn new(origin: &'a Origin) -> Self {
        Self {
            origin,
            result: Transformed::default(),
            stages: None,
            with_null_fields: Vec::new(),
            unmade: Vec::new(),
            spellings: Spellings::default(),
            readings: Readings::recall(origin),
            recalls: 0,
        }
    }

    /// Starts on a batch that the reader gave.
    pub fn start(batch: &RecordBatch, origin: &'a Origin) -> Result<(Self, Rows)> {
        let mut rows = Rows::of(batch);
        Ok((Self { spellings: Spellings::mark(&origin.written, &mut rows)?, ..Self::new(origin) }, rows))
    }

    /// Makes the field text as the source wrote it, if the reader has given it a type.
    pub fn restore_spelling(&self, rows: &mut Rows, path: &FieldPath) -> Result<()> {
        let found = rows.find(path)?;
        if found.node.text().is_some() {
            return Ok(());
        }
        let found = self.spellings.restore(found, rows)?;
        if found.node.text().is_some() { rows.put(found) } else { Ok(()) }
    }

    /// Lends a step what it has learned from the job's earlier rows. A step calls this once in every batch, or never.
    pub fn with_memory<T>(&mut self, work: impl FnOnce(&mut Self, &mut Schema) -> Result<T>) -> Result<T> {
        let name = self.recalls.to_string();
        let earlier = self.origin.remembered.iter().find(|memory| memory.name == name);
        let mut memory = earlier.map_or(Vec::new(), |earlier| earlier.children().to_vec());
        self.recalls += 1;
        let outcome = work(self, &mut memory);
        self.result.remembered.get_or_insert_default().push(Column::new(name, Type::Struct(memory)));
        outcome
    }

    /// Notes the type that a step gave a field, since it may have guessed from a column that had none yet.
    pub fn note_type(&mut self, path: &FieldPath, node: &Node) {
        let ty = node.ty();
        if !ty.is_nested() && !matches!(ty, Type::Provisional(_)) {
            self.result.namings.push((format!("type of {path}"), ty.to_string()));
        }
    }

    /// Finds a path that the job names. One that no row has had is null, with a notice.
    pub fn read(&mut self, rows: &Rows, path: &FieldPath) -> Result<Found> {
        let found = rows.find(path)?;
        if found.position.is_some() {
            return Ok(found);
        }
        if let [name] = &path.0[..]
            && let Some(array) = self.source_column(name, &rows.origins)
        {
            return Ok(Found::top_level(Node::new(name, array)));
        }
        let is_unmade = self.unmade.iter().any(|unmade| path.0.starts_with(&unmade.0));
        if !is_unmade && !self.with_null_fields.iter().any(|earlier| earlier.has(path)) {
            self.result.standing.push(format!("no row has had `{path}`{}", rows.suggest(path)?));
        }
        Ok(found)
    }

    /// Replaces the values at a path, and rejects the rows of those that `change` finds bad.
    pub fn update(
        &mut self,
        mut rows: Rows,
        path: &FieldPath,
        change: impl FnOnce(&Node) -> Result<(Node, Vec<BadRow>)>,
    ) -> Result<Rows> {
        let found = self.read(&rows, path)?;
        if found.position.is_none() {
            return Ok(rows);
        }
        let (node, bad) = change(&found.node)?;
        let bad = found.blame(bad);
        rows.put(Found { node, ..found })?;
        self.reject(rows, bad)
    }

    /// Sets aside the records that the bad rows came from, and gives the other rows.
    pub fn reject(&mut self, rows: Rows, bad: Vec<BadRow>) -> Result<Rows> {
        if bad.is_empty() {
            return Ok(rows);
        }
        let mut keep = BooleanBufferBuilder::new(rows.len());
        keep.append_n(rows.len(), true);
        bad.iter().for_each(|bad| keep.set_bit(bad.row, false));
        self.set_aside(&rows, bad);
        rows.filter(&keep.finish())
    }

    pub fn set_aside(&mut self, rows: &Rows, bad: Vec<BadRow>) {
        let records = bad.into_iter().map(|bad| BadRow { row: rows.origins[bad.row] as usize, ..bad });
        self.result.rejected.extend(records);
    }

    /// Runs `work`, and puts `label` before whatever it has to say.
    pub fn within<T>(&mut self, label: &str, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (notices, stages) = (self.result.standing.len(), self.stages.as_ref().map_or(0, Vec::len));
        let earlier = self.result.unmet.take();
        let outer = self.readings.clone();
        self.readings = outer.within(label);
        let outcome = work(self).map_err(|failure| failure.within(label));
        self.readings = outer;
        self.result.unmet = earlier.or(self.result.unmet.take().map(|unmet| format!("{label}: {unmet}")));
        self.result.standing[notices..].iter_mut().for_each(|notice| *notice = format!("{label}: {notice}"));
        let stages = self.stages.iter_mut().flatten().skip(stages);
        stages.for_each(|stage| stage.labels.insert(0, label.to_owned()));
        outcome
    }

    /// Shows the rows to whoever is watching.
    pub fn show(&mut self, rows: &Rows) {
        self.stages.iter_mut().for_each(|stages| stages.push(Stage::of(rows)));
    }

    pub fn tally(&mut self, rows: usize, notice: impl FnOnce() -> String) {
        if rows > 0 {
            self.result.tallies.push((notice(), rows as u64));
        }
    }

    pub fn emit(&mut self, table: &str, rows: Rows) -> Result<()> {
        self.result.outputs.push(Output { table: table.to_owned(), batch: rows.batch()?, origins: rows.origins });
        Ok(())
    }

    /// A row's place among those read from its object, from 1.
    pub fn row_number(&self, origin: u32) -> u64 {
        self.origin.rows_before + u64::from(origin) + 1
    }

    /// The same for one version of one object, on any machine and at any retry.
    pub fn source_hash(&self, seed: u64) -> u64 {
        let source = &self.origin.source;
        twox_hash::XxHash64::oneshot(seed, format!("{}\n{}", source.url, source.version).as_bytes())
    }

    /// A record that no output holds and nobody rejected was removed by a step.
    pub fn finish(mut self, records: usize) -> Transformed {
        let mut is_accounted = vec![false; records];
        let written = self.result.outputs.iter().flat_map(|output| &output.origins);
        written.for_each(|&origin| is_accounted[origin as usize] = true);
        self.result.rejected.iter().for_each(|bad| is_accounted[bad.row] = true);
        self.result.removed = is_accounted.iter().filter(|is_accounted| !**is_accounted).count() as u64;
        self.readings.report(&mut self.result);
        self.result
    }

    fn source_column(&self, name: &str, origins: &[u32]) -> Option<ArrayRef> {
        let source = &self.origin.source;
        let repeat = |text: &str| Arc::new(StringArray::new_repeated(text, origins.len()));
        let in_bucket = source.url.strip_prefix("s3://").and_then(|place| place.split_once('/'));
        Some(match name {
            "_source_url" => repeat(&source.url),
            "_source_key" => repeat(in_bucket.map_or(&source.url, |(_, key)| key)),
            "_source_version" => repeat(&source.version),
            "_source_modified" => {
                Arc::new(TimestampMicrosecondArray::from_value(source.modified.timestamp_micros(), origins.len()))
            }
            "_source_row" => {
                Arc::new(Int64Array::from_iter_values(origins.iter().map(|&at| self.row_number(at) as i64)))
            }
            _ => return None,
        })
    }
}
