//! A hash table of keys of any types, which keeps some bytes with each. It works a batch at a time, because it is
//! far larger than the cache and only many loads at once hide that.

use std::cmp::Ordering;

use super::Spelled;

/// The low bits of a slot say where its record is, and the others are those of the key's hash.
const PLACE_BITS: u32 = 36;
const PLACE: u64 = (1 << PLACE_BITS) - 1;
const VACANT: u64 = 0;
/// So many keys' slots and records stay in the nearest cache.
const AT_ONCE: usize = 256;

/// Compares two strings of bytes as far as the shorter goes. Most are a word or two, for which `memcmp` costs far more.
#[inline]
pub fn compare_starts(a: &[u8], b: &[u8]) -> Ordering {
    let shared = a.len().min(b.len());
    let (a, b) = (&a[..shared], &b[..shared]);
    let ends = |bytes: &[u8]| Some([bytes.first_chunk()?, bytes.last_chunk()?].map(|word| u64::from_be_bytes(*word)));
    match ends(a).zip(ends(b)) {
        Some((a, b)) if shared <= 16 => a.cmp(&b),
        _ if shared == 0 => Ordering::Equal,
        _ => a.cmp(b),
    }
}

pub struct KeyTable {
    slots: Vec<u64>,
    /// Each key, and then its owner's bytes. The first byte is no record's, so that no slot in use is [`VACANT`].
    records: Vec<u8>,
    count: usize,
}

/// One key's place in a table.
pub struct Entry<'a> {
    table: &'a mut KeyTable,
    slot: usize,
    hash: u64,
    key: &'a [u8],
}

impl KeyTable {
    pub fn new() -> Self {
        Self { slots: vec![VACANT; 16], records: vec![0], count: 0 }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + self.records.capacity()
    }

    /// Visits the entry of each of these rows, in order. They come from [`Spelled::hashed`].
    pub fn visit(&mut self, keys: &Spelled, rows: &[(u32, u64)], mut visit: impl FnMut(u32, Entry)) {
        for rows in rows.chunks(AT_ONCE) {
            while 4 * (self.count + rows.len()) > 3 * self.slots.len() {
                self.grow();
            }
            for (&(row, hash), start) in rows.iter().zip(self.fetch(rows)) {
                let key = keys.row(row);
                let slot = self.probe(start, hash, |place| compare_starts(&self.records[place..], key).is_eq());
                visit(row, Entry { table: self, slot, hash, key });
            }
        }
    }

    /// Loads that do not depend on each other overlap. Gives the first slot that may be each row's.
    fn fetch(&self, rows: &[(u32, u64)]) -> [usize; AT_ONCE] {
        std::hint::black_box(rows.iter().fold(0, |all, (_, hash)| all ^ self.slots[self.home(*hash)]));
        let mut starts = [0; AT_ONCE];
        for (start, (_, hash)) in starts.iter_mut().zip(rows) {
            *start = self.probe(self.home(*hash), *hash, |_| true);
        }
        let places = starts[..rows.len()].iter().map(|start| (self.slots[*start] & PLACE) as usize);
        // A record often reaches into the next cache line.
        let record = (self.records.len() / self.count.max(1)).saturating_sub(1);
        let byte = |place: usize| self.records.get(place).unwrap_or(&0);
        std::hint::black_box(places.fold(0, |all, place| all ^ byte(place) ^ byte(place + record)));
        starts
    }

    fn home(&self, hash: u64) -> usize {
        ((hash & !PLACE) >> (u64::BITS - self.slots.len().ilog2())) as usize
    }

    /// The slot whose record is the one sought, or else the vacant one where it belongs.
    fn probe(&self, mut at: usize, hash: u64, is_sought: impl Fn(usize) -> bool) -> usize {
        loop {
            let slot = self.slots[at];
            if slot == VACANT || (slot ^ hash) & !PLACE == 0 && is_sought((slot & PLACE) as usize) {
                return at;
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    fn grow(&mut self) {
        let doubled = vec![VACANT; 2 * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, doubled).into_iter().filter(|slot| *slot != VACANT) {
            let at = self.probe(self.home(slot), slot, |_| false);
            self.slots[at] = slot;
        }
    }
}

impl Entry<'_> {
    /// The bytes kept with the key, and whatever follows them. `None` if the key is new.
    pub fn kept(&mut self) -> Option<&mut [u8]> {
        let slot = self.table.slots[self.slot];
        (slot != VACANT).then(|| &mut self.table.records[(slot & PLACE) as usize + self.key.len()..])
    }

    /// Gives the key a new record.
    pub fn keep(self, parts: &[&[u8]]) {
        let KeyTable { slots, records, count } = self.table;
        *count += usize::from(slots[self.slot] == VACANT);
        let length = self.key.len() + parts.iter().map(|part| part.len()).sum::<usize>();
        if records.len() + length > records.capacity() {
            // Doubling would leave much of the memory unused.
            records.reserve_exact(length + records.len() / 2);
        }
        slots[self.slot] = self.hash & !PLACE | records.len() as u64;
        records.extend_from_slice(self.key);
        parts.iter().for_each(|part| records.extend_from_slice(part));
    }
}
