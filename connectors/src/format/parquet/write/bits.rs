//! Parquet's integer encodings: bit packing, runs mixed with packed groups, and deltas.

use arrow::buffer::BooleanBuffer;

/// The widest value that [`pack`] takes.
pub const MAX_WIDTH: u32 = 56;

/// How many bits hold `value`.
pub fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

pub fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(value: i64, out: &mut Vec<u8>) {
    varint(((value << 1) ^ (value >> 63)) as u64, out);
}

/// Appends each value in `width` bits, lowest bit first, padded with zeros to a multiple of eight values.
pub fn pack<T: Copy + Default + Into<u64>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let (groups, rest) = values.as_chunks::<8>();
    // With a constant width, every shift is known and the loop over a group unrolls.
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width if $width <= 8 * size_of::<T>() => pack_groups::<T, $width>(groups, out),)*
                _ => debug_assert_eq!(width, 0),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28
        29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56);
    if !rest.is_empty() {
        let mut last = [T::default(); 8];
        last[..rest.len()].copy_from_slice(rest);
        pack(&last, width, out);
    }
}

fn pack_groups<T: Copy + Into<u64>, const WIDTH: usize>(groups: &[[T; 8]], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + groups.len() * WIDTH, 0);
    for (group, packed) in groups.iter().zip(out[start..].as_chunks_mut::<WIDTH>().0) {
        let mut words = [0u64; 8];
        for (index, &value) in group.iter().enumerate() {
            let (word, shift) = (index * WIDTH / 64, index * WIDTH % 64);
            words[word] |= value.into() << shift;
            if shift + WIDTH > 64 {
                words[word + 1] |= value.into() >> (64 - shift);
            }
        }
        for (bytes, word) in packed.chunks_mut(8).zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes()[..bytes.len()]);
        }
    }
}

/// Splits `items` at multiples of `STRIDE` into runs, for which `repeated` gives the value, and what lies between.
fn runs<T, V: PartialEq, const STRIDE: usize>(
    items: &[T],
    repeated: impl Fn(&[T; STRIDE]) -> Option<V>,
    mut emit: impl FnMut(&[T], Option<V>),
) {
    let (mut start, mut current) = (0, None);
    let strides = items.as_chunks::<STRIDE>().0.iter().map(repeated);
    for (index, value) in strides.chain([None]).enumerate() {
        if value != current {
            if start < index * STRIDE {
                emit(&items[start..index * STRIDE], current);
            }
            (start, current) = (index * STRIDE, value);
        }
    }
    if start < items.len() {
        emit(&items[start..], None);
    }
}

/// Appends positions in a dictionary of `entries` values.
pub fn dictionary_ids(ids: &[u16], entries: usize, out: &mut Vec<u8>) {
    let width = width(entries.saturating_sub(1) as u64).max(1);
    out.push(width as u8);
    packed_or_repeated(ids, width, out);
}

/// Appends the levels of a nested column, after their length. Where the `highest` is zero, they are left out.
pub fn nested_levels(levels: &[u16], highest: i16, out: &mut Vec<u8>) {
    if highest > 0 {
        after_length(out, |out| packed_or_repeated(levels, width(highest as u64), out));
    }
}

fn after_length(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

fn packed_or_repeated(ids: &[u16], width: u32, out: &mut Vec<u8>) {
    let repeated = |ids: &[u16; 32]| (ids.iter().fold(0, |odd, id| odd | (id ^ ids[0])) == 0).then_some(ids[0]);
    runs(ids, repeated, |ids, repeated| match repeated {
        Some(id) => {
            varint((ids.len() as u64) << 1, out);
            out.extend_from_slice(&id.to_le_bytes()[..width.div_ceil(8) as usize]);
        }
        None => {
            varint((ids.len().div_ceil(8) as u64) << 1 | 1, out);
            pack(ids, width, out);
        }
    });
}

/// Appends the definition levels of a flat column, after their length. A validity bitmap already is their packed form.
pub fn levels(rows: usize, valid: Option<&BooleanBuffer>, out: &mut Vec<u8>) {
    let run = |rows: usize, level: u8, out: &mut Vec<u8>| {
        varint((rows as u64) << 1, out);
        out.push(level);
    };
    after_length(out, |out| {
        let Some(valid) = valid else { return run(rows, 1, out) };
        let mut left = rows;
        let repeated = |bytes: &[u8; 8]| [[0; 8], [0xff; 8]].contains(bytes).then_some(bytes[0] & 1);
        runs(&valid.sliced()[..rows.div_ceil(8)], repeated, |bytes, repeated| {
            let rows = left.min(bytes.len() * 8);
            left -= rows;
            match repeated {
                Some(level) => run(rows, level, out),
                None => {
                    varint((bytes.len() as u64) << 1 | 1, out);
                    out.extend_from_slice(bytes);
                }
            }
        });
    });
}

const DELTA_BLOCK: usize = 256;
const DELTA_PARTS: usize = 4;

/// Appends `DELTA_BINARY_PACKED` values, whose range must take fewer than [`MAX_WIDTH`] bits.
pub fn deltas<T: Copy + Into<i64>>(values: &[T], out: &mut Vec<u8>) {
    for number in [DELTA_BLOCK, DELTA_PARTS, values.len()] {
        varint(number as u64, out);
    }
    zigzag(values.first().map_or(0, |&first| first.into()), out);
    let later = values.get(1..).unwrap_or_default();
    let mut steps = [0u64; DELTA_BLOCK];
    for (before, after) in values.chunks(DELTA_BLOCK).zip(later.chunks(DELTA_BLOCK)) {
        let mut least = i64::MAX;
        for ((step, &before), &after) in steps.iter_mut().zip(before).zip(after) {
            let delta = after.into() - before.into();
            least = least.min(delta);
            *step = delta as u64;
        }
        steps[after.len()..].fill(least as u64);
        zigzag(least, out);
        let widths = out.len();
        out.extend_from_slice(&[0; DELTA_PARTS]);
        for (index, part) in steps.as_chunks_mut::<{ DELTA_BLOCK / DELTA_PARTS }>().0.iter_mut().enumerate() {
            let mut all = 0;
            for step in part.iter_mut() {
                *step = step.wrapping_sub(least as u64);
                all |= *step;
            }
            out[widths + index] = width(all) as u8;
            pack(part, width(all), out);
        }
    }
}
