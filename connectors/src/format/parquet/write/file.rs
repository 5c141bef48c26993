//! Lays row groups end to end, and closes the file with their metadata.

use std::io::Write;
use std::mem;

use parquet::errors::Result;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescPtr;

use super::pages::Chunk;
use crate::format::Output;
use crate::format::metadata::inherited;

const MAGIC: &[u8] = b"PAR1";
const CREATED_BY: &str = concat!("thalweg version ", env!("CARGO_PKG_VERSION"), " (build release)");

/// The crate's own file writer would copy every chunk through a buffer of 8 KiB.
pub struct File {
    out: Output,
    position: i64,
    schema: SchemaDescPtr,
    /// Of the row group that is being written.
    chunks: Vec<ColumnChunkMetaData>,
    groups: Vec<RowGroupMetaData>,
    entries: Option<Vec<KeyValue>>,
}

impl File {
    pub fn new(mut out: Output, schema: SchemaDescPtr) -> Result<Self> {
        out.write_all(MAGIC)?;
        Ok(Self { out, position: MAGIC.len() as i64, schema, chunks: Vec::new(), groups: Vec::new(), entries: None })
    }

    /// Takes over the key-value metadata of the file that this one continues.
    pub fn inherit(&mut self, old: &FileMetaData) {
        let entry = |KeyValue { key, value }: &KeyValue| {
            let kept = inherited(key, value.as_deref().unwrap_or_default())?;
            Some(KeyValue { key: key.clone(), value: value.as_ref().map(|_| kept) })
        };
        self.entries = old.key_value_metadata().map(|entries| entries.iter().filter_map(entry).collect());
    }

    pub fn add_chunk(&mut self, Chunk { bytes, metadata }: Chunk) -> Result<()> {
        self.out.write_all(&bytes)?;
        let moved = self.position - metadata.byte_range().0 as i64;
        let (dictionary, data) = (metadata.dictionary_page_offset(), metadata.data_page_offset());
        let metadata = metadata
            .into_builder()
            .set_dictionary_page_offset(dictionary.map(|offset| offset + moved))
            .set_data_page_offset(data.saturating_add(moved))
            .set_index_page_offset(None)
            .set_bloom_filter_offset(None)
            .set_bloom_filter_length(None)
            .set_column_index_offset(None)
            .set_column_index_length(None)
            .set_offset_index_offset(None)
            .set_offset_index_length(None);
        self.chunks.push(metadata.build()?);
        self.position += bytes.len() as i64;
        Ok(())
    }

    pub fn end_group(&mut self, rows: usize) -> Result<()> {
        let compressed: i64 = self.chunks.iter().map(ColumnChunkMetaData::compressed_size).sum();
        let uncompressed = self.chunks.iter().map(ColumnChunkMetaData::uncompressed_size).fold(0, i64::saturating_add);
        let group = RowGroupMetaData::builder(self.schema.clone())
            .set_num_rows(rows as i64)
            .set_file_offset(self.position - compressed)
            .set_total_byte_size(uncompressed)
            .set_column_metadata(mem::take(&mut self.chunks));
        self.groups.push(group.build()?);
        Ok(())
    }

    pub fn close(&mut self) -> Result<()> {
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let file = FileMetaData::new(2, rows, Some(CREATED_BY.into()), self.entries.take(), self.schema.clone(), None);
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, mem::take(&mut self.groups))).finish()?;
        self.out.write_all(&footer)?;
        Ok(self.out.flush()?)
    }
}
