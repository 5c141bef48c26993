//! Byte strings laid end to end, and the bounds of a column of them.

use std::hint::{black_box, select_unpredictable};

use arrow::array::ByteView;
use arrow::buffer::Buffer;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// The longest value that lies in its view.
pub const INLINE: usize = 12;

/// Copying or comparing a fixed length is much faster than an exact one, so this many spare bytes follow the last value.
const SLACK: usize = 64;

/// Longer bounds are cut, so that the footer stays small.
const BOUND_BYTES: usize = 64;

pub fn view_length(view: u128) -> usize {
    view as u32 as usize
}

/// The bytes from the start of a value that is not inline to the end of its buffer.
pub fn view_onward(view: u128, buffers: &[Buffer]) -> &[u8] {
    let view = ByteView::from(view);
    &buffers[view.buffer_index as usize][view.offset as usize..]
}

/// Loads the values that lie scattered, as after a join. With no branch between them, the cache misses overlap.
pub fn warm(views: &[u128], buffers: &[Buffer]) {
    if buffers.len() > 1 {
        let first_byte = |view: &u128| {
            let view = ByteView::from(select_unpredictable(view_length(*view) > INLINE, *view, 0));
            buffers[view.buffer_index as usize].get(view.offset as usize).copied().unwrap_or(0)
        };
        black_box(views.iter().map(first_byte).fold(0, |all, byte| all ^ byte));
    }
}

#[derive(Default)]
pub struct Strings {
    bytes: Vec<u8>,
    used: usize,
    lengths: Vec<u32>,
}

impl Strings {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.used]
    }

    pub fn lengths(&self) -> &[u32] {
        &self.lengths
    }

    pub fn clear(&mut self) {
        self.used = 0;
        self.lengths.clear();
    }

    fn make_room(&mut self, bytes: usize) {
        let needed = self.used + bytes + SLACK;
        if self.bytes.len() < needed {
            self.bytes.resize(needed.max(self.bytes.len() + self.bytes.len() / 4), 0);
        }
    }

    pub fn push(&mut self, value: &[u8]) {
        self.make_room(value.len());
        self.bytes[self.used..self.used + value.len()].copy_from_slice(value);
        self.used += value.len();
        self.lengths.push(value.len() as u32);
    }

    pub fn extend(&mut self, views: &[u128], buffers: &[Buffer]) {
        let first = self.lengths.len();
        self.lengths.extend(views.iter().map(|&view| view as u32));
        self.make_room(self.lengths[first..].iter().map(|&length| length as usize).sum());
        let (bytes, mut used) = (self.bytes.as_mut_slice(), self.used);
        for &view in views {
            let length = view_length(view);
            if length <= INLINE {
                bytes[used..used + 16].copy_from_slice(&(view >> 32).to_le_bytes());
            } else {
                let onward = view_onward(view, buffers);
                match onward.first_chunk::<SLACK>() {
                    Some(padded) if length <= SLACK => bytes[used..used + SLACK].copy_from_slice(padded),
                    _ => bytes[used..used + length].copy_from_slice(&onward[..length]),
                }
            }
            used += length;
        }
        self.used = used;
    }

    /// The least and the greatest value.
    fn extremes(&self) -> Option<(&[u8], &[u8])> {
        // The first 16 bytes as one number, which settles most comparisons.
        let head = |start: usize, length: usize| {
            let bytes = self.bytes[start..].first_chunk().copied().unwrap_or_default();
            u128::from_be_bytes(bytes) & HEAD_MASKS[length.min(16)]
        };
        let first = &self.bytes[..*self.lengths.first()? as usize];
        let (mut min, mut max) = ((head(0, first.len()), first), (head(0, first.len()), first));
        let mut start = 0;
        for length in self.lengths.iter().map(|&length| length as usize) {
            let head = head(start, length);
            if head <= min.0 || head >= max.0 {
                let value = (head, &self.bytes[start..start + length]);
                (min, max) = (min.min(value), max.max(value));
            }
            start += length;
        }
        Some((min.1, max.1))
    }
}

const HEAD_MASKS: [u128; 17] = {
    let (mut masks, mut length) = ([0; 17], 1);
    while length <= 16 {
        masks[length] = u128::MAX << (128 - 8 * length);
        length += 1;
    }
    masks
};

/// The least and the greatest value so far.
#[derive(Default)]
pub struct Bounds(Option<(Vec<u8>, Vec<u8>)>);

impl Bounds {
    pub fn include(&mut self, strings: &Strings) {
        let Some((mut min, mut max)) = strings.extremes() else { return };
        if let Some((least, greatest)) = &self.0 {
            (min, max) = (min.min(least), max.max(greatest));
        }
        self.0 = Some((min.to_vec(), max.to_vec()));
    }

    pub fn into_statistics(self, is_text: bool, nulls: u64) -> Statistics {
        let is_short = |bound: &Vec<u8>| bound.len() <= BOUND_BYTES;
        let (min_exact, max_exact) =
            self.0.as_ref().map_or((false, false), |(min, max)| (is_short(min), is_short(max)));
        let bounds = self.0.and_then(|(min, max)| {
            let max = if max_exact { max } else { above(cut(&max, is_text), is_text)? };
            Some((ByteArray::from(cut(&min, is_text).to_vec()), ByteArray::from(max)))
        });
        let (min, max) = bounds.unzip();
        let statistics = ValueStatistics::new(min, max, None, Some(nulls), false);
        Statistics::ByteArray(statistics.with_min_is_exact(min_exact).with_max_is_exact(max_exact))
    }
}

/// The start of a value, in whole characters if it is text.
fn cut(value: &[u8], is_text: bool) -> &[u8] {
    let start = &value[..value.len().min(BOUND_BYTES)];
    if is_text { start.utf8_chunks().next().map_or(start, |chunk| chunk.valid().as_bytes()) } else { start }
}

/// A short value above all that begin with `start`, if there is one.
fn above(start: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if is_text {
        let text = str::from_utf8(start).ok()?;
        let (at, next) = text.char_indices().rev().find_map(|(at, last)| Some((at, (last..=char::MAX).nth(1)?)))?;
        Some(format!("{}{next}", &text[..at]).into_bytes())
    } else {
        let at = start.iter().rposition(|&byte| byte < u8::MAX)?;
        Some([&start[..at], &[start[at] + 1]].concat())
    }
}
