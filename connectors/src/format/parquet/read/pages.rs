//! The pages of one column chunk, decompressed.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;

use super::checksum::Checked;
use super::snappy;

/// Some writers put a whole chunk in one page, which each unit of a row group would decompress anew.
pub struct Shared {
    unit_rows: usize,
    /// The latest data page that is longer than a unit, and the dictionary. Each has its number.
    pages: [Mutex<Option<(usize, Page)>>; 2],
}

impl Shared {
    pub fn new(unit_rows: usize) -> Self {
        Self { unit_rows, pages: Default::default() }
    }
}

pub struct Pages<R: ChunkReader> {
    stored: SerializedPageReader<Checked<R>>,
    /// Whether `stored` leaves the pages compressed.
    is_snappy: bool,
    /// Of the next page.
    number: usize,
    shared: Option<Arc<Shared>>,
}

impl<R: ChunkReader> Pages<R> {
    pub fn new(bytes: Arc<R>, chunk: &ColumnChunkMetaData, rows: usize, shared: Option<Arc<Shared>>) -> Result<Self> {
        let is_snappy = chunk.compression() == Compression::SNAPPY;
        let codec = if is_snappy { Compression::UNCOMPRESSED } else { chunk.compression() };
        let chunk = chunk.clone().into_builder().set_compression(codec).build()?;
        let stored = SerializedPageReader::new(Arc::new(Checked::new(bytes)), &chunk, rows, None)?;
        Ok(Self { stored, is_snappy, number: 0, shared })
    }

    fn read(&mut self) -> Result<Option<Page>> {
        let mut page = self.stored.get_next_page()?;
        self.number += 1;
        match page.as_mut().filter(|_| self.is_snappy) {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => decompress(buf, 0)?,
            Some(Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, is_compressed: true, .. }) => {
                decompress(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
            Some(Page::DataPageV2 { .. }) | None => {}
        }
        Ok(page)
    }
}

/// The first `plain_bytes` are not compressed.
fn decompress(page: &mut Bytes, plain_bytes: usize) -> Result<()> {
    let all = page.split_at_checked(plain_bytes).and_then(|(plain, packed)| snappy::decompress(plain, packed));
    *page = all.ok_or_else(|| ParquetError::General("a page cannot be decompressed".into()))?.into();
    Ok(())
}

impl<R: ChunkReader> PageReader for Pages<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(shared) = self.shared.clone() else { return self.read() };
        let is_shared = |next: &PageMetadata| next.is_dict || next.num_levels > Some(shared.unit_rows);
        let Some(next) = self.peek_next_page()?.filter(is_shared) else { return self.read() };
        let (mut latest, number) = (shared.pages[usize::from(next.is_dict)].lock(), self.number);
        if latest.as_ref().is_some_and(|(known, _)| *known == number) {
            self.skip_next_page()?;
        } else {
            *latest = self.read()?.map(|page| (number, page));
        }
        Ok(latest.as_ref().map(|(_, page)| page.clone()))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.number += 1;
        self.stored.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.stored.at_record_boundary()
    }
}

impl<R: ChunkReader> Iterator for Pages<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
