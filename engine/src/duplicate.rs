//! A copy of a flow under another name. Only the name's bytes change, so comments and layout survive.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use thalweg_dsl::{Code, Diagnostic, Text, renamed};

use crate::project::read_document;
use crate::{Error, Result};

/// Writes `NAME.yaml` beside the file, and gives its path.
pub fn duplicate(file: &Path, name: &str) -> Result<PathBuf> {
    if name.is_empty() || name.starts_with('.') || name.contains(|c: char| c.is_control() || "/\\".contains(c)) {
        let error =
            Diagnostic::error(Code::BadValue, &Text::detached("NAME", name).span, "this cannot be a file's name");
        return Err(error.help("give a plain name, such as `revenue_2025`").into());
    }
    let text = renamed(&read_document(file)?, name).map_err(Error::Mistakes)?;
    let path = file.with_file_name(format!("{name}.yaml"));
    match File::create_new(&path).and_then(|mut copy| copy.write_all(text.as_bytes())) {
        Ok(()) => Ok(path),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(Error::Exists { path }),
        Err(cause) => Err(Error::io("write", &path, cause)),
    }
}
