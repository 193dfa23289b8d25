//! Read-only SQL over a lake's tables.

pub(crate) mod allocator;
pub(crate) mod arithmetic;
pub(crate) mod feed;
mod iceberg;
pub(crate) mod session;
mod table;

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::arrow::json::writer::{LineDelimited, WriterBuilder};
use datafusion::error::DataFusionError;
use inlay_lake::{Error, Lake, Result};

use self::arithmetic::Division;
use self::iceberg::IcebergTable;
use self::session::{Batches, Session, lake_error, mistake, tables_named};
use self::table::LakeTable;
use crate::expression::{check_time_patterns, message};

/// A query's rows, computed as they are taken.
pub struct Answer(Batches);

/// Some of an answer's rows.
pub struct Page(RecordBatch);

pub fn query(lake: &Lake, sql: &str) -> Result<Answer> {
    check_time_patterns(sql)?;
    let mut session = Session::new(&lake.options, Division::Truncates);
    for name in tables_named(sql).map_err(explain)? {
        let own_database = lake.catalog.database().unwrap_or("default");
        let (catalog, missing) = match name.schema().filter(|database| !database.eq_ignore_ascii_case(own_database)) {
            Some(database) => (lake.catalog.in_database(database)?, Some(format!("there is no table `{name}`"))),
            None => (lake.catalog.clone(), None),
        };
        let Some(entry) = catalog.table(name.table())? else {
            return Err(Error::Usage(missing.unwrap_or_else(|| lake.no_such_table(name.table()).to_string())));
        };
        if entry.is_iceberg() {
            session.add_table(name, Arc::new(IcebergTable::new(lake, catalog, entry)?));
        } else {
            session.add_table(name, Arc::new(LakeTable::new(lake, catalog, entry)?));
        }
    }
    session.plan(sql).and_then(|plan| session.run(&plan)).map(Answer).map_err(explain)
}

impl Answer {
    pub fn columns(&self) -> Vec<String> {
        self.0.schema().fields().iter().map(|field| field.name().clone()).collect()
    }
}

impl Iterator for Answer {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        Some(self.0.next()?.map(Page).map_err(explain))
    }
}

impl Page {
    pub fn rows(&self) -> usize {
        self.0.num_rows()
    }

    /// At most this many rows, as text for people.
    pub fn first_rows(&self, most: usize) -> Result<Vec<Vec<String>>> {
        let options = FormatOptions::new().with_null("NULL");
        let columns = self.0.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns = columns.collect::<std::result::Result<Vec<_>, _>>().map_err(unprintable)?;
        let row = |row| columns.iter().map(|column| column.value(row).try_to_string().map_err(unprintable)).collect();
        (0..self.rows().min(most)).map(row).collect()
    }

    /// One object a line.
    pub fn write_json(&self, out: impl Write) -> Result<()> {
        let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(out);
        writer.write(&self.0).and_then(|()| writer.finish()).map_err(unprintable)
    }
}

fn unprintable(error: arrow::error::ArrowError) -> Error {
    Error::Permanent(format!("a value can't be printed ({error}); cast its column"))
}

fn explain(error: DataFusionError) -> Error {
    let known = lake_error(&error).or_else(|| mistake(&error).map(Error::Usage));
    known.unwrap_or_else(|| Error::Permanent(format!("the query failed: {}", message(&error))))
}
