//! A file's metadata, checked once so that its numbers can be relied on.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{ColumnChunkMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader};

use super::calendar::Calendars;
use super::column::Decoder;
use crate::Result;
use crate::format::contain::contain;
use crate::format::stored::{self, StoredColumn, StoredType};
use crate::format::{Input, Ranges};
use crate::limits::NESTING;

/// So much of a file's end is read at once, in the hope that it holds the metadata.
const TAIL_BYTES: u64 = 256 * 1024;

pub struct Footer {
    pub input: Input,
    pub ranges: Ranges,
    pub metadata: ParquetMetaData,
    pub columns: Vec<StoredColumn>,
    /// `None` for a column whose type is unknown.
    pub(super) decoders: Vec<Option<Arc<Decoder>>>,
    /// Before each row group, and in all.
    rows_before: Vec<u64>,
}

impl Footer {
    pub fn read(input: &Input) -> Result<Self> {
        let ranges = input.ranges()?;
        decode(input, 0, || {
            let metadata = read_metadata(&ranges)?;
            let rows_before = count_rows(&metadata, ranges.size())
                .ok_or_else(|| ParquetError::General("its footer does not match its size".into()))?;
            // A list or a map takes two steps of a path.
            if metadata
                .file_metadata()
                .schema_descr()
                .columns()
                .iter()
                .any(|leaf| leaf.path().parts().len() > 2 * NESTING + 1)
            {
                return Err(ParquetError::General(format!("its values are nested deeper than the limit of {NESTING}")));
            }
            let calendars = Calendars::of(metadata.file_metadata());
            let (mut columns, mut decoders, mut leaf) = (Vec::new(), Vec::new(), 0);
            for node in metadata.file_metadata().schema().get_fields() {
                let (ty, decoder) = match Decoder::new(node, &mut leaf, calendars) {
                    Ok(decoder) => (StoredType::from(&decoder.restored_type), Some(Arc::new(decoder))),
                    Err(name) => (StoredType::Unknown(name), None),
                };
                columns.push(StoredColumn { name: node.name().into(), ty });
                decoders.push(decoder);
            }
            Ok(Self { input: input.clone(), ranges, metadata, columns, decoders, rows_before })
        })
    }

    pub fn groups(&self) -> usize {
        self.metadata.num_row_groups()
    }

    pub fn rows_before(&self, group: usize) -> u64 {
        self.rows_before[group]
    }

    /// Whether the values mean the same under another writer's name.
    pub fn is_portable(&self) -> bool {
        Calendars::of(self.metadata.file_metadata()) == Calendars::default()
    }

    /// Where a column chunk lies in the file.
    pub fn range(chunk: &ColumnChunkMetaData) -> Range<u64> {
        let (start, length) = chunk.byte_range();
        start..start.saturating_add(length)
    }

    /// Runs a step of decoding that starts after `before` rows.
    pub(super) fn decode<T>(&self, before: u64, step: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
        decode(&self.input, before, step)
    }
}

fn decode<T>(input: &Input, before: u64, step: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    contain(step, |cause| ParquetError::General(cause.to_string())).map_err(|error| {
        let cause = match error {
            ParquetError::External(cause) => match cause.downcast::<io::Error>() {
                Ok(cause) => return input.failed(*cause),
                Err(cause) => cause.to_string(),
            },
            ParquetError::General(cause) | ParquetError::EOF(cause) | ParquetError::ArrowError(cause) => cause,
            other => other.to_string(),
        };
        stored::damaged(input, "Parquet", before, &cause)
    })
}

fn read_metadata(ranges: &Ranges) -> Result<ParquetMetaData, ParquetError> {
    let (size, cut_short) = (ranges.size(), || ParquetError::EOF("it does not end with a footer".into()));
    let tail = ranges.get(size.saturating_sub(TAIL_BYTES)..size)?;
    let (tail, last) = tail.split_last_chunk::<FOOTER_SIZE>().ok_or_else(cut_short)?;
    let last = FooterTail::try_new(last).map_err(|_| cut_short())?;
    if last.is_encrypted_footer() {
        return Err(ParquetError::General("it is encrypted".into()));
    }
    let end = size - FOOTER_SIZE as u64;
    match tail.len().checked_sub(last.metadata_length()) {
        Some(start) => ParquetMetaDataReader::decode_metadata(&tail[start..]),
        None => {
            let start = end.checked_sub(last.metadata_length() as u64).ok_or_else(cut_short)?;
            ParquetMetaDataReader::decode_metadata(&ranges.get(start..end)?)
        }
    }
}

/// `None` if the counts disagree, or a chunk lies outside the file.
fn count_rows(metadata: &ParquetMetaData, size: u64) -> Option<Vec<u64>> {
    let (mut counts, mut total) = (vec![0], 0u64);
    for group in metadata.row_groups() {
        let is_sound = |chunk: &ColumnChunkMetaData| {
            Footer::range(chunk).end <= size && chunk.uncompressed_size() >= 0 && chunk.num_values() >= group.num_rows()
        };
        group.columns().iter().all(is_sound).then_some(())?;
        total = total.checked_add(group.num_rows().try_into().ok()?)?;
        counts.push(total);
    }
    (i64::try_from(total) == Ok(metadata.file_metadata().num_rows())).then_some(counts)
}
