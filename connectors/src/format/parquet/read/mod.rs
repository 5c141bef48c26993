//! Reads a row group, or a part of a huge one, as a unit.

mod calendar;
mod checksum;
mod chunks;
mod column;
mod footer;
mod pages;
mod prune;
pub mod snappy;
#[cfg(feature = "delta")]
pub mod summary;

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection};
use parquet::errors::ParquetError;
use thalweg_dsl::Column;

use self::chunks::Chunks;
use self::column::Decoder;
pub use self::footer::Footer;
use crate::format::{Binding, Description, Input, Reader, Scan, stored};
use crate::{Block, Result, Unit, Units, types};

/// A row group with more rows or decompressed bytes is cut, so that lanes share it and a unit's output stays small.
const UNIT_ROWS: usize = 160 * 1024;
const UNIT_BYTES: usize = 32 << 20;
/// Long rows make a block of fewer, so that it stays in cache.
const BLOCK_BYTES: usize = 1 << 20;
const FEWEST_BLOCK_ROWS: usize = 512;

#[derive(Debug)]
pub struct ParquetReader;

impl Reader for ParquetReader {
    fn describe(&self, input: &Input, _: &[Column], _: bool) -> Result<Description> {
        let footer = Footer::read(input)?;
        Ok(stored::describe(&footer.columns, Some(footer.rows_before(footer.groups()))))
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        let footer = Footer::read(input)?;
        let groups = input.slice().map_or(0..footer.groups(), |slice| slice.of(footer.groups(), footer.ranges.size()));
        units(footer, scan, groups)
    }

    fn reads_slices(&self) -> bool {
        true
    }
}

/// Reads some row groups of a file.
pub fn units(footer: Footer, scan: &Arc<Scan>, groups: Range<usize>) -> Result<Units> {
    let binding = stored::bind(scan, &footer.input, &footer.columns)?;
    let decoders = binding.fields().iter().map(|field| footer.decoders[field.position].clone());
    let file = Arc::new(File { decoders: decoders.flatten().collect(), footer, binding });
    Ok(Box::new(groups.flat_map(move |group| file.clone().units(group)).map(Ok)))
}

struct File {
    footer: Footer,
    binding: Binding,
    /// One for each field of the binding.
    decoders: Vec<Arc<Decoder>>,
}

impl File {
    fn units(self: Arc<Self>, group: usize) -> Box<dyn Iterator<Item = Unit> + Send> {
        let metadata = self.footer.metadata.row_group(group);
        let rows = metadata.num_rows() as usize;
        let rules_out = || {
            let mut fields = self.binding.fields().iter().zip(&self.decoders);
            Ok(fields.any(|(field, decoder)| prune::rules_out(field, decoder, &self.footer, metadata)))
        };
        if self.footer.decode(0, rules_out).unwrap_or(false) {
            let arrays = self.binding.fields().iter().map(|field| new_empty_array(&types::to_arrow(&field.column.ty)));
            let block = self.binding.block(arrays.collect(), 0, Vec::new(), |_| 0);
            let unit: Unit = Box::new(iter::once(block.map(|block| Block { pruned_rows: rows as u64, ..block })));
            return Box::new(iter::once(unit));
        }
        let leaves: Vec<usize> = self.decoders.iter().flat_map(|decoder| decoder.leaves.clone()).collect();
        let sizes = leaves.iter().map(|&leaf| metadata.column(leaf).uncompressed_size() as usize);
        let bytes = sizes.fold(0, usize::saturating_add);
        let step = rows.div_ceil(rows.div_ceil(UNIT_ROWS).max(bytes.div_ceil(UNIT_BYTES)).max(1)).max(1);
        // Each column of a block has a fixed cost, which a wide file spreads over more bytes.
        let block_rows = rows.div_ceil(bytes.div_ceil(BLOCK_BYTES * leaves.len().div_ceil(64).max(1)).max(1));
        let block_rows = block_rows.clamp(FEWEST_BLOCK_ROWS, stored::block_rows(&self.binding));
        let chunks = Arc::new(Chunks::new(group, leaves, (step < rows).then_some(step)));
        Box::new((0..rows).step_by(step).map(move |start| {
            let rows = start..rows.min(start + step);
            Box::new(Part { file: self.clone(), chunks: chunks.clone(), rows, block_rows, readers: None }) as Unit
        }))
    }
}

struct Part {
    file: Arc<File>,
    chunks: Arc<Chunks>,
    /// What is left to read, counted within the row group.
    rows: Range<usize>,
    block_rows: usize,
    readers: Option<Vec<ParquetRecordBatchReader>>,
}

impl Part {
    fn open(&self) -> Result<Vec<ParquetRecordBatchReader>, ParquetError> {
        let group = self.chunks.fetch(&self.file.footer)?;
        let selection = || RowSelection::from_consecutive_ranges(iter::once(self.rows.clone()), self.rows.end);
        let readers = self.file.decoders.iter().map(|decoder| {
            let selection = (self.rows.start > 0).then(selection);
            let pages = group.of(&self.file.footer, decoder.leaves.start);
            ParquetRecordBatchReader::try_new_with_row_groups(&decoder.levels, &pages, self.block_rows, selection)
        });
        readers.collect()
    }

    fn decode(&mut self, rows: usize) -> Result<Vec<ArrayRef>, ParquetError> {
        if self.readers.is_none() {
            self.readers = Some(self.open()?);
        }
        let arrays = self.readers.iter_mut().flatten().zip(&self.file.decoders).map(|(reader, decoder)| {
            match reader.next().transpose()? {
                Some(batch) if batch.num_rows() >= rows => decoder.restore(batch.column(0).slice(0, rows)),
                _ => Err(ParquetError::EOF("a column has fewer rows than its row group".into())),
            }
        });
        arrays.collect()
    }
}

impl Iterator for Part {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        let rows = self.rows.len().min(self.block_rows);
        if rows == 0 {
            return None;
        }
        let file = self.file.clone();
        let before = file.footer.rows_before(self.chunks.group) + self.rows.start as u64;
        let arrays = file.footer.decode(before, || self.decode(rows));
        self.rows.start = if arrays.is_ok() { self.rows.start + rows } else { self.rows.end };
        Some(arrays.and_then(|arrays| stored::block(&file.binding, arrays, rows, before)))
    }
}
