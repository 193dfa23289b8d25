//! What an Iceberg table's files have and others lack: field ids, and a column that says where each row came from.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{ChunkWriter, EncodedChunk};
use super::compress::Compressors;
use super::file::{FileLayout, Run};
use super::rle;
use super::snappy::Content;
use crate::Result;
use crate::schema::{Column, SOURCE_COLUMN, Type};

/// The field of a column, with the column's ids if it has any.
pub(super) fn with_ids(field: &Field, column: &Column) -> Field {
    let Some(id) = column.id else { return field.clone() };
    let numbered = |field: Field, id: i32| {
        field.with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())]))
    };
    let data_type = match (field.data_type(), column.children()) {
        (DataType::Struct(fields), members) => {
            DataType::Struct(fields.iter().zip(members).map(|(field, member)| with_ids(field, member)).collect())
        }
        (DataType::List(field), [element]) => DataType::List(Arc::new(with_ids(field, element))),
        (DataType::Map(entries, _), [value]) => {
            let DataType::Struct(pair) = entries.data_type() else { unreachable!("a map holds pairs") };
            let pair = vec![numbered(Field::clone(&pair[0]), id.key), with_ids(&pair[1], value)];
            DataType::Map(Arc::new(Field::clone(entries).with_data_type(DataType::Struct(pair.into()))), false)
        }
        (other, _) => other.clone(),
    };
    numbered(Field::new(field.name(), data_type, field.is_nullable() && !id.is_required), id.own)
}

/// A chunk's summary as that of `leaf`, whose field id may be another.
pub(super) fn renumbered(chunk: &ColumnChunkMetaData, leaf: &ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    let builder = ColumnChunkMetaData::builder(leaf.clone())
        .set_compression(chunk.compression())
        .set_encodings(chunk.encodings().collect())
        .set_num_values(chunk.num_values())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_dictionary_page_offset(chunk.dictionary_page_offset())
        .set_data_page_offset(chunk.data_page_offset());
    Ok(chunk.statistics().cloned().into_iter().fold(builder, |builder, own| builder.set_statistics(own)).build()?)
}

/// If the last column is the source column and was left empty, encodes it from the runs, at no cost for each row.
pub(super) fn fill_sources(chunks: &mut [EncodedChunk], layout: &FileLayout, batch: &str, runs: &[Run]) -> Result<()> {
    let is_left_empty = |last: &Column| last.id.is_some() && last.name == SOURCE_COLUMN && last.ty != Type::String;
    let Some(chunk) = chunks.last_mut().filter(|_| layout.columns.last().is_some_and(is_left_empty)) else {
        return Ok(());
    };
    let rows: u64 = runs.iter().map(|run| run.rows).sum();
    let width = rle::bit_width(runs.len().saturating_sub(1)).max(1);
    let (mut dictionary, mut levels) = (Vec::new(), Vec::new());
    rle::write_run(1, rows as usize, 1, &mut levels);
    let mut data = [&(levels.len() as u32).to_le_bytes(), &levels[..], &[width as u8]].concat();
    for (run, index) in runs.iter().zip(0..) {
        let value = format!("{batch} {}", run.source);
        dictionary.extend((value.len() as u32).to_le_bytes().into_iter().chain(value.bytes()));
        rle::write_run(index, run.rows as usize, width, &mut data);
    }

    let compressor = Compressors::new(layout.options.compression, Default::default());
    let mut writer = ChunkWriter::new(0);
    writer.dictionary(compressor.compress_one(&dictionary, Content::Other)?, runs.len())?;
    writer.data(compressor.compress_one(&data, Content::Other)?, rows as usize)?;
    // `!` is the character after a space.
    let [least, most] = [batch.to_owned(), format!("{batch}!")].map(|bound| Some(bound.into_bytes().into()));
    let bounds = ValueStatistics::new(least, most, None, Some(0), false);
    let statistics = Statistics::ByteArray(bounds.with_min_is_exact(false).with_max_is_exact(false));
    *chunk = writer.finish(chunk.summary.metadata.column_descr_ptr(), compressor.codec(), statistics, rows)?;
    Ok(())
}
