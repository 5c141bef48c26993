//! Numbers a column's distinct values, and tells early when they are too many.

use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use foldhash::fast::RandomState;

/// Callers ask [`Dictionary::pays`] after at most this many values.
pub const TRIAL: usize = 1024;

/// What the count of entries approaches while a dictionary pays. With [`TRIAL`] more, an id still fits 16 bits.
const MOST_ENTRIES: usize = 60_000;

const FREE: u16 = u16::MAX;
const FIRST_SLOTS: usize = 2048;

/// A table of more entries does not stay in cache from one block to the next.
const CACHED_ENTRIES: usize = 1024;

/// The distinct values and each value's position among them, unless they grow to more entries than `pay`.
pub fn coded<K: Copy + Eq + Hash>(values: &[K], pay: impl Fn(usize) -> bool) -> Option<(Vec<K>, Vec<u16>)> {
    let (mut dictionary, mut ids) = (Dictionary::default(), Vec::new());
    for values in values.chunks(TRIAL) {
        dictionary.warm(values);
        ids.extend(values.iter().map(|&key| dictionary.find(key, |_| true).unwrap_or_else(|| dictionary.insert(key))));
        if !dictionary.pays(ids.len()) || !pay(dictionary.keys.len()) {
            return None;
        }
    }
    (!ids.is_empty()).then_some((dictionary.keys, ids))
}

pub struct Dictionary<K> {
    /// Open addressing, kept sparse so that the first probe nearly always decides.
    slots: Vec<u16>,
    /// In the order of their ids.
    keys: Vec<K>,
    pub hasher: RandomState,
}

impl<K> Default for Dictionary<K> {
    fn default() -> Self {
        Self { slots: vec![FREE; FIRST_SLOTS], keys: Vec::new(), hasher: RandomState::default() }
    }
}

impl<K: Copy + Eq + Hash> Dictionary<K> {
    /// Loads what finding these keys will need. With no branch between them, the cache misses overlap.
    pub fn warm(&self, keys: &[K]) {
        if self.keys.len() > CACHED_ENTRIES {
            let first_probe = |key: &K| {
                let id = self.slots[self.hasher.hash_one(key) as usize & (self.slots.len() - 1)];
                self.keys[usize::from(id).min(self.keys.len() - 1)]
            };
            keys.iter().for_each(|key| _ = black_box(first_probe(key)));
        }
    }

    /// Finds `key`. Where a key only stands for a value, `same` confirms that an id has that value.
    #[inline(always)]
    pub fn find(&self, key: K, same: impl Fn(u16) -> bool) -> Option<u16> {
        let mut slot = self.hasher.hash_one(key) as usize;
        loop {
            let id = self.slots[slot & (self.slots.len() - 1)];
            if *self.keys.get(usize::from(id))? == key && same(id) {
                return Some(id);
            }
            slot = slot.wrapping_add(1);
        }
    }

    /// Gives the next id to a key that [`Self::find`] missed.
    #[inline(never)]
    pub fn insert(&mut self, key: K) -> u16 {
        let id = self.keys.len();
        self.keys.push(key);
        let grows = self.keys.len() * if id < CACHED_ENTRIES { 8 } else { 3 } > self.slots.len();
        if grows {
            self.slots = vec![FREE; self.slots.len() * 4];
        }
        let mask = self.slots.len() - 1;
        for id in if grows { 0 } else { id }..=id {
            let mut slot = self.hasher.hash_one(self.keys[id]) as usize & mask;
            while self.slots[slot] != FREE {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = id as u16;
        }
        id as u16
    }

    /// Whether the entries that `values` values brought are few enough to go on.
    ///
    /// The bound follows the curve of random draws from some ten thousand values, so a column of unique values is
    /// found out by its first thousand.
    pub fn pays(&self, values: usize) -> bool {
        values < TRIAL || self.keys.len() * (values + MOST_ENTRIES) <= values * MOST_ENTRIES
    }
}
