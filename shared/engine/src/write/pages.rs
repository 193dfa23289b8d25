//! Encodes one column of a row group as compressed pages.

use std::ops::Range;
use std::rc::Rc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{ChunkWriter, EncodedChunk};
use super::compress::Compressors;
use super::file::FileLayout;
use super::levels::{Leaf, Levels, leaves};
use super::rle;
use super::snappy::Content;
use super::values::{self, Encoded};
use crate::Result;
use crate::cast::conform;
use crate::options::WriteOptions;
use crate::pool::Helpers;

/// A page ends at whichever of these it passes first.
const PAGE_BYTES: usize = 512 << 10;
const PAGE_ENTRIES: usize = 64 << 10;
/// Pages break only between slices of rows, so slices are kept well under a page.
const SLICE_ROWS: usize = 8 << 10;

/// Encodes the arrays, in order, as top-level column `column` of the layout.
pub(super) fn encode_column(
    arrays: &[ArrayRef],
    layout: &FileLayout,
    column: usize,
    helpers: &Helpers,
) -> Result<Vec<EncodedChunk>> {
    let descriptors = layout.leaves_of(column);
    let mut parts: Vec<Vec<Leaf>> = descriptors.iter().map(|_| Vec::new()).collect();
    for array in arrays {
        let array = conform(array, layout.stored.field(column).data_type())?;
        let slice_rows = slice_rows(&array);
        for start in (0..array.len()).step_by(slice_rows) {
            let slice = array.slice(start, slice_rows.min(array.len() - start));
            leaves(&slice)?.into_iter().zip(&mut parts).for_each(|(leaf, parts)| parts.push(leaf));
        }
    }
    let rows = arrays.iter().map(|array| array.len() as u64).sum();
    let compressor = Compressors::new(layout.options.compression, helpers.clone());
    parts
        .iter()
        .zip(descriptors)
        .map(|(parts, leaf)| encode_leaf(parts, leaf, rows, &layout.options, &compressor))
        .collect()
}

fn slice_rows(array: &ArrayRef) -> usize {
    (PAGE_BYTES * array.len() / plain_size(array).max(1)).clamp(1, SLICE_ROWS)
}

/// Roughly.
fn plain_size(array: &ArrayRef) -> usize {
    let spanned = |offsets: &[i32]| (offsets[offsets.len() - 1] - offsets[0]) as usize;
    let share = |offsets: &[i32], values: &ArrayRef| plain_size(values) * spanned(offsets) / values.len().max(1);
    match array.data_type() {
        DataType::Utf8 => 4 * array.len() + spanned(array.as_string::<i32>().value_offsets()),
        DataType::Binary => 4 * array.len() + spanned(array.as_binary::<i32>().value_offsets()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(plain_size).max().unwrap_or(0),
        DataType::List(_) => share(array.as_list::<i32>().value_offsets(), array.as_list::<i32>().values()),
        DataType::Map(..) => share(array.as_map().value_offsets(), array.as_map().values()),
        other => other.primitive_width().unwrap_or(1) * array.len(),
    }
}

fn encode_leaf(
    parts: &[Leaf],
    leaf: &ColumnDescPtr,
    rows: u64,
    options: &WriteOptions,
    compressor: &Compressors,
) -> Result<EncodedChunk> {
    let entries: usize = parts.iter().map(|part| part.levels.entries).sum();
    let nulls = entries - parts.iter().map(|part| part.values.len()).sum::<usize>();
    let arrays = parts.iter().map(|part| part.values.clone()).collect();
    let (encoded, statistics) = values::encode(arrays, leaf, nulls as u64, options.timestamps)?;
    let is_plain = matches!(encoded, Encoded::Plain(_));
    let room = if is_plain { parts.iter().map(|part| plain_size(&part.values)).sum() } else { 2 * entries };
    let mut writer = ChunkWriter::new(room + 1024);
    let has_long_numbers = matches!(leaf.physical_type(), Physical::INT64 | Physical::DOUBLE);
    let values = if has_long_numbers { Content::EightByteNumbers } else { Content::Other };
    if let Encoded::Indexed { page, entries, .. } = &encoded {
        writer.dictionary(compressor.compress_one(page, values)?, *entries)?;
    }
    let mut values_done = 0;
    for ranges in page_ranges(parts, is_plain).chunks(compressor.at_once()) {
        let pages = compressor.compress(ranges, if is_plain { values } else { Content::Other }, |range, body| {
            let page = &parts[range.clone()];
            write_levels(page, |levels| &levels.repetition, leaf.max_rep_level() as u8, body);
            write_levels(page, |levels| &levels.definition, leaf.max_def_level() as u8, body);
            match &encoded {
                Encoded::Plain(write) => write(range.clone(), body),
                Encoded::Indexed { entries, indices, .. } => {
                    let count: usize = page.iter().map(|part| part.values.len()).sum();
                    let indices = &indices[values_done..values_done + count];
                    // Indices are given out in order, so early pages need fewer bits.
                    let largest =
                        if *entries > 256 { indices.iter().copied().max().unwrap_or(0) as usize } else { entries - 1 };
                    let width = rle::bit_width(largest).max(1);
                    body.push(width as u8);
                    rle::encode(indices, width, body);
                    values_done += count;
                }
            }
        })?;
        for (range, page) in ranges.iter().zip(pages) {
            writer.data(page, parts[range.clone()].iter().map(|part| part.levels.entries).sum())?;
        }
    }
    let mut chunk = writer.finish(leaf.clone(), compressor.codec(), statistics, rows)?;
    chunk.summary.bloom_filter =
        super::bloom::filter(&options.bloom_filters, leaf, &encoded, (parts.len(), entries - nulls))?;
    Ok(chunk)
}

fn page_ranges(parts: &[Leaf], is_plain: bool) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let (mut start, mut entries, mut bytes) = (0, 0, 0);
    for (index, part) in parts.iter().enumerate() {
        entries += part.levels.entries;
        bytes += if is_plain { plain_size(&part.values) } else { 0 };
        if entries >= PAGE_ENTRIES || bytes >= PAGE_BYTES || index + 1 == parts.len() {
            ranges.push(start..index + 1);
            (start, entries, bytes) = (index + 1, 0, 0);
        }
    }
    ranges
}

/// A part without levels has `deepest` for every entry.
fn write_levels(page: &[Leaf], kind: fn(&Levels) -> &Option<Rc<[u8]>>, deepest: u8, out: &mut Vec<u8>) {
    if deepest == 0 {
        return;
    }
    let (start, width) = (out.len() + 4, rle::bit_width(deepest.into()));
    out.resize(start, 0);
    if page.iter().all(|part| kind(&part.levels).is_none()) {
        rle::write_run(deepest.into(), page.iter().map(|part| part.levels.entries).sum(), width, out);
    } else {
        let mut joined = Vec::new();
        for part in page {
            match kind(&part.levels) {
                Some(levels) => joined.extend_from_slice(levels),
                None => joined.resize(joined.len() + part.levels.entries, deepest),
            }
        }
        rle::encode(&joined, width, out);
    }
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}
