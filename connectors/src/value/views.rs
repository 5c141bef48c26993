//! Builds text arrays from text that is known to be UTF-8, without checking it again.
#![allow(unsafe_code)]

use std::ops::Range;

use arrow::array::builder::make_view;
use arrow::array::{Array, ByteView, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};

/// The longest text that a view holds in itself.
const INLINE: usize = 12;
/// Text up to this length is copied as one piece of fixed size, whatever its length.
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

impl Views {
    /// `bytes` is an upper bound for all the text.
    pub fn new(rows: usize, bytes: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            full: Vec::new(),
            long: Vec::with_capacity(bytes.min(rows * 32) + PIECE),
        }
    }

    /// Takes `text[cell]`. Looking past the cell's end spares a branch on its length.
    #[inline(always)]
    pub fn push_cell(&mut self, text: &str, cell: Range<usize>) {
        let value = &text[cell.clone()];
        let (length, offset) = (value.len(), self.long.len());
        match text.as_bytes()[cell.start..].first_chunk::<PIECE>() {
            Some(piece) if length <= PIECE && offset < FULL => {
                let head = u128::from_le_bytes(piece.as_chunks().0[0]);
                let long = usize::from(length > INLINE).wrapping_neg();
                let place = (self.full.len() as u64 | (offset as u64) << 32) & long as i64 as u64;
                // A column of short values never copies, and any other always does.
                if offset | long != 0 {
                    self.long.extend_from_slice(piece);
                    self.long.truncate(offset + (length & long));
                }
                self.views.push(length as u128 | (head & KEPT[length]) << 32 | u128::from(place) << 64);
            }
            _ => self.push(value),
        }
    }

    #[inline(always)]
    pub fn push_empty(&mut self) {
        self.views.push(0);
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

/// A part of each text, which shares its bytes. `part` gets the row and its text, and must cut between characters.
#[inline(always)]
pub fn parts_of(texts: &StringViewArray, mut part: impl FnMut(usize, &str) -> Range<usize>) -> StringViewArray {
    let narrow = |(row, &view): (usize, &u128)| {
        let text = texts.value(row);
        let range = part(row, text);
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
