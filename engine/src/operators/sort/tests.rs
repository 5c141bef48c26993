use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::SortOptions;
use arrow::row::{RowConverter, SortField};

use super::keys::Keys;
use crate::expression::floats::plain_zeros;
use crate::operators::testing::{KINDS, Random};

#[test]
fn rows_come_in_the_order_of_arrows_row_format_and_ties_stay() {
    for seed in 0..300 {
        let mut random = Random(seed);
        let rows = random.below(if seed % 10 == 0 { 9000 } else { 300 }) as usize;
        let kinds = Vec::from_iter((0..=seed % 4).map(|_| random.below(KINDS)));
        let columns = Vec::from_iter(kinds.iter().map(|kind| random.column(*kind, rows)));
        let options =
            Vec::from_iter(kinds.iter().map(|_| SortOptions::new(random.below(2) == 0, random.below(2) == 0)));
        let field =
            |(column, options): (&ArrayRef, &_)| SortField::new_with_options(column.data_type().clone(), *options);
        let converter = RowConverter::new(columns.iter().zip(&options).map(field).collect()).unwrap();
        let bytes = converter.convert_columns(&Vec::from_iter(columns.iter().map(plain_zeros))).unwrap();
        let mut expected = Vec::from_iter(0..rows as u32);
        expected.sort_by_key(|row| bytes.row(*row as usize));

        let batch = RecordBatch::try_from_iter(columns.into_iter().map(|column| ("", column))).unwrap();
        let keys = Keys(options.into_iter().enumerate().collect());
        assert!(keys.order(&batch, usize::MAX).unwrap().values() == &expected, "seed {seed}");
        let sorted = keys.sorted(batch).unwrap();
        assert!(keys.order(&sorted, usize::MAX).unwrap().values().is_sorted(), "seed {seed}");
    }
}
