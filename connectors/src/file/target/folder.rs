//! A folder that is staged beside its target and swapped with it whole.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{CWD, RenameFlags};
use thalweg_dsl::flow::Mode;
use walkdir::WalkDir;

use super::Files;
use super::local::{WriteBack, inherit};
use super::partitions::{Partitioning, Tree};
use super::stage::Stage;
use super::turn::{Turn, sync_folder, unless_missing};
use crate::Result;
use crate::file::hive;
use crate::file::input::Input;
use crate::file::location::mismatch;
use crate::file::parallel::{self, WAITING_THREADS};

/// Dropped, it removes the staged folder, which after a swap is the old one.
pub struct Folder {
    turn: Turn,
    staged: PathBuf,
    partitioning: Arc<Partitioning>,
    files: Arc<Files>,
    /// Counts appends, and names this load's files.
    load: u64,
    /// The staged folder and all below it.
    folders: BTreeSet<PathBuf>,
    carried: BTreeMap<String, u64>,
    /// The numbers that go with the old rows, if those are replaced.
    outdated: BTreeMap<String, u64>,
}

impl Tree for Folder {
    fn add(&mut self, partition: &str) -> io::Result<Box<dyn Stage>> {
        let path = self.make_partition(partition)?.join(hive::file(self.load, &self.partitioning.suffix));
        Ok(Box::new(Member::create(path)?))
    }

    fn carried(&mut self) -> Option<&mut BTreeMap<String, u64>> {
        Some(&mut self.carried)
    }

    fn publish(mut self: Box<Self>) -> Result<()> {
        for (carrier, number) in self.carried.iter().filter(|(name, number)| self.outdated.get(*name) != Some(number)) {
            File::create_new(self.staged.join(format!("{carrier}{number}")))
                .map_err(|cause| self.files.failed(cause))?;
        }
        let sync = |folder: &&PathBuf| sync_folder(folder).map_err(|cause| self.files.failed(cause));
        parallel::map(&Vec::from_iter(&self.folders), WAITING_THREADS, sync)?;
        self.swap().map_err(|cause| self.files.failed(cause))
    }
}

impl Folder {
    /// To append, the old files are linked into the staged folder.
    pub fn begin(
        path: &Path,
        mode: Mode,
        partitioning: Arc<Partitioning>,
        files: Arc<Files>,
        waiting: &dyn Fn(),
    ) -> Result<Self> {
        let failed = |cause| files.failed(cause);
        let turn = Turn::take(path, waiting).map_err(failed)?;
        let staged = turn.staged_folder();
        let folders = BTreeSet::from([staged.clone()]);
        let carried = hive::carried(&turn.target);
        let outdated = if mode == Mode::Append { BTreeMap::new() } else { carried.clone() };
        let mut folder = Self { turn, staged, partitioning, files: files.clone(), load: 0, folders, carried, outdated };
        let old = folder.prepare().map_err(failed)?;
        if mode == Mode::Append {
            folder.check_layout(&old)?;
            old.iter().try_for_each(|old| folder.link(old)).map_err(failed)?;
        }
        Ok(folder)
    }

    fn marker(&self) -> String {
        hive::marker(self.partitioning.key_columns().map(|column| &column.ty))
    }

    /// Makes the staged folder, and gives the old one's files.
    fn prepare(&self) -> io::Result<Vec<OldFile>> {
        unless_missing(fs::remove_dir_all(&self.staged))?;
        fs::create_dir(&self.staged)?;
        File::create_new(self.staged.join(self.marker()))?;
        let Some(old) = &self.turn.old else { return Ok(Vec::new()) };
        if !old.is_dir() {
            return Err(io::Error::other("it is a file, but `partition_by` writes a folder; move it away"));
        }
        inherit(&File::open(&self.staged)?, &self.turn.target, old)?;
        self.survey()
    }

    /// Fails if the old folder holds a file that no load wrote.
    fn survey(&self) -> io::Result<Vec<OldFile>> {
        let (target, mut found) = (&self.turn.target, Vec::new());
        for entry in WalkDir::new(target).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let path = entry.path().strip_prefix(target).unwrap_or(entry.path()).to_string_lossy();
            if entry.file_type().is_dir() || hive::is_marker(&path) {
                continue;
            }
            let old = path.rsplit_once('/').and_then(|(partition, name)| {
                let load =
                    hive::load_of(name).filter(|_| partition.split('/').all(|step| hive::parse(step).is_some()))?;
                Some(OldFile { partition: partition.into(), name: name.into(), load, path: entry.path().into() })
            });
            let fix = "move that away, or name another folder";
            found.push(
                old.ok_or_else(|| io::Error::other(format!("it holds {path}, which Thalweg did not write; {fix}")))?,
            );
        }
        Ok(found)
    }

    /// All loads were held against their predecessors, so one file stands for all.
    fn check_layout(&self, old: &[OldFile]) -> Result<()> {
        let Some(smallest) = old.iter().min_by_key(|old| old.path.metadata().map_or(0, |found| found.len())) else {
            return Ok(());
        };
        let (old_keys, keys) = (smallest.partition.split('/').filter_map(hive::parse), self.partitioning.key_columns());
        let is_alike = old_keys.map(|(name, _)| name).eq(keys.map(|key| key.name.as_str()))
            && smallest.name == hive::file(smallest.load, &self.partitioning.suffix)
            && self.turn.target.join(self.marker()).exists();
        if !is_alike {
            let cause = format!(
                "{}/{} has another format, or its folders other columns or types",
                smallest.partition, smallest.name
            );
            return Err(mismatch(&self.files.name, cause, "write the folder as before, or use `mode: replace`"));
        }
        self.files.begin(Box::new(io::sink()), Some(Input::local(&smallest.path)?)).map(drop)
    }

    fn link(&mut self, old: &OldFile) -> io::Result<()> {
        self.load = self.load.max(old.load.saturating_add(1));
        let new = self.make_partition(&old.partition)?.join(&old.name);
        fs::hard_link(&old.path, &new).or_else(|_| fs::copy(&old.path, &new).and_then(|_| File::open(&new)?.sync_all()))
    }

    fn make_partition(&mut self, partition: &str) -> io::Result<PathBuf> {
        let mut folder = self.staged.clone();
        for step in partition.split('/') {
            folder.push(step);
            if self.folders.insert(folder.clone()) {
                fs::create_dir(&folder)?;
            }
        }
        Ok(folder)
    }

    fn swap(&mut self) -> io::Result<()> {
        let (staged, target) = (&self.staged, &self.turn.target);
        if self.turn.old.is_some() {
            // Someone may have put a file there during the run.
            self.survey()?;
            rustix::fs::renameat_with(CWD, staged, CWD, target, RenameFlags::EXCHANGE).map_err(|cause| {
                io::Error::other(format!("the file system cannot swap two folders in one step: {cause}"))
            })?;
        } else {
            fs::rename(staged, target)?;
        }
        self.turn.sync_names()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.staged);
    }
}

struct OldFile {
    /// As `a=1/b=2`.
    partition: String,
    name: String,
    load: u64,
    path: PathBuf,
}

/// A file in the staged folder. It is open only while it is written to, since there may be thousands.
pub struct Member {
    path: PathBuf,
    progress: WriteBack,
}

impl Member {
    fn open(&self) -> io::Result<File> {
        OpenOptions::new().append(true).open(&self.path)
    }
}

impl Member {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        File::create_new(&path)?;
        Ok(Self { path, progress: WriteBack::default() })
    }
}

impl Write for Member {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.open()?;
        file.write_all(bytes)?;
        self.progress.advance(&file, bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stage for Member {
    fn publish(self: Box<Self>) -> io::Result<()> {
        self.open()?.sync_all()
    }
}
