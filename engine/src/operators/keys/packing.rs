//! Keys of several words as one. Most bits of real keys are the same in all rows: those of a length, of leading zeros,
//! of a prefix, and the upper half of every digit.

use thalweg_connectors::widest;

use super::words::Strip;

pub struct Packing {
    /// For each word, the bits that differ between keys, and what the others are.
    words: Vec<(u64, u64)>,
    runs: Vec<Run>,
}

/// Neighbouring bits of one word, and where they go.
struct Run {
    word: usize,
    from: u32,
    mask: u64,
    to: u32,
}

impl Packing {
    /// For the keys of both `old` and `new`, of which there must be some. `None` if too many bits differ.
    pub fn of(old: &[Strip], new: &[Strip]) -> Option<Self> {
        let word = |(old, new): (&Strip, &Strip)| {
            let varying = differences(old, new[0]) | differences(new, new[0]);
            (varying, new[0] & !varying)
        };
        let (words, mut runs, mut to) = (Vec::from_iter(old.iter().zip(new).map(word)), Vec::new(), 0);
        for (word, (mut left, _)) in words.iter().copied().enumerate().rev() {
            while left != 0 {
                let from = left.trailing_zeros();
                let bits = (left >> from).trailing_ones();
                let mask = u64::MAX >> (u64::BITS - bits);
                runs.push(Run { word, from, mask, to });
                left &= !(mask << from);
                to = Some(to + bits).filter(|to| *to <= u64::BITS)?;
            }
        }
        Some(Self { words, runs })
    }

    pub fn covers(&self, strips: &[Strip]) -> bool {
        self.words.iter().zip(strips).all(|((varying, rest), strip)| differences(strip, *rest) & !varying == 0)
    }

    /// The rows that it does not cover, some of them more than once.
    pub fn strays<'a>(&'a self, strips: &'a [Strip]) -> impl Iterator<Item = usize> {
        self.words.iter().zip(strips).flat_map(|(&(varying, rest), strip)| {
            let looked_at = if differences(strip, rest) & !varying == 0 { 0 } else { strip.len() };
            (0..looked_at).filter(move |row| strip[*row] & !varying != rest)
        })
    }

    pub fn pack(&self, strips: &[Strip]) -> Strip {
        let mut packed = vec![0; strips[0].len()];
        self.runs.iter().for_each(|run| shift(&strips[run.word], run.from, run.mask, run.to, &mut packed));
        packed.into()
    }

    pub fn unpack(&self, packed: &[u64]) -> Vec<Strip> {
        let mut strips = Vec::from_iter(self.words.iter().map(|(_, rest)| vec![*rest; packed.len()]));
        self.runs.iter().for_each(|run| shift(packed, run.to, run.mask, run.from, &mut strips[run.word]));
        strips.into_iter().map(Strip::from).collect()
    }
}

fn shift(words: &[u64], from: u32, mask: u64, to: u32, out: &mut [u64]) {
    widest(
        #[inline(always)]
        move || {
            for (out, word) in out.iter_mut().zip(words) {
                *out |= (word >> from & mask) << to;
            }
        },
    );
}

/// The bits in which any of the words is not like `other`.
fn differences(words: &[u64], other: u64) -> u64 {
    widest(
        #[inline(always)]
        move || {
            let mut bits = 0;
            for word in words {
                bits |= word ^ other;
            }
            bits
        },
    )
}
