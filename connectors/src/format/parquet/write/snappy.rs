//! Writes Snappy, about twice as fast as the usual compressor does on text.
//!
//! That one waits, for each match, on a chain of loads and on a branch that it cannot foresee. Here several windows
//! are searched in step and without branches, so that their chains overlap.

use std::hint::select_unpredictable;
use std::{array, mem};

use super::bits;

/// Positions fit 16 bits, so that indexing a [`Window`] needs no check.
const WINDOW: usize = 1 << 16;
const WINDOWS: usize = 4;

/// How many bytes are compared or copied at once.
const WORD: usize = 16;

const SHORTEST_MATCH: usize = 5;
const LONGEST_MATCH: usize = 64;
const HASH_BITS: u32 = 12;

/// Each step finds at most one match.
const STEPS: usize = 256;

/// How far the search moves after a miss. The stride grows while matches are rarer than one in so many steps.
const STRIDE: usize = 2;
const LONGEST_STRIDE: usize = 29;
const STEPS_A_MATCH: usize = 32;

type Window = [u8; WINDOW + LONGEST_MATCH];

#[derive(Clone, Copy, Default)]
struct Match {
    at: u16,
    distance: u16,
    length: u16,
}

/// The search in one window.
struct Search {
    /// Where each hash was last seen.
    seen: [u16; 1 << HASH_BITS],
    matches: [Match; STEPS],
    /// How much of the window is written.
    done: usize,
    out: Vec<u8>,
    written: usize,
}

pub struct Snappy(Box<[Search; WINDOWS]>);

impl Default for Snappy {
    fn default() -> Self {
        let search = |_| Search { seen: [0; _], matches: [Match::default(); _], done: 0, out: Vec::new(), written: 0 };
        Self(Box::new(array::from_fn(search)))
    }
}

impl Snappy {
    /// Borrows room past the end of `plain`, and leaves it as it was.
    pub fn compress(&mut self, plain: &mut Vec<u8>, out: &mut Vec<u8>) {
        let length = plain.len();
        bits::varint(length as u64, out);
        plain.resize(length + size_of::<Window>(), 0);
        let size = length.div_ceil(WINDOWS * length.div_ceil(WINDOWS * (WINDOW - LONGEST_MATCH)).max(1)).max(1);
        for start in (0..length).step_by(WINDOWS * size) {
            let starts: [usize; WINDOWS] = array::from_fn(|index| length.min(start + index * size));
            let windows = starts.map(|start| plain[start..].first_chunk().unwrap_or(&[0; _]));
            self.windows(windows, starts.map(|start| size.min(length - start)), out);
        }
        plain.truncate(length);
    }

    fn windows(&mut self, windows: [&Window; WINDOWS], sizes: [usize; WINDOWS], out: &mut Vec<u8>) {
        for (search, size) in self.0.iter_mut().zip(sizes) {
            search.seen.fill(0);
            search.out.resize(search.out.len().max(size + size / 4 + 4 * WORD), 0);
            (search.done, search.written) = (0, 0);
        }
        // A match has to end within its window.
        let ends = sizes.map(|size| size.saturating_sub(LONGEST_MATCH));
        let (mut at, mut stride) = ([1; WINDOWS], STRIDE);
        while (0..WINDOWS).any(|index| at[index] < ends[index]) {
            let mut found = [0; WINDOWS];
            for _ in 0..STEPS {
                for index in 0..WINDOWS {
                    if at[index] < ends[index] {
                        at[index] += self.0[index].step(windows[index], at[index] as u16, stride, &mut found[index]);
                    }
                }
            }
            for index in 0..WINDOWS {
                self.0[index].write(windows[index], found[index]);
            }
            let pays = found.iter().sum::<usize>() * STEPS_A_MATCH >= WINDOWS * STEPS;
            stride = if pays { STRIDE } else { LONGEST_STRIDE.min(stride + stride / 2) };
        }
        for ((search, window), size) in self.0.iter().zip(windows).zip(sizes) {
            out.extend_from_slice(&search.out[..search.written]);
            literal(&window[search.done..size], out);
        }
    }
}

fn word(window: &Window, at: usize) -> u128 {
    u128::from_le_bytes(window[at..].first_chunk().copied().unwrap_or_default())
}

impl Search {
    /// Looks for a match at one position, and says how far to go on.
    #[inline(always)]
    fn step(&mut self, window: &Window, at: u16, stride: usize, found: &mut usize) -> usize {
        let here = word(window, at.into());
        let hash = ((here as u64) << (64 - 8 * SHORTEST_MATCH)).wrapping_mul(0x9e37_79b1_85eb_ca87) >> (64 - HASH_BITS);
        let earlier = mem::replace(&mut self.seen[hash as usize], at);
        let mut length = (here ^ word(window, earlier.into())).trailing_zeros() as usize / 8;
        if length == WORD {
            length = long_match(window, at.into(), earlier.into());
        }
        self.matches[*found % STEPS] = Match { at, distance: at - earlier, length: length as u16 };
        *found += usize::from(length >= SHORTEST_MATCH);
        select_unpredictable(length >= SHORTEST_MATCH, length, stride)
    }

    /// Writes the first matches, each after the bytes that precede it.
    fn write(&mut self, window: &Window, found: usize) {
        let (out, mut written, mut done) = (self.out.as_mut_slice(), self.written, self.done);
        for &Match { at, distance, length } in &self.matches[..found] {
            let gap = usize::from(at) - done;
            if gap <= WORD {
                let room = &mut out[written..written + 1 + WORD];
                room[0] = (gap as u8).wrapping_sub(1) << 2;
                room[1..].copy_from_slice(&window[usize::from(done as u16)..][..WORD]);
                written += gap + usize::from(gap > 0);
            } else {
                written += long_literal(&window[done..at.into()], &mut out[written..]);
            }
            let (distance, length) = (u32::from(distance), u32::from(length));
            let is_near = (distance < 2048) & (length < 12);
            let near = 1 | (length - 4) << 2 | (distance >> 8) << 5 | (distance & 0xff) << 8;
            let far = 2 | (length - 1) << 2 | distance << 8;
            out[written..written + 4].copy_from_slice(&select_unpredictable(is_near, near, far).to_le_bytes());
            written += 3 - usize::from(is_near);
            done = usize::from(at) + length as usize;
        }
        (self.written, self.done) = (written, done);
    }
}

#[inline(never)]
fn long_match(window: &Window, at: usize, earlier: usize) -> usize {
    let differs = |offset: usize| {
        let difference = word(window, at + offset) ^ word(window, earlier + offset);
        (difference != 0).then(|| offset + difference.trailing_zeros() as usize / 8)
    };
    (WORD..LONGEST_MATCH).step_by(WORD).find_map(differs).unwrap_or(LONGEST_MATCH)
}

/// The tag of bytes that stand as they are, and its length.
fn literal_tag(bytes: &[u8]) -> ([u8; 8], usize) {
    let last = bytes.len() as u64 - 1;
    let extra = if last < 60 { 0 } else { bits::width(last).div_ceil(8) };
    let tag = if extra == 0 { last << 2 } else { u64::from(59 + extra) << 2 | last << 8 };
    (tag.to_le_bytes(), 1 + extra as usize)
}

fn long_literal(bytes: &[u8], out: &mut [u8]) -> usize {
    let (tag, length) = literal_tag(bytes);
    out[..8].copy_from_slice(&tag);
    out[length..length + bytes.len()].copy_from_slice(bytes);
    length + bytes.len()
}

fn literal(bytes: &[u8], out: &mut Vec<u8>) {
    if !bytes.is_empty() {
        let (tag, length) = literal_tag(bytes);
        out.extend_from_slice(&tag[..length]);
        out.extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::Snappy;
    use crate::format::testing::{noise_and_repeats, seeded};

    #[test]
    fn the_usual_decoder_gives_back_any_mix_of_noise_and_repeats() {
        let (mut rng, mut snappy) = (seeded(1), Snappy::default());
        for length in (0..70).chain([255, 256, 257, 300, 4000, 65_536, 261_887, 261_888, 261_889, 600_001]) {
            for longest in [8, 100, 70_000] {
                let mut plain = noise_and_repeats(&mut rng, length, longest);
                let mut packed = Vec::new();
                snappy.compress(&mut plain, &mut packed);
                assert!(snap::raw::Decoder::new().decompress_vec(&packed).unwrap() == plain, "{length} {longest}");
            }
        }
    }
}
