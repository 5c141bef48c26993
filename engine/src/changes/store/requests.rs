//! What each successful run of a subscription received. Only the latest are kept.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Folder;
use crate::Result;

const FILE: &str = "requests.jsonl";
const KEPT: usize = 1000;
/// Some twice as many.
const MOST_BYTES: u64 = 640 << 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// As in the run's report.
    pub run: String,
    pub at: DateTime<Utc>,
    pub kind: RequestKind,
    pub seconds: f64,
    /// Read from the source.
    pub rows_copied: u64,
    /// Passed on as changes, one for each key.
    pub rows_calculated: u64,
    /// The deletes among those.
    pub rows_deleted: u64,
    pub rows_rejected: u64,
    pub bytes: u64,
    /// Files, pages, transactions or queries.
    pub packages: u64,
    /// Where it ended.
    pub position: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RequestKind {
    Full,
    /// The first run under `start: now`, which loads nothing.
    Start,
    Delta,
}

impl fmt::Display for RequestKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "full",
            Self::Start => "start",
            Self::Delta => "delta",
        })
    }
}

impl Folder {
    pub fn log(&self, request: &Request) -> Result<()> {
        let path = self.0.join(FILE);
        let append = || {
            // A line that a crash cut short must not spoil this one.
            let mut file = File::options().append(true).create(true).open(&path)?;
            file.write_all(format!("\n{}", serde_json::to_string(request)?).as_bytes())?;
            if file.metadata()?.len() > MOST_BYTES {
                let (text, draft) = (self.lines()?, self.0.join("requests.tmp"));
                let start = text.rmatch_indices('\n').take(KEPT).last().map_or(0, |(start, _)| start);
                fs::write(&draft, &text[start..]).and_then(|()| fs::rename(draft, &path))?;
            }
            Ok(())
        };
        append().map_err(|cause| self.failed("write", cause))
    }

    /// The newest first, and at most so many.
    pub fn requests(&self, most: usize) -> Result<Vec<Request>> {
        let text = self.lines().map_err(|cause| self.failed("read", cause))?;
        let mut requests: Vec<Request> =
            text.lines().rev().flat_map(serde_json::from_str).take(most.min(KEPT)).collect();
        // A run that is killed just after it has logged is logged again by the next.
        requests.dedup_by(|a, b| a.run == b.run);
        Ok(requests)
    }

    fn lines(&self) -> io::Result<String> {
        match fs::read(self.0.join(FILE)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(String::new()),
            bytes => Ok(String::from_utf8_lossy(&bytes?).into_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_keeps_the_latest_requests_and_stays_small() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().to_owned());
        let first = r#"{"run": "", "at": "2025-01-01T00:00:00Z", "kind": "delta", "seconds": 0.5, "rows_copied": 0,
            "rows_calculated": 0, "rows_deleted": 0, "rows_rejected": 0, "bytes": 0, "packages": 0, "position": ""}"#;
        let first: Request = serde_json::from_str(first).unwrap();
        (0..5000).for_each(|run| folder.log(&Request { run: format!("{run:0150}"), ..first.clone() }).unwrap());
        let runs: Vec<u32> = folder.requests(usize::MAX).unwrap().iter().map(|it| it.run.parse().unwrap()).collect();
        assert_eq!(runs, Vec::from_iter((4000..5000).rev()));
        assert!(folder.0.join(FILE).metadata().unwrap().len() <= MOST_BYTES);
    }
}
