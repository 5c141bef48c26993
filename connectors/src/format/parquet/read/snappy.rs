//! Reads Snappy. The usual decoder loses most of its time to branches on the kind of each element, and to working out
//! where the next one starts. Here the elements of a stretch are first listed with vectors, and short ones of all kinds
//! are then copied by one path.

use std::hint::select_unpredictable;

use crate::vector::{self, Kernel, Records, STRETCH, Stretch, UNSIZED, Vectors};

/// So many bytes are copied for a short element, whatever its length.
const PIECE: usize = 32;
const WINDOW: usize = size_of::<Stretch>();
/// Three bytes give at most 64.
const BEST_RATIO: usize = 22;

const LITERAL: u8 = 0;
const NEAR_COPY: u8 = 1;
const FAR_COPY: u8 = 3;
/// From this first byte on, a literal has its length in further bytes.
const LONG_LITERAL: u8 = 60 << 2;

/// `before`, followed by the content of `packed`. `None` if that is damaged.
pub fn decompress(before: &[u8], packed: &[u8]) -> Option<Vec<u8>> {
    vector::run(Page { before, packed })
}

#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub before: &'a [u8],
    pub packed: &'a [u8],
}

impl Kernel for Page<'_> {
    type Output = Option<Vec<u8>>;

    #[inline(always)]
    fn run<V: Vectors>(self, vectors: V) -> Self::Output {
        let Self { before, packed } = self;
        let length = snap::raw::decompress_len(packed).ok().filter(|length| length / BEST_RATIO <= packed.len())?;
        // Each stretch is put behind the output, so that a literal is a copy like any other.
        let window = length + PIECE;
        i32::try_from(window + WINDOW).ok()?;
        let mut all = vec![0; before.len() + window + WINDOW];
        let (start, out) = all.split_at_mut(before.len());
        start.copy_from_slice(before);
        let mut input = &packed[packed.iter().position(|byte| *byte < 0x80).map_or(0, |last| last + 1)..];
        let (mut done, mut list) = (0, List::new());
        while !input.is_empty() {
            let mut size = 0;
            if let Some(stretch) = input.first_chunk() {
                out[window..].copy_from_slice(stretch);
                size = list.fill(vectors, stretch, window as i32);
                done = list.carry_out(stretch, out, done)?;
            }
            if size < STRETCH {
                let (own, length) = any_element(&input[size..], out, done)?;
                (size, done) = (size + own, done + length);
            }
            input = input.get(size..)?;
        }
        all.truncate(before.len() + length);
        (done == length).then_some(all)
    }
}

/// The elements of one stretch.
struct List {
    records: Records,
    /// Where each is copied from. [`i32::MAX`] for one that is long or overlaps its source.
    sources: [i32; Records::ROOM],
    /// All bits for a source that counts from the element's own place, and none for one that counts from the start.
    masks: [u32; Records::ROOM],
    lengths: [u8; Records::ROOM],
}

impl List {
    fn new() -> Self {
        Self { records: Records::NONE, sources: [0; _], lengths: [0; _], masks: [0; _] }
    }

    /// Stops before a long literal or a far copy. Gives the size of what it listed.
    #[inline(always)]
    fn fill(&mut self, vectors: impl Vectors, stretch: &Stretch, window: i32) -> usize {
        let mut sizes = [0; STRETCH];
        for (size, tag) in sizes.iter_mut().zip(stretch) {
            *size = match tag & 3 {
                LITERAL if *tag >= LONG_LITERAL => UNSIZED,
                LITERAL => (tag >> 2) + 2,
                FAR_COPY => UNSIZED,
                kind => kind + 1,
            };
        }
        let size = vectors.records(stretch, &sizes, &mut self.records);
        let Records { starts, heads: [tags, lows, highs], count } = &self.records;
        for nth in 0..count.next_multiple_of(64).min(Records::ROOM) {
            let (kind, rest) = (tags[nth] & 3, tags[nth] >> 2);
            let (length, high) =
                select_unpredictable(kind == NEAR_COPY, (4 + (rest & 7), rest >> 3), (rest + 1, highs[nth]));
            let distance = u16::from_le_bytes([lows[nth], high]);
            let is_short = (usize::from(length) <= PIECE) & ((kind == LITERAL) | (distance >= length.into()));
            let source =
                select_unpredictable(kind == LITERAL, window + 1 + i32::from(starts[nth]), -i32::from(distance));
            self.masks[nth] = select_unpredictable(kind == LITERAL, 0, !0);
            (self.sources[nth], self.lengths[nth]) = (select_unpredictable(is_short, source, i32::MAX), length);
        }
        size
    }

    /// Gives how much of `out` is done then.
    #[inline(always)]
    fn carry_out(&self, stretch: &[u8], out: &mut [u8], mut done: usize) -> Option<usize> {
        let last = out.len().checked_sub(PIECE)?;
        let count = self.records.count.min(Records::ROOM);
        let mut nth = 0;
        while nth < count {
            let mut short = |nth: usize| {
                let source = ((done as u32 & self.masks[nth]).wrapping_add_signed(self.sources[nth])) as usize;
                let is_short = source <= last && done <= last;
                if is_short {
                    out.copy_within(source..source + PIECE, done);
                    done += usize::from(self.lengths[nth]);
                }
                is_short
            };
            // Four at a time, since the loop's own work would be a third of all.
            'short: {
                while nth + 4 <= count {
                    for _ in 0..4 {
                        if !short(nth) {
                            break 'short;
                        }
                        nth += 1;
                    }
                }
                while nth < count && short(nth) {
                    nth += 1;
                }
            }
            if nth < count {
                done += any_element(&stretch[self.records.starts[nth].into()..], out, done)?.1;
                nth += 1;
            }
        }
        Some(done)
    }
}

/// Gives its size in the input, and its length.
#[inline(never)]
fn any_element(input: &[u8], out: &mut [u8], done: usize) -> Option<(usize, usize)> {
    let number = |bytes: usize| Some(input.get(1..=bytes)?.iter().rfold(0, |all, byte| all << 8 | usize::from(*byte)));
    let (kind, rest) = (input[0] & 3, usize::from(input[0] >> 2));
    if kind == LITERAL {
        let extra = rest.saturating_sub(59);
        let length = if extra == 0 { rest } else { number(extra)? }.checked_add(1)?;
        out.get_mut(done..)?.get_mut(..length)?.copy_from_slice(input.get(1 + extra..)?.get(..length)?);
        return Some((1 + extra + length, length));
    }
    let extra = 1 << (kind - 1);
    let (length, high) = if kind == NEAR_COPY { (4 + (rest & 7), rest >> 3 << 8) } else { (rest + 1, 0) };
    let distance = high + number(extra)?;
    let span = out.get_mut(done.checked_sub(distance).filter(|_| distance > 0)?..done + length)?;
    // A source that overlaps its copy repeats, so each turn can take twice as much.
    let mut filled = distance;
    while filled < span.len() {
        span.copy_within(..filled.min(span.len() - filled), filled);
        filled *= 2;
    }
    Some((1 + extra, length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::RngExt;

    use super::{Page, decompress};
    use crate::format::testing::{noise_and_repeats, seeded};
    use crate::vector::run_on_each;

    #[test]
    fn agrees_with_the_usual_decoder_on_sound_and_damaged_input() {
        let mut rng = seeded(1);
        for length in (0..70).chain([300, 4000, 70_000]) {
            for longest in [8, 100, 70_000] {
                let plain = noise_and_repeats(&mut rng, length, longest);
                let sound = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
                for found in run_on_each(Page { before: b"ab", packed: &sound }) {
                    assert!(found.unwrap() == [b"ab", &plain[..]].concat(), "{length} {longest}");
                }
                for _ in 0..20 {
                    let (mut packed, at) = (sound.clone(), rng.random_range(0..sound.len()));
                    packed[at] = rng.random();
                    let expected = snap::raw::Decoder::new().decompress_vec(&packed).ok();
                    assert!(run_on_each(Page { before: b"", packed: &packed }).iter().all(|found| *found == expected));
                }
            }
        }
        // No usual encoder writes a distance of four bytes.
        assert_eq!(decompress(b"", b"\x07\x04ab\x13\x02\0\0\0").unwrap(), b"abababa");
    }
}
