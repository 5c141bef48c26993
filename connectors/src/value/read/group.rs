//! The commonest spellings of numbers and dates, read 64 cells at a time.
//!
//! A cell is taken as the 16 bytes that end with it, so each of its parts lies at a place that its type tells. The
//! arithmetic has no branches, and the compiler turns it into vector instructions. As in `quick`, a cell gets the
//! value that the general way gives, or is left to it.

use std::hint::select_unpredictable as select;

use super::Cell;
use super::quick::{Shape, ZEROS, above_nine};
use crate::value::calendar;
use crate::value::notation::number::{Doubt, Numbers};
use crate::vector::{self, Kernel, Vectors};

pub const CELLS: usize = 64;
const BYTES: usize = 16;
const NULL: u64 = u32::MAX as u64;

/// How the cells of a column are usually spelled.
#[derive(Debug, Clone, Copy)]
pub enum Usual {
    /// `-1234` or `-1234.56` in units of `scale`, and with a settled decimal comma also `1.234,56-`.
    Number { scale: u32, most: u64, numbers: Numbers, inferred: bool },
    /// With `zeros`, a date of nothing but zeros is NULL.
    Date { shape: Shape, zeros: bool },
}

/// Up to 64 cells, the bytes that end each, and what was read from them.
#[repr(align(64))]
pub struct Group {
    // Only with one array for each, of one width, does the compiler use vectors.
    high: [u64; CELLS],
    low: [u64; CELLS],
    /// 0 for a cell too near the start of the text, and [`NULL`] for NULL.
    lengths: [u64; CELLS],
    pub values: [i64; CELLS],
    /// A bit for each cell that is left unread, and for each that is NULL.
    pub unread: u64,
    pub nulls: u64,
}

impl Group {
    pub fn new() -> Self {
        Self { high: [0; CELLS], low: [0; CELLS], lengths: [0; CELLS], values: [0; CELLS], unread: 0, nulls: 0 }
    }

    /// `cells` is not empty.
    pub fn read(&mut self, text: &[u8], cells: &[Cell], usual: &Usual) {
        vector::run(Convert { group: self, text, cells, usual: *usual });
        let given = u64::MAX >> (CELLS - cells.len());
        (self.unread, self.nulls) = (self.unread & given, self.nulls & given);
    }
}

struct Convert<'a> {
    group: &'a mut Group,
    text: &'a [u8],
    cells: &'a [Cell],
    usual: Usual,
}

impl Kernel for Convert<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vectors>(self, _: V) {
        let Convert { group, text, cells, usual } = self;
        for ((cell, high), low) in cells.iter().zip(&mut group.high).zip(&mut group.low) {
            let start = (cell.end as usize).saturating_sub(BYTES);
            if let Some(([first, second], _)) = text.get(start..start + BYTES).map(<[u8]>::as_chunks) {
                (*high, *low) = (u64::from_le_bytes(*first), u64::from_le_bytes(*second));
            }
        }
        let mut longest = 0;
        for (cell, kept) in cells.iter().zip(&mut group.lengths) {
            let length = select(cell.end >= BYTES as u32, cell.end.wrapping_sub(cell.start), 0);
            longest = length.max(longest);
            *kept = select(cell.is_null(), NULL, length.into());
        }
        // One loop for each of these, so that each has only the work that it needs.
        macro_rules! each {
            ($tail:ident, $length:ident => $read:expr) => {{
                let (mut unread, mut nulls) = (0, 0);
                for at in 0..CELLS {
                    let $tail = Tail { high: group.high[at] ^ ZEROS, low: group.low[at] ^ ZEROS };
                    let $length = group.lengths[at];
                    let (value, is_value, spells_null): (i64, bool, bool) = $read;
                    let is_null = spells_null | ($length == NULL);
                    group.values[at] = select(is_value, value, 0);
                    unread |= select(is_value | is_null, 0, 1 << at);
                    nulls |= select(is_null, 1 << at, 0);
                }
                (group.unread, group.nulls) = (unread, nulls);
            }};
        }
        match usual {
            Usual::Date { shape, zeros } => each!(tail, length => date(tail, length, &shape, zeros)),
            Usual::Number { scale, most, numbers, inferred } => {
                let read = Number { scale: scale.into(), most, numbers, inferred };
                if scale == 0 && longest <= 8 {
                    each!(tail, length => Number { scale: 0, ..read }.of::<false, false>(tail, length))
                } else if scale == 0 {
                    each!(tail, length => Number { scale: 0, ..read }.of::<true, false>(tail, length))
                } else if numbers == (Numbers { mark: b',', doubt: Doubt::None }) {
                    each!(tail, length => read.of::<true, true>(tail, length))
                } else {
                    each!(tail, length => read.of::<true, false>(tail, length))
                }
            }
        }
    }
}

/// Sixteen bytes in which digits are 0 to 9. Places count from the last byte, which is the top one of `low`.
#[derive(Clone, Copy)]
struct Tail {
    high: u64,
    low: u64,
}

impl Tail {
    #[inline(always)]
    fn choose(which: bool, yes: Self, no: Self) -> Self {
        Self { high: select(which, yes.high, no.high), low: select(which, yes.low, no.low) }
    }

    /// `place` is below 16.
    #[inline(always)]
    fn is(self, place: u64, byte: u8) -> bool {
        select(place & 8 == 0, self.low, self.high) >> (!place % 8 * 8) & 0xff == u64::from(byte ^ b'0')
    }

    /// The last `count` bytes, from 1 to 16, after zeros.
    #[inline(always)]
    fn last(self, count: u64) -> Self {
        let mask = u64::MAX << (count.wrapping_neg() % 8 * 8);
        Self::choose(count as i64 > 8, Self { high: self.high & mask, ..self }, Self { high: 0, low: self.low & mask })
    }

    /// Closes the gap of the byte at a `place` below 8.
    #[inline(always)]
    fn without(self, place: u64) -> Self {
        let after = !(u64::MAX >> (place % 8 * 8));
        Self { high: self.high << 8, low: self.low & after | (self.low << 8 | self.high >> 56) & !after }
    }

    /// Adds from 1 to 7 zeros at the end.
    #[inline(always)]
    fn padded(self, zeros: u64) -> Self {
        let bits = zeros % 8 * 8;
        Self { high: self.high >> bits | self.low << (bits.wrapping_neg() % 64), low: self.low >> bits }
    }
}

/// Eight digits as four numbers of two digits, in every other byte.
#[inline(always)]
fn pairs(digits: u64) -> u64 {
    (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff
}

/// Multiplies only halves of words, which every vector unit can.
#[inline(always)]
fn value(digits: u64) -> u64 {
    let pairs = pairs(digits);
    let four = |pairs: u64| ((pairs & 0xffff_ffff) * (100 << 16 | 1)) >> 16 & 0xffff;
    four(pairs) * 10_000 + four(pairs >> 32)
}

#[derive(Clone, Copy)]
struct Number {
    /// Below 8.
    scale: u64,
    most: u64,
    numbers: Numbers,
    inferred: bool,
}

impl Number {
    /// Only with `LONG` may a cell have more than eight bytes, and only with `SAP` a group mark or a trailing minus.
    #[inline(always)]
    fn of<const LONG: bool, const SAP: bool>(self, tail: Tail, length: u64) -> (i64, bool, bool) {
        let Self { scale, most, numbers, inferred } = self;
        let tail = if LONG { tail } else { Tail { high: 0, ..tail } };
        let leading = tail.is(length.wrapping_sub(1), b'-');
        let trailing = SAP & !leading & tail.is(0, b'-');
        let negative = leading | trailing;
        let count = length.wrapping_sub(negative.into());
        let tail = Tail::choose(trailing, tail.without(0), tail);
        let leading_zero = tail.is(count.wrapping_sub(1), b'0');
        let mut digits = if LONG { tail.last(count) } else { Tail { high: 0, low: tail.last(count % 16).low } };
        let (mut whole, mut marked) = (count as i64, false);
        let mut sound = length <= BYTES as u64;
        if scale > 0 {
            marked = digits.is(scale, numbers.mark);
            whole = select(marked, whole.wrapping_sub(1 + scale as i64), whole);
            digits = Tail::choose(marked, digits.without(scale), digits.padded(scale));
            sound &=
                (whole <= (BYTES as u64 - scale) as i64) & !(marked & (scale == 3) & (numbers.doubt == Doubt::Both));
        }
        if SAP {
            let grouped = digits.is(scale + 3, numbers.other_mark()) & (scale + 3 < 8);
            let grouped = grouped & marked & !leading_zero & (whole.wrapping_sub(5) as u64 <= 2);
            digits = Tail::choose(grouped, digits.without(scale + 3), digits);
        }
        let units = value(digits.high) * 100_000_000 + value(digits.low);
        let may_be_code = inferred & leading_zero & ((whole > 1) | (negative & !marked));
        sound &= (whole > 0) & (above_nine(digits.high) | above_nine(digits.low) == 0) & (units <= most) & !may_be_code;
        (select(negative, units.wrapping_neg(), units) as i64, sound, false)
    }
}

#[inline(always)]
fn date(tail: Tail, length: u64, shape: &Shape, zeros: bool) -> (i64, bool, bool) {
    // A part lies within the first eight bytes of a date, or within the last eight.
    let spare = (shape.length as u64 - 8) * 8;
    let first = tail.low << spare | (tail.high >> 1) >> (63 - spare);
    let part = |at: usize, bytes: usize| {
        let word =
            select(at + bytes <= 8, first >> (at % 8 * 8), tail.low >> ((at as u64 * 8).wrapping_sub(spare) % 64));
        word & u64::MAX >> (64 - 8 * bytes)
    };
    let digits = part(shape.year, 4) | part(shape.month, 2) << 32 | part(shape.day, 2) << 48;
    let has_marks = (first ^ ZEROS) & shape.mask == shape.marks;
    let sound = (length == shape.length as u64) & (above_nine(digits) == 0) & has_marks;
    let pairs = pairs(digits);
    let pair = |at: u32| (pairs >> (16 * at)) as u32 & 0xff;
    let (days, exists) = calendar::days_and_existence(pair(0) * 100 + pair(1), pair(2), pair(3));
    (days.into(), sound & exists, sound & zeros & (digits == 0))
}
