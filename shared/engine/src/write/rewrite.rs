//! Writes stored files again without some sources' rows, with wider columns, or joined into one.
//!
//! Column chunks that don't change are copied without being decoded.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, NullArray, RecordBatch};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::bloom_filter::Sbbf;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::Sink;
use super::chunk::summary_of;
use super::file::{FileLayout, PROVENANCE_FORMAT, PROVENANCE_KEY, ParquetFile, Provenance, stored_field};
use super::pages::encode_column;
use crate::schema::{Column, TIMESTAMP};
use crate::{Error, Result};

/// What a file's footer says.
pub struct StoredFile {
    pub columns: Vec<Column>,
    /// Absent from a file that Inlay didn't write.
    pub provenance: Option<Provenance>,
}

impl StoredFile {
    /// Reads a footer from the end of a file, or says how many bytes of the end it needs.
    pub fn from_tail(tail: &Bytes, file_size: u64) -> Result<std::result::Result<Self, u64>> {
        let mut reader = ParquetMetaDataReader::new();
        match reader.try_parse_sized(tail, file_size) {
            Err(parquet::errors::ParquetError::NeedMoreData(wanted)) => Ok(Err(wanted as u64)),
            parsed => Ok(Ok(Self::of(&parsed.and_then(|()| reader.finish())?)?)),
        }
    }

    pub(crate) fn read(file: &File) -> Result<Self> {
        Self::of(&ParquetMetaDataReader::new().parse_and_finish(file)?)
    }

    fn of(metadata: &ParquetMetaData) -> Result<Self> {
        let file = metadata.file_metadata();
        let schema = parquet::arrow::parquet_to_arrow_schema(file.schema_descr(), None)?;
        let entry = file.key_value_metadata().into_iter().flatten().find(|entry| entry.key == PROVENANCE_KEY);
        let provenance: Option<Provenance> = entry.and_then(|entry| serde_json::from_str(entry.value.as_deref()?).ok());
        if entry.is_some() && provenance.as_ref().is_none_or(|provenance| provenance.format > PROVENANCE_FORMAT) {
            return Err(Error::BadObject("its footer comes from a later release of Inlay; upgrade".into()));
        }
        Ok(Self { columns: schema.fields().iter().map(|field| Column::from_field(field)).collect(), provenance })
    }
}

fn metadata_of(file: &File) -> Result<ArrowReaderMetadata> {
    super::int96::read_as_micros(ArrowReaderMetadata::load(file, Default::default())?)
}

/// The rows of a Parquet file, with only the named columns if some are named.
pub fn read_rows(file: File, only: Option<&[&str]>) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    let metadata = metadata_of(&file)?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    let fields = builder.schema().fields().iter().enumerate();
    let wanted = fields.filter(|(_, field)| only.is_none_or(|only| only.contains(&field.name().as_str())));
    let mask = ProjectionMask::roots(builder.parquet_schema(), wanted.map(|(index, _)| index));
    Ok(builder.with_projection(mask).with_batch_size(8192).build()?.map(|batch| Ok(batch?)))
}

/// Writes the rows of `inputs` whose source is kept, as `columns` or else as they are. Returns the new file's size.
pub fn rewrite(
    inputs: impl IntoIterator<Item = std::io::Result<File>>,
    columns: Option<&[Column]>,
    keep_source: &dyn Fn(&str) -> bool,
    sink: Box<dyn Sink>,
) -> Result<(u64, Provenance)> {
    let mut output = Err(sink);
    for input in inputs {
        let input = input?;
        let metadata = metadata_of(&input)?;
        let stored = StoredFile::of(metadata.metadata())?;
        let provenance = stored.provenance.ok_or_else(|| Error::BadObject("Inlay didn't write it".into()))?;
        let mut file = match output {
            Ok(file) => file,
            Err(sink) => {
                let layout = FileLayout::new(columns.unwrap_or(&stored.columns).to_vec(), provenance.write.clone())?;
                ParquetFile::create(sink, Arc::new(layout), &provenance.batch)?
            }
        };
        let kept = provenance.runs.iter().map(|run| (keep_source(&run.source), run.rows as usize));
        let mut kept = kept.flat_map(|(keep, rows)| std::iter::repeat_n(keep, rows));
        for (index, group) in metadata.metadata().row_groups().iter().enumerate() {
            let keep: Vec<bool> = kept.by_ref().take(group.num_rows() as usize).collect();
            if keep.contains(&true) {
                copy_row_group(&input, &metadata, &stored.columns, index, keep.into(), &mut file)?;
            }
        }
        provenance.runs.iter().filter(|run| keep_source(&run.source)).for_each(|run| file.provenance.push(run.clone()));
        output = Ok(file);
    }
    output.map_err(|_| Error::BadObject("there is no file to write again".into()))?.finish()
}

fn copy_row_group(
    input: &File,
    metadata: &ArrowReaderMetadata,
    old_columns: &[Column],
    index: usize,
    keep: BooleanArray,
    output: &mut ParquetFile,
) -> Result<()> {
    let (layout, schema, rows) = (&output.layout, metadata.parquet_schema(), keep.true_count());
    let mut chunks_by_root = vec![Vec::new(); old_columns.len()];
    for (leaf, chunk) in metadata.metadata().row_group(index).columns().iter().enumerate() {
        chunks_by_root[schema.get_column_root_idx(leaf)].push(chunk);
    }
    let roots: foldhash::HashMap<&str, usize> =
        old_columns.iter().map(|column| column.name.as_str()).zip(0..).collect();
    let mut group = output.writer.next_row_group()?;
    for (column, field) in layout.stored.fields().iter().enumerate() {
        let arrays: Vec<ArrayRef> = match roots.get(field.name().as_str()) {
            None => vec![Arc::new(NullArray::new(rows))],
            Some(&root) if rows == keep.len() && stored_field(&old_columns[root], &TIMESTAMP) == **field => {
                for (chunk, leaf) in chunks_by_root[root].iter().zip(layout.leaves_of(column)) {
                    let bloom_filter = Sbbf::read_from_column_chunk(chunk, input)?;
                    group.append_column(
                        input,
                        ColumnCloseResult {
                            bloom_filter,
                            ..summary_of(super::iceberg::renumbered(chunk, leaf)?, rows as u64)
                        },
                    )?;
                }
                continue;
            }
            Some(&root) => ParquetRecordBatchReaderBuilder::new_with_metadata(input.try_clone()?, metadata.clone())
                .with_row_groups(vec![index])
                .with_projection(ProjectionMask::roots(schema, [root]))
                .with_row_selection(RowSelection::from_filters(std::slice::from_ref(&keep)))
                .with_batch_size(8192)
                .build()?
                .map(|batch| Ok(batch?.column(0).clone()))
                .collect::<Result<_>>()?,
        };
        for chunk in encode_column(&arrays, layout, column, &Default::default())? {
            group.append_column(&chunk.pages, chunk.summary)?;
        }
    }
    group.close()?;
    Ok(())
}
