//! Numbers keys from 0, in the order in which they first appear.
//!
//! Each pass over some rows does one thing and asks for what the next will need, so that their cache misses overlap.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use thalweg_connectors::prefetch;

use super::column::Column;
use super::lookup::{AT_ONCE, Extent, Lookup};
use super::packing::Packing;
use super::words::{self, Strip, Words};
use crate::operators::NONE;
use crate::plan::order::{BATCH_ROWS, pieces};
use crate::{Error, Result};

pub struct Numbering {
    keys: Keys,
    /// The words of a key that is not packed.
    width: usize,
    packing: Option<Packing>,
    lookup: Lookup,
    /// Of the keys' prints.
    extent: Extent,
}

/// All keys so far, by number.
#[derive(Default)]
struct Keys {
    count: usize,
    words: Vec<u64>,
    /// Their long values end to end, and where those of each key start.
    long: Vec<u8>,
    starts: Vec<usize>,
}

impl Default for Numbering {
    fn default() -> Self {
        Self { keys: Keys::default(), width: 1, packing: None, lookup: Lookup::default(), extent: Extent::EMPTY }
    }
}

impl Numbering {
    pub fn count(&self) -> usize {
        self.keys.count
    }

    pub fn bytes(&self) -> usize {
        let Keys { words, long, starts, .. } = &self.keys;
        self.lookup.bytes() + size_of_val(&words[..]) + long.len() + size_of_val(&starts[..])
    }

    /// Appends the number of each row's key. With no columns, all rows have the same key.
    pub fn number(&mut self, keys: &[ArrayRef], rows: usize, numbers: &mut Vec<u32>) -> Result<()> {
        if self.count() + rows >= i32::MAX as usize {
            return Err(Error::OutOfMemory(format!("a step holds at most {} keys", i32::MAX)));
        }
        let (columns, start) = (Column::all(keys)?, numbers.len());
        numbers.resize(start + rows, NONE);
        for piece in pieces(0..rows, BATCH_ROWS) {
            let mut words = Words::new(&columns, piece.clone(), self.width);
            self.admit(&mut words);
            let prints = words::prints(&words.strips);
            self.extent = if words.strips.len() == 1 { self.extent.with(&prints) } else { Extent::ALL };
            let (expected, numbers) = (self.count() + rows - piece.start, &mut numbers[start..][piece]);
            for (first, numbers) in (0..).step_by(AT_ONCE).zip(numbers.chunks_mut(AT_ONCE)) {
                self.make_room(expected, self.count() + numbers.len());
                self.look_up(&words, &prints, first, numbers);
                if numbers.contains(&NONE) {
                    self.enter(&words, &prints, first, numbers);
                }
            }
        }
        Ok(())
    }

    /// The number of each row's key, or [`NONE`] if it has none or holds a NULL.
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let (columns, mut numbers) = (Column::all(keys)?, vec![NONE; rows]);
        for piece in pieces(0..if self.count() == 0 { 0 } else { rows }, BATCH_ROWS) {
            let (mut words, numbers) = (Words::new(&columns, piece.clone(), self.width), &mut numbers[piece]);
            words.strips.truncate(self.width);
            let unpacked = self.pack(&mut words);
            let prints = words::prints(&words.strips);
            for (first, numbers) in (0..).step_by(AT_ONCE).zip(numbers.chunks_mut(AT_ONCE)) {
                self.look_up(&words, &prints, first, numbers);
            }
            self.packing.iter().flat_map(|packing| packing.strays(&unpacked)).for_each(|row| numbers[row] = NONE);
        }
        for known in columns.iter().filter_map(|column| column.known.as_ref()) {
            (!known.inner()).set_indices().for_each(|row| numbers[row] = NONE);
        }
        Ok(numbers)
    }

    /// Gives the strips that the packed one replaces.
    fn pack(&self, words: &mut Words) -> Vec<Strip> {
        let Some(packed) = self.packing.as_ref().map(|packing| packing.pack(&words.strips)) else { return Vec::new() };
        std::mem::replace(&mut words.strips, vec![packed])
    }

    /// Brings these keys and the old ones into one form.
    fn admit(&mut self, words: &mut Words) {
        let is_short = !words.has_long_values() && self.keys.long.is_empty();
        let is_covered = self.packing.as_ref().is_none_or(|packing| is_short && packing.covers(&words.strips));
        if words.strips.len() > self.width || !is_covered {
            let packed = |packing: &Packing| packing.unpack(&self.keys.words);
            let mut old = self.packing.as_ref().map_or_else(|| self.keys.strips(self.width, 0..self.count()), packed);
            (self.width, self.lookup) = (words.strips.len(), Lookup::default());
            words::widen(&mut old, self.width, self.count());
            self.packing = is_short.then(|| Packing::of(&old, &words.strips)).flatten();
            self.keys.words = match &self.packing {
                Some(packing) => packing.pack(&old).into(),
                None => (0..self.count()).flat_map(|key| old.iter().map(move |strip| strip[key])).collect(),
            };
            self.extent = Extent::EMPTY.with(&self.keys.words);
        }
        self.pack(words);
    }

    fn make_room(&mut self, expected: usize, room: usize) {
        if self.lookup.takes(self.extent, room) {
            return;
        }
        self.lookup = Lookup::default();
        if self.keys.words.len() == self.count() {
            self.lookup = Lookup::new(&self.keys.words, self.extent, expected, room);
        } else {
            let mut prints = Vec::with_capacity(self.count());
            for keys in pieces(0..self.count(), BATCH_ROWS) {
                prints.extend_from_slice(&words::prints(&self.keys.strips(self.width, keys)));
            }
            self.lookup = Lookup::new(&prints, self.extent, expected, room);
        }
    }

    /// For the rows from `first` on.
    fn look_up(&self, words: &Words, prints: &[u64], first: usize, found: &mut [u32]) {
        let (keys, prints) = (&self.keys, &prints[first..][..found.len()]);
        let (false, Lookup::Hashed(slots)) = (self.lookup.guess(prints, self.extent, found), &self.lookup) else {
            return;
        };
        found.iter().for_each(|number| prefetch(&keys.words, *number as usize * words.strips.len()));
        if words.has_long_values() {
            found.iter().for_each(|number| prefetch(&keys.starts, *number as usize));
            for ends in found.iter().filter_map(|number| keys.starts.get(*number as usize..)?.first_chunk::<2>()) {
                prefetch(&keys.long, ends[0]);
                prefetch(&keys.long, ends[1].wrapping_sub(1));
            }
        }
        for ((row, number), print) in (first..).zip(found).zip(prints) {
            if *number != NONE && !keys.is(*number, words, row) {
                *number = slots.find(*print, |number| keys.is(number, words, row));
            }
        }
    }

    /// Numbers the rows for which [`Self::look_up`] found none.
    fn enter(&mut self, words: &Words, prints: &[u64], first: usize, numbers: &mut [u32]) {
        let (mut new, mut count, keys) = ([0; AT_ONCE], 0, &mut self.keys);
        for (at, number) in numbers.iter().enumerate() {
            new[count % AT_ONCE] = at;
            count += usize::from(*number == NONE);
        }
        for &at in &new[..count] {
            let (row, next) = (first + at, keys.count as u32);
            numbers[at] = self.lookup.enter(prints[row], next, |number| keys.is(number, words, row));
            if numbers[at] == next {
                keys.push(words, row);
            }
        }
    }
}

impl Keys {
    fn strips(&self, width: usize, keys: Range<usize>) -> Vec<Strip> {
        (0..width).map(|word| keys.clone().map(|key| self.words[key * width + word]).collect()).collect()
    }

    #[inline(always)]
    fn is(&self, number: u32, words: &Words, row: usize) -> bool {
        let own = &self.words[number as usize * words.strips.len()..];
        // Keys with equal words have long values of equal lengths.
        let long = || self.starts.get(number as usize).map_or(&[][..], |start| &self.long[*start..]);
        words.strips.iter().zip(own).all(|(strip, own)| strip[row] == *own)
            && (!words.has_long_values() || words.long_values(row).try_fold(long(), <[u8]>::strip_prefix).is_some())
    }

    #[inline(always)]
    fn push(&mut self, words: &Words, row: usize) {
        words.strips.iter().for_each(|strip| self.words.push(strip[row]));
        self.count += 1;
        if words.has_long_values() {
            self.starts.resize(self.count, self.long.len());
            words.long_values(row).for_each(|value| self.long.extend_from_slice(value));
        }
    }
}

/// The rows in which the numbers from `next` on first appear.
pub fn first_rows(numbers: &[u32], mut next: u32) -> UInt32Array {
    let (mut rows, first) = (vec![0; numbers.len() + 1], next);
    for (row, number) in (0..).zip(numbers) {
        rows[(next - first) as usize] = row;
        next = next.max(number + 1);
    }
    rows.truncate((next - first) as usize);
    rows.into()
}
