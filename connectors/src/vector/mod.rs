//! Looks at 64 bytes at once, with the best vector instructions that the processor has.
//!
//! A [`Kernel`] is written once against [`Vectors`], and compiled for each instruction set.

#![allow(unsafe_code)]

mod portable;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use portable::Portable;

/// The bytes that one `u64` has a bit for. The first byte has the lowest bit.
pub type Word = [u8; WORD];
pub const WORD: usize = 64;

/// So many bytes are searched for records at a time.
pub const STRETCH: usize = 16 * WORD;
/// With what its last record may take of the next.
pub type Stretch = [u8; STRETCH + WORD];
pub const UNSIZED: u8 = 2 * WORD as u8;

pub struct Records {
    pub starts: [u16; Self::ROOM],
    /// Their first three bytes.
    pub heads: [[u8; Self::ROOM]; 3],
    pub count: usize,
}

impl Records {
    pub const ROOM: usize = STRETCH / 2;

    pub const NONE: Self = Self { starts: [0; _], heads: [[0; _]; 3], count: 0 };
}

/// Occurs in no UTF-8.
const FILLER: u8 = 0xff;

pub trait Vectors: Copy {
    fn equal(self, word: &Word, byte: u8) -> u64;

    /// The bytes below 0x20.
    fn controls(self, word: &Word) -> u64;

    /// Sets each bit that has an odd number of set bits at or below it.
    #[inline(always)]
    fn odd_prefixes(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ (bits << shift))
    }

    /// The bytes that are not `dropped`. What follows them is arbitrary.
    #[inline(always)]
    fn without(self, word: &Word, dropped: u64) -> Word {
        let (source, mut kept) = ([*word; 2], [*word; 2]);
        for (before, at) in set_bits(dropped).enumerate() {
            kept.as_flattened_mut()[at - before..][..WORD].copy_from_slice(&source.as_flattened()[at + 1..][..WORD]);
        }
        kept[0]
    }

    /// Lists the records that start in a stretch, and gives the end of the last. `sizes` says how long a record would be
    /// at each place: 2 to 64 bytes, or else [`UNSIZED`], which ends the list and counts as nothing.
    #[inline(always)]
    fn records(self, stretch: &Stretch, sizes: &[u8; STRETCH], records: &mut Records) -> usize {
        let (mut at, mut count) = (0, 0);
        while at < STRETCH && sizes[at] != UNSIZED {
            records.starts[count] = at as u16;
            (0..3).for_each(|nth| records.heads[nth][count] = stretch[at + nth]);
            (at, count) = (at + usize::from(sizes[at]), count + 1);
        }
        records.count = count;
        at
    }

    /// Writes `base` plus the position of each set bit. What follows them in `out` is arbitrary.
    #[inline(always)]
    fn positions(self, mut bits: u64, base: u32, out: &mut [u32; WORD]) {
        // Writing some in vain costs less than a branch per bit.
        let (first, rest) = out.split_at_mut(12);
        let mut take = |slots: &mut [u32]| {
            for slot in slots {
                *slot = base + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            bits == 0
        };
        if !take(first) {
            rest.as_chunks_mut::<4>().0.iter_mut().any(|slots| take(slots));
        }
    }
}

pub trait Kernel {
    type Output;

    /// Must be `#[inline(always)]`, or it is compiled without the instructions of `V`.
    fn run<V: Vectors>(self, vectors: V) -> Self::Output;
}

pub fn run<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if let Some(vectors) = x86::Avx512::detect() {
        return vectors.run(kernel);
    } else if let Some(vectors) = x86::Avx2::detect() {
        return vectors.run(kernel);
    }
    kernel.run(Portable)
}

/// Does `work` with the widest vectors that the compiler can find a use for. It must be `#[inline(always)]`.
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);

    impl<T, F: FnOnce() -> T> Kernel for Work<F> {
        type Output = T;

        #[inline(always)]
        fn run<V: Vectors>(self, _: V) -> T {
            self.0()
        }
    }
    run(Work(work))
}

/// The least and the greatest key among those of `values` and the two that are known.
#[inline(always)]
pub fn extremes<T: Copy, K: Copy + Ord>(values: &[T], known: (K, K), key: impl Fn(T) -> K) -> (K, K) {
    widest(
        #[inline(always)]
        move || {
            let (mut least, mut most) = known;
            for value in values {
                (least, most) = (least.min(key(*value)), most.max(key(*value)));
            }
            (least, most)
        },
    )
}

/// Starts to bring a value into the cache. `at` may be out of range.
#[inline(always)]
pub fn prefetch<T>(values: &[T], at: usize) {
    let place = values.as_ptr().wrapping_add(at);
    // SAFETY: every x86-64 processor has the instruction, which reads nothing and cannot fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast());
    }
    // SAFETY: as above, for every AArch64 processor.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) place, options(nostack, preserves_flags, readonly));
    }
}

/// What each instruction set of this processor makes of a kernel, for holding them against a plain twin.
pub fn run_on_each<K: Kernel + Copy>(kernel: K) -> Vec<K::Output> {
    #[cfg(target_arch = "x86_64")]
    let wide = [x86::Avx2::detect().map(|it| it.run(kernel)), x86::Avx512::detect().map(|it| it.run(kernel))];
    #[cfg(not(target_arch = "x86_64"))]
    let wide: [Option<K::Output>; 0] = [];
    wide.into_iter().flatten().chain([kernel.run(Portable)]).collect()
}

/// Calls `visit` with the position of each word of `text` and its bytes. The last is filled up.
#[inline(always)]
pub fn for_each_word(text: &[u8], mut visit: impl FnMut(usize, &Word)) {
    let (words, rest) = text.as_chunks::<WORD>();
    let last = filled_up(rest);
    for index in 0..text.len().div_ceil(WORD) {
        visit(index * WORD, words.get(index).unwrap_or(&last));
    }
}

/// A word that starts with `rest`, which is shorter.
pub fn filled_up(rest: &[u8]) -> Word {
    let mut word = [FILLER; WORD];
    word[..rest.len()].copy_from_slice(rest);
    word
}

/// The positions of the set bits, ascending.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(at)
    })
}

/// Room for the positions of one word after the first `used` entries of `list`.
#[inline(always)]
pub fn room(list: &mut Vec<u32>, used: usize) -> &mut [u32; WORD] {
    if list.len() < used + WORD {
        list.resize(used + used / 2 + 4 * WORD, 0);
    }
    &mut list[used..used + WORD].as_chunks_mut().0[0]
}
