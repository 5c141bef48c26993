use std::collections::HashMap;

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, SortField};

use super::Numbering;
use crate::expression::floats::plain_zeros;
use crate::operators::NONE;
use crate::operators::testing::{KINDS, Random};

/// The keys in Arrow's row format, which is the plain way to tell them apart.
fn plainly(columns: &[ArrayRef]) -> Vec<Vec<u8>> {
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    let columns: Vec<ArrayRef> = columns.iter().map(plain_zeros).collect();
    let rows = RowConverter::new(fields).unwrap().convert_columns(&columns).unwrap();
    rows.iter().map(|row| row.data().to_vec()).collect()
}

#[test]
fn keys_are_told_apart_as_their_values_are() {
    for seed in 0..200 {
        let mut random = Random(seed);
        let kinds: Vec<u64> = (0..=seed % 5 / 2).map(|_| random.below(KINDS)).collect();
        let (mut numbering, mut expected) = (Numbering::default(), HashMap::new());
        for _ in 0..5 {
            let most = if seed % 50 == 0 { 20_000 } else { 1500 };
            let rows = random.below(most) as usize;
            let columns: Vec<ArrayRef> = kinds.iter().map(|kind| random.column(*kind, rows)).collect();
            let found = numbering.find(&columns, rows).unwrap();
            let (mut numbers, known) = (Vec::new(), expected.len() as u32);
            numbering.number(&columns, rows, &mut numbers).unwrap();
            for (row, key) in plainly(&columns).into_iter().enumerate() {
                let next = expected.len() as u32;
                let number = *expected.entry(key).or_insert(next);
                let is_findable = number < known && columns.iter().all(|column| column.is_valid(row));
                assert_eq!(numbers[row], number, "seed {seed}");
                assert_eq!(found[row], if is_findable { number } else { NONE }, "seed {seed}");
            }
        }
    }
}
