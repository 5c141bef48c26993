//! A row may lack a declared name, but a file whose rows all lack it is not the one that was meant.

use parking_lot::Mutex;
use thalweg_dsl::nearest;

use super::Piece;
use crate::{Error, Result};

pub struct Missing {
    /// The names in the first rows.
    keys: Vec<String>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// By field.
    unseen: Vec<bool>,
    has_rows: bool,
    bytes_read: u64,
    /// Known once the last piece is read.
    bytes: Option<u64>,
}

impl Missing {
    pub fn new(unseen: Vec<bool>, keys: Vec<String>) -> Self {
        Self { keys, progress: Mutex::new(Progress { unseen, ..Progress::default() }) }
    }

    /// Whether each declared name was seen.
    pub fn is_settled(&self) -> bool {
        !self.progress.lock().unseen.contains(&true)
    }

    /// Pieces are read in any order, and the one that completes the file finds what is missing.
    /// `names` and `seen` are by field.
    pub fn check(&self, names: &[String], seen: &[bool], piece: &Piece, taken: usize, has_rows: bool) -> Result<()> {
        let mut progress = self.progress.lock();
        progress.unseen.iter_mut().zip(seen).for_each(|(unseen, seen)| *unseen &= !seen);
        progress.has_rows |= has_rows;
        progress.bytes_read += taken as u64;
        progress.bytes = progress.bytes.or(piece.last.then_some(piece.offset + piece.text.len() as u64));
        let complete = progress.has_rows && progress.bytes == Some(progress.bytes_read);
        let Some(field) = progress.unseen.iter().position(|unseen| *unseen && complete) else { return Ok(()) };
        let name = &names[field];
        let fix = match nearest(name, self.keys.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "correct its name in `schema`, or take it out".into(),
        };
        let cause = format!("the column `{name}` is missing from every row");
        Err(Error::Mismatch { file: piece.place(0).file, cause, fix })
    }
}
