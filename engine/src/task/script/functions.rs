//! The functions that only scripts have, apart from `sql`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, Int32Array};
use thalweg_connectors::datastore::without_secrets;
use thalweg_dsl::Type;

use super::host::{Host, text};
use crate::{Error, Result};

const DEFAULT_POLL: Duration = Duration::from_secs(1);

pub struct Function {
    pub signature: &'static str,
    /// The type of each argument. Any value can stand for text.
    pub takes: &'static [Type],
    pub returns: Type,
    pub act: fn(&Host, &Given) -> Result<ArrayRef>,
}

/// Gives NULL for a name that nothing was saved under. Data Services gives `''`, which the binder makes of it.
pub const GET_DATA: &str = "get_data";
pub const ABOUT_ERROR: [&str; 2] = ["error_message", "error_context"];

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "print(value)",
        takes: &[Type::Text],
        returns: Type::Text,
        act: |host, given| {
            host.print(given.values[0].as_deref().unwrap_or("NULL"));
            Ok(text(given.values[0].clone()))
        },
    },
    Function {
        signature: "raise_exception(message)",
        takes: &[Type::Text],
        returns: Type::Text,
        act: |_, given| Err(raised(given, 1)),
    },
    Function {
        signature: "raise_exception_ext(message, exit_code)",
        takes: &[Type::Text, Type::BigInt],
        returns: Type::Text,
        act: |_, given| Err(raised(given, given.text(1)?.parse().ok().filter(|code| *code > 0).unwrap_or(1))),
    },
    Function {
        signature: "error_message()",
        takes: &[],
        returns: Type::Text,
        act: |host, _| Ok(text(host.caught.as_ref().map(|caught| caught.message.clone()))),
    },
    Function {
        signature: "error_context()",
        takes: &[],
        returns: Type::Text,
        act: |host, _| Ok(text(host.caught.as_ref().map(|caught| caught.context.clone()))),
    },
    Function {
        signature: "save_data(name, value)",
        takes: &[Type::Text, Type::Text],
        returns: Type::Text,
        act: |host, given| {
            let value = given.values[1].as_deref();
            if value.is_some_and(|value| host.options.mask.scrubbed(value) != value) {
                return Err(given.failed("the value holds a password or a key, and those are never kept"));
            }
            host.store.save_data(host.options.configuration.as_deref(), given.text(0)?, value)?;
            host.changed();
            Ok(text(given.values[1].clone()))
        },
    },
    Function {
        signature: "get_data(name)",
        takes: &[Type::Text],
        returns: Type::Text,
        act: |host, given| Ok(text(host.store.get_data(host.options.configuration.as_deref(), given.text(0)?)?)),
    },
    Function {
        signature: "job_name()",
        takes: &[],
        returns: Type::Text,
        act: |host, _| Ok(text(Some(host.job.clone()))),
    },
    Function {
        signature: "workflow_name()",
        takes: &[],
        returns: Type::Text,
        act: |host, _| Ok(text(Some(host.workflow.clone()))),
    },
    Function {
        signature: "current_system_configuration()",
        takes: &[],
        returns: Type::Text,
        act: |host, _| Ok(text(host.options.configuration.clone())),
    },
    Function {
        signature: "get_env(name)",
        takes: &[Type::Text],
        returns: Type::Text,
        act: |host, given| {
            let (name, value) = (given.text(0)?, std::env::var(given.text(0)?).ok());
            value.iter().for_each(|value| host.options.mask.learn_text(name, value));
            Ok(text(value))
        },
    },
    Function {
        signature: "sleep(milliseconds)",
        takes: &[Type::BigInt],
        returns: Type::Int,
        act: |host, given| host.sleep(given.duration(0)?.unwrap_or_default()).map(|()| flag(true)),
    },
    Function {
        signature: "file_exists(path)",
        takes: &[Type::Text],
        returns: Type::Int,
        act: |host, given| Ok(flag(exists(&given.path(host, 0)?)?)),
    },
    Function {
        signature: "wait_for_file(path, timeout_ms, poll_ms)",
        takes: &[Type::Text, Type::BigInt, Type::BigInt],
        returns: Type::Int,
        act: |host, given| {
            let (path, start) = (given.path(host, 0)?, Instant::now());
            let (timeout, poll) = (given.duration(1)?.unwrap_or(Duration::MAX), given.duration(2)?);
            while !exists(&path)? {
                let Some(left) = timeout.checked_sub(start.elapsed()) else { return Ok(flag(false)) };
                host.sleep(poll.filter(|poll| !poll.is_zero()).unwrap_or(DEFAULT_POLL).min(left))?;
            }
            Ok(flag(true))
        },
    },
    Function {
        signature: "file_copy(from, to, overwrite)",
        takes: &[Type::Text, Type::Text, Type::BigInt],
        returns: Type::Int,
        act: |host, given| transfer(host, given, "copy", copy),
    },
    Function {
        signature: "file_move(from, to, overwrite)",
        takes: &[Type::Text, Type::Text, Type::BigInt],
        returns: Type::Int,
        act: |host, given| {
            transfer(host, given, "move", |from, to| match fs::rename(from, to) {
                Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
                    copy(from, to).and_then(|()| fs::remove_file(from))
                }
                moved => moved,
            })
        },
    },
    Function {
        signature: "file_delete(path)",
        takes: &[Type::Text],
        returns: Type::Int,
        act: |host, given| {
            let path = given.path(host, 0)?;
            match fs::remove_file(&path) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::io("delete", &path, cause)),
                removed => Ok(flag(removed.inspect(|()| host.changed()).is_ok())),
            }
        },
    },
];

impl Function {
    pub fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }
}

/// A call's arguments, as text.
pub struct Given {
    pub function: &'static str,
    pub values: Vec<Option<String>>,
}

impl Given {
    fn text(&self, index: usize) -> Result<&str> {
        self.values[index].as_deref().ok_or_else(|| self.failed(&format!("argument {} is NULL", index + 1)))
    }

    /// `None` if it is negative.
    fn duration(&self, index: usize) -> Result<Option<Duration>> {
        Ok(self.text(index)?.parse().ok().map(Duration::from_millis))
    }

    fn path(&self, host: &Host, index: usize) -> Result<PathBuf> {
        match self.text(index)? {
            path if thalweg_connectors::file::is_local(path) => Ok(Path::new(".").join(&host.root).join(path)),
            _ => Err(self.failed("it takes only local files")),
        }
    }

    fn failed(&self, cause: &str) -> Error {
        Error::Failed { what: format!("`{}`", self.function), cause: cause.to_owned() }
    }
}

fn raised(given: &Given, code: u8) -> Error {
    Error::Raised { message: without_secrets(given.values[0].as_deref().unwrap_or("NULL")), code }
}

/// As Data Services has it.
fn flag(holds: bool) -> ArrayRef {
    Arc::new(Int32Array::from(vec![i32::from(holds)]))
}

/// The last part of the path may be a pattern.
fn exists(path: &Path) -> Result<bool> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let found = match (path.parent(), globset::Glob::new(&name).map(|glob| glob.compile_matcher())) {
        (Some(folder), Ok(pattern)) if name.contains(['*', '?']) && folder.is_dir() => {
            let is_shown = |file: &std::ffi::OsStr| !file.as_encoded_bytes().starts_with(b".");
            let files = fs::read_dir(folder).map(|files| files.flatten().map(|file| file.file_name()));
            files.map(|mut files| files.any(|file| is_shown(&file) && pattern.is_match(file)))
        }
        _ => path.try_exists(),
    };
    found.map_err(|cause| Error::io("look for", path, cause))
}

/// A `to` that is a folder, or ends in a slash, takes the file under its own name.
fn transfer(
    host: &Host,
    given: &Given,
    action: &'static str,
    carry: fn(&Path, &Path) -> io::Result<()>,
) -> Result<ArrayRef> {
    let (from, mut to) = (given.path(host, 0)?, given.path(host, 1)?);
    if to.is_dir() || given.text(1)?.ends_with('/') {
        to.extend(from.file_name());
    }
    if given.text(2)? == "0" && to.exists() {
        return Err(given.failed(&format!("{} exists; to replace it, give 1 as the last argument", to.display())));
    }
    let carried = to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| carry(&from, &to));
    carried.inspect(|()| host.changed()).map(|()| flag(true)).map_err(|cause| Error::io(action, &from, cause))
}

/// Nobody sees half of the copy.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let staged = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
    fs::copy(from, staged.path())?;
    staged.as_file().sync_all()?;
    staged.persist(to).map(drop).map_err(|failed| failed.error)
}
