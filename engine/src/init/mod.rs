//! A new project that runs, and that an editor helps with.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use thalweg_dsl::{Document, file_kind, flow_schema, renamed};

use crate::template::Package;
use crate::{Error, Project, Result};

const STARTER: [(&str, &str); 4] = [
    ("flows/revenue.yaml", include_str!("revenue.yaml")),
    ("tests/revenue.yaml", include_str!("test.yaml")),
    ("data/orders.csv", include_str!("orders.csv")),
    ("data/customers.csv", include_str!("customers.csv")),
];

/// What `init` wrote.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewProject {
    pub files: Vec<PathBuf>,
    /// The one of them to run first.
    pub first: Option<PathBuf>,
    pub notes: Vec<String>,
}

/// Starts a project in `folder`, with a template's objects or else with one flow.
///
/// Writes nothing if one of its files is there, except that those for git and for editors are just kept.
pub fn init(folder: &Path, template: Option<&Path>) -> Result<NewProject> {
    let package = template.map(Package::open).transpose()?;
    let notes = package.iter().flat_map(Package::notes).collect();
    let mut files: BTreeMap<PathBuf, String> = match package {
        Some(package) => package.into_files(folder)?,
        None => STARTER.into_iter().map(|(path, text)| (path.into(), text.to_owned())).collect(),
    };
    let absolute = std::path::absolute(folder).map_err(|cause| Error::io("find", folder, cause))?;
    let name = absolute.file_name().map_or("project".into(), |name| name.to_string_lossy());
    let settings = files.entry(Project::FILE.into()).or_insert_with(|| include_str!("project.yaml").to_owned());
    *settings = renamed(&Document::new(Project::FILE, &*settings), &name.replace(|c: char| !c.is_alphanumeric(), "_"))
        .map_err(Error::Mistakes)?;

    let exists = |path: &Path| folder.join(path).symlink_metadata().is_ok();
    let extras = [
        (".gitignore", "/out/\n/.thalweg/\n".to_owned()),
        (".vscode/settings.json", include_str!("editor.json").to_owned()),
        ("thalweg.schema.json", format!("{:#}\n", flow_schema())),
    ];
    files.retain(|path, _| extras.iter().all(|(extra, _)| path != Path::new(extra)));
    if let Some(path) = files.keys().find(|path| exists(path)) {
        return Err(Error::Exists { path: folder.join(path) });
    }
    files.extend(extras.map(|(path, text)| (PathBuf::from(path), text)).into_iter().filter(|(path, _)| !exists(path)));

    for (path, content) in &files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| File::create_new(&path)?.write_all(content.as_bytes()))
            .map_err(|cause| Error::io("write", &path, cause))?;
    }
    let first_of = |kind| files.iter().find(|(_, text)| file_kind(text) == Some(kind));
    let first = first_of("task").or_else(|| first_of("flow")).map(|(path, _)| folder.join(path));
    Ok(NewProject { files: files.keys().map(|path| folder.join(path)).collect(), first, notes })
}
