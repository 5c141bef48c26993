use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, ListArray, StringViewArray,
};
use arrow::datatypes::Int32Type;
use arrow::row::{RowConverter, SortField};
use datafusion::common::utils::normalize_float_zero;

use super::{Numbering, Spelled};
use crate::operators::NONE;

const KINDS: u64 = 9;

struct Random(u64);

impl Random {
    fn below(&mut self, end: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % end
    }

    /// Each batch has a range of values and a share of NULLs of its own, and is a slice.
    fn column(&mut self, kind: u64, rows: usize) -> ArrayRef {
        let (range, offset) = (1 << self.below(15), self.below(3000) as i64 - 1500);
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
            _ => {
                let lists = numbers.iter().map(|n| n.map(|n| vec![Some(n as i32); n.rem_euclid(3) as usize]));
                Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))
            }
        };
        column.slice(1, rows)
    }
}

/// The keys in Arrow's row format, which is the plain way to tell them apart.
fn plainly(columns: &[ArrayRef]) -> Vec<Vec<u8>> {
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    let columns: Vec<ArrayRef> = columns.iter().map(normalize_float_zero).collect();
    let rows = RowConverter::new(fields).unwrap().convert_columns(&columns).unwrap();
    rows.iter().map(|row| row.data().to_vec()).collect()
}

#[test]
fn keys_are_told_apart_as_their_values_are() {
    for seed in 0..120 {
        let mut random = Random(seed);
        let kinds: Vec<u64> = (0..=seed % 5 / 2).map(|_| random.below(KINDS)).collect();
        let (mut numbering, mut expected, mut spellings) = (Numbering::default(), HashMap::new(), HashMap::new());
        for _ in 0..5 {
            let rows = random.below(2500) as usize;
            let columns: Vec<ArrayRef> = kinds.iter().map(|kind| random.column(*kind, rows)).collect();
            let (found, spelled) = (numbering.find(&columns, rows).unwrap(), Spelled::new(&columns, rows).unwrap());
            let (mut numbers, known) = (Vec::new(), expected.len() as u32);
            numbering.number(&columns, rows, &mut numbers).unwrap();
            for (row, key) in plainly(&columns).into_iter().enumerate() {
                let next = expected.len() as u32;
                let number = *expected.entry(key).or_insert(next);
                let is_findable = number < known && columns.iter().all(|column| column.is_valid(row));
                assert_eq!(numbers[row], number, "seed {seed}");
                assert_eq!(found[row], if is_findable { number } else { NONE }, "seed {seed}");
                assert_eq!(*spellings.entry(spelled.row(row as u32).to_vec()).or_insert(next), number, "seed {seed}");
            }
        }
        let mut spellings = Vec::from_iter(spellings.into_keys());
        spellings.sort();
        assert!(spellings.windows(2).all(|pair| !pair[1].starts_with(&pair[0])), "seed {seed}");
    }
}
