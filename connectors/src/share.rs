//! A source as several machines read it: each takes one share, and no row is in two.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Request, Result, Units};

/// A source whose rows lie along a line of positions, each of which weighs about a byte.
pub trait Divisible {
    /// The same on two machines only if both see the same rows.
    fn identity(&self) -> String;

    /// Fails if it is no longer as it was when it was opened.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }

    /// The position after the last.
    fn extent(&self) -> u64;

    /// The first position from `at` on where a share may end. `at` is within the extent.
    fn boundary(&self, at: u64) -> u64 {
        at
    }

    fn read_share(&self, request: &Request, share: &Share) -> Result<Units>;
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Share {
    /// From one boundary to another.
    pub positions: Range<u64>,
    /// Where the share before it ended in a text file, if that is known. Otherwise the reader guesses.
    pub first_row: Option<u64>,
    /// What the reader found, once it is done.
    #[serde(skip)]
    pub seams: Arc<Mutex<Seams>>,
}

/// Where a share starts and ends, if that is within a text file.
///
/// Only who has read from a file's start knows whether a line break ends a row or stands in quotes. So the start is a
/// guess, and the share holds only if the share before it holds and ended there.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Seams {
    /// Lines are counted from here, as line 1.
    pub start: Option<Seam>,
    pub end: Option<Seam>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seam {
    pub file: Arc<str>,
    pub offset: u64,
    pub line: u64,
}

/// The part of one file that lies in a share. A format reads the rows that lie about there.
#[derive(Debug, Clone)]
pub struct Slice {
    /// In stored bytes.
    pub start: u64,
    /// `None` at the file's end.
    pub end: Option<u64>,
    pub share: Share,
}

impl Slice {
    /// Which of `count` like parts it has, of a file of `size` bytes.
    pub fn of(&self, count: usize, size: u64) -> Range<usize> {
        let part = |at: u64| (count as u128 * u128::from(at) / u128::from(size.max(1))) as usize;
        part(self.start)..self.end.map_or(count, part)
    }
}
