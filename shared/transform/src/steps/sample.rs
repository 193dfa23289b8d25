//! `sample`: passes every row on, and copies a few from each object to a table of their own.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fastrand::Rng;
use inlay_lake::job::steps as spec;

use super::{Operation, Planning};
use crate::failure::{Failure, Result};
use crate::rehearsal::lock;
use crate::rows::Rows;
use crate::run::Run;

pub struct Sample {
    table: String,
    records: u32,
    probability: f64,
    /// Where batches have left off, so that none draws from the start again. By an object's hash and a chosen row's
    /// number: the generator after that draw, and how many are left.
    reached: Mutex<BTreeMap<(u64, u64), (Rng, u32)>>,
}

impl Sample {
    pub fn new(options: &spec::Sample, planning: &Planning) -> Result<Self> {
        if !(options.probability > 0.0 && options.probability <= 1.0) {
            return Err(Failure::new("`probability` must be above 0, and at most 1"));
        }
        Ok(Self {
            table: options.table_name(planning.table),
            records: options.records,
            probability: options.probability,
            reached: Mutex::default(),
        })
    }
}

impl Operation for Sample {
    /// The chosen row numbers depend on the object alone, so batches may come in any order.
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let (source, log_of_miss) = (run.source_hash(0), (-self.probability).ln_1p());
        let (mut chosen, (mut random, mut left)) = lock(&self.reached)
            .range((source, 0)..=(source, run.row_number(0)))
            .next_back()
            .map_or((0, (Rng::with_seed(source), self.records)), |((_, chosen), draws)| (*chosen, draws.clone()));
        let is_chosen = |&origin: &u32| {
            while chosen < run.row_number(origin) && left > 0 {
                let passed_over = ((1.0 - random.f64()).ln() / log_of_miss) as u64;
                (chosen, left) = (chosen.saturating_add(passed_over).saturating_add(1), left - 1);
            }
            chosen == run.row_number(origin)
        };
        let keep = rows.origins.iter().map(is_chosen).collect();
        lock(&self.reached).insert((source, chosen), (random, left));
        run.emit(&self.table, rows.clone().filter(&keep)?)?;
        Ok(rows)
    }
}
