//! A data file's rows in the table's current schema, and which of them are still live.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder, RecordBatch, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use iceberg::spec::{DataContentType, DataFileFormat, Transform};
use inlay_engine::NumberedFile;
use inlay_engine::cast::conform;
use inlay_engine::schema::{Column, SOURCE_COLUMN, Schema, Type};
use twox_hash::XxHash3_128;

use super::{Entry, LiveFile, Table, field_id, store_url};
use crate::{Error, Result};

/// Tells rows apart by some of their columns, with a hash wide enough never to be shared.
pub struct KeyHasher(RowConverter);

impl KeyHasher {
    pub fn new(columns: &[Column]) -> Result<Self> {
        Ok(Self(RowConverter::new(columns.iter().map(|column| SortField::new(column.ty.data_type())).collect())?))
    }

    pub fn hashes(&self, keys: &[ArrayRef]) -> Result<Vec<u128>> {
        Ok(self.0.convert_columns(keys)?.iter().map(|row| XxHash3_128::oneshot(row.data())).collect())
    }
}

fn in_file(path: &str) -> impl Fn(inlay_engine::Error) -> Error + use<> {
    let path = path.to_owned();
    move |error| match error {
        inlay_engine::Error::BadObject(problem) => Error::Permanent(format!("{path}: {problem}")),
        other => other.into(),
    }
}

impl Table {
    /// Also returns the file's size.
    pub fn open(&self, path: &str) -> Result<(NumberedFile<'static>, u64)> {
        let object = self.store.head(&store_url(path))?.ok_or_else(|| self.gone(path))?;
        let (store, size) = (self.store.clone(), object.size);
        let file = NumberedFile::open(Box::new(move |range| Ok(store.read(&object, range)?)), size);
        Ok((file.map_err(in_file(path))?, size))
    }

    /// The rows of a file that no manifest lists, whose columns are found by name. All of them, or those in `only`.
    pub fn rows_by_name(
        &self,
        path: &str,
        columns: &[Column],
        only: Option<BooleanBuffer>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let (mut columns, in_file) = (columns.to_vec(), in_file(path));
        inlay_engine::schema::visit(&mut columns, &mut |_, column| column.id = None);
        Ok(self.open(path)?.0.rows(columns, only).map(move |batch| batch.map_err(&in_file)))
    }

    /// Some of [`Table::columns`] for all of a file's rows, or for those in `only`, whether deleted or not.
    pub fn rows(
        &self,
        entry: &Entry,
        columns: &[Column],
        only: Option<BooleanBuffer>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let path = entry.file.file_path();
        if entry.file.file_format() != DataFileFormat::Parquet {
            return Err(Error::Permanent(format!("{path} is not Parquet, which is all that Inlay reads in Iceberg")));
        }
        let (file, in_file) = (self.open(path)?.0, in_file(path));
        let absent = columns.iter().enumerate().filter(|(_, column)| !file.has(column));
        let constants: Vec<_> = absent.filter_map(|(at, column)| Some((at, self.constant(entry, column)?))).collect();
        let source = columns.iter().position(|column| column.name == SOURCE_COLUMN && self.is_adopted(entry));
        let mut sources = source.map(|_| self.sources_in_footer(entry, only.as_ref())).transpose()?;
        let mut filled = move |batch: inlay_engine::Result<RecordBatch>| {
            let (schema, mut arrays, rows) = batch?.into_parts();
            for (at, text) in &constants {
                let repeated: ArrayRef = Arc::new(StringArray::new_repeated(text, rows));
                arrays[*at] = conform(&repeated, arrays[*at].data_type())?;
            }
            if let Some((at, sources)) = source.zip(sources.as_mut()) {
                arrays[at] = sources.take(rows);
            }
            let options = arrow::array::RecordBatchOptions::new().with_row_count(Some(rows));
            Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
        };
        Ok(file.rows(columns.to_vec(), only).map(move |batch| filled(batch).map_err(&in_file)))
    }

    /// The same for the rows that aren't deleted.
    pub fn live_rows(
        &self,
        file: &LiveFile,
        columns: &[Column],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let only = (!file.deletes.is_empty()).then(|| self.live_mask(file)).transpose()?;
        self.rows(&file.data, columns, only)
    }

    /// A file from a Hive table leaves its partition's columns out.
    fn constant(&self, entry: &Entry, column: &Column) -> Option<String> {
        let fields = self.metadata.partition_spec_by_id(entry.spec_id)?.fields().iter();
        let (_, value) = fields
            .zip(entry.file.partition().iter())
            .find(|(field, _)| field.transform == Transform::Identity && field.source_id == field_id(column))?;
        let ty = &self.metadata.current_schema().field_by_id(field_id(column))?.field_type;
        Some(Transform::Identity.to_human_string(ty, Some(value?)))
    }

    /// For each of a file's rows, whether no delete file has taken it.
    pub fn live_mask(&self, file: &LiveFile) -> Result<BooleanBuffer> {
        let mut live = BooleanBufferBuilder::new(file.rows());
        live.append_n(file.rows(), true);
        for deletes in &file.deletes {
            let mut delete = |row: usize| (row < file.rows()).then(|| live.set_bit(row, false));
            if deletes.file.content_type() == DataContentType::EqualityDeletes {
                self.equal_rows(file, deletes)?.into_iter().for_each(|row| _ = delete(row));
                continue;
            }
            let columns = [Column::new("file_path", Type::String), Column::new("pos", Type::BigInt)];
            for batch in self.rows(deletes, &columns, None)? {
                let batch = batch?;
                let pairs = batch.column(0).as_string::<i32>().iter().zip(batch.column(1).as_primitive::<Int64Type>());
                let own = pairs.filter(|(path, _)| *path == Some(file.path())).filter_map(|(_, row)| row);
                own.for_each(|row| _ = delete(row as usize));
            }
        }
        Ok(live.finish())
    }

    fn equal_rows(&self, file: &LiveFile, deletes: &Entry) -> Result<Vec<usize>> {
        let column = |id: i32| self.columns.iter().find(|column| field_id(column) == id).cloned();
        let columns: Option<Schema> = deletes.file.equality_ids().into_iter().flatten().map(column).collect();
        let columns = columns.ok_or_else(|| {
            Error::Permanent(format!(
                "{} deletes by a nested or dropped column; compact the table with the engine that wrote it",
                deletes.file.file_path()
            ))
        })?;
        let hasher = KeyHasher::new(&columns)?;
        let mut deleted = foldhash::HashSet::default();
        for batch in self.rows(deletes, &columns, None)? {
            deleted.extend(hasher.hashes(batch?.columns())?);
        }
        let (mut equal, mut rows) = (Vec::new(), 0..);
        for batch in self.rows(&file.data, &columns, None)? {
            let hashes = hasher.hashes(batch?.columns())?.into_iter().zip(&mut rows);
            equal.extend(hashes.filter(|(hash, _)| deleted.contains(hash)).map(|(_, row)| row));
        }
        Ok(equal)
    }
}
