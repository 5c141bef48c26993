//! A plan is started, run and dropped by recursion, on threads whose stacks an embedding program has sized.

use std::pin::Pin;
use std::task::{Context, Poll};

use arrow::array::RecordBatch;
use futures::{Stream, StreamExt};

use super::lanes::Batches;
use crate::Result;

/// What one operator may need, with the deepest expression.
const ROOM_BYTES: usize = 1 << 20;

/// Goes on on a new stack if this one is nearly used up.
pub fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(ROOM_BYTES, 8 * ROOM_BYTES, work)
}

/// Batches that are polled and dropped [`with_room`].
pub struct Roomy(pub Batches);

impl Stream for Roomy {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        with_room(|| self.0.poll_next_unpin(context))
    }
}

impl Drop for Roomy {
    fn drop(&mut self) {
        with_room(|| self.0 = futures::stream::empty().boxed());
    }
}
