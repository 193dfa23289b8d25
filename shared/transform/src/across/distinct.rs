//! `distinct`. Only the compared fields go through the query; the rows then stream past its verdicts, in their order.

use arrow::array::{AsArray, BooleanBufferBuilder};
use arrow::datatypes::Int64Type;
use inlay_engine::schema::FieldPath;
use inlay_lake::job::steps::{self as spec, Keep};

use super::scratch::ROW_NUMBER;
use super::{Across, Product, Scratch, Work};
use crate::demands::overlap;
use crate::failure::Result;
use crate::rows::Rows;

pub struct Distinct(pub spec::Distinct);

impl Across for Distinct {
    fn passes_on(&self, path: &FieldPath) -> bool {
        self.0.on.iter().all(|key| key == path || !overlap(key, path))
    }

    fn apply(&self, rows: Scratch, work: &mut Work) -> Result<Product> {
        if rows.len() == 0 {
            return Product::empty();
        }
        let keys = self.0.on.iter().map(|path| rows.sql_for(path)).collect::<Result<Vec<_>>>()?;
        let keys = if keys.is_empty() { rows.values().sql_names() } else { keys }.join(", ");
        let pick = if self.0.keep == Keep::First { "min" } else { "max" };
        let mut is_kept = BooleanBufferBuilder::new(0);
        is_kept.append_n(rows.len() as usize, false);
        let sql = format!("select {pick}(\"{ROW_NUMBER}\") from input group by {keys}");
        for batch in work.query(&sql, &[("input", &rows.numbered())])? {
            let batch = batch?;
            batch
                .column(0)
                .as_primitive::<Int64Type>()
                .values()
                .iter()
                .for_each(|&row| is_kept.set_bit(row as usize, true));
        }
        let (is_kept, mut seen) = (is_kept.finish(), 0);
        Product::write(rows.batches().map(|batch| {
            let rows = Rows::of(&batch?);
            let verdicts = is_kept.slice(seen, rows.len());
            seen += rows.len();
            rows.filter(&verdicts)?.batch()
        }))
    }
}
