//! Keys as few bytes, for a table that keeps other bytes beside them.
//!
//! Each value is its length and then its bytes, so no key starts with another.

use std::hash::BuildHasher;
use std::ops::Range;

use arrow::array::ArrayRef;
use foldhash::fast::FixedState;

use super::column::{Column, INLINE, Values, length};
use crate::Result;

/// A shorter key is filled up with zeros, so that it compares as a word.
const SHORTEST: usize = size_of::<u64>();
/// A short value is written whole, and the next one over its zeros.
const ROOM: usize = 1 + size_of::<u128>();
const LONG: u8 = u8::MAX - 1;
const NULL: u8 = u8::MAX;

pub struct Spelled {
    bytes: Vec<u8>,
    keys: Vec<Range<usize>>,
}

impl Spelled {
    pub fn new(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        let columns = Column::all(columns)?;
        let long: Vec<&Column> = columns.iter().filter(|column| column.with_long_values().is_some()).collect();
        let mut end = 0;
        let room = |row| {
            let start = end;
            end += ROOM * columns.len().max(1);
            end += long.iter().filter_map(|column| column.long_value(row)).map(<[u8]>::len).sum::<usize>();
            start..start
        };
        let keys = (0..rows).map(room).collect();
        let mut spelled = Self { bytes: vec![0; end], keys };
        for column in &columns {
            match &column.values {
                Values::Narrow(values) => spelled.add(column, |row| number(values[row].into())),
                Values::Wide(values) => spelled.add(column, |row| number(values[row])),
                Values::Bytes(values) => spelled.add(column, |row| text(values.views()[row])),
            }
        }
        spelled.keys.iter_mut().for_each(|key| key.end = key.end.max(key.start + SHORTEST));
        Ok(spelled)
    }

    /// `value` gives a first byte, and the bytes that follow it with their count.
    fn add(&mut self, column: &Column, value: impl Fn(usize) -> (u8, u128, usize)) {
        for (row, key) in self.keys.iter_mut().enumerate() {
            let (first, bytes, count) = if column.is_known(row) { value(row) } else { (NULL, 0, 0) };
            let room = &mut self.bytes[key.end..key.end + ROOM];
            room[0] = first;
            room[1..].copy_from_slice(&bytes.to_le_bytes());
            key.end += 1 + count;
            if first == LONG
                && let Some(long) = column.long_value(row)
            {
                self.bytes[key.end..key.end + long.len()].copy_from_slice(long);
                key.end += long.len();
            }
        }
    }

    pub fn row(&self, row: u32) -> &[u8] {
        &self.bytes[self.keys[row as usize].clone()]
    }

    /// The row with its hash. A table does not use the hash's low 32 bits.
    pub fn hashed(&self, row: u32) -> (u32, u64) {
        (row, FixedState::default().hash_one(self.row(row)).wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }
}

#[inline(always)]
fn number(value: i128) -> (u8, u128, usize) {
    // With the sign in the lowest bit, small numbers of either sign have few bytes.
    let folded = (value << 1 ^ value >> 127).cast_unsigned();
    let count = (u128::BITS - folded.leading_zeros()).div_ceil(8);
    (count as u8, folded, count as usize)
}

#[inline(always)]
fn text(view: u128) -> (u8, u128, usize) {
    match length(view) {
        short @ ..=INLINE => (short as u8, view >> u32::BITS, short),
        long => (LONG, long as u128, size_of::<u32>()),
    }
}
