//! A new project, with a flow that runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

const FLOW: &str = "flows/revenue.yaml";

/// What `init` wrote.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewProject {
    pub files: Vec<PathBuf>,
    /// The one of them to run first.
    pub flow: PathBuf,
}

/// Starts a project in `folder`. Writes nothing if one of its files is there, except that a `.gitignore` is just kept.
pub fn init(folder: &Path) -> Result<NewProject> {
    let absolute = std::path::absolute(folder).map_err(|cause| Error::io("find", folder, cause))?;
    let name = absolute.file_name().map_or("project".into(), |name| name.to_string_lossy());
    let project = format!("project: {}\n", name.replace(|c: char| !c.is_alphanumeric(), "_"));
    let mut files = vec![
        (folder.join("thalweg.yaml"), project.as_str()),
        (folder.join(FLOW), include_str!("revenue.yaml")),
        (folder.join("tests/revenue.yaml"), include_str!("test.yaml")),
        (folder.join("data/orders.csv"), include_str!("orders.csv")),
        (folder.join("data/customers.csv"), include_str!("customers.csv")),
    ];
    let exists = |path: &Path| path.symlink_metadata().is_ok();
    if let Some((path, _)) = files.iter().find(|(path, _)| exists(path)) {
        return Err(Error::Exists { path: path.clone() });
    }
    files.extend(Some((folder.join(".gitignore"), "/out/\n/.thalweg/\n")).filter(|(path, _)| !exists(path)));

    for (path, content) in &files {
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| File::create_new(path)?.write_all(content.as_bytes()))
            .map_err(|cause| Error::io("write", path, cause))?;
    }
    Ok(NewProject { files: files.into_iter().map(|(path, _)| path).collect(), flow: folder.join(FLOW) })
}
