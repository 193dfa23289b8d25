//! One pass over a batch: each object's chunks go through the steps, to their partitions, to the writers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::outputs::{Delivery, Outputs};
use super::rejects::RejectsFile;
use super::{Habits, Host, Learned, Loaded, Origin, Plan, READINGS, Reject, Source, Transformed, WrittenTable};
use crate::cast::{BadRow, Findings};
use crate::pool::{Pool, Task};
use crate::read::{BadRecord, Chunk, open_source};
use crate::schema::{
    Column, Reading, Schema, fields_of, needs_reread, needs_rewrite, retypes_values, settles_reading, settles_words,
};
use crate::value::end_object;
use crate::{Bookmark, Error, Result};

/// An object's first rows are held back, so that a small object can fail without spoiling the pass.
const HELD_BYTES: usize = 4 << 20;

type StepsTask = Task<std::result::Result<Transformed, String>>;
type Namings = Vec<(String, String)>;

pub(super) struct Pass<'a> {
    plan: &'a Plan,
    host: &'a dyn Host,
    pool: &'a Pool,
    began_with_survey: bool,
    columns: Arc<Schema>,
    remembered: Arc<Schema>,
    habits: Habits,
    outputs: Outputs<'a>,
    has_read_rows: bool,
    /// The names that the steps last gave, and the columns that they had then.
    namings: Option<(Namings, Arc<Schema>)>,
    /// What has been written can't be used, so the rest is only surveyed.
    is_spoiled: bool,
    /// The steps have seen some rows with other types than the next pass will give them.
    has_misled_steps: bool,
    /// What they found when reading text, for each object by its index. Only a clean pass can tell.
    pub notices_of_steps: Vec<(usize, String)>,
}

/// The state of the object being read.
struct Current {
    index: usize,
    source: Arc<Source>,
    loaded: Loaded,
    rows_read: u64,
    rejects: RejectsFile,
    in_steps: VecDeque<(Chunk, Arc<Schema>, Origin, StepsTask)>,
    /// The first error of the steps, and the columns that caused it.
    step_failure: Option<(String, Arc<Schema>)>,
    unmet: Option<String>,
    findings: BTreeMap<String, Findings>,
    /// A reading was settled after some rows had been read, or rejected, without it.
    settled_late: bool,
    fed_tables: BTreeSet<String>,
    held: Vec<Delivery>,
    held_bytes: usize,
}

impl<'a> Pass<'a> {
    pub fn new(plan: &'a Plan, host: &'a dyn Host, pool: &'a Pool, known: Learned) -> Self {
        Self {
            plan,
            host,
            pool,
            began_with_survey: known.columns != plan.learned.columns || known.remembered != plan.learned.remembered,
            columns: Arc::new(known.columns),
            remembered: Arc::new(known.remembered),
            habits: plan.learned.habits.clone(),
            outputs: Outputs::new(plan, host, pool),
            has_read_rows: false,
            namings: None,
            is_spoiled: false,
            has_misled_steps: false,
            notices_of_steps: Vec::new(),
        }
    }

    pub fn is_clean(&self) -> bool {
        !self.is_spoiled
    }

    pub fn began_with_survey(&self) -> bool {
        self.began_with_survey
    }

    fn must_redo_steps(&self) -> bool {
        self.is_spoiled && self.has_misled_steps
    }

    pub fn learned(&self) -> Learned {
        let mut remembered = self.remembered.to_vec();
        if self.must_redo_steps() {
            // A column that became text in its last chunk showed them only that chunk.
            remembered.retain(|column| column.name != READINGS);
            remembered.extend(self.plan.learned.remembered.iter().find(|column| column.name == READINGS).cloned());
        }
        Learned { columns: self.columns.to_vec(), remembered, habits: self.habits.clone() }
    }

    pub fn finish(self) -> Result<(Learned, BTreeMap<String, WrittenTable>)> {
        Ok((self.learned(), self.outputs.finish()?))
    }

    pub fn object(&mut self, index: usize, source: &Source) -> Result<Loaded> {
        let before =
            (self.columns.clone(), self.remembered.clone(), self.habits.clone(), self.has_read_rows, self.is_spoiled);
        let checkpoint = self.outputs.checkpoint();
        let (loaded, rejects, in_steps, fed_tables, held) = Default::default();
        let source = Arc::new(source.clone());
        let mut current = Current {
            index,
            source,
            loaded,
            rows_read: 0,
            rejects,
            in_steps,
            step_failure: None,
            unmet: None,
            findings: BTreeMap::new(),
            settled_late: false,
            fed_tables,
            held,
            held_bytes: 0,
        };
        if let Err(error) = self.read(&mut current) {
            (self.columns, self.remembered, self.habits, self.has_read_rows, self.is_spoiled) = before;
            self.is_spoiled |= current.held_bytes > HELD_BYTES;
            self.outputs.restore(&checkpoint);
            return Err(error);
        }
        let (rows_rejected, rejects) = (current.rejects.count, current.rejects.finish(self.host)?);
        Ok(Loaded { rows_rejected, rejects, ..current.loaded })
    }

    fn read(&mut self, current: &mut Current) -> Result<()> {
        let plan = self.plan;
        let mut reader =
            open_source(self.host, current.index, &current.source, plan, (&mut self.habits, &self.columns))?;
        let start = self.host.stretch(current.index).map_or_else(Bookmark::default, |stretch| stretch.start);
        current.rows_read = start.rows_read;
        let mut columns = self.columns.clone();
        while let Some(chunk) = reader.next(self.pool, &mut columns)? {
            if current.loaded.rows_in > 0 && !Arc::ptr_eq(&self.columns, &columns) {
                // A key isn't a column yet if all of its records were rejected.
                let has_rejected = current.loaded.rows_in > current.rows_read - start.rows_read;
                current.settled_late |= settles_reading(&self.columns, &columns)
                    || (has_rejected && count_date_orders(&columns) > count_date_orders(&self.columns));
            }
            self.adopt(&columns)?;
            self.accept(chunk, current)?;
        }
        self.drain_steps(0, current)?;
        let (rest, unreadable) = (reader.bookmark(), reader.take_unreadable());
        let is_streamed = unreadable.is_some();
        for reject in unreadable.into_iter().flatten() {
            current.loaded.rows_in += 1;
            self.reject(reject, current)?;
        }
        let mut notices = reader.into_notices();
        end_object(Arc::make_mut(&mut columns).as_mut_slice(), &plan.rules, &mut notices);
        if let Some((message, columns_then)) = current.step_failure.take() {
            if !needs_rewrite(&columns_then, &columns) && columns_then.len() == columns.len() {
                return Err(Error::BadObject(message));
            }
            self.is_spoiled = true;
        }
        if let Some(message) = current.unmet.take() {
            return Err(Error::BadObject(message));
        }
        if columns != self.columns {
            self.adopt(&columns)?;
        }
        self.is_spoiled |= current.settled_late;
        for (place, mut findings) in std::mem::take(&mut current.findings).into_iter().filter(|_| !self.is_spoiled) {
            findings.judge().map_err(|error| Error::BadObject(format!("{place}{error}")))?;
            self.notices_of_steps
                .extend(findings.notices.iter().map(|notice| (current.index, format!("{place}{notice}"))));
        }
        let mut remembered = self.remembered.to_vec();
        end_object(&mut remembered, &plan.rules, &mut Vec::new());
        self.remember(remembered);
        current.loaded.notices.extend(notices);
        let (records, rejected) = (start.records + current.loaded.rows_in, start.rejected + current.rejects.count);
        current.loaded.rest = rest.map(|rest| Bookmark { records, rejected, rows_read: current.rows_read, ..rest });
        // The next pass may not reject them.
        let is_premature = current.settled_late || self.must_redo_steps();
        if !is_streamed && !is_premature {
            current.rejects.check_share(rejected, records)?;
        }
        self.outputs.check_keys(&current.fed_tables)?;
        self.outputs.check_formats()?;
        self.release(current)
    }

    fn adopt(&mut self, columns: &Arc<Schema>) -> Result<()> {
        if self.has_read_rows && !Arc::ptr_eq(&self.columns, columns) {
            let steps_differ = || self.plan.transform.is_some() && matters_to_steps(&self.columns, columns);
            let were_misread = needs_reread(&self.columns, columns) || steps_differ();
            self.is_spoiled |= were_misread;
            self.has_misled_steps |= were_misread && self.plan.transform.is_some();
        }
        self.columns = columns.clone();
        if self.plan.transform.is_none() { self.outputs.follow_reader(columns) } else { Ok(()) }
    }

    /// Returns whether it is news.
    fn remember(&mut self, remembered: Schema) -> bool {
        let is_news = remembered != *self.remembered;
        if is_news {
            self.is_spoiled |=
                needs_reread(&self.remembered, &remembered) || matters_to_steps(&self.remembered, &remembered);
            self.remembered = Arc::new(remembered);
        }
        is_news
    }

    fn accept(&mut self, chunk: Chunk, current: &mut Current) -> Result<()> {
        let (batch, rows_before) = (chunk.batch.clone(), current.rows_read);
        current.rows_read += batch.num_rows() as u64;
        current.loaded.rows_in += (batch.num_rows() + chunk.bad.len()) as u64;
        if let Some((tally, count)) = chunk.tally {
            *current.loaded.tallies.entry(tally.to_owned()).or_default() += count;
        }
        self.has_read_rows |= batch.num_rows() > 0;
        match &self.plan.transform {
            None => {
                let mut bad = Vec::new();
                let delivery = self.outputs.route_untransformed(batch, current.index, &mut bad)?;
                self.deliver(chunk, bad, vec![delivery], current)
            }
            Some(_) if batch.num_rows() == 0 => self.deliver(chunk, Vec::new(), Vec::new(), current),
            Some(transform) => {
                let origin = Origin {
                    source: current.source.clone(),
                    rows_before,
                    remembered: self.remembered.clone(),
                    written: chunk.written.clone(),
                };
                let (transform, guess) = (transform.clone(), origin.clone());
                let task = self.pool.spawn(move || transform.apply(batch, &guess));
                current.in_steps.push_back((chunk, self.columns.clone(), origin, task));
                self.drain_steps(self.pool.lookahead(), current)
            }
        }
    }

    fn drain_steps(&mut self, leave: usize, current: &mut Current) -> Result<()> {
        while current.in_steps.len() > leave
            && let Some((chunk, columns, origin, task)) = current.in_steps.pop_front()
        {
            let outcome = match &self.plan.transform {
                // The steps ran ahead, without what an earlier chunk has since taught them.
                Some(transform) if !Arc::ptr_eq(&origin.remembered, &self.remembered) => {
                    transform.apply(chunk.batch.clone(), &Origin { remembered: self.remembered.clone(), ..origin })
                }
                _ => self.pool.wait(task),
            };
            let Transformed { outputs, mut rejected, removed, standing, unmet, remembered, namings, tallies, findings } =
                match outcome {
                    Ok(transformed) => transformed,
                    Err(message) => {
                        current.step_failure = Some((message, columns));
                        continue;
                    }
                };
            let loaded = &mut current.loaded;
            loaded.rows_removed += removed;
            (loaded.notices, current.unmet) = (standing, unmet);
            tallies.into_iter().for_each(|(notice, rows)| *loaded.tallies.entry(notice).or_default() += rows);
            findings.into_iter().for_each(|(place, found)| current.findings.entry(place).or_default().add(found));
            current.settled_late |= remembered.as_ref().is_some_and(|now| settles_reading(&self.remembered, now));
            let has_learned = remembered.is_some_and(|remembered| self.remember(remembered));
            self.check_namings(namings, columns, has_learned);
            let deliveries = self.outputs.route_transformed(outputs, current.index, &mut rejected)?;
            self.deliver(chunk, rejected, deliveries, current)?;
        }
        Ok(())
    }

    /// A late column can take a name that the steps have already given to another field.
    fn check_namings(&mut self, namings: Namings, columns: Arc<Schema>, has_learned: bool) {
        if let Some((earlier, columns_then)) = self.namings.take() {
            let is_renamed = earlier != namings && !earlier.iter().all(|naming| namings.contains(naming));
            self.is_spoiled |= is_renamed && (has_learned || fields_of(&columns_then) != fields_of(&columns));
        }
        self.namings = Some((namings, columns));
    }

    fn deliver(
        &mut self,
        mut chunk: Chunk,
        bad: Vec<BadRow>,
        deliveries: Vec<Delivery>,
        current: &mut Current,
    ) -> Result<()> {
        let bad = bad.into_iter().map(|BadRow { row, column, reason }| BadRecord {
            span: chunk.spans[row].clone(),
            column,
            reason,
        });
        chunk.bad.extend(bad);
        chunk.take_rejects().try_for_each(|reject| self.reject(reject, current))?;
        for delivery in deliveries.into_iter().filter(|delivery| delivery.routed.batch.num_rows() > 0) {
            current.fed_tables.insert(delivery.table().clone());
            current.held_bytes += delivery.routed.batch.get_array_memory_size();
            current.held.push(delivery);
        }
        if current.held_bytes > HELD_BYTES { self.release(current) } else { Ok(()) }
    }

    fn reject(&self, mut reject: Reject, current: &mut Current) -> Result<()> {
        reject.record.take_if(|_| self.plan.transform.as_ref().is_some_and(|transform| transform.hides_records()));
        current.rejects.push(reject, &current.source, self.host)
    }

    fn release(&mut self, current: &mut Current) -> Result<()> {
        let mut held = current.held.drain(..).filter(|_| !self.is_spoiled);
        held.try_for_each(|delivery| self.outputs.write(delivery, &current.source.url))
    }
}

/// Steps may give other results for a double than for the bigint that it was, or for `NA` once it is null or text.
fn matters_to_steps(before: &Schema, after: &Schema) -> bool {
    retypes_values(before, after) || settles_words(before, after)
}

fn count_date_orders(columns: &[Column]) -> usize {
    let has_order = |column: &Column| matches!(column.reading, Some(Reading::DayFirst | Reading::MonthFirst));
    columns.iter().map(|column| usize::from(has_order(column)) + count_date_orders(column.children())).sum()
}
