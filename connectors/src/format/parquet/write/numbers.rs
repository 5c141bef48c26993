//! Encodes a column whose values fit 64 bits. They are held until the row group ends, so that their range is known.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{self as types, ArrowPrimitiveType, DataType};
use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescPtr;

use super::group::LeafEncoder;
use super::pages::{Chunk, Compressor, Pages};
use super::validity::{Validity, extend_valid};
use super::{bits, dictionary};
use crate::extremes;

/// Up to this range, a table with a place for every value replaces hashing.
const NARROW_RANGE: u64 = 1 << 15;

pub struct Numbers {
    physical: Physical,
    /// Integers as they are, floats by their bits. Without NULLs.
    values: Vec<i64>,
    min: i64,
    max: i64,
    validity: Validity,
    pages: Pages,
}

impl Numbers {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            physical: column.physical_type(),
            values: Vec::new(),
            min: i64::MAX,
            max: i64::MIN,
            validity: Validity::default(),
            pages: Pages::new(column),
        }
    }
}

impl LeafEncoder for Numbers {
    fn pages(&mut self) -> &mut Pages {
        &mut self.pages
    }

    fn size(&self) -> usize {
        size_of_val(self.values.as_slice()) + self.pages.size()
    }

    fn write(&mut self, array: &dyn Array, _: &mut Compressor) -> Result<()> {
        let start = self.values.len();
        match array.data_type() {
            DataType::Boolean => self.values.extend(array.as_boolean().iter().flatten().map(i64::from)),
            DataType::Int16 => self.extend::<types::Int16Type>(array, i64::from),
            DataType::Int32 => self.extend::<types::Int32Type>(array, i64::from),
            DataType::Int64 => self.extend::<types::Int64Type>(array, i64::from),
            DataType::Date32 => self.extend::<types::Date32Type>(array, i64::from),
            DataType::Time64(_) => self.extend::<types::Time64MicrosecondType>(array, i64::from),
            DataType::Timestamp(..) => self.extend::<types::TimestampMicrosecondType>(array, i64::from),
            DataType::Decimal128(..) => self.extend::<types::Decimal128Type>(array, |value| value as i64),
            DataType::Float32 => self.extend::<types::Float32Type>(array, |value| value.to_bits().into()),
            DataType::Float64 => self.extend::<types::Float64Type>(array, |value| value.to_bits() as i64),
            other => return Err(ParquetError::General(format!("{other} is not a number"))),
        }
        (self.min, self.max) = extremes(&self.values[start..], (self.min, self.max), |value| value);
        self.validity.push(array.len(), array.nulls());
        Ok(())
    }

    fn finish(&mut self, compressor: &mut Compressor) -> Result<Chunk> {
        let (pages, physical) = (self.validity.take(), self.physical);
        let delta_bits = self.delta_bits();
        if let Some((entries, ids)) = self.dictionary(delta_bits.unwrap_or(self.plain_bits())) {
            self.pages.dictionary(compressor, entries.len(), |out| plain(&entries, physical, out), &pages, &ids)?;
        } else {
            let mut values = self.values.as_slice();
            for page in &pages {
                let values = values.split_off(..page.values()).unwrap_or_default();
                if delta_bits.is_some() && values.len() > 1 {
                    self.pages
                        .data(compressor, page, Encoding::DELTA_BINARY_PACKED, |out| bits::deltas(values, out))?;
                } else {
                    self.pages.data(compressor, page, Encoding::PLAIN, |out| plain(values, physical, out))?;
                }
            }
        }
        let statistics = self.statistics();
        self.values.clear();
        (self.min, self.max) = (i64::MAX, i64::MIN);
        self.pages.finish(compressor, statistics)
    }
}

impl Numbers {
    fn extend<T: ArrowPrimitiveType>(&mut self, array: &dyn Array, widen: impl Fn(T::Native) -> i64) {
        extend_valid(&mut self.values, array.as_primitive::<T>().values(), array.nulls(), widen);
    }

    fn range(&self) -> u64 {
        self.max.abs_diff(self.min)
    }

    fn plain_bits(&self) -> usize {
        match self.physical {
            Physical::BOOLEAN => 1,
            Physical::INT32 | Physical::FLOAT => 32,
            _ => 64,
        }
    }

    /// About how many bits a value takes as a delta, judged by some stretches. `None` if deltas could overflow.
    fn delta_bits(&self) -> Option<usize> {
        let most = match self.physical {
            Physical::INT32 => i32::BITS - 1,
            Physical::INT64 => bits::MAX_WIDTH,
            _ => return None,
        };
        if bits::width(self.range()) >= most {
            return None;
        }
        let stretches = self.values.chunks(64).step_by(self.values.len() / 1024 + 1);
        let widths = stretches.map(|stretch| {
            let deltas = stretch.windows(2).map(|pair| pair[1] - pair[0]);
            bits::width(deltas.clone().max().unwrap_or(0).abs_diff(deltas.min().unwrap_or(0))) as usize
        });
        let (sum, count) = widths.fold((0, 0), |(sum, count), width| (sum + width, count + 1));
        Some(sum.div_ceil(count.max(1)))
    }

    /// The distinct values and each value's position among them, if those take no more than `rival_bits` a value.
    fn dictionary(&self, rival_bits: usize) -> Option<(Vec<i64>, Vec<u16>)> {
        let count = self.values.len();
        let pays = |entries: usize| {
            let id_bits = bits::width(entries.saturating_sub(1) as u64) as usize;
            entries * self.plain_bits() + count * id_bits <= count * rival_bits
        };
        if count == 0 || self.physical == Physical::BOOLEAN {
            return None;
        }
        if self.range() < NARROW_RANGE.min(4 * count as u64) {
            let place = |value: i64| usize::from(value.wrapping_sub(self.min) as u16);
            let mut ids = vec![0u16; self.range() as usize + 1];
            self.values.iter().for_each(|&value| ids[place(value)] = 1);
            let mut entries = Vec::new();
            for (id, value) in ids.iter_mut().zip(self.min..=self.max).filter(|(seen, _)| **seen == 1) {
                *id = entries.len() as u16;
                entries.push(value);
            }
            return pays(entries.len())
                .then(|| (entries, self.values.iter().map(|&value| ids[place(value)]).collect()));
        }
        dictionary::coded(&self.values, pays)
    }

    fn statistics(&self) -> Statistics {
        let integers = (!self.values.is_empty()).then_some((self.min, self.max));
        match self.physical {
            Physical::BOOLEAN => Statistics::Boolean(self.bounded(integers, |bound| bound != 0)),
            Physical::INT32 => Statistics::Int32(self.bounded(integers, |bound| bound as i32)),
            Physical::FLOAT => {
                let bounds = self.float_bounds(|bits| f32::from_bits(bits as u32).into());
                Statistics::Float(self.bounded(bounds, |bound| bound as f32))
            }
            Physical::DOUBLE => {
                Statistics::Double(self.bounded(self.float_bounds(|bits| f64::from_bits(bits as u64)), f64::from))
            }
            _ => Statistics::Int64(self.bounded(integers, i64::from)),
        }
    }

    fn bounded<T, U>(&self, bounds: Option<(T, T)>, narrow: impl Fn(T) -> U) -> ValueStatistics<U> {
        let (min, max) = bounds.map(|(min, max)| (narrow(min), narrow(max))).unzip();
        ValueStatistics::new(min, max, None, Some(self.pages.nulls()), false).with_backwards_compatible_min_max(true)
    }

    /// `None` if there is a NaN: readers disagree on its order, so any bounds would make one of them skip it wrongly.
    fn float_bounds(&self, float: impl Fn(i64) -> f64) -> Option<(f64, f64)> {
        let (mut min, mut max, mut nan) = (f64::INFINITY, f64::NEG_INFINITY, false);
        for value in self.values.iter().map(|&bits| float(bits)) {
            min = if value < min { value } else { min };
            max = if value > max { value } else { max };
            nan |= value.is_nan();
        }
        // The format asks for the zero that covers both signs.
        (!nan && min <= max).then_some((if min == 0.0 { -0.0 } else { min }, if max == 0.0 { 0.0 } else { max }))
    }
}

fn plain(values: &[i64], physical: Physical, out: &mut Vec<u8>) {
    match physical {
        Physical::BOOLEAN => {
            out.extend(values.chunks(8).map(|bits| bits.iter().rfold(0, |byte, &bit| byte << 1 | bit as u8)));
        }
        Physical::INT32 | Physical::FLOAT => out.extend(values.iter().flat_map(|&value| (value as i32).to_le_bytes())),
        _ => out.extend(values.iter().flat_map(|value| value.to_le_bytes())),
    }
}
