//! Finds the held rows that have a key.

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, Int64Array, make_comparator};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::utils::normalize_float_zero;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::Result;

/// No row.
pub const NONE: u32 = u32::MAX;
/// An index takes about so many bytes for each row, with its keys.
pub const INDEX_BYTES: usize = 32;
/// Whole numbers are looked up by position if their range is at most this many times their count.
const SPARSEST: usize = 8;

/// Rows with equal keys form a chain, in their order. A key with a NULL in it equals no other.
pub struct KeyIndex {
    firsts: Firsts,
    /// For each row, the next one with its key. Empty if all keys differ.
    next: Vec<u32>,
}

enum Firsts {
    Dense {
        least: i64,
        rows: Vec<u32>,
    },
    /// Each entry has a key's code and its first row. `keys` is empty where equal codes mean equal keys.
    Hashed {
        table: HashTable<(i64, u32)>,
        keys: Vec<ArrayRef>,
    },
}

impl KeyIndex {
    /// With no key columns, all rows have the same key.
    pub fn new(keys: &[ArrayRef], rows: usize) -> Result<Self> {
        let keys: Vec<ArrayRef> = keys.iter().map(normalize_float_zero).collect();
        let (codes, exact) = codes(&keys, rows)?;
        let known = known(&keys);
        let indexed = || (0..rows).rev().filter(|row| known.as_ref().is_none_or(|known| known.is_valid(*row)));
        let mut next = Vec::new();
        let mut link = |row: usize, first: &mut u32| {
            if *first != NONE {
                next.resize(rows, NONE);
                next[row] = *first;
            }
            *first = row as u32;
        };

        let (least, most) = indexed().fold((i64::MAX, i64::MIN), |(a, b), row| (a.min(codes[row]), b.max(codes[row])));
        let firsts = if exact && least <= most && most.abs_diff(least) < (SPARSEST * rows).max(1 << 16) as u64 {
            let mut firsts = vec![NONE; most.abs_diff(least) as usize + 1];
            indexed().for_each(|row| link(row, &mut firsts[codes[row].abs_diff(least) as usize]));
            Firsts::Dense { least, rows: firsts }
        } else {
            let keys = if exact { Vec::new() } else { keys };
            let (mut table, same) = (HashTable::with_capacity(rows), Sameness::new(&keys, &keys)?);
            for row in indexed() {
                let code = codes[row];
                let has_key = |&(other, first): &(i64, u32)| other == code && same.holds(row, first);
                match table.entry(spread(code), has_key, |(code, _)| spread(*code)) {
                    Entry::Occupied(mut entry) => link(row, &mut entry.get_mut().1),
                    Entry::Vacant(entry) => drop(entry.insert((code, row as u32))),
                }
            }
            Firsts::Hashed { table, keys }
        };
        Ok(Self { firsts, next })
    }

    /// For each of these keys, the first row that has it, or [`NONE`].
    pub fn find(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let keys: Vec<ArrayRef> = keys.iter().map(normalize_float_zero).collect();
        let (codes, _) = codes(&keys, rows)?;
        let mut found: Vec<u32> = match &self.firsts {
            Firsts::Dense { least, rows } => {
                codes.iter().map(|code| rows.get(code.wrapping_sub(*least) as usize).copied().unwrap_or(NONE)).collect()
            }
            Firsts::Hashed { table, keys: held } => {
                let same = Sameness::new(&keys, held)?;
                let find = |(row, &code): (usize, &i64)| {
                    let entry = table.find(spread(code), |&(other, first)| other == code && same.holds(row, first));
                    entry.map_or(NONE, |(_, first)| *first)
                };
                codes.iter().enumerate().map(find).collect()
            }
        };
        if let Some(known) = known(&keys) {
            (!known.inner()).set_indices().for_each(|row| found[row] = NONE);
        }
        Ok(found)
    }

    /// The next row with the same key, or [`NONE`].
    pub fn after(&self, row: u32) -> u32 {
        self.next.get(row as usize).copied().unwrap_or(NONE)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.next[..])
            + match &self.firsts {
                Firsts::Dense { rows, .. } => size_of_val(&rows[..]),
                Firsts::Hashed { table, .. } => table.allocation_size(),
            }
    }
}

/// A number for each key, and whether it is the key itself rather than a hash.
fn codes(keys: &[ArrayRef], rows: usize) -> Result<(ScalarBuffer<i64>, bool)> {
    if let [key] = keys
        && let Some(numbers) = whole_numbers(key)?
    {
        return Ok((numbers.values().clone(), true));
    }
    let mut hashes = vec![0; rows];
    create_hashes(keys, &RandomState::default(), &mut hashes)?;
    Ok((hashes.into_iter().map(u64::cast_signed).collect(), keys.is_empty()))
}

/// Values that are whole numbers underneath, as those numbers.
pub fn whole_numbers(values: &ArrayRef) -> Result<Option<Int64Array>> {
    use DataType::{Date32, Int16, Int32, Int64, Time64, Timestamp};
    if !matches!(values.data_type(), Int16 | Int32 | Int64 | Date32 | Time64(_) | Timestamp(..)) {
        return Ok(None);
    }
    Ok(Some(cast(values, &Int64)?.as_primitive::<Int64Type>().clone()))
}

fn spread(code: i64) -> u64 {
    let product = u128::from(code.cast_unsigned()) * 0x9E37_79B9_7F4A_7C15;
    (product >> 64) as u64 ^ product as u64
}

fn known(keys: &[ArrayRef]) -> Option<NullBuffer> {
    keys.iter().fold(None, |known, key| NullBuffer::union(known.as_ref(), key.nulls()))
}

struct Sameness(Vec<DynComparator>);

impl Sameness {
    fn new(keys: &[ArrayRef], held: &[ArrayRef]) -> Result<Self> {
        let comparators = keys.iter().zip(held).map(|(key, held)| make_comparator(key, held, SortOptions::default()));
        Ok(Self(comparators.collect::<Result<_, _>>()?))
    }

    fn holds(&self, row: usize, held: u32) -> bool {
        self.0.iter().all(|compare| compare(row, held as usize).is_eq())
    }
}
