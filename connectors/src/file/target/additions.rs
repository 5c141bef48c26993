//! New Parquet files on a shelf, one for each partition. They mean nothing until a table's log lists them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use thalweg_dsl::{Column, Format, FormatType};
use uuid::Uuid;

use super::Files;
use super::folder::Member;
use super::packing::Packing;
use super::partitions::{self, Partitioning, Tree};
use super::stage::{Stage, ended};
use crate::file::encoding::Charset;
use crate::file::hive;
use crate::file::parallel::{self, WAITING_THREADS};
use crate::file::shelf::{Shelf, Site, join};
use crate::file::store::Upload;
use crate::format::{self, Layout};
use crate::{Encoder, Load, Result};

const SUFFIX: &str = ".snappy.parquet";

/// How the files of a load are written.
#[derive(Debug)]
pub struct Filing {
    files: Arc<Files>,
    partitioning: Option<Arc<Partitioning>>,
}

impl Filing {
    /// Touches nothing. `partition_by` has positions in `columns`.
    pub fn new(name: &Arc<str>, columns: &[Column], partition_by: Vec<usize>) -> Result<Self> {
        let partitioning =
            (!partition_by.is_empty()).then(|| Partitioning::new(columns, partition_by, SUFFIX.into(), name));
        let partitioning = partitioning.transpose()?.map(Arc::new);
        let columns = partitioning.as_deref().map_or_else(|| columns.to_vec(), Partitioning::stored_columns);
        let layout = Layout { file: name.clone(), extension: "parquet".into(), format: Format::default(), columns };
        let writer = format::writer(FormatType::Parquet, &layout)?;
        let files = Arc::new(Files { name: name.clone(), writer, packing: Packing::new(Charset::UTF_8, None) });
        Ok(Self { files, partitioning })
    }

    pub fn begin(&self, shelf: &Shelf) -> Result<Additions> {
        let name = format!("part-{}{SUFFIX}", Uuid::new_v4());
        let made = Made { shelf: shelf.clone(), name, paths: Arc::default() };
        let mut additions = Additions { load: None, made: made.clone() };
        additions.load = Some(match &self.partitioning {
            Some(partitioning) => partitions::begin(Box::new(made), partitioning.clone(), self.files.clone()),
            None => Box::new(self.files.begin(made.stage("").map_err(|cause| self.files.failed(cause))?, None)?),
        });
        Ok(additions)
    }
}

/// Dropped, it removes the files that it was not told to keep.
pub struct Additions {
    load: Option<Box<dyn Load>>,
    made: Made,
}

pub struct Addition {
    pub path: String,
    /// The value of each partition column, in its plain spelling.
    pub values: Vec<Option<String>>,
}

impl Additions {
    pub fn encoder(&self) -> Result<Box<dyn Encoder>> {
        self.load.as_ref().ok_or_else(|| self.made.shelf.failed("write", "", ended()))?.encoder()
    }

    /// Ends the files, and makes them durable.
    pub fn finish(&mut self) -> Result<Vec<Addition>> {
        self.load.take().map_or(Ok(()), Load::commit)?;
        let mut paths = self.made.paths.lock().clone();
        paths.sort();
        let parents = paths.iter().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]));
        let folders: BTreeSet<&str> = parents.chain([""]).collect();
        let shelf = &self.made.shelf;
        parallel::map(&Vec::from_iter(folders), WAITING_THREADS, |folder| shelf.sync(folder))?;
        let values =
            |path: &str| path.split('/').filter_map(hive::parse).map(|(_, value)| value.map(Into::into)).collect();
        Ok(paths.into_iter().map(|path| Addition { values: values(&path), path }).collect())
    }

    pub fn keep(&mut self) {
        self.made.paths.lock().clear();
    }

    pub fn discard(&mut self) {
        self.load = None;
        let Made { shelf, paths, .. } = &self.made;
        // A file that stays is in no log, and so does no harm. One failure ends it, since a store may be out of reach.
        let _ = parallel::map(&paths.lock(), WAITING_THREADS, |path| match shelf.remove(path) {
            Err(cause) if !shelf.is_local() => Err(shelf.failed("remove", path, cause)),
            _ => Ok(()),
        });
        self.keep();
    }
}

impl Drop for Additions {
    fn drop(&mut self) {
        self.discard();
    }
}

#[derive(Clone)]
struct Made {
    shelf: Shelf,
    /// Of the file in each partition.
    name: String,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Made {
    fn stage(&self, partition: &str) -> io::Result<Box<dyn Stage>> {
        let path = join(partition, &self.name);
        self.paths.lock().push(path.clone());
        Ok(match &self.shelf.site {
            Site::Local(folder) => {
                fs::create_dir_all(folder.join(partition))?;
                Box::new(Member::create(folder.join(path))?)
            }
            Site::Bucket { bucket, folder } => {
                Box::new(Upload::new(bucket.store()?, &join(folder, &path), None)?.unrivalled())
            }
        })
    }
}

impl Tree for Made {
    fn add(&mut self, partition: &str) -> io::Result<Box<dyn Stage>> {
        self.stage(partition)
    }

    fn publish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
