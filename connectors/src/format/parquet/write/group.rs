//! Builds row groups.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, Decimal128Type, Decimal256Type};
use parquet::basic::{Compression, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use super::decimals::Decimals;
use super::nesting;
use super::numbers::Numbers;
use super::pages::{Chunk, Compressor, Pages};
use super::text::Text;

pub struct RowGroup {
    pub rows: usize,
    /// One for each leaf column.
    pub chunks: Vec<Chunk>,
}

/// Encodes one leaf column, chunk after chunk.
pub trait LeafEncoder: Send {
    fn pages(&mut self) -> &mut Pages;

    /// About how much memory the chunk takes so far.
    fn size(&self) -> usize;

    fn write(&mut self, array: &dyn Array, compressor: &mut Compressor) -> Result<()>;

    fn finish(&mut self, compressor: &mut Compressor) -> Result<Chunk>;
}

pub struct GroupBuilder {
    leaves: Vec<Box<dyn LeafEncoder>>,
    compressor: Compressor,
    rows: usize,
}

fn encoder(leaf: ColumnDescPtr) -> Box<dyn LeafEncoder> {
    match leaf.physical_type() {
        Physical::BYTE_ARRAY => Box::new(Text::new(leaf)),
        Physical::FIXED_LEN_BYTE_ARRAY if leaf.type_precision() <= DECIMAL128_MAX_PRECISION.into() => {
            Box::new(Decimals::<Decimal128Type>::new(leaf))
        }
        Physical::FIXED_LEN_BYTE_ARRAY => Box::new(Decimals::<Decimal256Type>::new(leaf)),
        _ => Box::new(Numbers::new(leaf)),
    }
}

impl GroupBuilder {
    pub fn new(schema: &SchemaDescriptor, codec: Compression) -> Self {
        let leaves = schema.columns().iter().cloned().map(encoder).collect();
        Self { leaves, compressor: Compressor::new(codec), rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// About how much memory the rows so far take.
    pub fn size(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.size()).sum()
    }

    /// The batch has the fields from which the schema was made.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut encoders = self.leaves.iter_mut();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            if field.data_type().is_nested() {
                for ((values, levels), encoder) in nesting::leaves(field, array)?.into_iter().zip(&mut encoders) {
                    encoder.pages().add_levels(levels);
                    encoder.write(&values, &mut self.compressor)?;
                }
            } else if let Some(encoder) = encoders.next() {
                encoder.write(array, &mut self.compressor)?;
            }
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    /// Ends a row group that has rows, and starts the next.
    pub fn finish(&mut self) -> Result<RowGroup> {
        let chunks = self.leaves.iter_mut().map(|leaf| leaf.finish(&mut self.compressor)).collect::<Result<_>>()?;
        Ok(RowGroup { rows: std::mem::take(&mut self.rows), chunks })
    }
}
