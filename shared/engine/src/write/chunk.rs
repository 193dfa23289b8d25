//! Frames compressed pages as a column chunk, ready to be appended to a file.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::compress::Compressed;
use crate::Result;

/// The pages of one leaf.
pub(super) struct EncodedChunk {
    pub pages: Bytes,
    pub summary: ColumnCloseResult,
}

pub(super) struct ChunkWriter {
    sink: TrackedWrite<Vec<u8>>,
    encoding: Encoding,
    data_offset: usize,
    entries: usize,
    plain_size: usize,
}

impl ChunkWriter {
    /// `room` that is never written to costs nothing, while growing would copy every page.
    pub fn new(room: usize) -> Self {
        let sink = TrackedWrite::new(Vec::with_capacity(room));
        Self { sink, encoding: Encoding::PLAIN, data_offset: 0, entries: 0, plain_size: 0 }
    }

    /// Comes first, and makes the data pages indices.
    pub fn dictionary(&mut self, (buf, length): Compressed, entries: usize) -> Result<()> {
        let page =
            Page::DictionaryPage { buf, num_values: entries as u32, encoding: Encoding::PLAIN, is_sorted: false };
        self.write(page, length)?;
        (self.encoding, self.data_offset) = (Encoding::RLE_DICTIONARY, self.sink.bytes_written());
        Ok(())
    }

    pub fn data(&mut self, (buf, length): Compressed, entries: usize) -> Result<()> {
        self.entries += entries;
        let page = Page::DataPage {
            buf,
            num_values: entries as u32,
            encoding: self.encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.write(page, length)
    }

    fn write(&mut self, page: Page, length: usize) -> Result<()> {
        let written = SerializedPageWriter::new(&mut self.sink).write_page(CompressedPage::new(page, length))?;
        self.plain_size += written.uncompressed_size;
        Ok(())
    }

    pub fn finish(
        self,
        leaf: ColumnDescPtr,
        codec: Compression,
        statistics: Statistics,
        rows: u64,
    ) -> Result<EncodedChunk> {
        let pages = Bytes::from(self.sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(leaf)
            .set_compression(codec)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, self.encoding])
            .set_num_values(self.entries as i64)
            .set_total_compressed_size(pages.len() as i64)
            .set_total_uncompressed_size(self.plain_size as i64)
            .set_dictionary_page_offset((self.data_offset > 0).then_some(0))
            .set_data_page_offset(self.data_offset as i64)
            .set_statistics(statistics)
            .build()?;
        Ok(EncodedChunk { pages, summary: summary_of(metadata, rows) })
    }
}

pub(super) fn summary_of(metadata: ColumnChunkMetaData, rows: u64) -> ColumnCloseResult {
    let bytes_written = metadata.compressed_size() as u64;
    ColumnCloseResult {
        bytes_written,
        rows_written: rows,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    }
}
