//! Builds text arrays from text that is known to be UTF-8, without checking it again.
#![allow(unsafe_code)]

use std::ops::Range;

use arrow::array::StringViewArray;
use arrow::array::builder::make_view;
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
