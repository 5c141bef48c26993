//! Reads Snappy. The usual decoder loses most of its time to branches on the kind of each element, and to working out
//! where the next one starts. Here short elements of all kinds take one path, and their sizes are found beforehand.

use std::hint::select_unpredictable;

/// So many bytes are copied for a short element, whatever its length.
const PIECE: usize = 32;
/// How many bytes of input are looked at beforehand.
const STRETCH: usize = 512;
/// Three bytes give at most 64.
const BEST_RATIO: usize = 22;

const LITERAL: u8 = 0;
const NEAR_COPY: u8 = 1;
const COPY: u8 = 2;

/// What an element's first byte says. A copy's distance is `high` plus the bits of `mask` in the next two bytes.
#[derive(Clone, Copy)]
#[repr(align(16))]
struct Tag {
    length: u32,
    high: u32,
    mask: u32,
    /// From this distance on, the element is short.
    least: u32,
}

const TAGS: [Tag; 256] = {
    let (mut tags, mut byte) = ([Tag { length: 0, high: 0, mask: 0, least: 0 }; 256], 0);
    while byte < tags.len() {
        let (kind, rest) = (byte as u8 & 3, byte as u32 >> 2);
        let (length, high, mask) = match kind {
            NEAR_COPY => (4 + (rest & 7), rest >> 3 << 8, 0xff),
            COPY => (rest + 1, 0, 0xffff),
            _ => (rest + 1, 0, 0),
        };
        let least = match kind {
            _ if length as usize > PIECE => u32::MAX,
            LITERAL => 0,
            _ => length,
        };
        tags[byte] = Tag { length, high, mask, least };
        byte += 1;
    }
    tags
};

/// `before`, followed by the content of `packed`. `None` if that is damaged.
pub fn decompress(before: &[u8], packed: &[u8]) -> Option<Vec<u8>> {
    let length = snap::raw::decompress_len(packed).ok().filter(|length| length / BEST_RATIO <= packed.len())?;
    let mut all = vec![0; before.len() + length];
    let (start, out) = all.split_at_mut(before.len());
    start.copy_from_slice(before);
    let mut input = &packed[packed.iter().position(|byte| *byte < 0x80).map_or(0, |last| last + 1)..];
    let (mut done, mut sizes) = (0, [0; STRETCH]);
    while !input.is_empty() {
        let mut at = 0;
        if let Some(stretch) = input.first_chunk::<{ STRETCH + PIECE }>() {
            for (size, byte) in sizes.iter_mut().zip(stretch) {
                *size = if byte & 3 == LITERAL { (byte >> 2) + 2 } else { (byte & 3) + 1 };
            }
            while at < STRETCH {
                let (size, length) = match short_element(&stretch[at..], out, done) {
                    Some(length) => (sizes[at].into(), length),
                    None => any_element(&input[at..], out, done)?,
                };
                (at, done) = (at + size, done + length);
            }
        } else {
            let (size, length) = any_element(input, out, done)?;
            (at, done) = (size, done + length);
        }
        input = input.get(at..)?;
    }
    (done == length).then_some(all)
}

/// Gives its length. Leaves alone one that is long, overlaps its source, or lies near the end.
#[inline(always)]
fn short_element(input: &[u8], out: &mut [u8], done: usize) -> Option<usize> {
    let [byte, next @ ..] = input.first_chunk::<{ 1 + PIECE }>()?;
    let Tag { length, high, mask, least } = TAGS[usize::from(*byte)];
    let distance = u32::from(u16::from_le_bytes([next[0], next[1]])) & mask | high;
    if distance < least {
        return None;
    }
    let span = out.get_mut(done.wrapping_sub(distance as usize)..done + PIECE)?;
    let piece = *select_unpredictable(byte & 3 == LITERAL, next, span.first_chunk()?);
    *span.last_chunk_mut()? = piece;
    Some(length as usize)
}

/// Gives its size in the input, and its length.
#[inline(never)]
fn any_element(input: &[u8], out: &mut [u8], done: usize) -> Option<(usize, usize)> {
    let number = |bytes: usize| Some(input.get(1..=bytes)?.iter().rfold(0, |all, byte| all << 8 | usize::from(*byte)));
    let (kind, tag) = (input[0] & 3, TAGS[usize::from(input[0])]);
    let length = tag.length as usize;
    if kind == LITERAL {
        let extra = length.saturating_sub(60);
        let length = if extra == 0 { length } else { number(extra)?.checked_add(1)? };
        out.get_mut(done..)?.get_mut(..length)?.copy_from_slice(input.get(1 + extra..)?.get(..length)?);
        return Some((1 + extra + length, length));
    }
    let extra = 1 << (kind - 1);
    let distance = tag.high as usize + number(extra)?;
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

    use super::decompress;
    use crate::format::testing::{noise_and_repeats, seeded};

    #[test]
    fn agrees_with_the_usual_decoder_on_sound_and_damaged_input() {
        let mut rng = seeded(1);
        for length in (0..70).chain([300, 4000, 70_000]) {
            for longest in [8, 100, 70_000] {
                let plain = noise_and_repeats(&mut rng, length, longest);
                let sound = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
                assert!(decompress(b"ab", &sound).unwrap() == [b"ab", &plain[..]].concat(), "{length} {longest}");
                for _ in 0..20 {
                    let (mut packed, at) = (sound.clone(), rng.random_range(0..sound.len()));
                    packed[at] = rng.random();
                    assert!(decompress(b"", &packed) == snap::raw::Decoder::new().decompress_vec(&packed).ok());
                }
            }
        }
        // No usual encoder writes a distance of four bytes.
        assert_eq!(decompress(b"", b"\x07\x04ab\x13\x02\0\0\0").unwrap(), b"abababa");
    }
}
