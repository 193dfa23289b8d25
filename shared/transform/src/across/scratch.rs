//! Rows that wait on disk for a step that looks across them. They keep their order.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema as ArrowSchema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use inlay_engine::cast::conform_batch;
use inlay_engine::convert::WrittenTable;
use inlay_engine::read_table_file;
use inlay_engine::schema::{FieldPath, Schema, fields_of};
use inlay_lake::Error;
use tempfile::TempDir;

use crate::failure::{Failure, Result};
use crate::query::feed::{Emit, feed, projected};
use crate::rows::Rows;
use crate::spelling::is_carrier;
use crate::tree::{Found, Node};

/// Columns that a query may be given beside the rows' own. No clean name starts with `#`.
pub const ROW_NUMBER: &str = "#row";
pub const JOIN_KEY: &str = "#key";

#[derive(Clone, Default)]
pub struct Scratch {
    /// The types that the rows are read as, which may be wider than those that they were stored with.
    pub columns: Schema,
    parts: Vec<Part>,
    is_numbered: bool,
    join_keys: Option<Arc<JoinKeys>>,
}

pub type JoinKeys = dyn Fn(&Rows) -> Result<StringArray> + Send + Sync;

#[derive(Clone)]
struct Part {
    /// Removed with its last part.
    _folder: Arc<TempDir>,
    path: PathBuf,
    size: u64,
    rows: u64,
    stored: SchemaRef,
}

impl Scratch {
    pub fn new(folder: TempDir, table: Option<WrittenTable>) -> Self {
        let Some(WrittenTable { columns, files, .. }) = table else { return Self::default() };
        let (folder, stored) = (Arc::new(folder), Arc::new(ArrowSchema::new(fields_of(&columns))));
        let parts = files.iter().map(|file| Part {
            _folder: folder.clone(),
            path: folder.path().join(&file.name),
            size: file.size,
            rows: file.runs.iter().map(|run| run.rows).sum(),
            stored: stored.clone(),
        });
        Self { columns, parts: parts.collect(), ..Self::default() }
    }

    pub fn len(&self) -> u64 {
        self.parts.iter().map(|part| part.rows).sum()
    }

    /// Columns meet by name, and widen to hold the values of both.
    pub fn append(&mut self, other: Self) {
        inlay_engine::schema::join(&mut self.columns, &other.columns);
        self.parts.extend(other.parts);
    }

    /// Without the columns that carry spellings.
    pub fn values(&self) -> Self {
        let mut values = self.clone();
        values.columns.retain(|column| !is_carrier(&column.name));
        values
    }

    /// With [`ROW_NUMBER`], which counts from 0.
    pub fn numbered(&self) -> Self {
        Self { is_numbered: true, ..self.clone() }
    }

    /// With [`JOIN_KEY`], the text that a join compares.
    pub fn keyed(self, join_keys: Arc<JoinKeys>) -> Self {
        Self { join_keys: Some(join_keys), ..self }
    }

    fn own_schema(&self) -> SchemaRef {
        Arc::new(ArrowSchema::new(fields_of(&self.columns)))
    }

    /// A path that no row has is a mistake here: as null, it would make all rows equal.
    pub fn find(&self, path: &FieldPath) -> Result<Found> {
        let rows = Rows::of(&RecordBatch::new_empty(self.own_schema()));
        match rows.find(path)? {
            found if found.position.is_none() => {
                Err(Failure::new(format!("no row has `{path}`{}", rows.suggest(path)?)))
            }
            found if found.layers.iter().all(|layer| layer.is_struct()) => Ok(found),
            _ => Err(Failure::new(format!("`{path}` is inside an array or a map; `explode` it first"))),
        }
    }

    /// The path as a SQL expression.
    pub fn sql_for(&self, path: &FieldPath) -> Result<String> {
        let segments = self.find(path)?.path.0;
        Ok(segments[1..].iter().fold(format!("\"{}\"", segments[0]), |sql, member| format!("{sql}['{member}']")))
    }

    /// Each column's name, as SQL spells it.
    pub fn sql_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| format!("\"{}\"", column.name)).collect()
    }

    pub fn batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        self.read(self.own_schema())
    }

    fn read(&self, wanted: SchemaRef) -> impl Iterator<Item = Result<RecordBatch>> {
        self.parts.iter().flat_map(move |part| {
            let (batches, failure) = match part.read(wanted.clone()) {
                Ok(batches) => (Some(batches), None),
                Err(error) => (None, Some(Err(error))),
            };
            batches.into_iter().flatten().chain(failure).map(|batch| Ok(batch.map_err(Error::from)?))
        })
    }

    pub fn provider(&self) -> Arc<dyn TableProvider> {
        Arc::new(self.clone())
    }

    fn send(&self, wanted: &SchemaRef, emit: &Emit) -> Result<()> {
        let is_keyed = wanted.index_of(JOIN_KEY).is_ok();
        let stored = fields_of(&self.columns);
        let stored = stored.iter().filter(|field| is_keyed || wanted.index_of(field.name()).is_ok());
        let mut first = 0;
        for batch in self.read(Arc::new(ArrowSchema::new(stored.cloned().collect::<Vec<_>>()))) {
            let mut rows = Rows::of(&batch?);
            if let Some(join_keys) = self.join_keys.as_ref().filter(|_| is_keyed) {
                let keys = join_keys(&rows)?;
                rows.columns.push(Node::new(JOIN_KEY, Arc::new(keys)));
            }
            let numbers = first..first + rows.len() as i64;
            first = numbers.end;
            rows.columns.push(Node::new(ROW_NUMBER, Arc::new(Int64Array::from_iter_values(numbers))));
            if !emit(conform_batch(&rows.batch()?, wanted)?) {
                break;
            }
        }
        Ok(())
    }
}

impl Part {
    fn read(&self, wanted: SchemaRef) -> inlay_engine::Result<impl Iterator<Item = inlay_engine::Result<RecordBatch>>> {
        let fetch = |range: Range<u64>| -> io::Result<Box<dyn Read + Send>> {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(range.start))?;
            Ok(Box::new(file.take(range.end - range.start)))
        };
        let stored = self.stored.fields().iter().filter(|field| wanted.index_of(field.name()).is_ok());
        let batches = read_table_file(
            Box::new(fetch),
            self.size,
            Arc::new(ArrowSchema::new(stored.cloned().collect::<Vec<_>>())),
        )?;
        Ok(batches.map(move |batch| conform_batch(&batch?, &wanted)))
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} rows on disk", self.len())
    }
}

#[async_trait]
impl TableProvider for Scratch {
    fn schema(&self) -> SchemaRef {
        let number = self.is_numbered.then(|| Field::new(ROW_NUMBER, DataType::Int64, true));
        let key = self.join_keys.is_some().then(|| Field::new(JOIN_KEY, DataType::Utf8, true));
        Arc::new(ArrowSchema::new(
            self.columns.iter().map(|column| column.field()).chain(number).chain(key).collect::<Vec<_>>(),
        ))
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let (rows, wanted) = (self.clone(), projected(self.schema(), projection)?);
        feed(wanted.clone(), 1, limit, Arc::new(move |_, emit: &Emit| Ok(rows.send(&wanted, emit)?)))
    }
}
