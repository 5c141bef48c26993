//! Keys as 64-bit words, which hash and compare without regard to types.
//!
//! A number is one word or two, and a short text is its view. A long one is its length, its start and its hash, so equal
//! words only suggest that two such keys are equal. Further words may follow, with a bit for each column that is NULL.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use arrow::buffer::ScalarBuffer;
use foldhash::fast::FixedState;
use thalweg_connectors::widest;

use super::column::{Column, INLINE, Values, length};

/// One word of each of some keys.
pub type Strip = ScalarBuffer<u64>;

/// Some rows of a key's columns.
pub struct Words<'a> {
    pub strips: Vec<Strip>,
    /// The columns in which these rows have long values.
    long: Vec<&'a Column>,
    first: usize,
}

impl<'a> Words<'a> {
    /// There are at least `width` strips.
    pub fn new(columns: &'a [Column], rows: Range<usize>, width: usize) -> Self {
        let (mut strips, mut long, mut marks) = (Vec::new(), Vec::new(), Vec::new());
        for (number, column) in columns.iter().enumerate() {
            let first = strips.len();
            match &column.values {
                Values::Narrow(values) => strips.push(values.slice(rows.start, rows.len()).into_inner().into()),
                Values::Wide(values) => {
                    strips.extend(halves(&values[rows.clone()], i128::cast_unsigned).map(Strip::from));
                }
                Values::Bytes(values) => {
                    let [low, mut high] = halves(&values.views()[rows.clone()], |view| view);
                    if !values.data_buffers().is_empty() && low.iter().any(|low| length(*low) > INLINE) {
                        long.push(column);
                        for (at, high) in high.iter_mut().enumerate().filter(|(at, _)| length(low[*at]) > INLINE) {
                            let mut hasher = FixedState::default().build_hasher();
                            hasher.write(values.value(rows.start + at));
                            *high = hasher.finish();
                        }
                    }
                    strips.extend([low, high].map(Strip::from));
                }
            }
            if let Some(known) = &column.known {
                let missing = !&known.inner().slice(rows.start, rows.len());
                marks.resize(number / 64 + 1, vec![0; rows.len()]);
                missing.set_indices().for_each(|row| marks[number / 64][row] |= 1 << (number % 64));
                for strip in &mut strips[first..] {
                    let mut words = Vec::from(std::mem::take(strip));
                    missing.set_indices().for_each(|row| words[row] = 0);
                    *strip = words.into();
                }
            }
        }
        strips.extend(marks.into_iter().map(Strip::from));
        widen(&mut strips, width, rows.len());
        Self { strips, long, first: rows.start }
    }

    pub fn has_long_values(&self) -> bool {
        !self.long.is_empty()
    }

    /// What the words of this row leave out.
    #[inline]
    pub fn long_values(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        self.long.iter().filter_map(move |column| column.long_value(self.first + row))
    }
}

/// Adds strips of zeros until there are `width`.
pub fn widen(strips: &mut Vec<Strip>, width: usize, rows: usize) {
    strips.resize_with(width.max(strips.len()), || vec![0; rows].into());
}

fn halves<T: Copy>(values: &[T], bits: impl Fn(T) -> u128) -> [Vec<u64>; 2] {
    let (mut lows, mut highs) = (vec![0; values.len()], vec![0; values.len()]);
    widest(
        #[inline(always)]
        || {
            for ((low, high), value) in lows.iter_mut().zip(&mut highs).zip(values) {
                (*low, *high) = (bits(*value) as u64, (bits(*value) >> 64) as u64);
            }
        },
    );
    [lows, highs]
}

/// Takes one more word into a hash.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

/// One word that stands for each key: the key itself if it is no more, and else its hash.
pub fn prints(strips: &[Strip]) -> Strip {
    let with =
        |prints: Strip, strip: &Strip| prints.iter().zip(strip).map(|(print, word)| mix(0, *print) ^ word).collect();
    strips[1..].iter().fold(strips[0].clone(), with)
}
