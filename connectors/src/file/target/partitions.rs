//! `partition_by`: one file for each value, with its rows in their order.
//!
//! A binary format needs many rows at once to store them well. So a lane encodes only a partition that has many rows
//! in its unit. The others are held back until they are many, or until too much is held.

use std::collections::BTreeMap;
use std::io;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use foldhash::HashMap;
use parking_lot::Mutex;
use thalweg_dsl::{Column, Type};

use super::dealer::Dealer;
use super::held::Held;
use super::stage::{Stage, ended};
use super::{FileLoad, Files};
use crate::file::hive;
use crate::file::location::mismatch;
use crate::file::parallel::{self, WAITING_THREADS};
use crate::{Encoder, Error, Load, Part, Refusal, Result};

const MOST_PARTITIONS: usize = 100_000;
/// Held rows are written once one partition has this many, or all together take this much memory.
const HELD_ROWS: usize = 64 << 10;
const HELD_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub struct Partitioning {
    pub columns: Vec<Column>,
    /// Positions in `columns`: those in the folders' names, and those in the files.
    pub keys: Vec<usize>,
    pub stored: Vec<usize>,
    /// How each file's name ends.
    pub suffix: String,
}

impl Partitioning {
    pub fn new(columns: &[Column], keys: Vec<usize>, suffix: String, name: &Arc<str>) -> Result<Self> {
        for (index, key) in keys.iter().enumerate() {
            let Column { name: column, ty, .. } = &columns[*key];
            if ty.is_nested() || matches!(ty, Type::Binary | Type::Interval) {
                return Err(mismatch(
                    name,
                    format!("`{column}` is {ty}, which cannot name a folder"),
                    "cast it to text",
                ));
            }
            if keys[..index].contains(key) {
                return Err(mismatch(name, format!("`partition_by` lists `{column}` twice"), "list it once"));
            }
        }
        let stored: Vec<usize> = (0..columns.len()).filter(|position| !keys.contains(position)).collect();
        if stored.is_empty() {
            return Err(mismatch(name, "`partition_by` leaves no column for the files", "list fewer columns"));
        }
        Ok(Self { columns: columns.to_vec(), keys, stored, suffix })
    }

    pub fn stored_columns(&self) -> Vec<Column> {
        self.stored.iter().map(|&position| self.columns[position].clone()).collect()
    }

    pub fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.keys.iter().map(|&position| &self.columns[position])
    }
}

/// Where the partitions' files go.
pub trait Tree: Send {
    /// A stage for this load's file in a partition, given as `a=1/b=2`.
    fn add(&mut self, partition: &str) -> io::Result<Box<dyn Stage>>;

    /// The numbers that it will be published with, by [`hive::carrier`]. At first they are those of the last commit.
    fn carried(&mut self) -> Option<&mut BTreeMap<String, u64>> {
        None
    }

    /// Each of those is published before this.
    fn publish(self: Box<Self>) -> Result<()>;
}

pub fn begin(folder: Box<dyn Tree>, partitioning: Arc<Partitioning>, files: Arc<Files>) -> Box<dyn Load> {
    let open = Mutex::new(Some(Open { folder, by_folders: HashMap::default() }));
    let (held_bytes, lanes) = Default::default();
    Box::new(PartitionedLoad(Arc::new(Partitions { partitioning, files, open, held_bytes, lanes })))
}

/// What the lanes of one load share.
pub struct Partitions {
    pub partitioning: Arc<Partitioning>,
    pub files: Arc<Files>,
    /// Gone once the load has ended, although threads may still be at work.
    open: Mutex<Option<Open>>,
    pub held_bytes: Arc<AtomicUsize>,
    lanes: AtomicUsize,
}

struct Open {
    folder: Box<dyn Tree>,
    by_folders: HashMap<String, Arc<Mutex<Partition>>>,
}

pub struct Partition {
    /// Until the commit.
    file: Option<FileLoad>,
    held: Held,
    /// Follows the held rows.
    encoded: Option<Part>,
}

impl Partitions {
    pub fn failed(&self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        self.files.failed(io::Error::other(cause))
    }

    /// The partition in these folders, given as `a=1/b=2`.
    pub fn get(&self, folders: String) -> Result<Arc<Mutex<Partition>>> {
        let mut open = self.open.lock();
        let Open { folder, by_folders } = open.as_mut().ok_or_else(|| self.failed(ended()))?;
        if let Some(partition) = by_folders.get(&folders) {
            return Ok(partition.clone());
        }
        if by_folders.len() == MOST_PARTITIONS {
            return Err(self.failed(format!("there are over {MOST_PARTITIONS} partitions; choose a coarser column")));
        }
        let file = self.files.begin(folder.add(&folders).map_err(|cause| self.files.failed(cause))?, None)?;
        let partition = Arc::new(Mutex::new(Partition { file: Some(file), held: Held::default(), encoded: None }));
        Ok(by_folders.entry(folders).or_insert(partition).clone())
    }

    pub fn encoder(&self, partition: &Partition) -> Result<Box<dyn Encoder>> {
        partition.file.as_ref().ok_or_else(|| self.failed(ended()))?.encoder()
    }

    /// These rows were accepted earlier, so one that is refused now fails the run.
    pub fn encode(&self, batch: &RecordBatch, encoder: &mut dyn Encoder) -> Result<()> {
        match encoder.write(batch)?.into_iter().next() {
            Some(Refusal { value, reason, .. }) => {
                Err(self.failed(format!("`{}`: {reason}", value.unwrap_or_default())))
            }
            None => Ok(()),
        }
    }

    pub fn encode_held(&self, held: Held, encoder: &mut dyn Encoder) -> Result<()> {
        held.batches().try_for_each(|batch| self.encode(&batch.map_err(|cause| self.failed(cause))?, encoder))
    }

    /// Adds each partition's rows of one unit, which are encoded or else to be held.
    pub fn append(&self, shares: Vec<(Arc<Mutex<Partition>>, Option<Part>, Held)>) -> Result<()> {
        let mut due = Vec::new();
        for (shared, encoded, held) in shares {
            let mut partition = shared.lock();
            partition.held.append(held);
            partition.encoded = encoded;
            if partition.encoded.is_some() || partition.held.rows >= HELD_ROWS {
                due.push(shared.clone());
            }
        }
        self.write_all(&due)?;
        if self.held_bytes.load(Ordering::Relaxed) <= HELD_BYTES {
            return Ok(());
        }
        let all: Vec<_> = self.open.lock().iter().flat_map(|open| open.by_folders.values().cloned()).collect();
        self.write_all(&all)
    }

    /// The lanes soon have to wait for this, so it takes their cores.
    fn write_all(&self, partitions: &[Arc<Mutex<Partition>>]) -> Result<()> {
        let threads = self.lanes.load(Ordering::Relaxed);
        parallel::map(partitions, threads, |partition| self.write(&mut partition.lock())).map(drop)
    }

    fn write(&self, partition: &mut Partition) -> Result<()> {
        let write_part = |part: Part| part().and_then(|()| partition.file.iter().try_for_each(Load::write_gathered));
        if partition.held.rows > 0 {
            let mut encoder = partition.file.as_ref().ok_or_else(|| self.failed(ended()))?.encoder()?;
            self.encode_held(mem::take(&mut partition.held), &mut *encoder)?;
            write_part(encoder.finish()?)?;
        }
        partition.encoded.take().map_or(Ok(()), write_part)
    }
}

struct PartitionedLoad(Arc<Partitions>);

impl PartitionedLoad {
    fn with_carried<T>(&self, work: impl FnOnce(&mut BTreeMap<String, u64>) -> T) -> Option<T> {
        self.0.open.lock().as_mut()?.folder.carried().map(work)
    }
}

impl Load for PartitionedLoad {
    fn can_carry(&self) -> bool {
        self.with_carried(|_| ()).is_some()
    }

    fn checkpoint(&mut self, name: &str) -> Result<Option<u64>> {
        Ok(self.with_carried(|carried| carried.get(&hive::carrier(name)).copied()).flatten())
    }

    fn carry(&mut self, name: &str, number: u64) -> Result<()> {
        self.with_carried(|carried| carried.insert(hive::carrier(name), number));
        Ok(())
    }

    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        self.0.lanes.fetch_add(1, Ordering::Relaxed);
        Ok(Box::new(Dealer::new(self.0.clone())?))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let Open { folder, by_folders } = self.0.open.lock().take().ok_or_else(|| self.0.failed(ended()))?;
        parallel::map(&Vec::from_iter(by_folders.into_values()), WAITING_THREADS, |partition| {
            let mut partition = partition.lock();
            self.0.write(&mut partition)?;
            partition.file.take().map_or(Ok(()), |file| Box::new(file).commit())
        })?;
        folder.publish()
    }
}

impl Drop for PartitionedLoad {
    fn drop(&mut self) {
        // The files end before the turn does, so that no late part can write into the next run's folder.
        if let Some(open) = self.0.open.lock().take() {
            open.by_folders.values().for_each(|partition| partition.lock().file = None);
        }
    }
}
