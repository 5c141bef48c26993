//! Where a function writes new text, within limits.

use thalweg_connectors::limits::ROW_BYTES;

use super::Tried;

/// The bytes that a function may make of one batch, beyond a few times those that it was given.
pub(super) const BATCH_BYTES: usize = 256 << 20;

/// The text of a batch's results so far.
pub struct Out {
    pub bytes: Vec<u8>,
    pub(super) limit: usize,
}

impl Out {
    /// For a result that is at most a few times as long as the arguments.
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    #[inline]
    pub fn push_char(&mut self, character: char) {
        match u8::try_from(character) {
            Ok(byte) if byte.is_ascii() => self.bytes.push(byte),
            _ => self.push(character.encode_utf8(&mut [0; 4])),
        }
    }

    /// For a result that could be of any length.
    #[inline]
    pub fn repeat(&mut self, text: &str, times: usize) -> Tried<()> {
        if text.len().saturating_mul(times) > self.limit.saturating_sub(self.bytes.len()) {
            let (row, batch) = (ROW_BYTES >> 20, BATCH_BYTES >> 20);
            return Err(
                format!("the result is too long; the limits are {row} MiB a row and {batch} MiB a batch").into()
            );
        }
        match text.as_bytes() {
            [] => {}
            [byte] => self.bytes.resize(self.bytes.len() + times, *byte),
            _ => (0..times).for_each(|_| self.push(text)),
        }
        Ok(())
    }
}
