//! `sample`: passes every row on, and copies a few from each object to a table of their own.

use inlay_lake::job::steps as spec;

use super::{Operation, Planning};
use crate::failure::{Failure, Result};
use crate::rows::Rows;
use crate::run::Run;

pub struct Sample {
    table: String,
    records: u32,
    probability: f64,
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
        })
    }

    /// The chosen row numbers, ascending. They depend on the object alone, so no batch has to know of another.
    fn chosen(&self, run: &Run) -> impl Iterator<Item = u64> {
        let mut random = fastrand::Rng::with_seed(run.source_hash(0));
        let log_of_miss = (-self.probability).ln_1p();
        (0..self.records).scan(0u64, move |number, _| {
            let passed_over = ((1.0 - random.f64()).ln() / log_of_miss) as u64;
            *number = number.saturating_add(passed_over).saturating_add(1);
            Some(*number)
        })
    }
}

impl Operation for Sample {
    fn apply(&self, rows: Rows, run: &mut Run) -> Result<Rows> {
        let keep = {
            let mut chosen = self.chosen(run).peekable();
            let is_chosen = |&origin: &u32| {
                let number = run.row_number(origin);
                while chosen.next_if(|&next| next < number).is_some() {}
                chosen.peek() == Some(&number)
            };
            rows.origins.iter().map(is_chosen).collect()
        };
        run.emit(&self.table, rows.clone().filter(&keep)?)?;
        Ok(rows)
    }
}
