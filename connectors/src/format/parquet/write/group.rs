//! Builds row groups.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};

use super::numbers::Numbers;
use super::pages::{Chunk, Compressor};
use super::text::Text;

pub struct RowGroup {
    pub rows: usize,
    /// One for each leaf column.
    pub chunks: Vec<Chunk>,
}

pub struct GroupBuilder {
    columns: Vec<ColumnEncoder>,
    compressor: Compressor,
    rows: usize,
}

enum ColumnEncoder {
    Numbers(Numbers),
    Text(Box<Text>),
    General(General),
}

impl GroupBuilder {
    pub fn new(fields: &Schema, schema: &SchemaDescriptor, codec: Compression) -> Self {
        let mut leaves = (0..schema.num_columns()).peekable();
        let nodes = schema.root_schema().get_fields().iter().zip(fields.fields()).enumerate();
        let columns = nodes.map(|(root, (node, field))| {
            while leaves.next_if(|&leaf| schema.get_column_root_idx(leaf) < root).is_some() {}
            let leaf = leaves.peek().filter(|_| node.is_primitive()).map(|&leaf| schema.column(leaf));
            match leaf.map(|leaf| (leaf.physical_type(), leaf)) {
                None | Some((Physical::FIXED_LEN_BYTE_ARRAY, _)) => {
                    ColumnEncoder::General(General::new(field, node.clone(), codec))
                }
                Some((Physical::BYTE_ARRAY, leaf)) => ColumnEncoder::Text(Box::new(Text::new(leaf))),
                Some((_, leaf)) => ColumnEncoder::Numbers(Numbers::new(leaf)),
            }
        });
        Self { columns: columns.collect(), compressor: Compressor::new(codec), rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// About how much memory the rows so far take.
    pub fn size(&self) -> usize {
        let size = |column: &ColumnEncoder| match column {
            ColumnEncoder::Numbers(numbers) => numbers.size(),
            ColumnEncoder::Text(text) => text.size(),
            ColumnEncoder::General(general) => general.writer.as_ref().map_or(0, |writer| writer.memory_size()),
        };
        self.columns.iter().map(size).sum()
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for (column, array) in self.columns.iter_mut().zip(batch.columns()) {
            match column {
                ColumnEncoder::Numbers(numbers) => numbers.write(array)?,
                ColumnEncoder::Text(text) => text.write(array, &mut self.compressor)?,
                ColumnEncoder::General(general) => general.write(array)?,
            }
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    /// Ends a row group that has rows, and starts the next.
    pub fn finish(&mut self) -> Result<RowGroup> {
        let mut chunks = Vec::with_capacity(self.columns.len());
        for column in &mut self.columns {
            match column {
                ColumnEncoder::Numbers(numbers) => chunks.push(numbers.finish(&mut self.compressor)?),
                ColumnEncoder::Text(text) => chunks.push(text.finish(&mut self.compressor)?),
                ColumnEncoder::General(general) => chunks.extend(general.finish()?),
            }
        }
        Ok(RowGroup { rows: std::mem::take(&mut self.rows), chunks })
    }
}

/// The crate gives up a dictionary only once it is this large.
const DICTIONARY_BYTES: usize = 64 * 1024;

/// A nested column or a long decimal. The crate writes it as a file of its own, whose chunks are then taken.
struct General {
    fields: SchemaRef,
    node: TypePtr,
    codec: Compression,
    writer: Option<Box<ArrowWriter<Vec<u8>>>>,
}

impl General {
    fn new(field: &Field, node: TypePtr, codec: Compression) -> Self {
        Self { fields: Arc::new(Schema::new([Arc::new(field.clone())])), node, codec, writer: None }
    }

    fn open(&self) -> Result<ArrowWriter<Vec<u8>>> {
        let root = Node::group_type_builder("").with_fields(vec![self.node.clone()]).build()?;
        // The crate's bounds leave NaN out, and nothing prunes by those of a nested column.
        let is_flat = matches!(self.fields.field(0).data_type(), DataType::Decimal128(..) | DataType::Decimal256(..));
        let properties = WriterProperties::builder()
            .set_compression(self.codec)
            .set_statistics_enabled(if is_flat { EnabledStatistics::Chunk } else { EnabledStatistics::None })
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_offset_index_disabled(true)
            .set_max_row_group_row_count(None);
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_parquet_schema(SchemaDescriptor::new(Arc::new(root)))
            .with_skip_arrow_metadata(true);
        ArrowWriter::try_new_with_options(Vec::new(), self.fields.clone(), options)
    }

    fn write(&mut self, array: &ArrayRef) -> Result<()> {
        let mut writer = self.writer.take().map_or_else(|| self.open().map(Box::new), Ok)?;
        writer.write(&RecordBatch::try_new(self.fields.clone(), vec![array.clone()])?)?;
        self.writer = Some(writer);
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<Chunk>> {
        let mut writer = self.writer.take().ok_or_else(|| ParquetError::General("a row group is empty".into()))?;
        let metadata = writer.finish()?;
        let file = Bytes::from(std::mem::take(writer.inner_mut()));
        let chunks = metadata.row_groups().iter().flat_map(|group| group.columns()).map(|metadata| {
            let (start, length) = metadata.byte_range();
            Chunk { bytes: file.slice(start as usize..(start + length) as usize), metadata: metadata.clone() }
        });
        Ok(chunks.collect())
    }
}
