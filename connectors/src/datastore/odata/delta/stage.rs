//! The subscriber's folder. A service keeps delivered changes only for a while, so each batch is made durable here
//! before any of it is applied, and stays until the target has it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use super::Cursor;
use crate::changes::Subscriber;
use crate::file::sync_folder;
use crate::{Error, Result};

/// Is there once an initial load was asked for.
const SUBSCRIBED: &str = "subscribed";
/// The batch after a token, made before it is asked for.
const PAGES: &str = "pages";
/// The cursor that it ends in, once it is whole.
const NEXT: &str = "next";

#[derive(Clone)]
pub struct Stage {
    folder: PathBuf,
}

/// Of a file in the folder, which is durable once closed.
pub struct Writer {
    stage: Stage,
    file: BufWriter<File>,
}

impl Stage {
    pub fn new(subscriber: &Subscriber) -> Self {
        Self { folder: subscriber.folder.clone() }
    }

    pub fn has_subscribed(&self) -> bool {
        self.folder.join(SUBSCRIBED).exists()
    }

    pub fn subscribe(&self) -> Result<()> {
        self.create(SUBSCRIBED)?.close()
    }

    pub fn has_begun(&self, after: &Cursor) -> bool {
        self.folder.join(name(after, PAGES)).exists()
    }

    pub fn begin(&self, after: &Cursor) -> Result<Writer> {
        self.create(&name(after, PAGES))
    }

    pub fn end(&self, after: &Cursor, next: &Cursor) -> Result<()> {
        let mut writer = self.create(&name(after, NEXT))?;
        writer.add(&serde_json::json!(next).to_string())?;
        writer.close()
    }

    /// A batch whose end is missing or damaged is asked for again.
    pub fn next(&self, after: &Cursor) -> Option<Cursor> {
        let text = self.records(&name(after, NEXT)).ok().filter(|_| self.has_begun(after))?.next()?.ok()?;
        serde_json::from_str(&text).ok()
    }

    pub fn pages(&self, after: &Cursor) -> Result<impl Iterator<Item = Result<String>> + use<>> {
        self.records(&name(after, PAGES))
    }

    pub fn create(&self, name: &str) -> Result<Writer> {
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let file = File::create(self.folder.join(name))?;
            sync_folder(&self.folder).map(|()| BufWriter::new(file))
        };
        Ok(Writer { file: create().map_err(|cause| self.error("write", cause))?, stage: self.clone() })
    }

    pub fn records(&self, name: &str) -> Result<impl Iterator<Item = Result<String>> + use<>> {
        let mut file = BufReader::new(File::open(self.folder.join(name)).map_err(|cause| self.error("read", cause))?);
        let mut record = move || {
            if file.fill_buf()?.is_empty() {
                return Ok(None);
            }
            let (mut length, mut text) = ([0; 8], String::new());
            file.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            let is_whole = (&mut file).take(length).read_to_string(&mut text)? as u64 == length;
            if is_whole { Ok(Some(text)) } else { Err(ErrorKind::UnexpectedEof.into()) }
        };
        let stage = self.clone();
        Ok(std::iter::from_fn(move || record().map_err(|cause| stage.error("read", cause)).transpose()))
    }

    /// Removes the batches, and all totals but these.
    pub fn clear(&self, totals: Option<&str>) -> Result<()> {
        let clear = || {
            for entry in fs::read_dir(&self.folder)? {
                let entry = entry?;
                if entry.file_name() != SUBSCRIBED && totals.is_none_or(|totals| entry.file_name() != totals) {
                    fs::remove_file(entry.path())?;
                }
            }
            Ok(())
        };
        clear().map_err(|cause| self.error("clear", cause))
    }

    fn error(&self, action: &'static str, cause: io::Error) -> Error {
        Error::Io { action, file: self.folder.display().to_string().into(), cause }
    }
}

impl Writer {
    pub fn add(&mut self, record: &str) -> Result<()> {
        let written = self.file.write_all(&(record.len() as u64).to_le_bytes());
        written.and_then(|()| self.file.write_all(record.as_bytes())).map_err(|cause| self.stage.error("write", cause))
    }

    pub fn close(mut self) -> Result<()> {
        self.file
            .flush()
            .and_then(|()| self.file.get_ref().sync_data())
            .map_err(|cause| self.stage.error("write", cause))
    }
}

fn name(after: &Cursor, extension: &str) -> String {
    let digest = blake3::hash(format!("{} {}", after.token, after.link.as_deref().unwrap_or_default()).as_bytes());
    format!("{}.{extension}", &digest.to_hex()[..32])
}
