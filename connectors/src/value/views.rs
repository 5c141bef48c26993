//! Builds text arrays from text that is known to be UTF-8, without checking it again.
#![allow(unsafe_code)]

use std::ops::Range;

use arrow::array::builder::make_view;
use arrow::array::{Array, ByteView, StringArray, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};

use super::Cell;
use super::read::cells_of;
use crate::vector::{self, Kernel, Vectors};

/// The longest text that a view holds in itself.
const INLINE: usize = 12;
/// Text is copied in pieces of this size, whatever its length.
const PIECE: usize = 64;
/// Views address a buffer with 31 bits.
const FULL: usize = 1 << 30;

/// The bytes that a view takes from its text, by the text's length.
const KEPT: [u128; PIECE + 1] = {
    let mut masks = [u32::MAX as u128; PIECE + 1];
    let mut length = 0;
    while length <= INLINE {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// Text in the making, one value after another.
pub struct Views {
    views: Vec<u128>,
    full: Vec<Buffer>,
    long: Vec<u8>,
}

struct Extend<'a> {
    views: &'a mut Views,
    text: &'a str,
    cells: &'a [Cell],
}

impl Kernel for Extend<'_> {
    type Output = u64;

    /// Looking past a cell's end spares branches on its length.
    #[inline(always)]
    fn run<V: Vectors>(self, _: V) -> u64 {
        let Extend { views, text, cells } = self;
        let (mut longest, mut last_end, mut any_null) = (0, 0, false);
        for cell in cells {
            longest = cell.end.saturating_sub(cell.start).max(longest);
            (last_end, any_null) = (cell.end.max(last_end), any_null | cell.is_null());
        }
        let null_bits =
            || cells.iter().enumerate().fold(0, |nulls, (at, cell)| nulls | u64::from(cell.is_null()) << at);
        let nulls = if any_null { null_bits() } else { 0 };
        let bytes = longest as usize * cells.len();
        if last_end as usize + PIECE > text.len() || views.long.len() + bytes >= FULL || bytes > 1 << 20 {
            cells.iter().for_each(|cell| views.push(&text[cell.range().unwrap_or_default()]));
            return nulls;
        }
        let has_long = longest as usize > INLINE;
        views.long.reserve(if has_long { bytes + PIECE } else { 0 });
        views.views.reserve(cells.len());
        let (source, target) = (text.as_ptr(), views.long.as_mut_ptr());
        let (buffer, mut offset) = (views.full.len() as u64, views.long.len());
        // The least of the bytes at which cells start or end. Those within a character are below -64.
        let mut edges = 0;
        for (view, cell) in views.views.spare_capacity_mut().iter_mut().zip(cells) {
            let (start, end) = (cell.start.min(cell.end) as usize, cell.end as usize);
            let length = end - start;
            // SAFETY: `text` goes on for a piece after the end of each cell, and `start` is not after `end`.
            let ([first, second], next) =
                unsafe { (source.add(start).cast::<[[u8; 8]; 2]>().read(), source.add(end).read()) };
            edges = (first[0] as i8).min(next as i8).min(edges);
            let kept = KEPT[length.min(PIECE)];
            let (first, second) =
                (u64::from_le_bytes(first) & kept as u64, u64::from_le_bytes(second) & (kept >> 64) as u64);
            let mut high = first >> 32 | second << 32;
            if has_long {
                let mut copied = 0;
                while {
                    // SAFETY: the piece starts within the cell or at its start, so `text` has it, as above. It is
                    // written at most `bytes` past the old end of `long`, which has room for those and a piece.
                    unsafe { target.add(offset + copied).copy_from_nonoverlapping(source.add(start + copied), PIECE) };
                    copied += PIECE;
                    copied < length
                } {}
                let long = usize::from(length > INLINE).wrapping_neg();
                high |= (buffer | (offset as u64) << 32) & long as i64 as u64;
                offset += length & long;
            }
            view.write(u128::from(length as u64 | first << 32) | u128::from(high) << 64);
        }
        assert!(edges >= -64, "a cell holds whole characters");
        // SAFETY: a view was written for each cell, and all bytes up to `offset`.
        unsafe {
            views.views.set_len(views.views.len() + cells.len());
            views.long.set_len(offset);
        }
        nulls
    }
}

impl Views {
    /// `bytes` is an upper bound for all the text.
    pub fn new(rows: usize, bytes: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            full: Vec::new(),
            long: Vec::with_capacity(bytes.min(rows * 32) + PIECE),
        }
    }

    /// Takes up to 64 cells of `text`, and gives a bit for each that is NULL, which is kept as empty text.
    pub fn extend(&mut self, text: &str, cells: &[Cell]) -> u64 {
        vector::run(Extend { views: self, text, cells })
    }

    pub fn push(&mut self, value: &str) {
        assert!(u32::try_from(value.len()).is_ok(), "Arrow holds no text of 4 GiB");
        if self.long.len() >= FULL {
            self.full.push(std::mem::take(&mut self.long).into());
        }
        self.views.push(make_view(value.as_bytes(), self.full.len() as u32, self.long.len() as u32));
        if value.len() > INLINE {
            self.long.extend_from_slice(value.as_bytes());
        }
    }

    pub fn finish(mut self, nulls: Option<NullBuffer>) -> StringViewArray {
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == self.views.len()));
        if !self.long.is_empty() {
            self.long.shrink_to_fit();
            self.full.push(self.long.into());
        }
        // SAFETY: each view was made from a whole `&str`, and either holds it, padded with zeros, or points at its copy
        // in the buffer of that number. There is one NULL bit for each view.
        unsafe { StringViewArray::new_unchecked(self.views.into(), self.full, nulls) }
    }
}

/// The values that were printed one after another.
pub fn texts_ending_at(printed: &[u8], ends: &[usize], nulls: Option<NullBuffer>) -> StringViewArray {
    let text = simdutf8::basic::from_utf8(printed).map_or_else(|_| String::from_utf8_lossy(printed), Into::into);
    let mut views = Views::new(ends.len(), text.len());
    let starts = [0].iter().chain(ends);
    for cells in cells_of(&text, starts.zip(ends).map(|(start, end)| Some(*start..*end))).chunks(64) {
        views.extend(&text, cells);
    }
    views.finish(nulls)
}

/// The same texts end to end. `None` if they are too long for that.
pub fn without_views(texts: &StringViewArray) -> Option<StringArray> {
    let (mut ends, mut end) = (vec![0; texts.len() + 1], 0);
    for (own, view) in ends[1..].iter_mut().zip(texts.views()) {
        end += *view as u32 as usize;
        *own = end as i32;
    }
    let mut bytes = vec![0; i32::try_from(end).ok()? as usize + PIECE];
    for (view, start) in texts.views().iter().zip(&ends) {
        let (ByteView { length, buffer_index, offset, .. }, room) = ((*view).into(), &mut bytes[*start as usize..]);
        if length as usize <= INLINE {
            room[..16].copy_from_slice(&(view >> 32).to_le_bytes());
            continue;
        }
        let onward = &texts.data_buffers()[buffer_index as usize][offset as usize..];
        match onward.first_chunk::<PIECE>().filter(|_| length as usize <= PIECE) {
            Some(piece) => room[..PIECE].copy_from_slice(piece),
            None => room[..length as usize].copy_from_slice(&onward[..length as usize]),
        }
    }
    bytes.truncate(end);
    // SAFETY: the ends rise from 0 to the last byte, and between two of them stands what one view holds, which is UTF-8
    // under a NULL too.
    Some(unsafe {
        StringArray::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), texts.nulls().cloned())
    })
}

/// A part of each text, which shares its bytes. `part` gets the row, and must cut between characters.
#[inline(always)]
pub fn parts_of(texts: &StringViewArray, mut part: impl FnMut(usize) -> Range<usize>) -> StringViewArray {
    let narrow = |(row, &view): (usize, &u128)| {
        let text = texts.value(row);
        let range = part(row);
        let (start, kept) = (range.start, text[range].as_bytes());
        let inline = |head: u128| kept.len() as u128 | (head & KEPT[kept.len()]) << 32;
        if text.len() <= INLINE {
            return inline(view >> 32 >> (8 * start));
        }
        let ByteView { buffer_index, offset, .. } = view.into();
        let offset = offset + start as u32;
        match texts.data_buffers()[buffer_index as usize][offset as usize..].first_chunk() {
            Some(head) if kept.len() <= INLINE => inline(u128::from_le_bytes(*head)),
            _ => make_view(kept, buffer_index, offset),
        }
    };
    let views: Vec<u128> = texts.views().iter().enumerate().map(narrow).collect();
    // SAFETY: each view holds a `&str` cut from its old text, padded with zeros, or points at it in the same buffer.
    unsafe { StringViewArray::new_unchecked(views.into(), texts.data_buffers().to_vec(), texts.nulls().cloned()) }
}

/// The texts in upper or lower case, converted a buffer at a time. `None` unless they are ASCII throughout.
pub fn ascii_in_case(texts: &StringViewArray, upper: bool) -> Option<StringViewArray> {
    const ONES: u128 = u128::MAX / 0xff;
    let first = if upper { b'a' } else { b'A' };
    let stored: usize = texts.data_buffers().iter().map(Buffer::len).sum();
    // A few rows may keep large buffers alive, which they would each have to convert.
    let texts = if stored > 2 * texts.total_buffer_bytes_used() { texts.gc() } else { texts.clone() };
    let mut seen = 0;
    let view = |&view: &u128| {
        let held = KEPT[(view as u32 as usize).min(PIECE)] << 32;
        let bytes = view & held;
        seen |= bytes;
        let reaches = |byte: u8| bytes.wrapping_add(ONES * u128::from(0x80 - byte));
        view ^ (reaches(first) & !reaches(first + 26) & held & (ONES * 0x80)) >> 2
    };
    let views: Vec<u128> = texts.views().iter().map(view).collect();
    if seen & (ONES * 0x80) != 0 || !texts.data_buffers().iter().all(|buffer| buffer.is_ascii()) {
        return None;
    }
    let flip = |byte: &u8| byte ^ u8::from(byte.wrapping_sub(first) < 26) << 5;
    let buffers = texts.data_buffers().iter().map(|buffer| Buffer::from_vec(buffer.iter().map(flip).collect()));
    // SAFETY: all text is ASCII and stays so. The same letters changed in the buffers and in the bytes that views hold.
    Some(unsafe { StringViewArray::new_unchecked(views.into(), buffers.collect::<Vec<_>>(), texts.nulls().cloned()) })
}
