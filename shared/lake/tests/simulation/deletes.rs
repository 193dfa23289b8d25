//! Stands in for the SQL engine, which would work out `delete_when: op = 'D'`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::kernels::cmp::eq;
use inlay_engine::Rules;
use inlay_engine::convert::{Origin, Output, Transform, Transformed};
use inlay_lake::job::{DELETED_COLUMN, TableSource};
use inlay_lake::store::Object;
use inlay_lake::{Gather, Job, Lake, Planner, Result};

pub struct Deletes;

impl Transform for Deletes {
    fn apply(&self, batch: RecordBatch, _: &Origin) -> Result<Transformed, String> {
        let flags: ArrayRef = Arc::new(eq(&batch["op"], &StringArray::new_scalar("D")).expect("`op` is text"));
        let own = batch.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(batch.columns().to_vec());
        let batch = RecordBatch::try_from_iter(own.chain([(DELETED_COLUMN, flags)])).expect("the lengths agree");
        let output = Output { table: "t".into(), origins: (0..batch.num_rows() as u32).collect(), batch };
        Ok(Transformed { outputs: vec![output], ..Transformed::default() })
    }

    fn hides_records(&self) -> bool {
        false
    }
}

impl Planner for Deletes {
    fn plan(&self, _: &Lake, _: &Job, _: &mut Rules) -> Result<Arc<dyn Transform>> {
        Ok(Arc::new(Self))
    }

    fn gatherer<'a>(&'a self, _: &'a Lake, _: &'a Job) -> Result<Box<dyn Gather + 'a>> {
        unreachable!("no step looks across rows")
    }

    fn reference_objects(&self, _: &Lake, _: &Job) -> Result<Vec<Object>> {
        Ok(Vec::new())
    }

    fn choose_partitions(&self, _: &TableSource, _: &[String], _: &[Vec<String>]) -> Result<Vec<bool>> {
        unreachable!("no source is a table")
    }
}
