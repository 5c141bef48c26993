//! A web service keeps no number, and its journal is lost or restored with the rest of `.thalweg`. So a hidden file
//! beside that folder has the number too. It may lag behind the journal, but is never ahead of the service.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Folder, Record};
use crate::{Error, Result};

pub struct Witness {
    path: PathBuf,
    pub number: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    format: u32,
    number: u64,
}

impl Folder {
    pub fn witness(&self, root: &Path) -> Result<Witness> {
        let path = root.join(format!(".{}.thalweg.json", self.0.file_name().unwrap_or_default().display()));
        let stored: Stored = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Witness { path, number: None }),
            // One that a crash cut short still tells that the service was loaded.
            text => serde_json::from_slice(&text.map_err(|cause| Error::io("read", &path, cause))?).unwrap_or_default(),
        };
        if stored.format > Record::FORMAT {
            return Err(Error::io("read", &path, io::Error::other("a newer Thalweg wrote it; use that version")));
        }
        Ok(Witness { path, number: Some(stored.number) })
    }
}

impl Witness {
    /// After the commit that carried this number.
    pub fn note(&self, number: u64) -> Result<()> {
        if self.number == Some(number) {
            return Ok(());
        }
        let write = || fs::write(&self.path, serde_json::to_vec(&Stored { format: Record::FORMAT, number })?);
        write().map_err(|cause: io::Error| Error::io("write", &self.path, cause))
    }
}
