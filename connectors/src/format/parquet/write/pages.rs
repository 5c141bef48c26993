//! Compresses the pages of one column chunk and puts their headers before them.

use std::io::Write;
use std::mem;

use arrow::buffer::NullBuffer;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::bits;
use super::nesting::Levels;
use super::snappy::Snappy;

/// The most rows in a page.
pub const PAGE_ROWS: usize = 32 * 1024;

/// From this size on, a page of text is worth setting up the faster compressor.
const LONG_TEXT_BYTES: usize = 32 * 1024;

/// An encoded column chunk and its description, whose offsets are right only relative to each other.
pub struct Chunk {
    pub bytes: Bytes,
    pub metadata: ColumnChunkMetaData,
}

/// The compressor and buffers that all columns of a lane share.
pub struct Compressor {
    codec: Compression,
    snappy: snap::raw::Encoder,
    text_snappy: Option<Snappy>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    plain: Vec<u8>,
    packed: Vec<u8>,
}

impl Compressor {
    pub fn new(codec: Compression) -> Self {
        Self {
            codec,
            snappy: snap::raw::Encoder::new(),
            text_snappy: None,
            zstd: None,
            plain: Vec::new(),
            packed: Vec::new(),
        }
    }

    /// Moves `plain` to `packed`.
    fn compress(&mut self, is_text: bool) -> Result<()> {
        self.packed.clear();
        match self.codec {
            Compression::SNAPPY if is_text && self.plain.len() >= LONG_TEXT_BYTES => {
                self.text_snappy.get_or_insert_default().compress(&mut self.plain, &mut self.packed);
            }
            Compression::SNAPPY => {
                self.packed.resize(snap::raw::max_compress_len(self.plain.len()), 0);
                let length = self.snappy.compress(&self.plain, &mut self.packed)?;
                self.packed.truncate(length);
            }
            Compression::ZSTD(level) => {
                let zstd = match &mut self.zstd {
                    Some(zstd) => zstd,
                    unset => unset.insert(zstd::bulk::Compressor::new(level.compression_level())?),
                };
                self.packed.reserve(zstd::zstd_safe::compress_bound(self.plain.len()));
                zstd.compress_to_buffer(&self.plain, &mut self.packed)?;
            }
            Compression::GZIP(level) => {
                let level = flate2::Compression::new(level.compression_level());
                let mut gzip = flate2::write::GzEncoder::new(&mut self.packed, level);
                gzip.write_all(&self.plain)?;
                gzip.finish()?;
            }
            _ => mem::swap(&mut self.plain, &mut self.packed),
        }
        self.plain.clear();
        Ok(())
    }
}

/// The rows of one data page.
pub struct PageRows {
    pub rows: usize,
    pub nulls: Option<NullBuffer>,
}

impl PageRows {
    /// How many are not NULL.
    pub fn values(&self) -> usize {
        self.rows - self.nulls.as_ref().map_or(0, NullBuffer::null_count)
    }
}

/// The pages of a chunk so far.
pub struct Pages {
    column: ColumnDescPtr,
    /// Of all the chunk's slots, if the column is nested. A page's rows are then slots.
    levels: Levels,
    bytes: Vec<u8>,
    dictionary_bytes: usize,
    uncompressed_bytes: usize,
    rows: usize,
    nulls: usize,
    encodings: Vec<Encoding>,
}

impl Pages {
    pub fn new(column: ColumnDescPtr) -> Self {
        let (levels, bytes, encodings) = (Levels::default(), Vec::new(), vec![Encoding::RLE]);
        Self { column, levels, bytes, dictionary_bytes: 0, uncompressed_bytes: 0, rows: 0, nulls: 0, encodings }
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + 2 * size_of_val(self.levels.definition.as_slice())
    }

    /// For the slots that are written next.
    pub fn add_levels(&mut self, levels: Levels) {
        self.levels.repetition.extend(levels.repetition);
        self.levels.definition.extend(levels.definition);
    }

    pub fn nulls(&self) -> u64 {
        self.nulls as u64
    }

    /// Adds the dictionary, which `encode` writes plainly, and then all the pages that refer to it.
    pub fn dictionary(
        &mut self,
        compressor: &mut Compressor,
        entries: usize,
        encode: impl FnOnce(&mut Vec<u8>),
        pages: &[PageRows],
        mut ids: &[u16],
    ) -> Result<()> {
        encode(&mut compressor.plain);
        let (num_values, encoding) = (entries as u32, Encoding::PLAIN);
        self.push(compressor, |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false })?;
        self.dictionary_bytes = self.bytes.len();
        for page in pages {
            let ids = ids.split_off(..page.values()).unwrap_or_default();
            self.data(compressor, page, Encoding::RLE_DICTIONARY, |out| bits::dictionary_ids(ids, entries, out))?;
        }
        Ok(())
    }

    /// Adds a page whose values `encode` appends.
    pub fn data(
        &mut self,
        compressor: &mut Compressor,
        page: &PageRows,
        encoding: Encoding,
        encode: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        if !self.levels.definition.is_empty() {
            let slots = self.rows..self.rows + page.rows;
            bits::nested_levels(
                &self.levels.repetition[slots.clone()],
                self.column.max_rep_level(),
                &mut compressor.plain,
            );
            bits::nested_levels(&self.levels.definition[slots], self.column.max_def_level(), &mut compressor.plain);
        } else if self.column.max_def_level() > 0 {
            bits::levels(page.rows, page.nulls.as_ref().map(NullBuffer::inner), &mut compressor.plain);
        }
        encode(&mut compressor.plain);
        self.rows += page.rows;
        self.nulls += page.rows - page.values();
        self.push(compressor, |buf| Page::DataPage {
            buf,
            num_values: page.rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    fn push(&mut self, compressor: &mut Compressor, page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let plain_bytes = compressor.plain.len();
        compressor
            .compress(matches!(self.column.physical_type(), Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY))?;
        let body = Bytes::from(mem::take(&mut compressor.packed));
        let page = page(body.clone());
        if !self.encodings.contains(&page.encoding()) {
            self.encodings.push(page.encoding());
        }
        let mut sink = TrackedWrite::new(&mut self.bytes);
        let written = SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, plain_bytes))?;
        sink.flush()?;
        self.uncompressed_bytes += written.uncompressed_size;
        compressor.packed = body.into();
        Ok(())
    }

    /// Ends the chunk, and starts the next.
    pub fn finish(&mut self, compressor: &Compressor, statistics: Statistics) -> Result<Chunk> {
        let done = mem::replace(self, Self::new(self.column.clone()));
        let metadata = ColumnChunkMetaData::builder(done.column)
            .set_compression(compressor.codec)
            .set_encodings(done.encodings)
            .set_num_values(done.rows as i64)
            .set_total_compressed_size(done.bytes.len() as i64)
            .set_total_uncompressed_size(done.uncompressed_bytes as i64)
            .set_dictionary_page_offset((done.dictionary_bytes > 0).then_some(0))
            .set_data_page_offset(done.dictionary_bytes as i64)
            .set_statistics(statistics)
            .build()?;
        Ok(Chunk { bytes: done.bytes.into(), metadata })
    }
}
