//! The files that a location stands for.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

use super::SourceSettings;
use crate::file::input::{Content, Input, Stamp, Stream};
use crate::file::location::{Location, mismatch};
use crate::file::store::{self, Address, Cloud, Object, Store};
use crate::{Error, Result};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub struct Listing {
    /// In name order, and at least one.
    pub files: Vec<Input>,
    /// Whether the location names a folder, rather than a file or a pattern.
    pub is_folder: bool,
    /// How many bytes at the start of each file's name are the folder that was searched.
    pub folder_length: usize,
}

impl Listing {
    pub fn new(settings: &SourceSettings, name: &Arc<str>) -> Result<Self> {
        let failed = |cause| Error::Io { action: "read", file: name.clone(), cause };
        let mut listing = match Location::parse(&settings.root, &settings.location)? {
            Location::Standard => {
                let pipe = settings.pipes.get("-", || Ok(Box::new(io::stdin())));
                Self::one(&"stdin".into(), Content::Pipe(pipe))
            }
            Location::Local(path) => Self::local(path, settings, name)?,
            Location::Store(Address::Bucket { cloud, bucket, key }) => {
                Self::in_bucket(cloud, &bucket, &key, settings, name)?
            }
            Location::Store(Address::Web(url)) => match Object::on_web(&url).map_err(failed)? {
                Some(object) => Self::one(name, Content::Object(object)),
                None => {
                    let pipe = settings.pipes.get(&settings.location, move || store::download(&url));
                    Self::one(name, Content::Pipe(pipe))
                }
            },
        };
        if listing.files.is_empty() {
            return Err(Error::NoFiles { pattern: name.to_string() });
        }
        listing.files.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(listing)
    }

    fn one(name: &Arc<str>, content: Content) -> Self {
        let folder_length = name.rfind('/').map_or(0, |slash| slash + 1);
        Self { files: vec![Input::new(name.clone(), content)], is_folder: false, folder_length }
    }

    fn local(path: PathBuf, settings: &SourceSettings, name: &Arc<str>) -> Result<Self> {
        let failed = |cause| Error::Io { action: "read", file: name.clone(), cause };
        let search = match path.metadata() {
            Ok(metadata) if metadata.is_dir() => Search::folder(name),
            Ok(metadata) if metadata.is_file() => {
                return Ok(Self::one(name, Content::Local(path.into(), Stamp::from(&metadata))));
            }
            Ok(_) => {
                let key = path.to_string_lossy().into_owned();
                let pipe = settings.pipes.get(&key, move || Ok(Box::new(File::open(&path)?) as Stream));
                return Ok(Self::one(name, Content::Pipe(pipe)));
            }
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => return Err(failed(cause)),
            Err(_) => Search::pattern(name, |folder| settings.root.join(folder).is_dir())?,
        };
        let mut files = Vec::new();
        let base = match settings.root.join(".").join(&search.folder).canonicalize() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(search.found(files)),
            base => base.map_err(failed)?,
        };
        // By identity, since the output may be spelled another way. A source inside its output's folder is meant.
        let outputs = settings.skip.iter().filter_map(|output| settings.root.join(output).canonicalize().ok());
        let outputs: Vec<PathBuf> = outputs.collect();
        let relative = |path: &Path| path.strip_prefix(&base).unwrap_or(path).to_string_lossy().into_owned();
        let is_output = |path: &Path| outputs.iter().any(|output| output.as_os_str() == path.as_os_str());
        let walk = WalkDir::new(&base).min_depth(1).max_depth(search.depth).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| {
            let is_linked_output =
                entry.path_is_symlink() && entry.path().canonicalize().is_ok_and(|to| is_output(&to));
            let is_hidden = is_hidden(&entry.file_name().to_string_lossy(), entry.file_type().is_dir());
            !(is_hidden || is_linked_output || is_output(entry.path()))
        }) {
            let found = entry.and_then(|entry| {
                let wanted = entry.file_type().is_file() && search.matches(&relative(entry.path()));
                wanted.then(|| Ok((entry.metadata()?, entry.into_path()))).transpose()
            });
            match found {
                Ok(None) => {}
                Ok(Some((metadata, path))) => {
                    let name = format!("{}{}", search.folder, relative(&path));
                    files.push(Input::new(name.into(), Content::Local(path.into(), Stamp::from(&metadata))));
                }
                Err(cause) => {
                    let path = relative(cause.path().unwrap_or(&base));
                    let is_gone = cause.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound)
                        || cause.path().is_some_and(|path| path.is_symlink() && !path.exists());
                    if !is_gone || search.matches(&path) {
                        let file = format!("{}{path}", search.folder).into();
                        let cause = cause.into_io_error().unwrap_or_else(|| io::Error::other("links form a loop"));
                        return Err(Error::Io { action: "read", file, cause });
                    }
                }
            }
        }
        Ok(search.found(files))
    }

    fn in_bucket(cloud: Cloud, bucket: &str, key: &str, settings: &SourceSettings, name: &Arc<str>) -> Result<Self> {
        let failed = |cause| Error::Io { action: "read", file: name.clone(), cause };
        let store = Store::bucket(cloud, bucket).map_err(failed)?;
        let may_be_object = !(key.is_empty() || key.ends_with('/') || key.contains('*'));
        // Some stores answer for a folder as for an empty object.
        let exact = if may_be_object { store.find(key).map_err(failed)? } else { None };
        if let Some(object) = exact.clone().filter(|object| object.size() > 0) {
            return Ok(Self::one(name, Content::Object(object)));
        }
        let search = if key.contains(WILDCARDS) { Search::pattern(name, |_| false)? } else { Search::folder(name) };
        let prefix = search.folder.splitn(4, '/').nth(3).unwrap_or_default();
        let mut files = Vec::new();
        for object in store.list(prefix).map_err(failed)? {
            let Some(relative) = object.key().strip_prefix(prefix) else { continue };
            let name = format!("{}{relative}", search.folder);
            let is_marker = object.size() == 0 && !relative.rsplit('/').next().is_some_and(|last| last.contains('.'));
            if !is_marker && search.matches(relative) && !settings.skip.contains(&name) {
                files.push(Input::new(name.into(), Content::Object(object)));
            }
        }
        Ok(match exact {
            Some(object) if files.is_empty() => Self::one(name, Content::Object(object)),
            _ => search.found(files),
        })
    }
}

/// A folder, and which of the paths below it are wanted.
struct Search {
    /// As the user wrote it. It is empty or ends in a slash.
    folder: String,
    pattern: Option<GlobMatcher>,
    depth: usize,
}

impl Search {
    fn folder(name: &str) -> Self {
        Self { folder: format!("{}/", name.trim_end_matches('/')), pattern: None, depth: usize::MAX }
    }

    /// The pattern starts at the first step that has a wildcard and is not a folder of that very name.
    fn pattern(name: &Arc<str>, is_folder: impl Fn(&str) -> bool) -> Result<Self> {
        let mut start = 0;
        for (slash, _) in name.match_indices('/') {
            if name[start..slash].contains(WILDCARDS) && !is_folder(&name[..slash]) {
                break;
            }
            start = slash + 1;
        }
        let (folder, pattern) = name.split_at(start);
        if !pattern.contains(WILDCARDS) {
            return Err(Error::NoFiles { pattern: name.to_string() });
        }
        let glob =
            GlobBuilder::new(&any_case_extension(pattern)).literal_separator(true).empty_alternates(true).build();
        let glob = glob.map_err(|cause| mismatch(name, cause.kind().to_string(), "correct the pattern"))?;
        let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
        Ok(Self { folder: folder.to_owned(), pattern: Some(glob.compile_matcher()), depth })
    }

    fn matches(&self, relative: &str) -> bool {
        let hidden = relative.rsplit('/').enumerate().any(|(index, step)| is_hidden(step, index > 0));
        !hidden && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(relative))
    }

    fn found(self, files: Vec<Input>) -> Listing {
        Listing { files, is_folder: self.pattern.is_none(), folder_length: self.folder.len() }
    }
}

/// Lets `*.csv` match `A.CSV`.
fn any_case_extension(pattern: &str) -> String {
    let tail = pattern.rfind(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(0);
    let (stem, extensions) = pattern.split_at(pattern[tail..].find('.').map_or(pattern.len(), |dot| tail + dot));
    let either = |c: char| match c.is_ascii_alphabetic() {
        true => format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
        false => c.to_string(),
    };
    stem.to_owned() + &extensions.chars().map(either).collect::<String>()
}

/// Hidden and unfinished files, and what Excel and Spark keep beside the data.
fn is_hidden(name: &str, is_folder: bool) -> bool {
    const STARTS: [&str; 4] = [".", "~$", "_committed_", "_started_"];
    const NAMES: [&str; 4] = ["_SUCCESS", "_temporary", "_metadata", "_common_metadata"];
    let is_partition = is_folder && name.contains('=');
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_unfinished = !is_partition && ["tmp", "part"].iter().any(|end| extension.eq_ignore_ascii_case(end));
    is_unfinished || STARTS.iter().any(|start| name.starts_with(start)) || NAMES.contains(&name)
}
