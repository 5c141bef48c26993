//! What the text after `file:` points at, and what a file's name says of its content.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::compression::Compression;
use super::store::Address;
use crate::{Error, Result};

/// Standard input or standard output.
const STANDARD: &str = "-";

#[derive(Debug, Clone)]
pub enum Location {
    Standard,
    Local(PathBuf),
    Store(Address),
}

impl Location {
    pub fn parse(root: &Path, text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(mismatch(&"file".into(), "the path is empty", "name a file, a folder or a URL"));
        }
        Ok(match split_url(text) {
            Some((scheme, rest)) => Location::Store(Address::parse(scheme, rest, &shown(text).into())?),
            None if [STANDARD, "/dev/stdin", "/dev/stdout"].contains(&text) => Location::Standard,
            None => Location::Local(root.join(text)),
        })
    }
}

/// False for URLs and `-`.
pub fn is_local(location: &str) -> bool {
    location != STANDARD && split_url(location).is_none()
}

/// The location without a URL's user, password and query, any of which may be a secret.
pub fn shown(location: &str) -> String {
    let Some((scheme, rest)) = split_url(location) else { return location.to_owned() };
    // A password may hold a slash that should have been escaped, so a colon before the `@` also marks one.
    let rest = match rest.rsplit_once('@') {
        Some((user, after)) if !user.contains(['/', '?']) || has_password(user) => after,
        _ => rest,
    };
    let is_web = scheme.to_ascii_lowercase().starts_with("http");
    let rest = match rest.split_once('?') {
        Some((before, query)) if is_web || query.contains('=') => before,
        _ => rest,
    };
    format!("{scheme}://{rest}")
}

/// One spelling for all that lead to a location, which stays the same when the project's folder moves.
pub fn resolved(root: &Path, location: &str) -> String {
    if !is_local(location) {
        return shown(location).trim_end_matches('/').to_owned();
    }
    let plain = |path: PathBuf| {
        let mut plain = PathBuf::new();
        for step in std::path::absolute(Path::new(".").join(&path)).unwrap_or(path).components() {
            match step {
                Component::ParentDir => _ = plain.pop(),
                step => plain.push(step),
            }
        }
        plain
    };
    let path = plain(root.join(location));
    path.strip_prefix(plain(root.to_owned())).unwrap_or(&path).display().to_string()
}

/// Whether the text before an `@` starts as `user:password`, and not as `host:port/`.
fn has_password(text: &str) -> bool {
    let authority = text.split(['/', '?']).next().unwrap_or_default();
    authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err())
}

fn split_url(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric()))
}

pub fn mismatch(file: &Arc<str>, cause: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::Mismatch { file: file.clone(), cause: cause.into(), fix: fix.into() }
}

/// The end of a file's name.
#[derive(Debug, Clone, Default)]
pub struct Suffix {
    /// In lower case, without that of the compression.
    pub extension: String,
    pub compression: Option<Compression>,
}

impl Suffix {
    pub fn of(name: &str) -> Self {
        let name = name.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_lowercase();
        let mut extensions = name.split('.').skip(1).collect::<Vec<_>>();
        let compression = extensions.last().and_then(|last| Compression::by_extension(last));
        if compression.is_some() {
            extensions.pop();
        }
        Self { extension: extensions.pop().unwrap_or_default().to_owned(), compression }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_not_shown() {
        for (location, expected) in [
            ("https://ann:hunter2@host/a.csv?sig=abc", "https://host/a.csv"),
            ("https://token@host/a.csv?abc", "https://host/a.csv"),
            ("https://host:8080/a.csv?user=a@b&sig=abc", "https://host:8080/a.csv"),
            ("https://host/pkg@1.0/a.csv", "https://host/pkg@1.0/a.csv"),
            ("s3://key:se/cr?et@bucket/a.csv", "s3://bucket/a.csv"),
            ("az://box/a.csv?sv=1&sig=abc", "az://box/a.csv"),
            ("s3://bucket/day-??.csv", "s3://bucket/day-??.csv"),
            ("data/a@b?.csv", "data/a@b?.csv"),
        ] {
            assert_eq!(shown(location), expected);
        }
    }

    #[test]
    fn a_suffix_ignores_case_and_folders() {
        let suffix = Suffix::of("v1.2/Orders.2024.TSV.GZ");
        assert_eq!((suffix.extension.as_str(), suffix.compression), ("tsv", Some(Compression::Gzip)));
        assert_eq!(Suffix::of("v1.2/csv").extension, "");
    }
}
