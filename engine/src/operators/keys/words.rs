//! Keys as rows of 64-bit words, which hash and compare without regard to types.
//!
//! A number is one word or two, and a short text is its view. A long one is its length, its start and its hash, so equal
//! words only suggest that two such keys are equal. Further words may follow, with a bit for each column that is NULL.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;

use super::column::{Column, INLINE, Values, length};

/// Some rows of a key's columns.
pub struct Words<'a> {
    pub words: Vec<u64>,
    /// The columns in which these rows have long values.
    long: Vec<&'a Column>,
    first: usize,
}

/// The words that these keys need.
pub fn width(columns: &[Column]) -> usize {
    let marks = if columns.iter().any(|column| column.known.is_some()) { columns.len().div_ceil(64) } else { 0 };
    (columns.iter().map(width_of).sum::<usize>() + marks).max(1)
}

fn width_of(column: &Column) -> usize {
    if matches!(column.values, Values::Narrow(_)) { 1 } else { 2 }
}

impl<'a> Words<'a> {
    /// Where `width` leaves no room to mark a NULL, it looks like 0 or an empty text.
    pub fn new(columns: &'a [Column], rows: Range<usize>, width: usize) -> Self {
        let (mut words, mut long) = (vec![0; rows.len() * width], Vec::new());
        let (mut at, marks) = (0, columns.iter().map(width_of).sum::<usize>());
        for (number, column) in columns.iter().enumerate() {
            let keys = words.chunks_exact_mut(width);
            let set = |(key, value): (&mut [u64], u128)| key[at..at + 2].copy_from_slice(&halves(value));
            match &column.values {
                Values::Narrow(values) => {
                    keys.zip(&values[rows.clone()]).for_each(|(key, value)| key[at] = value.cast_unsigned());
                }
                Values::Wide(values) => keys.zip(values[rows.clone()].iter().map(|n| n.cast_unsigned())).for_each(set),
                Values::Bytes(values) => keys.zip(values.views()[rows.clone()].iter().copied()).for_each(set),
            }
            if let Some(values) = column.with_long_values()
                && values.views()[rows.clone()].iter().any(|view| length(*view) > INLINE)
            {
                long.push(column);
                for (key, row) in words.chunks_exact_mut(width).zip(rows.clone()) {
                    if let Some(value) = column.long_value(row) {
                        key[at + 1] = FixedState::default().hash_one(value);
                    }
                }
            }
            if let Some(known) = &column.known {
                for row in (!&known.inner().slice(rows.start, rows.len())).set_indices() {
                    let key = &mut words[row * width..][..width];
                    key[at..at + width_of(column)].fill(0);
                    key.get_mut(marks + number / 64).into_iter().for_each(|mark| *mark |= 1 << (number % 64));
                }
            }
            at += width_of(column);
        }
        Self { words, long, first: rows.start }
    }

    pub fn has_long_values(&self) -> bool {
        !self.long.is_empty()
    }

    /// What the words of this row leave out.
    pub fn long_values(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        self.long.iter().filter_map(move |column| column.long_value(self.first + row))
    }
}

fn halves(value: u128) -> [u64; 2] {
    [value as u64, (value >> 64) as u64]
}

#[inline(always)]
pub fn hash(key: &[u64]) -> u64 {
    key.iter().fold(0x243F_6A88_85A3_08D3, |hash, word| {
        let [low, high] = halves(u128::from(hash ^ word) * 0x9E37_79B9_7F4A_7C15);
        low ^ high
    })
}
