//! Where subscriptions are kept: a folder for each in `.thalweg/subscriptions`.
//!
//! A run writes its next [`State`] under a new number, has the target's commit carry that number, and then makes the
//! state the current one. So after any crash the target tells which of the two holds.

mod record;
mod requests;
mod terms;
mod witness;

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use record::{Attachment, FeedPlace, Next, Owner, Record, Rejected, State, Wish};
pub use requests::{Request, RequestKind};
pub use terms::{Renames, Terms};
pub use witness::Witness;

use super::kept::Batches;
use crate::datastore::{Endpoint, short_hash};
use crate::plan::{self, Slot, weight};
use crate::{Error, Result};

const FOLDER: &str = ".thalweg/subscriptions";
const RECORD: &str = "subscription.json";
/// Ends the name of each file that a state refers to.
const ATTACHED: &str = ".state";

#[derive(Debug, Clone)]
pub struct Folder(PathBuf);

/// Nobody else changes the folder meanwhile.
pub struct Turn(#[expect(dead_code, reason = "it holds the lock")] File);

impl Folder {
    /// Each subscription whose folder's name starts so.
    pub fn all(root: &Path, start: &str) -> Result<Vec<(Self, Record)>> {
        let entries = match fs::read_dir(root.join(FOLDER)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|cause| Error::io("read", &root.join(FOLDER), cause))?,
        };
        let entries = entries.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
        let read = |folder: Self| folder.read().transpose().map(|record| Ok((folder, record?)));
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).map(Self).filter_map(read).collect()
    }

    /// How the names of the folders start that are between these two places, whatever their objects.
    pub fn start(source: &Endpoint, target: &Endpoint) -> String {
        short_hash(&[&source.address, &target.address])
    }

    /// The folder of a subscription, which need not exist.
    pub fn of(root: &Path, source: &Endpoint, target: &Endpoint, id: &str) -> Result<Self> {
        let start = Self::start(source, target);
        let own = short_hash(&[&source.names[0], &target.names[0], id]);
        let usual = Self(root.join(FOLDER).join(format!("{start}-{own}")));
        if usual.0.join(RECORD).exists() {
            return Ok(usual);
        }
        // An object may have had another name at first.
        let mut known = Self::all(root, &start)?.into_iter();
        Ok(known
            .find(|(_, record)| record.joins(source, target) && record.id == id)
            .map_or(usual, |(folder, _)| folder))
    }

    /// `waiting` tells whether to wait for a run that has the turn.
    pub fn take_turn(&self, waiting: impl FnOnce() -> Result<()>) -> Result<Turn> {
        let open = || fs::create_dir_all(&self.0).and_then(|()| File::create(self.0.join("lock")));
        let lock = open().map_err(|cause| self.failed("write", cause))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            waiting()?;
        }
        lock.lock().map(|()| Turn(lock)).map_err(|cause| self.failed("lock", cause))
    }

    /// What a change feed may keep for itself.
    pub fn for_feed(&self) -> PathBuf {
        self.0.join("feed")
    }

    pub fn read(&self) -> Result<Option<Record>> {
        #[derive(serde::Deserialize)]
        struct Head {
            format: u32,
        }
        let text = match fs::read(self.0.join(RECORD)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.map_err(|cause| self.failed("read", cause))?,
        };
        let unreadable = |cause: String| self.failed("read", io::Error::other(cause));
        if let Ok(Head { format: format @ (Record::NEWER..) }) = serde_json::from_slice(&text) {
            return Err(unreadable(format!("a newer Thalweg wrote it, in format {format}; use that version")));
        }
        let fix = "restore it, or remove it and run the flow, which then names what to do";
        serde_json::from_slice(&text).map_err(|cause| unreadable(format!("it is damaged ({cause}); {fix}")))
    }

    /// Replaces the record in one step, and durably, with all that it refers to.
    pub fn write(&self, record: &Record) -> Result<()> {
        let (draft, is_new) = (self.0.join("subscription.tmp"), !self.0.join(RECORD).exists());
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(record)?)?;
            file.sync_all()?;
            fs::rename(&draft, self.0.join(RECORD))?;
            self.0.ancestors().take(if is_new { 3 } else { 1 }).try_for_each(|folder| File::open(folder)?.sync_all())
        };
        write().map_err(|cause| self.failed("write", cause))
    }

    /// Removes the attachments that the record does not refer to. One that stays does no harm.
    pub fn tidy(&self, record: &Record) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.ends_with(ATTACHED) && record.attachments().all(|kept| kept.file != name) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Removes all but the lock, for which another run may be waiting.
    pub fn empty(&self) {
        let _ = fs::remove_file(self.0.join(RECORD));
        self.forget();
    }

    /// Removes all but the lock and the record.
    pub fn forget(&self) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        for path in
            entries.filter(|entry| entry.file_name() != "lock" && entry.file_name() != RECORD).map(|it| it.path())
        {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }

    pub fn has(&self, attachment: &Attachment) -> bool {
        self.0.join(&attachment.file).metadata().is_ok_and(|file| file.len() == attachment.bytes)
    }

    /// The batches have one column for each slot.
    pub fn attach_rows(&self, slots: &[Slot], batches: Batches) -> Result<Attachment> {
        self.attach(|file| {
            let failed = |cause| self.failed("write", io::Error::other(cause));
            let (mut writer, mut rows) = (StreamWriter::try_new(file, &plan::schema(slots)).map_err(failed)?, 0);
            for batch in batches {
                let batch = weight::compacted(&batch?)?;
                writer.write(&batch).map_err(failed)?;
                rows += batch.num_rows() as u64;
            }
            writer.finish().map(|()| rows).map_err(failed)
        })
    }

    pub fn rows(&self, attachment: &Attachment) -> Batches {
        let path = self.0.join(&attachment.file);
        let reader = File::open(&path).map_err(Into::into).and_then(|file| StreamReader::try_new_buffered(file, None));
        let failed = move |cause| Error::io("read", &path, io::Error::other(cause));
        match reader {
            Ok(reader) => Box::new(reader.map(move |batch| batch.map_err(&failed))),
            Err(cause) => Box::new([Err(failed(cause))].into_iter()),
        }
    }

    pub fn attach_value(&self, value: &impl Serialize) -> Result<Attachment> {
        self.attach(|file| {
            serde_json::to_writer(file, value).map(|()| 0).map_err(|cause| self.failed("write", cause.into()))
        })
    }

    pub fn value<T: DeserializeOwned>(&self, attachment: &Attachment) -> Result<T> {
        let read = || Ok(serde_json::from_reader(BufReader::new(File::open(self.0.join(&attachment.file))?))?);
        read().map_err(|cause| self.failed("read", cause))
    }

    /// `write` tells how many rows it wrote.
    fn attach(&self, write: impl FnOnce(&mut BufWriter<File>) -> Result<u64>) -> Result<Attachment> {
        let (name, failed) =
            (format!("{}{ATTACHED}", uuid::Uuid::new_v4().simple()), |cause| self.failed("write", cause));
        let mut file = BufWriter::new(File::create_new(self.0.join(&name)).map_err(failed)?);
        let rows = write(&mut file)?;
        let end = file.flush().and_then(|()| file.get_ref().sync_all()).and_then(|()| file.get_ref().metadata());
        Ok(Attachment { file: name, rows, bytes: end.map_err(failed)?.len() })
    }

    fn failed(&self, action: &'static str, cause: io::Error) -> Error {
        Error::io(action, &self.0, cause)
    }
}
