//! Numbers keys from 0, in the order in which they first appear.
//!
//! Each pass over some rows does one thing, so that its loads do not depend on each other and their cache misses overlap.

use std::ops::BitXor;

use arrow::array::{ArrayRef, UInt32Array};

use super::column::{Column, Values};
use super::words::{self, Words, hash};
use crate::operators::NONE;
use crate::plan::order::pieces;
use crate::{Error, Result};

/// So many rows' words, slots and keys stay in the cache from one pass to the next.
const AT_ONCE: usize = 1024;
/// A table with fewer slots is in the cache anyway, and can afford to be emptier.
const FEW_SLOTS: usize = 1 << 16;
const VACANT: u64 = u64::MAX;
/// A slot has these bits of its key's hash, and the key's number in the others.
const TAG: u64 = !(NONE as u64);

pub struct Numbering {
    /// Each key as `width` of [`Words`].
    words: Vec<u64>,
    width: usize,
    count: usize,
    /// The keys' long values end to end, and where those of each key start.
    long: (Vec<u8>, Vec<usize>),
    lookup: Lookup,
    /// The least and the greatest key, while each is one word.
    extremes: (i64, i64),
}

enum Lookup {
    /// For whole numbers that lie close together.
    Direct {
        least: i64,
        numbers: Vec<u32>,
    },
    Hashed(Vec<u64>),
}

impl Default for Numbering {
    fn default() -> Self {
        let (lookup, extremes) = (Lookup::Direct { least: 0, numbers: Vec::new() }, (i64::MAX, i64::MIN));
        Self { words: Vec::new(), width: 1, count: 0, long: Default::default(), lookup, extremes }
    }
}

impl Numbering {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> usize {
        let lookup = match &self.lookup {
            Lookup::Direct { numbers, .. } => size_of_val(&numbers[..]),
            Lookup::Hashed(slots) => size_of_val(&slots[..]),
        };
        lookup + size_of_val(&self.words[..]) + self.long.0.len() + size_of_val(&self.long.1[..])
    }

    /// Appends the number of each row's key. With no columns, all rows have the same key.
    pub fn number(&mut self, keys: &[ArrayRef], rows: usize, numbers: &mut Vec<u32>) -> Result<()> {
        if self.count + rows >= i32::MAX as usize {
            return Err(Error::OutOfMemory(format!("a step holds at most {} keys", i32::MAX)));
        }
        let columns = Column::all(keys)?;
        self.prepare(&columns, rows);
        numbers.reserve(rows);
        for rows in pieces(0..rows, AT_ONCE) {
            if self.is_crowded(rows.len()) {
                self.hash_all(rows.len());
            }
            let (keys, start) = (Words::new(&columns, rows, self.width), numbers.len());
            self.look_up(&keys, numbers);
            for (row, number) in numbers[start..].iter_mut().enumerate().filter(|(_, number)| **number == NONE) {
                *number = self.enter(&keys, row);
            }
        }
        Ok(())
    }

    /// The number of each row's key, or [`NONE`] if it has none or holds a NULL.
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if self.words.is_empty() {
            return Ok(vec![NONE; rows]);
        }
        let (columns, mut numbers) = (Column::all(keys)?, Vec::with_capacity(rows));
        pieces(0..rows, AT_ONCE).for_each(|rows| self.look_up(&Words::new(&columns, rows, self.width), &mut numbers));
        for known in columns.iter().filter_map(|column| column.known.as_ref()) {
            (!known.inner()).set_indices().for_each(|row| numbers[row] = NONE);
        }
        Ok(numbers)
    }

    /// Chooses a lookup that can take these keys.
    fn prepare(&mut self, columns: &[Column], rows: usize) {
        let width = words::width(columns);
        if width > self.width {
            let padding = std::iter::repeat_n(&0, width - self.width);
            let padded = self.words.chunks(self.width).flat_map(|key| key.iter().chain(padding.clone()));
            (self.words, self.width) = (padded.copied().collect(), width);
            self.hash_all(0);
        }
        if self.width > 1 || rows == 0 {
            return;
        }
        let values = if let [Column { values: Values::Narrow(values), .. }] = columns { &values[..] } else { &[0] };
        self.extremes = values.iter().fold(self.extremes, |(least, most), n| (least.min(*n), most.max(*n)));
        let ((least, most), keys) = (self.extremes, self.count + rows);
        let fits = match &self.lookup {
            Lookup::Direct { least: first, numbers } => least >= *first && most.abs_diff(*first) < numbers.len() as u64,
            Lookup::Hashed(_) => !self.is_crowded(rows),
        };
        if fits {
            return;
        }
        let range = most.abs_diff(least);
        if range >= (8 * keys).max((32 * keys).min(1 << 20)) as u64 {
            return self.hash_all(0);
        }
        // Keys that outgrew their range once are likely to again.
        let margin = if self.words.is_empty() { 0 } else { range / 4 };
        let (least, most) = (least.saturating_sub_unsigned(margin), most.saturating_add_unsigned(margin));
        let mut numbers = vec![NONE; most.abs_diff(least) as usize + 1];
        (0..).zip(&self.words).for_each(|(number, word)| numbers[distance(*word, least)] = number);
        self.lookup = Lookup::Direct { least, numbers };
    }

    fn slots_for(&self, more: usize) -> usize {
        let keys = self.count + more;
        (2 * keys).max((4 * keys).min(FEW_SLOTS)).max(2).next_power_of_two()
    }

    fn is_crowded(&self, more: usize) -> bool {
        matches!(&self.lookup, Lookup::Hashed(slots) if slots.len() < self.slots_for(more))
    }

    fn hash_all(&mut self, more: usize) {
        self.lookup = Lookup::Hashed(Vec::new());
        let mut slots = vec![VACANT; self.slots_for(more)];
        for (number, hash) in (0..).zip(self.words.chunks_exact(self.width).map(hash)) {
            let at = probe(&slots, hash, |_| false);
            slots[at] = hash & TAG | number;
        }
        self.lookup = Lookup::Hashed(slots);
    }

    fn look_up(&self, keys: &Words, found: &mut Vec<u32>) {
        match (&self.lookup, self.width) {
            (Lookup::Direct { least, numbers }, _) => {
                found.extend(keys.words.iter().map(|word| *numbers.get(distance(*word, *least)).unwrap_or(&NONE)));
            }
            // A width that the compiler knows unrolls the loops over a key's words.
            (Lookup::Hashed(slots), 1) => self.look_up_hashed(slots, keys, 1, found),
            (Lookup::Hashed(slots), 2) => self.look_up_hashed(slots, keys, 2, found),
            (Lookup::Hashed(slots), 3) => self.look_up_hashed(slots, keys, 3, found),
            (Lookup::Hashed(slots), 4) => self.look_up_hashed(slots, keys, 4, found),
            (Lookup::Hashed(slots), width) => self.look_up_hashed(slots, keys, width, found),
        }
    }

    #[inline(always)]
    fn look_up_hashed(&self, slots: &[u64], keys: &Words, width: usize, found: &mut Vec<u32>) {
        let (hashes, start) = (Vec::from_iter(keys.words.chunks_exact(width).map(hash)), found.len());
        found.extend(hashes.iter().map(|hash| likeliest(slots, *hash)));
        let found = &mut found[start..];
        if slots.len() > FEW_SLOTS {
            fetch(found, |number| self.words.get(number * width));
            if keys.has_long_values() {
                let (bytes, starts) = &self.long;
                fetch(found, |number| starts.get(number));
                fetch(found, |number| bytes.get(*starts.get(number)?));
                fetch(found, |number| bytes.get(starts.get(number + 1)?.saturating_sub(1)));
            }
        }
        for (row, number) in found.iter_mut().enumerate() {
            if *number != NONE && !self.is_key(*number, keys, row, width) {
                *number = slots[probe(slots, hashes[row], |number| self.is_key(number, keys, row, width))] as u32;
            }
        }
    }

    #[inline(always)]
    fn is_key(&self, number: u32, keys: &Words, row: usize, width: usize) -> bool {
        let (own, other) = (&self.words[number as usize * width..][..width], &keys.words[row * width..][..width]);
        own.iter().zip(other).fold(0, |bits, (a, b)| bits | (a ^ b)) == 0
            && (!keys.has_long_values() || self.has_long_values_of(number, keys, row))
    }

    /// The two have equal words, and so values of equal lengths.
    fn has_long_values_of(&self, number: u32, keys: &Words, row: usize) -> bool {
        let (bytes, starts) = &self.long;
        let own = starts.get(number as usize).map_or(&[][..], |start| &bytes[*start..]);
        keys.long_values(row).try_fold(own, |own, value| own.strip_prefix(value)).is_some()
    }

    /// The number of a key that had none before its run of rows.
    fn enter(&mut self, keys: &Words, row: usize) -> u32 {
        let (key, next) = (&keys.words[row * self.width..][..self.width], self.count as u32);
        let (at, hash) = match &self.lookup {
            Lookup::Direct { least, .. } => (distance(key[0], *least), 0),
            Lookup::Hashed(slots) => {
                let hash = hash(key);
                (probe(slots, hash, |number| self.is_key(number, keys, row, self.width)), hash)
            }
        };
        match &mut self.lookup {
            Lookup::Direct { numbers, .. } if numbers[at] != NONE => return numbers[at],
            Lookup::Hashed(slots) if slots[at] != VACANT => return slots[at] as u32,
            Lookup::Direct { numbers, .. } => numbers[at] = next,
            Lookup::Hashed(slots) => slots[at] = hash & TAG | u64::from(next),
        }
        key.iter().for_each(|word| self.words.push(*word));
        self.count += 1;
        if keys.has_long_values() {
            let (bytes, starts) = &mut self.long;
            starts.resize(next as usize + 1, bytes.len());
            keys.long_values(row).for_each(|value| bytes.extend_from_slice(value));
        }
        next
    }
}

/// The rows in which the numbers from `next` on first appear.
pub fn first_rows(numbers: &[u32], mut next: u32) -> UInt32Array {
    let mut rows = Vec::new();
    for (row, number) in (0..).zip(numbers) {
        if *number == next {
            rows.push(row);
            next += 1;
        }
    }
    rows.into()
}

fn distance(word: u64, least: i64) -> usize {
    word.wrapping_sub(least.cast_unsigned()) as usize
}

#[inline(always)]
fn home(slots: &[u64], hash: u64) -> usize {
    (hash >> (u64::BITS - slots.len().trailing_zeros())) as usize
}

/// The number in a key's own slot, or else in the next. It is [`NONE`] only for a key that has none.
#[inline(always)]
fn likeliest(slots: &[u64], hash: u64) -> u32 {
    let at = home(slots, hash);
    let (own, next) = (slots[at], slots[(at + 1) & (slots.len() - 1)]);
    std::hint::select_unpredictable((own == VACANT) | ((own ^ hash) & TAG == 0), own, next) as u32
}

/// Brings what belongs to these numbers into the cache.
#[inline(always)]
fn fetch<'a, T: Copy + Default + BitXor<Output = T> + 'a>(numbers: &[u32], place: impl Fn(usize) -> Option<&'a T>) {
    let value = |number: &u32| place(*number as usize).copied().unwrap_or_default();
    std::hint::black_box(numbers.iter().map(value).fold(T::default(), T::bitxor));
}

/// The slot whose number is the one sought, or else the vacant one where it belongs.
#[inline(always)]
fn probe(slots: &[u64], hash: u64, is_sought: impl Fn(u32) -> bool) -> usize {
    let mut at = home(slots, hash);
    while slots[at] != VACANT && !((slots[at] ^ hash) & TAG == 0 && is_sought(slots[at] as u32)) {
        at = (at + 1) & (slots.len() - 1);
    }
    at
}
