//! Which rows of its partition a row's window function sees.

use std::ops::Range;

use arrow::array::make_comparator;

use super::layout::Layout;
use crate::Result;
use crate::expression::Expression;

#[derive(Debug, Clone, PartialEq)]
pub struct Frame {
    pub first: Edge,
    pub last: Edge,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Edge {
    /// That of the partition.
    Unbounded,
    /// So many rows ahead.
    Rows(isize),
    /// So many runs of peers ahead.
    Peers(isize),
    /// Where the window's one sort key has this value. Both have one type.
    Value { key: Expression, value: Expression },
}

impl Frame {
    pub const WHOLE: Self = Self { first: Edge::Unbounded, last: Edge::Unbounded };

    pub fn inputs(&mut self) -> impl Iterator<Item = &mut Expression> {
        [&mut self.first, &mut self.last].into_iter().flat_map(|edge| match edge {
            Edge::Value { key, value } => vec![key, value],
            _ => Vec::new(),
        })
    }

    /// For each row.
    pub(super) fn rows(&self, layout: &Layout) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
        let (starts, ends) = (self.first.positions(layout, false)?, self.last.positions(layout, true)?);
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start as usize..end.max(start) as usize))
    }
}

impl Edge {
    /// For each row, the position of the first row at this edge, or of the one `past` the last.
    fn positions(&self, layout: &Layout, past: bool) -> Result<Vec<u32>> {
        let mut positions: Vec<u32> = Vec::with_capacity(layout.len());
        let moved = |from: usize, by: isize| (from + usize::from(past)).saturating_add_signed(by);
        match self {
            Self::Unbounded => layout.partitions.iter().for_each(|partition| {
                positions.resize(partition.end, if past { partition.end } else { partition.start } as u32);
            }),
            Self::Rows(by) => layout.partitions.iter().for_each(|Range { start, end }| {
                positions.extend((*start..*end).map(|row| moved(row, *by).clamp(*start, *end) as u32));
            }),
            Self::Peers(by) => {
                let mut runs = Vec::new();
                for partition in &layout.partitions {
                    runs.clear();
                    runs.extend(layout.peers(partition));
                    for (number, run) in runs.iter().enumerate() {
                        let position = runs.get(moved(number, *by)).map_or(partition.end, |other| other.start);
                        positions.resize(run.end, position as u32);
                    }
                }
            }
            Self::Value { key, value } => {
                let compare = make_comparator(&layout.column(key)?, &layout.column(value)?, layout.order[0].options)?;
                let precedes =
                    |other, row| if past { compare(other, row).is_le() } else { compare(other, row).is_lt() };
                for partition in &layout.partitions {
                    let mut position = partition.start;
                    for row in partition.clone() {
                        // A month before the 31st at dawn is earlier than a month before the 30th at dusk.
                        while position > partition.start && !precedes(position - 1, row) {
                            position -= 1;
                        }
                        while position < partition.end && precedes(position, row) {
                            position += 1;
                        }
                        positions.push(position as u32);
                    }
                }
            }
        }
        Ok(positions)
    }
}

/// Combines the values in each frame, in constant time per frame, and without ever taking a value back out.
pub fn slide<T: Copy>(
    frames: impl Iterator<Item = Range<usize>>,
    value: impl Fn(usize) -> Option<T>,
    combine: impl Fn(T, T) -> T,
) -> impl Iterator<Item = Option<T>> {
    // `tails` has the results from each row up to `middle`, the latest first. `head` is that of the rest of `held`.
    let (mut held, mut middle, mut tails, mut head) = (0..0, 0, Vec::new(), None);
    frames.map(move |frame| {
        let join = |a: Option<T>, b: Option<T>| a.zip(b).map(|(a, b)| combine(a, b)).or(a).or(b);
        if frame.start < held.start || frame.end < held.end || frame.start >= held.end {
            (held.end, middle, head) = (frame.start, frame.start, None);
        }
        if frame.start > middle {
            tails.clear();
            tails.extend(frame.clone().rev().scan(None, |tail, row| {
                *tail = join(value(row), *tail);
                Some(*tail)
            }));
            (held.end, middle, head) = (frame.end, frame.end, None);
        }
        head = (held.end..frame.end).fold(head, |head, row| join(head, value(row)));
        held = frame;
        if held.start < middle { join(tails[middle - 1 - held.start], head) } else { head }
    })
}
