//! The values by which rows compete, as words and bytes that compare as they do. NULL is the least.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::row::{RowConverter, Rows, SortField};

use crate::Result;
use crate::expression::floats::plain_zeros;

/// A version may go on after so many words, but seldom does.
const MOST_WORDS: usize = 4;

pub struct Versioner {
    by: Vec<usize>,
    converter: RowConverter,
    /// The words of each head.
    pub width: usize,
}

/// Those of one batch.
pub struct Versions {
    heads: Vec<u64>,
    width: usize,
    /// Only if some version has a tail.
    whole: Option<Rows>,
}

impl Versioner {
    /// `by` are positions in batches of this schema.
    pub fn new(schema: &Schema, by: &[usize]) -> Result<Self> {
        let types = by.iter().map(|column| schema.field(*column).data_type());
        let bytes: usize = types.clone().map(|ty| 1 + ty.primitive_width().unwrap_or(8 * MOST_WORDS)).sum();
        let converter = RowConverter::new(types.cloned().map(SortField::new).collect())?;
        Ok(Self { by: by.to_vec(), converter, width: bytes.div_ceil(8).min(MOST_WORDS) })
    }

    pub fn of(&self, batch: &RecordBatch) -> Result<Versions> {
        let (width, columns) = (self.width, Vec::from_iter(self.by.iter().map(|by| plain_zeros(batch.column(*by)))));
        let mut versions = Versions { heads: Vec::with_capacity(width * batch.num_rows()), width, whole: None };
        if width > 0 {
            let rows = self.converter.convert_columns(&columns)?;
            for row in &rows {
                versions.heads.extend((0..width).map(|word| word_at(row.data(), 8 * word)));
            }
            versions.whole = Some(rows).filter(|rows| rows.lengths().any(|length| length > 8 * width));
        }
        Ok(versions)
    }
}

/// No version starts with another, so zeros after its end change no comparison.
#[inline]
fn word_at(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => rest.iter().zip((0..8).rev()).fold(0, |word, (byte, at)| word | u64::from(*byte) << (8 * at)),
    }
}

impl Versions {
    #[inline]
    pub fn head(&self, row: usize) -> &[u64] {
        &self.heads[row * self.width..][..self.width]
    }

    /// `None` if no version of the batch has one.
    #[inline]
    pub fn tail(&self, row: usize) -> Option<&[u8]> {
        Some(self.whole.as_ref()?.row(row).data().get(8 * self.width..).unwrap_or_default())
    }
}
