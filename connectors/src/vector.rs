//! Looks at 64 bytes at once, with the best vector instructions that the processor has.
//!
//! A [`Kernel`] is written once against [`Vectors`], and compiled for each instruction set.

#![allow(unsafe_code)]

/// The bytes that one `u64` has a bit for. The first byte has the lowest bit.
pub type Word = [u8; WORD];
pub const WORD: usize = 64;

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

/// Plain arithmetic on eight bytes at a time.
#[derive(Clone, Copy)]
struct Portable;

impl Portable {
    const ONES: u64 = u64::from_le_bytes([1; 8]);

    /// The bytes that are zero after `change`.
    #[inline(always)]
    fn zeros(word: &Word, change: impl Fn(u64) -> u64) -> u64 {
        let low = Self::ONES * 0x7f;
        word.as_chunks::<8>().0.iter().enumerate().fold(0, |bits, (index, eight)| {
            let eight = change(u64::from_le_bytes(*eight));
            let zero = !(((eight & low) + low) | eight | low) >> 7;
            bits | (zero.wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * index)
        })
    }
}

impl Vectors for Portable {
    #[inline(always)]
    fn equal(self, word: &Word, byte: u8) -> u64 {
        Self::zeros(word, |eight| eight ^ (Self::ONES * u64::from(byte)))
    }

    #[inline(always)]
    fn controls(self, word: &Word) -> u64 {
        Self::zeros(word, |eight| eight & (Self::ONES * 0xe0))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Kernel, Vectors, WORD, Word};

    /// Declares a type whose values exist only where the processor has these features.
    macro_rules! instruction_set {
        ($name:ident: $($feature:tt),+) => {
            #[derive(Clone, Copy)]
            pub struct $name(());

            impl $name {
                pub fn detect() -> Option<Self> {
                    ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
                }

                pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
                    $(#[target_feature(enable = $feature)])+
                    fn enabled<K: Kernel>(vectors: $name, kernel: K) -> K::Output {
                        kernel.run(vectors)
                    }
                    // SAFETY: `self` comes from `detect`.
                    unsafe { enabled(self, kernel) }
                }
            }
        };
    }

    instruction_set!(Avx2: "avx2", "bmi1", "bmi2", "lzcnt", "popcnt", "pclmulqdq");
    instruction_set!(Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi2", "avx2", "bmi1", "bmi2", "lzcnt", "popcnt", "pclmulqdq");

    impl Avx2 {
        #[inline(always)]
        fn bits(self, word: &Word, test: impl Fn(__m256i) -> __m256i) -> u64 {
            // SAFETY: `self` proves AVX2, and the loads cover the 64 bytes of `word`.
            unsafe {
                let halves = word.as_ptr().cast::<__m256i>();
                let low = _mm256_movemask_epi8(test(_mm256_loadu_si256(halves))) as u32;
                let high = _mm256_movemask_epi8(test(_mm256_loadu_si256(halves.add(1)))) as u32;
                u64::from(low) | u64::from(high) << 32
            }
        }
    }

    impl Vectors for Avx2 {
        #[inline(always)]
        fn equal(self, word: &Word, byte: u8) -> u64 {
            // SAFETY: `self` proves AVX2.
            self.bits(
                word,
                #[inline(always)]
                |half| unsafe { _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8)) },
            )
        }

        #[inline(always)]
        fn controls(self, word: &Word) -> u64 {
            // SAFETY: `self` proves AVX2.
            self.bits(
                word,
                #[inline(always)]
                |half| unsafe { _mm256_cmpeq_epi8(half, _mm256_min_epu8(half, _mm256_set1_epi8(0x1f))) },
            )
        }

        #[inline(always)]
        fn odd_prefixes(self, bits: u64) -> u64 {
            // SAFETY: `self` proves carry-less multiplication.
            unsafe {
                _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1), 0)) as u64
            }
        }
    }

    impl Vectors for Avx512 {
        #[inline(always)]
        fn equal(self, word: &Word, byte: u8) -> u64 {
            // SAFETY: `self` proves AVX-512, and the load covers the 64 bytes of `word`.
            unsafe { _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(word.as_ptr().cast()), _mm512_set1_epi8(byte as i8)) }
        }

        #[inline(always)]
        fn controls(self, word: &Word) -> u64 {
            // SAFETY: as in `equal`.
            unsafe { _mm512_cmplt_epu8_mask(_mm512_loadu_si512(word.as_ptr().cast()), _mm512_set1_epi8(0x20)) }
        }

        #[inline(always)]
        fn odd_prefixes(self, bits: u64) -> u64 {
            Avx2(()).odd_prefixes(bits)
        }

        #[inline(always)]
        fn without(self, word: &Word, dropped: u64) -> Word {
            let mut kept = [0; WORD];
            // SAFETY: `self` proves AVX-512 with VBMI2. The load covers `word`, and the store `kept`.
            unsafe {
                let packed = _mm512_maskz_compress_epi8(!dropped, _mm512_loadu_si512(word.as_ptr().cast()));
                _mm512_storeu_si512(kept.as_mut_ptr().cast(), packed);
            }
            kept
        }

        #[inline(always)]
        fn positions(self, bits: u64, base: u32, out: &mut [u32; WORD]) {
            let ascending: Word = const {
                let (mut bytes, mut index) = ([0; WORD], 0);
                while index < WORD {
                    bytes[index] = index as u8;
                    index += 1;
                }
                bytes
            };
            // SAFETY: `self` proves AVX-512 with VBMI2. The load covers `ascending`, and each store 16 entries of `out`.
            unsafe {
                let mut packed = _mm512_maskz_compress_epi8(bits, _mm512_loadu_si512(ascending.as_ptr().cast()));
                for (index, slots) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                    let wide = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(packed));
                    _mm512_storeu_si512(
                        slots.as_mut_ptr().cast(),
                        _mm512_add_epi32(wide, _mm512_set1_epi32(base as i32)),
                    );
                    if bits.count_ones() as usize <= 16 * (index + 1) {
                        break;
                    }
                    packed = _mm512_alignr_epi32(packed, packed, 4);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Clone, Copy)]
    struct Probe(Word, u8, u64);

    impl Kernel for Probe {
        type Output = (u64, u64, u64, Vec<u32>, Vec<u8>);

        #[inline(always)]
        fn run<V: Vectors>(self, vectors: V) -> Self::Output {
            let Probe(word, byte, bits) = self;
            let mut positions = [0; WORD];
            vectors.positions(bits, 640, &mut positions);
            let positions = positions[..bits.count_ones() as usize].to_vec();
            let kept = vectors.without(&word, bits)[..bits.count_zeros() as usize].to_vec();
            (vectors.equal(&word, byte), vectors.controls(&word), vectors.odd_prefixes(bits), positions, kept)
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_instruction_set_agrees_with_a_loop(word: Word, at in 0..WORD, bits: [u64; 3], density in 0..4usize) {
            let bits = [bits[0] & bits[1] & bits[2], bits[0], bits[0] | bits[1] | bits[2], !0][density];
            let collect = |test: &dyn Fn(usize) -> bool| (0..WORD).filter(|at| test(*at)).map(|at| 1u64 << at).sum::<u64>();
            let expected = (
                collect(&|index| word[index] == word[at]),
                collect(&|index| word[index] < 0x20),
                collect(&|index| (bits << (63 - index)).count_ones() % 2 == 1),
                (0..64).filter(|index| bits >> index & 1 == 1).map(|index| 640 + index).collect::<Vec<u32>>(),
                (0..WORD).filter(|index| bits >> index & 1 == 0).map(|index| word[index]).collect::<Vec<u8>>(),
            );
            for found in run_on_each(Probe(word, word[at], bits)) {
                prop_assert_eq!(&found, &expected);
            }
        }
    }
}
