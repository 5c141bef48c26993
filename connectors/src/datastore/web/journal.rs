//! What a run has sent to a service, kept until the run succeeds.
//!
//! After its first line, the file has `? ROW` for each row before it is sent. The rows count from 0. Then comes
//! `+ NUMBER REPLY` if the service accepted the row, or `- NUMBER` if it did not. A row with neither is in doubt.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::Client;
use crate::{Error, Result};

const FIRST_LINE: &str = "thalweg journal 1\n";
const JOURNAL: &str = "journal";
/// The checkpoints that a service cannot keep. While they have their second name, the journal is over.
const CARRIED: &str = "carried-1.json";
const CLOSING: &str = "closing-1.json";
const UNSURE: &str = "unsure.jsonl";
const ARRIVED: &str = "arrived.jsonl";

/// Rows are known by their content.
type Digest = [u8; 16];

pub struct Journal {
    object: Arc<str>,
    folder: PathBuf,
    idempotent: bool,
    _turn: File,
    file: File,
    rows: u64,
    in_doubt: BTreeMap<u64, String>,
    /// Where the replies to the rows that earlier runs got accepted lie in the file, the last one first.
    earlier: HashMap<Digest, Vec<Range<u64>>>,
}

impl Journal {
    /// Waits until no other run sends to this object. Fails while rows are in doubt that may not be sent again.
    pub fn open(client: &Client, object: &str, idempotent: bool, waiting: &dyn Fn()) -> Result<Self> {
        let identity = blake3::hash(format!("{} {object}", client.identity()).as_bytes());
        let folder = client.root().join(".thalweg/sent").join(&identity.to_hex()[..16]);
        let open = || {
            fs::create_dir_all(&folder)?;
            let turn = File::create(folder.join("lock"))?;
            if let Err(TryLockError::WouldBlock) = turn.try_lock() {
                waiting();
            }
            turn.lock()?;
            if folder.join(CLOSING).exists() {
                File::create(folder.join(JOURNAL))?.sync_all()?;
                fs::rename(folder.join(CLOSING), folder.join(CARRIED))?;
            }
            let file = File::options().read(true).append(true).create(true).open(folder.join(JOURNAL))?;
            folder.ancestors().take(3).try_for_each(|folder| File::open(folder)?.sync_all())?;
            let (object, folder) = (format!("{}.{object}", client.name()).into(), folder.clone());
            let (in_doubt, earlier) = Default::default();
            let mut journal = Self { object, folder, idempotent, _turn: turn, file, rows: 0, in_doubt, earlier };
            journal.replay().and_then(|()| journal.take_in_arrived()).map(|()| journal)
        };
        let journal =
            open().map_err(|cause| Error::Io { action: "use", file: folder.display().to_string().into(), cause })?;
        match journal.in_doubt.is_empty() || idempotent {
            true => Ok(journal),
            false => Err(journal.stopped("an earlier run got no clear answer")),
        }
    }

    fn replay(&mut self) -> io::Result<()> {
        let damaged = || io::Error::other("its journal is damaged, or of another format version");
        let (mut lines, mut line, mut end) = (BufReader::new(&self.file), Vec::new(), 0);
        // A line that was cut short was never acted on.
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let (text, is_first) = (str::from_utf8(&line).map_err(|_| damaged())?, end == 0);
            end += line.len() as u64;
            match text[..text.len() - 1].split_at_checked(2) {
                _ if is_first && text == FIRST_LINE => {}
                Some(("? ", row)) if !is_first => {
                    self.in_doubt.insert(self.rows, row.to_owned());
                    self.rows += 1;
                }
                Some((sign @ ("+ " | "- "), rest)) => {
                    let (number, reply) = rest.split_once(' ').unwrap_or((rest, ""));
                    let row =
                        number.parse().ok().and_then(|number| self.in_doubt.remove(&number)).ok_or_else(damaged)?;
                    if sign == "+ " {
                        self.earlier.entry(digest(&row)).or_default().push(end - 1 - reply.len() as u64..end - 1);
                    }
                }
                _ => return Err(damaged()),
            }
            line.clear();
        }
        self.earlier.values_mut().for_each(|replies| replies.reverse());
        self.file.set_len(end)?;
        if end == 0 { self.file.write_all(FIRST_LINE.as_bytes()) } else { Ok(()) }
    }

    /// Settles the rows in doubt as the user found them.
    fn take_in_arrived(&mut self) -> io::Result<()> {
        let arrived = match fs::read_to_string(self.folder.join(ARRIVED)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(()),
            arrived => arrived?,
        };
        let (mut missing, mut lines) = (std::mem::take(&mut self.in_doubt), String::new());
        let has_doubts = !missing.is_empty();
        for row in
            arrived.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|row| has_doubts && !row.is_empty())
        {
            let number = missing.iter().find(|(_, sent)| *sent == row).map(|(number, _)| *number).ok_or_else(|| {
                io::Error::other(format!("{ARRIVED} has a line that {UNSURE} did not have; only remove lines: {row}"))
            })?;
            missing.remove(&number);
            self.earlier.entry(digest(row)).or_default().insert(0, 0..0);
            lines += &format!("+ {number} \n");
        }
        lines.extend(missing.keys().map(|number| format!("- {number}\n")));
        self.file.write_all(lines.as_bytes())?;
        self.file.sync_data()?;
        let _ = fs::remove_file(self.folder.join(UNSURE));
        fs::remove_file(self.folder.join(ARRIVED))
    }

    /// Makes sure that this run has every row that an earlier one got accepted. If not, the rest cannot be told from
    /// rows that only look new, say for a timestamp.
    pub fn expect(&mut self, rows: impl Iterator<Item = io::Result<String>>) -> Result<()> {
        let mut absent: HashMap<Digest, usize> = self.earlier.iter().map(|(row, times)| (*row, times.len())).collect();
        for row in rows.take_while(|_| !self.earlier.is_empty()) {
            absent.entry(digest(&row.map_err(|cause| self.failed(cause))?)).and_modify(|n| *n = n.saturating_sub(1));
        }
        match absent.values().sum() {
            0usize => Ok(()),
            _ if self.idempotent => {
                (self.rows, self.in_doubt, self.earlier) = Default::default();
                self.file.set_len(FIRST_LINE.len() as u64).map_err(|cause| self.failed(cause))
            }
            count => Err(Error::Failed {
                action: "send to",
                object: self.object.clone(),
                cause: format!(
                    "a failed run got rows accepted of which this run lacks {count}, so it cannot tell what is left to \
                     send.\nRun with the same rows as then. If the service has none of this run's rows, remove {}",
                    self.folder.join(JOURNAL).display()
                ),
            }),
        }
    }

    /// The reply, if an earlier run got this row accepted. Each acceptance is given once.
    pub fn recall(&mut self, row: &str) -> Result<Option<String>> {
        let found = (!self.earlier.is_empty()).then(|| self.earlier.get_mut(&digest(row))?.pop()).flatten();
        let Some(place) = found else {
            // This row may overwrite what a later one wrote, so all that follow are sent again.
            if self.idempotent {
                self.earlier.clear();
            }
            return Ok(None);
        };
        let mut reply = vec![0; (place.end - place.start) as usize];
        self.file.read_exact_at(&mut reply, place.start).map_err(|cause| self.failed(cause))?;
        Ok(Some(String::from_utf8_lossy(&reply).into_owned()))
    }

    /// Notes rows before they are sent, and gives their numbers.
    pub fn announce(&mut self, rows: &[&str]) -> Result<Range<u64>> {
        let numbers = self.rows..self.rows + rows.len() as u64;
        self.append(&rows.iter().flat_map(|row| ["? ", row, "\n"]).collect::<String>())?;
        if !self.idempotent {
            self.file.sync_data().map_err(|cause| self.failed(cause))?;
        }
        self.rows = numbers.end;
        self.in_doubt.extend(numbers.clone().zip(rows.iter().map(|row| (*row).to_owned())));
        Ok(numbers)
    }

    /// Notes rows as accepted, each with a reply in JSON or an empty one, or else as not taken.
    pub fn settle<'a>(&mut self, rows: impl IntoIterator<Item = (u64, Option<&'a str>)>) -> Result<()> {
        let mut lines = String::new();
        for (number, reply) in rows {
            self.in_doubt.remove(&number);
            lines += &match reply {
                Some(reply) => format!("+ {number} {}\n", reply.replace('\n', " ")),
                None => format!("- {number}\n"),
            };
        }
        self.append(&lines)
    }

    fn append(&mut self, lines: &str) -> Result<()> {
        self.file.write_all(lines.as_bytes()).map_err(|cause| self.failed(cause))
    }

    /// The error that ends the sending. It says how to settle the rows in doubt, if there are any.
    pub fn stopped(&self, cause: &str) -> Error {
        let mut cause = cause.to_owned();
        if !self.idempotent && !self.in_doubt.is_empty() {
            let (path, count) = (self.folder.join(UNSURE), self.in_doubt.len());
            let rows: String = self.in_doubt.values().flat_map(|row| [row, "\n"]).collect();
            // The user may be half way through it.
            if !path.exists()
                && let Err(cause) = fs::write(&path, rows)
            {
                return self.failed(cause);
            }
            cause += &format!(
                "\nThe service may or may not have taken {count} of the rows, so they are not sent again. They are in {}.\n\
                 Look for them in the service, remove the lines of those that it lacks, rename the file to {ARRIVED}, \
                 and run again.",
                path.display()
            );
        }
        Error::Failed { action: "send to", object: self.object.clone(), cause }
    }

    pub fn carried(&self) -> Result<BTreeMap<String, u64>> {
        match fs::read(self.folder.join(CARRIED)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
            text => text.and_then(|text| Ok(serde_json::from_slice(&text)?)).map_err(|cause| self.failed(cause)),
        }
    }

    /// Closes it, and in the same step keeps these checkpoints.
    pub fn close_carrying(self, more: Vec<(String, u64)>) -> Result<()> {
        if !more.is_empty() {
            let carried: BTreeMap<String, u64> = self.carried()?.into_iter().chain(more).collect();
            let keep = || {
                let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
                draft.write_all(&serde_json::to_vec(&carried)?)?;
                draft.as_file().sync_all()?;
                draft.persist(self.folder.join(CLOSING))?;
                File::open(&self.folder)?.sync_all()?;
                crate::crash_point("web-closing");
                self.file.set_len(0).and_then(|()| self.file.sync_all())?;
                fs::rename(self.folder.join(CLOSING), self.folder.join(CARRIED))
            };
            keep().map_err(|cause| self.failed(cause))?;
        }
        self.close()
    }

    /// The run has succeeded, so the next one sends all of its rows.
    pub fn close(self) -> Result<()> {
        let removed = fs::remove_file(self.folder.join(JOURNAL)).and_then(|()| File::open(&self.folder)?.sync_all());
        let _ = fs::remove_file(self.folder.join(UNSURE));
        removed.map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::Io { action: "use", file: self.folder.display().to_string().into(), cause }
    }
}

fn digest(row: &str) -> Digest {
    let hash = blake3::hash(row.as_bytes());
    std::array::from_fn(|at| hash.as_bytes()[at])
}
