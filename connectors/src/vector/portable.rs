//! Plain arithmetic on eight bytes at a time.

use super::{Vectors, Word};

#[derive(Clone, Copy)]
pub struct Portable;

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
