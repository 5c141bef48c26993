//! `partition_by`: one file for each value, with its rows in their order.
//!
//! A binary format needs many rows at once to store them well. So a lane encodes only a partition that has many rows
//! in its unit. The others are held back until they are many, or until too much is held.

use std::collections::BTreeMap;
use std::io;
use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::HashMap;
use parking_lot::Mutex;
use thalweg_dsl::{Column, Type};

use super::dealer::Dealer;
use super::stage::{Stage, ended};
use super::{FileLoad, Files};
use crate::file::hive;
use crate::file::location::mismatch;
use crate::file::parallel::{self, WAITING_THREADS};
use crate::{Encoder, Error, Load, Part, Refusal, Result};

const MOST_PARTITIONS: usize = 100_000;
/// Held rows are written once one partition has this many, or all together take this much memory.
const HELD_ROWS: usize = 128 << 10;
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
    Box::new(PartitionedLoad(Arc::new(Partitions { partitioning, files, open, held_bytes: Mutex::new(0) })))
}

/// What the lanes of one load share.
pub struct Partitions {
    pub partitioning: Arc<Partitioning>,
    pub files: Arc<Files>,
    /// Gone once the load has ended, although threads may still be at work.
    open: Mutex<Option<Open>>,
    held_bytes: Mutex<usize>,
}

struct Open {
    folder: Box<dyn Tree>,
    by_folders: HashMap<String, Arc<Mutex<Partition>>>,
}

pub struct Partition {
    /// Until the commit.
    file: Option<FileLoad>,
    held: Held,
}

#[derive(Default)]
pub struct Held {
    batches: Vec<RecordBatch>,
    pub rows: usize,
}

impl Held {
    pub fn push(&mut self, batch: RecordBatch) {
        self.rows += batch.num_rows();
        self.batches.push(batch);
    }

    fn bytes(&self) -> usize {
        self.batches.iter().map(RecordBatch::get_array_memory_size).sum()
    }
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
        let partition = Arc::new(Mutex::new(Partition { file: Some(file), held: Held::default() }));
        Ok(by_folders.entry(folders).or_insert(partition).clone())
    }

    pub fn encoder(&self, partition: &Partition) -> Result<Box<dyn Encoder>> {
        partition.file.as_ref().ok_or_else(|| self.failed(ended()))?.encoder()
    }

    /// These rows were accepted earlier, so one that is refused now fails the run.
    pub fn encode(&self, held: Held, encoder: &mut dyn Encoder) -> Result<()> {
        held.batches.iter().try_for_each(|batch| match encoder.write(batch)?.into_iter().next() {
            Some(Refusal { value, reason, .. }) => {
                Err(self.failed(format!("`{}`: {reason}", value.unwrap_or_default())))
            }
            None => Ok(()),
        })
    }

    /// Adds a partition's rows of one unit: encoded, or to be held.
    pub fn append(&self, partition: &mut Partition, part: Option<Part>, held: Held) -> Result<()> {
        *self.held_bytes.lock() += held.bytes();
        held.batches.into_iter().for_each(|batch| partition.held.push(batch));
        if part.is_some() || partition.held.rows >= HELD_ROWS {
            self.write_held(partition)?;
        }
        part.map_or(Ok(()), |part| part().and_then(|()| partition.file.iter().try_for_each(Load::write_gathered)))
    }

    /// If too much is held, writes the partitions that hold most until half the memory is free.
    pub fn make_room(&self) -> Result<()> {
        if *self.held_bytes.lock() <= HELD_BYTES {
            return Ok(());
        }
        let mut all: Vec<_> = self.open.lock().iter().flat_map(|open| open.by_folders.values().cloned()).collect();
        all.sort_by_cached_key(|partition| std::cmp::Reverse(partition.lock().held.rows));
        let mut crowded = all.iter().take_while(|_| *self.held_bytes.lock() > HELD_BYTES / 2);
        crowded.try_for_each(|partition| self.write_held(&mut partition.lock()))
    }

    fn write_held(&self, partition: &mut Partition) -> Result<()> {
        if partition.held.rows == 0 {
            return Ok(());
        }
        *self.held_bytes.lock() -= partition.held.bytes();
        let mut encoder = self.encoder(partition)?;
        self.encode(mem::take(&mut partition.held), &mut *encoder)?;
        encoder.finish()?()?;
        partition.file.iter().try_for_each(Load::write_gathered)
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
        Ok(Box::new(Dealer::new(self.0.clone())?))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let Open { folder, by_folders } = self.0.open.lock().take().ok_or_else(|| self.0.failed(ended()))?;
        parallel::map(&Vec::from_iter(by_folders.into_values()), WAITING_THREADS, |partition| {
            let mut partition = partition.lock();
            self.0.write_held(&mut partition)?;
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
