//! Refused rows: set aside during a run, and appended to the rejects file at its end.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::Serialize;
use thalweg_dsl::flow::RejectLimit;

use crate::{Error, RefusedRow, Result};

#[derive(Debug, Clone)]
pub struct RejectSettings {
    pub path: PathBuf,
    /// The path as the user wrote it.
    pub shown: String,
    pub max: Option<RejectLimit>,
}

pub struct Rejects {
    pub settings: RejectSettings,
    run: String,
    held: Mutex<Option<Held>>,
}

/// Kept in a nameless file, so that a run that starts over does not repeat them.
struct Held {
    lines: BufWriter<File>,
    count: u64,
    first: RefusedRow,
}

#[derive(Serialize)]
struct Line<'a> {
    run: &'a str,
    #[serde(flatten)]
    row: &'a RefusedRow,
}

impl Rejects {
    pub fn new(settings: RejectSettings, run: &str) -> Self {
        Self { settings, run: run.to_owned(), held: Mutex::new(None) }
    }

    pub fn add(&self, row: &RefusedRow, counts: bool) -> Result<()> {
        let failed = |cause| Error::io("keep rejected rows in", &std::env::temp_dir(), cause);
        let mut guard = self.held.lock();
        let held = match &mut *guard {
            Some(held) => held,
            none => {
                let lines = BufWriter::new(tempfile::tempfile().map_err(failed)?);
                none.insert(Held { lines, count: 0, first: row.clone() })
            }
        };
        // Other lanes may get here before they hear that the run has failed.
        self.within_limit(held, None)?;
        serde_json::to_writer(&mut held.lines, &Line { run: &self.run, row }).map_err(|error| failed(error.into()))?;
        held.lines.write_all(b"\n").map_err(failed)?;
        if counts && held.count == 0 {
            held.first = row.clone();
        }
        held.count += u64::from(counts);
        self.within_limit(held, None)
    }

    /// A share can be judged only when all rows are read.
    pub fn check_share(&self, rows_read: u64) -> Result<()> {
        self.held.lock().as_ref().map_or(Ok(()), |held| self.within_limit(held, Some(rows_read)))
    }

    fn within_limit(&self, held: &Held, rows_read: Option<u64>) -> Result<()> {
        let max = match (self.settings.max, rows_read) {
            (Some(RejectLimit::Rows(max)), _) if held.count > max => max.to_string(),
            (Some(RejectLimit::Percent(max)), Some(read)) if held.count as f64 * 100.0 > max * read as f64 => {
                format!("{max}%")
            }
            _ => return Ok(()),
        };
        Err(Error::TooManyRejects { max, file: self.settings.shown.clone(), first: Box::new(held.first.clone()) })
    }

    /// Appends the rows durably, and tells whether there were any.
    pub fn publish(&self) -> Result<bool> {
        let Some(held) = self.held.lock().take() else { return Ok(false) };
        self.append(held.lines).map_err(|cause| Error::io("write", &self.settings.path, cause))?;
        Ok(true)
    }

    /// Gives the rows back, in place of publishing them.
    pub fn drain(&self) -> Result<impl Iterator<Item = Result<RefusedRow>> + use<>> {
        let failed = |cause| Error::io("read rejected rows from", &std::env::temp_dir(), cause);
        let read = |held: Held| {
            let mut lines = held.lines.into_inner()?;
            lines.rewind()?;
            Ok(serde_json::Deserializer::from_reader(BufReader::new(lines)).into_iter())
        };
        let rows = self.held.lock().take().map(read).transpose().map_err(failed)?;
        Ok(rows.into_iter().flatten().map(move |row| row.map_err(|cause| failed(cause.into()))))
    }

    fn append(&self, lines: BufWriter<File>) -> io::Result<()> {
        let mut lines = lines.into_inner()?;
        lines.rewind()?;
        self.settings.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = File::options().append(true).create(true).open(&self.settings.path)?;
        file.lock()?;
        let before = file.metadata()?.len();
        // Half a line would spoil the next run's first one.
        io::copy(&mut lines, &mut file).and_then(|_| file.sync_data()).inspect_err(|_| drop(file.set_len(before)))
    }
}
