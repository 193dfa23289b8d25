//! The batches of a Parquet file that anybody may have written, with the types that it gives them.
//!
//! Only the footer and the wanted column chunks are fetched. They wait on disk, one row group at a time.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Compression, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::ChunkReader;

use super::guard::{damaged, decoding};
use crate::read::MOST_CELLS;
use crate::schema::TIMESTAMP;
use crate::{Error, Result};

/// A file up to this size is fetched whole, and no gap below it is worth a request of its own.
const SMALL: u64 = 1 << 20;
const USUAL_FOOTER: u64 = 64 << 10;
const BATCH_BYTES: u64 = 1 << 20;
const MOST_BATCH_ROWS: usize = 8192;

/// Streams a range of one version of an object.
pub type Fetch<'a> = Box<dyn FnMut(Range<u64>) -> io::Result<Box<dyn Read + Send>> + 'a>;

pub(super) struct ParquetFile<'a> {
    fetch: Fetch<'a>,
    size: u64,
    whole: Option<Bytes>,
    metadata: ArrowReaderMetadata,
    /// For each top-level column.
    is_wanted: Vec<bool>,
    groups: Range<usize>,
    /// The current row group, and the rows that it still owes.
    batches: Option<(ParquetRecordBatchReader, i64)>,
    pub has_int96: bool,
}

impl<'a> ParquetFile<'a> {
    pub fn open(mut fetch: Fetch<'a>, size: u64, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (footer, tail) = read_footer(&mut fetch, size)?;
        let footer = Arc::new(footer);
        // Without the writer's own Arrow schema, each Parquet type has one Arrow type.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let mut metadata = decoding(|| ArrowReaderMetadata::try_new(footer.clone(), options.clone()))?;
        let leaves = footer.file_metadata().schema_descr().columns().iter();
        let mut is_int96 = leaves.map(|leaf| leaf.physical_type() == PhysicalType::INT96);
        let has_int96 = is_int96.clone().any(|is_int96| is_int96);
        if has_int96 {
            let fields = metadata.schema().fields().iter().map(|field| int96_as_micros(field, &mut is_int96));
            let options = options.with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
            metadata = decoding(|| ArrowReaderMetadata::try_new(footer.clone(), options))?;
        }
        Ok(Self {
            fetch,
            size,
            whole: (tail.len() as u64 == size).then_some(tail),
            is_wanted: metadata.schema().fields().iter().map(|field| is_wanted(field.name())).collect(),
            groups: 0..footer.num_row_groups(),
            metadata,
            batches: None,
            has_int96,
        })
    }

    /// The columns that aren't wanted are all null.
    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some((batches, owed)) = &mut self.batches {
                match decoding(|| batches.next().transpose())? {
                    Some(batch) if batch.num_rows() as i64 <= *owed => {
                        *owed -= batch.num_rows() as i64;
                        return self.with_every_column(&batch).map(Some);
                    }
                    None if *owed == 0 => self.batches = None,
                    _ => return Err(damaged()),
                }
            }
            let Some(group) = self.groups.next() else { return Ok(None) };
            self.batches = Some((self.open_group(group)?, self.metadata.metadata().row_group(group).num_rows()));
        }
    }

    fn with_every_column(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut read = batch.columns().iter().cloned();
        let column = |(field, is_wanted): (&FieldRef, &bool)| {
            let array = is_wanted.then(|| read.next()).flatten();
            let array: ArrayRef = array.unwrap_or_else(|| Arc::new(NullArray::new(batch.num_rows())));
            (Field::new(field.name(), array.data_type().clone(), true), array)
        };
        let (fields, arrays): (Vec<_>, _) =
            self.metadata.schema().fields().iter().zip(&self.is_wanted).map(column).unzip();
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        decoding(|| RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options))
    }

    fn open_group(&mut self, index: usize) -> Result<ParquetRecordBatchReader> {
        let schema = self.metadata.parquet_schema();
        let group = self.metadata.metadata().row_group(index);
        let roots = self.is_wanted.iter().enumerate().filter(|(_, is_wanted)| **is_wanted).map(|(root, _)| root);
        let mask = decoding(|| Ok::<_, ()>(ProjectionMask::roots(schema, roots)))?;
        let (mut ranges, mut bytes) = (Vec::new(), 0u64);
        for (_, chunk) in group.columns().iter().enumerate().filter(|(leaf, _)| mask.leaf_included(*leaf)) {
            check_codec(chunk.compression())?;
            let (start, length) = decoding(|| Ok::<_, ()>(chunk.byte_range()))?;
            ranges.push(start..start.checked_add(length).filter(|end| *end <= self.size).ok_or_else(damaged)?);
            bytes = bytes.saturating_add(chunk.uncompressed_size() as u64);
        }
        let rows = u64::try_from(group.num_rows()).map_err(|_| damaged())?;
        let batch_rows = (BATCH_BYTES / (bytes / rows.max(1)).max(1)) as usize;
        let batch_rows = batch_rows.min(MOST_CELLS / schema.num_columns().max(1)).clamp(1, MOST_BATCH_ROWS);
        match self.whole.clone() {
            Some(whole) => self.decoder(whole, index, mask, batch_rows),
            None => self.spool(ranges).and_then(|file| self.decoder(file, index, mask, batch_rows)),
        }
    }

    fn decoder(
        &self,
        contents: impl ChunkReader + 'static,
        group: usize,
        mask: ProjectionMask,
        batch_rows: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(contents, self.metadata.clone());
        decoding(|| builder.with_row_groups(vec![group]).with_projection(mask).with_batch_size(batch_rows).build())
    }

    /// A sparse file with these ranges in their own places.
    fn spool(&mut self, mut ranges: Vec<Range<u64>>) -> Result<File> {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let is_near = next.start < kept.end + SMALL;
            kept.end = if is_near { kept.end.max(next.end) } else { kept.end };
            is_near
        });
        let mut file = tempfile::tempfile()?;
        for range in ranges {
            file.seek(SeekFrom::Start(range.start))?;
            let stream = (self.fetch)(range).map_err(Error::Source)?;
            io::copy(&mut BufReader::with_capacity(SMALL as usize, stream), &mut file).map_err(Error::Source)?;
        }
        Ok(file)
    }
}

/// Also returns the end of the file, as far as it was fetched.
fn read_footer(fetch: &mut Fetch, size: u64) -> Result<(ParquetMetaData, Bytes)> {
    let mut length = if size <= SMALL { size } else { USUAL_FOOTER };
    loop {
        let mut tail = Vec::new();
        fetch(size - length..size).and_then(|mut stream| stream.read_to_end(&mut tail)).map_err(Error::Source)?;
        if tail.ends_with(b"PARE") {
            return Err(Error::BadObject("it is encrypted Parquet; write it again without encryption".into()));
        }
        let (tail, mut reader) = (Bytes::from(tail), ParquetMetaDataReader::new());
        let wanted = decoding(|| match reader.try_parse_sized(&tail, size) {
            Err(ParquetError::NeedMoreData(wanted)) => Ok(Some(wanted as u64)),
            parsed => parsed.map(|()| None),
        })?;
        match wanted {
            None => return Ok((decoding(|| reader.finish())?, tail)),
            Some(wanted) if wanted > length && wanted <= size => length = wanted,
            Some(_) => return Err(damaged()),
        }
    }
}

fn check_codec(codec: Compression) -> Result<()> {
    match codec {
        Compression::UNCOMPRESSED | Compression::SNAPPY | Compression::GZIP(_) | Compression::ZSTD(_) => Ok(()),
        _ => Err(Error::BadObject(
            "it is Parquet compressed with LZ4, LZO or Brotli; write it again with Snappy, gzip or zstd".into(),
        )),
    }
}

/// As nanoseconds, Spark's and Hive's timestamps would wrap round past 2262, and 9999-12-31 is a common date.
fn int96_as_micros(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(members) => {
            DataType::Struct(members.iter().map(|member| int96_as_micros(member, is_int96)).collect())
        }
        DataType::List(element) => DataType::List(int96_as_micros(element, is_int96)),
        DataType::Map(entries, sorted) => DataType::Map(int96_as_micros(entries, is_int96), *sorted),
        _ if is_int96.next() == Some(true) => TIMESTAMP,
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}
