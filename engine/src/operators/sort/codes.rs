//! Values of any type as whole numbers that compare alike, so that one sort of integers orders rows by many keys.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use thalweg_connectors::extremes;

use super::bytes;
use crate::Result;
use crate::expression::floats::plain_zeros;
use crate::operators::keys::{Numbering, first_rows, whole_numbers};

/// One pass of a radix sort takes at most so many bits.
const DIGIT_BITS: u32 = 11;

#[derive(Clone)]
pub struct Codes {
    pub values: Vec<u64>,
    /// How many of the low bits are in use.
    bits: u32,
    /// How many different ones there are at least.
    distinct: usize,
}

impl Codes {
    pub fn all_equal(rows: usize) -> Self {
        Self { values: vec![0; rows], bits: 0, distinct: 1 }
    }

    /// Without options, codes tell only which values are equal.
    pub fn new(column: &ArrayRef, options: Option<SortOptions>) -> Result<Self> {
        use DataType::{Decimal128, Float32, Float64};
        let SortOptions { descending, nulls_first } = options.unwrap_or_default();
        let by_distance = match column.data_type() {
            Decimal128(..) => Self::by_distance(column.as_primitive::<Decimal128Type>().values(), |n| n, descending),
            Float32 | Float64 => {
                let floats = plain_zeros(&cast(column, &Float64)?);
                Self::by_distance(floats.as_primitive::<Float64Type>().values(), float_as_integer, descending)
            }
            _ => whole_numbers(column)?.and_then(|numbers| Self::by_distance(numbers.values(), |n| n, descending)),
        };
        let Some(mut codes) = by_distance else { return Self::by_rank(column, options) };
        let Some(known) = column.nulls().filter(|known| known.null_count() > 0) else { return Ok(codes) };
        (!known.inner()).set_indices().for_each(|row| codes.values[row] = 0);
        let late = known.iter().map(|known| u64::from(known == nulls_first)).collect();
        Ok(Self { values: late, bits: 1, distinct: 1 }.then(codes))
    }

    fn by_distance<T: Copy, N: Copy + Ord + Into<i128>>(
        values: &[T],
        whole: impl Fn(T) -> N,
        descending: bool,
    ) -> Option<Self> {
        let first = whole(*values.first()?);
        let (least, most) = extremes(values, (first, first), &whole);
        let span = u64::try_from(most.into().checked_sub(least.into())?).ok()?;
        let distances = values.iter().map(|value| whole(*value).into().wrapping_sub(least.into()) as u64);
        let values = distances.map(|distance| if descending { span - distance } else { distance }).collect();
        Some(Self { values, bits: bits_for(span), distinct: 1 })
    }

    fn by_rank(column: &ArrayRef, options: Option<SortOptions>) -> Result<Self> {
        let (mut distinct, mut numbers) = (Numbering::default(), Vec::new());
        distinct.number(std::slice::from_ref(column), column.len(), &mut numbers)?;
        let mut ranks: Vec<u64> = (0..distinct.count() as u64).collect();
        if let Some(options) = options {
            let sorted = bytes::order(take(column, &first_rows(&numbers, 0), None)?, options)?;
            (0..).zip(sorted).for_each(|(rank, number)| ranks[number as usize] = rank);
        }
        let values = numbers.iter().map(|number| ranks[*number as usize]).collect();
        Ok(Self { values, bits: bits_for(ranks.len() as u64), distinct: ranks.len() })
    }

    /// It may not know.
    pub fn has_no_ties(&self) -> bool {
        self.distinct >= self.values.len()
    }

    /// Orders by `self`, and its ties by `next`.
    pub fn then(mut self, mut next: Self) -> Self {
        if self.bits == 0 {
            return next;
        }
        while self.bits + next.bits > u64::BITS && !self.has_no_ties() {
            if self.bits > next.bits { self.close_gaps() } else { next.close_gaps() }
        }
        if self.has_no_ties() {
            return self;
        }
        self.values.iter_mut().zip(&next.values).for_each(|(code, low)| *code = *code << next.bits | low);
        Self { bits: self.bits + next.bits, ..self }
    }

    /// Leaves at most 32 bits.
    fn close_gaps(&mut self) {
        let (rows, sorted) = self.clone().sorted();
        let mut rank = 0;
        for (position, row) in rows.iter().enumerate() {
            rank += u64::from(sorted[position] != sorted[position.saturating_sub(1)]);
            self.values[*row as usize] = rank;
        }
        (self.bits, self.distinct) = (bits_for(rank), rank as usize + 1);
    }

    /// The rows in order, with ties as they stand, and their codes.
    pub fn sorted(self) -> (Vec<u32>, Vec<u64>) {
        let row_bits = bits_for(self.values.len() as u64);
        let rows = self.values.into_iter().zip(0..);
        if self.bits + row_bits <= u64::BITS {
            let mut packed: Vec<u64> = rows.map(|(code, row): (_, u32)| code << row_bits | u64::from(row)).collect();
            sort_bits(&mut packed, row_bits, self.bits);
            let rows = packed.iter().map(|packed| (packed & ((1 << row_bits) - 1)) as u32).collect();
            (rows, packed.into_iter().map(|packed| packed >> row_bits).collect())
        } else {
            let mut packed: Vec<u128> = rows.map(|(code, row)| u128::from(code) << 32 | u128::from(row)).collect();
            packed.sort_unstable();
            packed.into_iter().map(|packed| (packed as u32, (packed >> 32) as u64)).unzip()
        }
    }
}

/// Sorts numbers that are in the order of their `low` bits already, and have so many `bits` above those.
fn sort_bits(numbers: &mut Vec<u64>, low: u32, bits: u32) {
    let passes = bits.div_ceil(DIGIT_BITS);
    if passes > 4 || numbers.len() >> DIGIT_BITS == 0 || numbers.is_sorted() {
        return numbers.sort_unstable();
    }
    let (mut sorted, digit_bits) = (vec![0; numbers.len()], bits.div_ceil(passes));
    for pass in 0..passes {
        let digit = |number: u64| (number >> (low + pass * digit_bits)) as usize & ((1 << digit_bits) - 1);
        let (mut next, mut start) = (vec![0; 1 << digit_bits], 0);
        numbers.iter().for_each(|number| next[digit(*number)] += 1);
        next.iter_mut().for_each(|next| start += std::mem::replace(next, start));
        for number in numbers.iter() {
            let place: &mut usize = &mut next[digit(*number)];
            sorted[*place] = *number;
            *place += 1;
        }
        std::mem::swap(numbers, &mut sorted);
    }
}

fn bits_for(greatest: u64) -> u32 {
    u64::BITS - greatest.leading_zeros()
}

/// In the order of [`f64::total_cmp`].
fn float_as_integer(value: f64) -> i64 {
    let bits = value.to_bits().cast_signed();
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
