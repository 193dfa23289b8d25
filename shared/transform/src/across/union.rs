//! `union`. The other data counts as input: its records are in the report, and in the rejects if they are bad.

use inlay_lake::Job;
use inlay_lake::job::steps as spec;

use super::distinct::Distinct;
use super::{Across, Product, Scratch, Work};
use crate::failure::Result;
use crate::reference::reading_job;
use crate::steps::Planning;

pub struct Union {
    other: Job,
    is_distinct: bool,
}

impl Union {
    pub fn new(options: &spec::Union, planning: &Planning) -> Result<Self> {
        let other = reading_job(planning.lake, &options.with, &options.read, &options.columns)?;
        Ok(Self { other, is_distinct: options.distinct })
    }
}

impl Across for Union {
    fn apply(&self, mut rows: Scratch, work: &mut Work) -> Result<Product> {
        let (other, counts) = work.read_other(&self.other)?;
        work.counts.rows_in += counts.rows_in;
        work.counts.add_later(counts);
        let rows_brought_in = other.len();
        rows.append(other);
        let product = if self.is_distinct {
            Distinct(spec::Distinct::default()).apply(rows, work)
        } else {
            Product::write(rows.batches())
        };
        Ok(Product { rows_brought_in, ..product? })
    }
}
