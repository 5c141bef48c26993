//! From a key's print to its number.

use std::hint::select_unpredictable;

use thalweg_connectors::{extremes, prefetch};

use super::words::mix;
use crate::operators::NONE;

/// So many rows' slots and keys stay in the nearest cache from one pass over them to the next.
pub const AT_ONCE: usize = 256;
/// A table with fewer slots is in the cache anyway, and can afford to be emptier.
const FEW_SLOTS: usize = 1 << 15;
const VACANT: u64 = u64::MAX;

/// The least and the greatest of some prints, taken as signed numbers.
#[derive(Clone, Copy)]
pub struct Extent(i64, i64);

impl Extent {
    pub const EMPTY: Self = Self(i64::MAX, i64::MIN);
    /// For prints that are hashes.
    pub const ALL: Self = Self(i64::MIN, i64::MAX);

    pub fn with(self, prints: &[u64]) -> Self {
        let (least, most) = extremes(prints, (self.0, self.1), u64::cast_signed);
        Self(least, most)
    }

    fn span(self) -> u64 {
        self.1.abs_diff(self.0)
    }

    fn distance(self, print: u64) -> u64 {
        print.wrapping_sub(self.0.cast_unsigned())
    }
}

pub enum Lookup {
    /// For prints that lie close together. One more [`NONE`] at the end stands for all others.
    Direct(Extent, Vec<u32>),
    Hashed(Slots),
}

impl Default for Lookup {
    fn default() -> Self {
        Self::Direct(Extent::EMPTY, vec![NONE])
    }
}

impl Lookup {
    /// With these prints, by number. `keys` are expected in all, and there is `room` for so many at once.
    pub fn new(prints: &[u64], extent: Extent, keys: usize, room: usize) -> Self {
        if extent.span() >= (8 * keys).max((32 * keys).min(1 << 20)) as u64 {
            return Self::Hashed(Slots::new(prints, room));
        }
        // Keys that outgrew their range once are likely to again.
        let margin = if prints.is_empty() { 0 } else { extent.span() / 4 };
        let extent = Extent(extent.0.saturating_sub_unsigned(margin), extent.1.saturating_add_unsigned(margin));
        let mut numbers = vec![NONE; extent.span() as usize + 2];
        (0..).zip(prints).for_each(|(number, print)| numbers[extent.distance(*print) as usize] = number);
        Self::Direct(extent, numbers)
    }

    pub fn takes(&self, extent: Extent, keys: usize) -> bool {
        match self {
            Self::Direct(own, _) => own.0 <= extent.0 && extent.1 <= own.1,
            Self::Hashed(slots) => slots.0.len() >= Slots::count_for(keys),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Direct(_, numbers) => size_of_val(&numbers[..]),
            Self::Hashed(slots) => size_of_val(&slots.0[..]),
        }
    }

    /// Finds a number for each of up to [`AT_ONCE`] prints, or [`NONE`] where there surely is none. Says whether the
    /// others are sure too.
    pub fn guess(&self, prints: &[u64], extent: Extent, found: &mut [u32]) -> bool {
        match self {
            Self::Direct(own, numbers) => {
                let last = numbers.len() as u64 - 1;
                for (found, print) in found.iter_mut().zip(prints) {
                    *found = numbers[own.distance(*print).min(last) as usize];
                }
                true
            }
            Self::Hashed(slots) => slots.guess(prints, extent, found),
        }
    }

    /// The number that `is_sought` among those with this print. It is `next` from now on if there is none.
    #[inline(always)]
    pub fn enter(&mut self, print: u64, next: u32, is_sought: impl Fn(u32) -> bool) -> u32 {
        match self {
            Self::Direct(own, numbers) => {
                let number = &mut numbers[own.distance(print) as usize];
                *number = next.min(*number);
                *number
            }
            Self::Hashed(slots) => {
                let at = slots.probe(print, is_sought);
                if slots.0[at] == VACANT {
                    slots.0[at] = slots.slot(print, next);
                }
                slots.number(slots.0[at])
            }
        }
    }
}

/// A slot has a number in as many bits as count the slots, and above it the low bits of its print.
pub struct Slots(Vec<u64>);

impl Slots {
    fn count_for(keys: usize) -> usize {
        (2 * keys).max((4 * keys).min(FEW_SLOTS)).max(2).next_power_of_two()
    }

    fn new(prints: &[u64], room: usize) -> Self {
        let mut slots = Self(vec![VACANT; Self::count_for(room)]);
        for (number, print) in prints.iter().enumerate() {
            prints.get(number + 32).into_iter().for_each(|later| prefetch(&slots.0, slots.home(*later)));
            let at = slots.probe(*print, |_| false);
            slots.0[at] = slots.slot(*print, number as u32);
        }
        slots
    }

    #[inline(always)]
    fn bits(&self) -> u32 {
        self.0.len().trailing_zeros()
    }

    #[inline(always)]
    fn home(&self, print: u64) -> usize {
        (mix(0, print) >> (u64::BITS - self.bits())) as usize
    }

    #[inline(always)]
    fn slot(&self, print: u64, number: u32) -> u64 {
        print << self.bits() | u64::from(number)
    }

    #[inline(always)]
    fn number(&self, slot: u64) -> u32 {
        select_unpredictable(slot == VACANT, NONE, (slot as usize & (self.0.len() - 1)) as u32)
    }

    /// Whether a search for the print need not go past this slot.
    #[inline(always)]
    fn ends(&self, slot: u64, print: u64) -> bool {
        (slot == VACANT) | (slot ^ self.slot(print, 0) < self.0.len() as u64)
    }

    /// The slot whose number is the one sought, or else the vacant one where it belongs.
    #[inline(always)]
    fn probe(&self, print: u64, is_sought: impl Fn(u32) -> bool) -> usize {
        let mut at = self.home(print);
        while !(self.ends(self.0[at], print) && (self.0[at] == VACANT || is_sought(self.number(self.0[at])))) {
            at = (at + 1) & (self.0.len() - 1);
        }
        at
    }

    pub fn find(&self, print: u64, is_sought: impl Fn(u32) -> bool) -> u32 {
        self.number(self.0[self.probe(print, is_sought)])
    }

    /// Rows that are not settled by one slot wait for the next round, so no branch depends on what a slot holds.
    fn guess(&self, prints: &[u64], extent: Extent, found: &mut [u32]) -> bool {
        let (mut waiting, mut count, last) = ([(0, 0); AT_ONCE], prints.len(), self.0.len() - 1);
        for (row, (waiting, print)) in waiting.iter_mut().zip(prints).enumerate() {
            *waiting = (row as u32, self.home(*print) as u32);
            prefetch(&self.0, waiting.1 as usize);
        }
        while count > 0 {
            for nth in 0..std::mem::take(&mut count) {
                let (row, at) = waiting[nth % AT_ONCE];
                let slot = self.0[at as usize & last];
                found[row as usize] = self.number(slot);
                waiting[count % AT_ONCE] = (row, at.wrapping_add(1));
                count += usize::from(!self.ends(slot, prints[row as usize]));
            }
        }
        // Prints that differ by less than this do so in the bits that a slot has.
        let is_sure = extent.span() >> (u64::BITS - self.bits()) == 0;
        if is_sure {
            for (found, print) in found.iter_mut().zip(prints) {
                *found = select_unpredictable(extent.distance(*print) <= extent.span(), *found, NONE);
            }
        }
        is_sure
    }
}
