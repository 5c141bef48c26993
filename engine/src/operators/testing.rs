//! Seeded columns of every kind that keys are made of.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, ListArray, StringViewArray,
};
use arrow::datatypes::Int32Type;

pub const KINDS: u64 = 12;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % end
    }

    /// Each batch has a range of values and a share of NULLs of its own, and is a slice.
    pub fn column(&mut self, kind: u64, rows: usize) -> ArrayRef {
        let (range, offset) = (1u64 << self.below(15), self.below(3000) as i64 - 1500);
        let nulls = self.below(12).saturating_sub(9);
        let numbers: Vec<Option<i64>> =
            (0..=rows).map(|_| (self.below(8) >= nulls).then(|| self.below(range) as i64 + offset)).collect();
        fn mapped<T, A: FromIterator<Option<T>>>(numbers: &[Option<i64>], value: impl Fn(i64) -> T) -> Arc<A> {
            Arc::new(numbers.iter().map(|number| number.map(&value)).collect())
        }
        let column: ArrayRef = match kind {
            0 => mapped::<_, Int64Array>(&numbers, |n| n),
            1 => mapped::<_, Int64Array>(&numbers, |n| i64::MAX.wrapping_add(n)),
            2 => mapped::<_, Date32Array>(&numbers, |n| n as i32),
            3 => mapped::<_, BooleanArray>(&numbers, |n| n % 2 == 0),
            4 => mapped::<_, Float64Array>(&numbers, |n| (n % 3) as f64 * n as f64),
            5 => mapped::<_, Decimal128Array>(&numbers, |n| i128::from(n) << (n.rem_euclid(3) * 50)),
            6 => mapped::<_, StringViewArray>(&numbers, |n| "\0".repeat(n.rem_euclid(16) as usize)),
            7 => mapped::<_, StringViewArray>(&numbers, |n| format!("a start: {n}")),
            8 => mapped::<_, StringViewArray>(&numbers, |n| format!("M-{n:07}")),
            9 => mapped::<_, Int64Array>(&numbers, |n| {
                (n.abs() % 50) << (n.rem_euclid(7) * range.ilog2() as i64 * 2 / 3)
            }),
            10 => mapped::<_, StringViewArray>(&numbers, |n| format!("{n:0width$}", width = range.ilog2() as usize)),
            _ => {
                let lists = numbers.iter().map(|n| n.map(|n| vec![Some(n as i32); n.rem_euclid(3) as usize]));
                Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))
            }
        };
        column.slice(1, rows)
    }
}
