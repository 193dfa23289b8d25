//! `union`. The other data counts as input: its records are in the report, and in the rejects if they are bad.

use inlay_engine::schema::{Column, ELEMENT, FieldPath, Type};
use inlay_lake::job::steps as spec;

use super::distinct::Distinct;
use super::{Across, Product, Scratch, Work};
use crate::failure::Result;
use crate::reference::reading_job;
use crate::spelling::has_spelling;

pub struct Union(pub spec::Union);

impl Across for Union {
    fn passes_on(&self, _: &FieldPath) -> bool {
        true
    }

    fn apply(&self, mut rows: Scratch, work: &mut Work) -> Result<Product> {
        let spec::Union { with, read, columns, distinct } = &self.0;
        let (other, counts) = work.read_other(&reading_job(work.lake, with, read, columns)?, work.handover.clone())?;
        work.counts.rows_in += counts.rows_in;
        work.counts.add_later(counts);
        let rows_brought_in = other.len();
        let apart = [rows.columns.clone(), other.columns.clone()];
        rows.append(other);
        for side in &apart {
            find_new_text(side, &rows.columns, &[], &mut work.lacking);
        }
        work.lacking.retain(|path| !work.handover.texts.contains(path));
        if !work.lacking.is_empty() {
            return Product::empty();
        }
        let product = if *distinct {
            Distinct(spec::Distinct::default()).apply(rows, work)
        } else {
            Product::write(rows.batches())
        };
        Ok(Product { rows_brought_in, ..product? })
    }
}

/// The fields of one side that are typed there, and text once both sides have met.
fn find_new_text(side: &[Column], both: &[Column], parent: &[String], found: &mut Vec<FieldPath>) {
    for (own, met) in side.iter().filter_map(|own| Some((own, both.iter().find(|met| met.name == own.name)?))) {
        compare(&own.ty, &met.ty, [parent, std::slice::from_ref(&own.name)].concat(), found);
    }
}

fn compare(own: &Type, met: &Type, path: Vec<String>, found: &mut Vec<FieldPath>) {
    match (own, met) {
        (Type::Struct(own), Type::Struct(met)) => find_new_text(own, met, &path, found),
        (Type::Array(own), Type::Array(met)) | (Type::Map(own), Type::Map(met)) => {
            compare(&own.ty, &met.ty, [path, vec![ELEMENT.to_owned()]].concat(), found);
        }
        _ => found.extend((has_spelling(own) && !has_spelling(met)).then_some(FieldPath(path))),
    }
}
