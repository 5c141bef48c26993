//! Encodes a column of decimals that are too long for 64 bits. Parquet keeps each in a fixed number of bytes.

use std::hash::Hash;

use arrow::array::{Array, ArrowPrimitiveType, AsArray};
use arrow::datatypes::i256;
use parquet::basic::Encoding;
use parquet::errors::Result;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary;
use super::group::LeafEncoder;
use super::pages::{Chunk, Compressor, Pages};
use super::validity::{Validity, extend_valid};

pub trait Units: Copy + Ord + Hash {
    /// Appends its last `width` bytes, the highest first.
    fn put(self, width: usize, out: &mut Vec<u8>);
}

impl Units for i128 {
    fn put(self, width: usize, out: &mut Vec<u8>) {
        let end = out.len() + width;
        out.extend_from_slice(&(self << (8 * (size_of::<Self>() - width))).to_be_bytes());
        out.truncate(end);
    }
}

impl Units for i256 {
    fn put(self, width: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_be_bytes()[size_of::<Self>() - width..]);
    }
}

pub struct Decimals<T: ArrowPrimitiveType> {
    width: usize,
    /// Without NULLs.
    values: Vec<T::Native>,
    validity: Validity,
    pages: Pages,
}

impl<T: ArrowPrimitiveType> Decimals<T> {
    pub fn new(column: ColumnDescPtr) -> Self {
        let width = column.type_length() as usize;
        Self { width, values: Vec::new(), validity: Validity::default(), pages: Pages::new(column) }
    }
}

impl<T: ArrowPrimitiveType<Native: Units>> LeafEncoder for Decimals<T> {
    fn pages(&mut self) -> &mut Pages {
        &mut self.pages
    }

    fn size(&self) -> usize {
        size_of_val(self.values.as_slice()) + self.pages.size()
    }

    fn write(&mut self, array: &dyn Array, _: &mut Compressor) -> Result<()> {
        extend_valid(&mut self.values, array.as_primitive::<T>().values(), array.nulls(), |value| value);
        self.validity.push(array.len(), array.nulls());
        Ok(())
    }

    fn finish(&mut self, compressor: &mut Compressor) -> Result<Chunk> {
        let (pages, width, mut values) = (self.validity.take(), self.width, self.values.as_slice());
        let plain = |values: &[T::Native], out: &mut Vec<u8>| values.iter().for_each(|value| value.put(width, out));
        let bound = |value: &T::Native| {
            let mut bytes = Vec::new();
            value.put(width, &mut bytes);
            bytes.into()
        };
        let (min, max) = (values.iter().min().map(bound), values.iter().max().map(bound));
        if let Some((entries, ids)) = dictionary::coded(values, |entries| entries * 4 < values.len() * 3) {
            self.pages.dictionary(compressor, entries.len(), |out| plain(&entries, out), &pages, &ids)?;
        } else {
            for page in &pages {
                let values = values.split_off(..page.values()).unwrap_or_default();
                self.pages.data(compressor, page, Encoding::PLAIN, |out| plain(values, out))?;
            }
        }
        self.values.clear();
        let statistics = ValueStatistics::new(min, max, None, Some(self.pages.nulls()), false);
        self.pages.finish(compressor, Statistics::FixedLenByteArray(statistics))
    }
}
