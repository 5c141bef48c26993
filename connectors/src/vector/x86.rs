//! AVX2 and AVX-512.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::*;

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
instruction_set!(Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi", "avx512vbmi2", "avx2", "bmi1", "bmi2", "lzcnt", "popcnt", "pclmulqdq");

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
        unsafe { _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1), 0)) as u64 }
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

    /// Within a word, each round doubles a leap, which the records take whose number has that round's bit.
    #[inline(always)]
    fn records(self, stretch: &Stretch, sizes: &[u8; STRETCH], records: &mut Records) -> usize {
        const MOST: usize = WORD / 2;
        let (mut first, mut count) = (0, 0);
        for (base, sizes) in (0..STRETCH).step_by(WORD).zip(sizes.as_chunks::<WORD>().0) {
            // SAFETY: `self` proves AVX-512 with VBMI. Each load and store covers a slice that is cut to its size.
            let last = unsafe {
                let load = |bytes: &[u8]| _mm512_loadu_si512(bytes[..WORD].as_ptr().cast());
                let own: Word = std::array::from_fn(|at| at as u8);
                let next = _mm512_add_epi8(load(&own), load(sizes));
                let inside = _mm512_cmplt_epu8_mask(next, _mm512_set1_epi8(WORD as i8));
                let (mut leap, mut places) =
                    (_mm512_mask_blend_epi8(inside, load(&own), next), _mm512_set1_epi8(first as i8));
                for leapers in [0xaaaa_aaaa, 0xcccc_cccc, 0xf0f0_f0f0, 0xff00_ff00, 0xffff_0000] {
                    places = _mm512_mask_permutexvar_epi8(places, leapers, places, leap);
                    leap = _mm512_permutexvar_epi8(leap, leap);
                }
                let last = transmute::<__m512i, Word>(leap)[first % WORD];
                let starts = _mm512_add_epi16(
                    _mm512_cvtepu8_epi16(_mm512_castsi512_si256(places)),
                    _mm512_set1_epi16(base as i16),
                );
                _mm512_storeu_si512(records.starts[count..][..MOST].as_mut_ptr().cast(), starts);
                for (nth, heads) in records.heads.iter_mut().enumerate() {
                    let picked = _mm512_permutexvar_epi8(places, load(&stretch[base + nth..]));
                    _mm256_storeu_si256(heads[count..][..MOST].as_mut_ptr().cast(), _mm512_castsi512_si256(picked));
                }
                count += (_mm512_cmpneq_epi8_mask(places, _mm512_set1_epi8(last as i8)) as u32).count_ones() as usize;
                usize::from(last) % WORD
            };
            if sizes[last] == UNSIZED {
                records.count = count;
                return base + last;
            }
            (first, count) = (last + usize::from(sizes[last]) - WORD, count + 1);
        }
        records.count = count;
        STRETCH + first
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
                _mm512_storeu_si512(slots.as_mut_ptr().cast(), _mm512_add_epi32(wide, _mm512_set1_epi32(base as i32)));
                if bits.count_ones() as usize <= 16 * (index + 1) {
                    break;
                }
                packed = _mm512_alignr_epi32(packed, packed, 4);
            }
        }
    }
}
