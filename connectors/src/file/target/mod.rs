//! Files as a target. A format writes into a stage, and the commit publishes the stage in one step.

#[cfg(feature = "delta")]
pub(super) mod additions;
mod checkpoints;
mod dealer;
pub(super) mod direct;
mod folder;
mod held;
mod local;
mod packer;
mod packing;
mod partitions;
mod single;
mod stage;
mod table;
mod text;
pub(super) mod turn;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use thalweg_dsl::flow::Mode;
use thalweg_dsl::{Column, Format, FormatType};

use self::checkpoints::{Checkpoints, Site};
use self::folder::Folder;
use self::local::LocalFile;
use self::packer::FilePacker;
use self::packing::Packing;
use self::partitions::Partitioning;
use self::single::Single;
use self::stage::{Spooled, Stage, Staging};
pub use self::table::FileTable;
use super::encoding::Charset;
use super::input::{Content, Input, Stamp};
use super::location::{Location, Suffix, mismatch, shown};
use super::store::{Address, Store, Upload};
use crate::format::{self, Layout, Writer};
use crate::{Encoder, Error, Load, Packer, Result, Target};

#[derive(Debug, Clone)]
pub struct TargetSettings {
    /// Where a relative path starts.
    pub root: PathBuf,
    /// A path or URL, or `-` for standard output.
    pub location: String,
    pub format: Format,
    pub columns: Vec<Column>,
    /// Positions in `columns`.
    pub partition_by: Vec<usize>,
    pub mode: Mode,
}

#[derive(Debug)]
pub struct FileTarget {
    location: Location,
    kind: FormatType,
    mode: Mode,
    files: Arc<Files>,
    partitioning: Option<Arc<Partitioning>>,
}

impl FileTarget {
    /// Touches nothing.
    pub fn new(settings: TargetSettings) -> Result<Self> {
        let TargetSettings { root, location: text, format, columns, partition_by, mode } = settings;
        let location = Location::parse(&root, &text)?;
        let is_standard = matches!(location, Location::Standard);
        let name: Arc<str> = if is_standard { "stdout".into() } else { shown(&text).into() };
        let is_partitioned = !partition_by.is_empty();
        match location {
            Location::Store(Address::Web(_)) => {
                return Err(mismatch(&name, "a web address cannot be written", "use s3://, gs:// or az://"));
            }
            Location::Standard | Location::Store(_) if is_partitioned => {
                let cause = "only on a file system can many files be published in one step";
                return Err(mismatch(&name, cause, "write to a local folder, or leave out `partition_by`"));
            }
            Location::Local(_) if Path::new(&text).file_name().is_none() => {
                return Err(mismatch(&name, "this has no name of its own", "name a file, or a folder within it"));
            }
            _ if name.ends_with('/') && !is_partitioned => {
                return Err(mismatch(&name, "this names a folder", "add a file's name, or `partition_by`"));
            }
            _ => {}
        }

        let Suffix { mut extension, compression } = Suffix::of(&name);
        let kind = match format.kind.or_else(|| format::by_extension(&extension)) {
            Some(kind) => kind,
            None if is_standard => FormatType::Csv,
            None if is_partitioned && extension.is_empty() => FormatType::Parquet,
            None => {
                let fix = "end it in `.csv` or `.parquet`, or set `format.type`";
                return Err(mismatch(&name, "the name does not tell the format", fix));
            }
        };
        if is_partitioned && format::by_extension(&extension) != Some(kind) {
            format::extension(kind).clone_into(&mut extension);
        }
        let suffix =
            compression.map_or(format!(".{extension}"), |packed| format!(".{extension}.{}", packed.extension()));
        let partitioning =
            is_partitioned.then(|| Partitioning::new(&columns, partition_by, suffix, &name)).transpose()?;
        let columns = partitioning.as_ref().map_or(columns, Partitioning::stored_columns);
        let packing = Packing::new(Charset::by_label(format.encoding.as_deref(), &name)?, compression);
        let writer = format::writer(kind, &Layout { file: name.clone(), extension, format, columns })?;
        if let (Writer::Binary(_), Some(compression)) = (&writer, compression) {
            let fix = format!("leave out `.{}`", compression.extension());
            return Err(mismatch(&name, "this format does its own compression", fix));
        }
        let files = Arc::new(Files { name, writer, packing });
        Ok(Self { location, kind, mode, files, partitioning: partitioning.map(Arc::new) })
    }

    /// Waits for its turn. `keeps_old` tells whether rows of the file that is there may stay.
    fn single(&self, waiting: &dyn Fn(), keeps_old: bool) -> io::Result<Single> {
        let (stage, old, site): (Box<dyn Stage>, _, _) = match &self.location {
            Location::Local(path) => match path.metadata() {
                Ok(found) if found.is_dir() => return Err(io::Error::other("it is a folder; name a file")),
                Ok(found) if !found.is_file() => (Box::new(Spooled::new(Some(path.clone()))?), None, None),
                _ => {
                    let (stage, old) = LocalFile::begin(path, waiting)?;
                    let old = old.map(|old| Content::Local(path.as_path().into(), Stamp::from(&old)));
                    let site = Site::Local(stage.target().to_owned());
                    (Box::new(stage), old, Some(site))
                }
            },
            Location::Standard => (Box::new(Spooled::new(None)?), None, None),
            Location::Store(Address::Bucket { cloud, bucket, key }) => {
                let store = Store::bucket(*cloud, bucket)?;
                let old = store.find(key)?;
                let site = Site::Store { store: store.clone(), key: key.clone(), old: old.clone() };
                (Box::new(Upload::new(store, key, old.clone())?), old.map(Content::Object), Some(site))
            }
            Location::Store(Address::Web(_)) => return Err(io::ErrorKind::Unsupported.into()),
        };
        let old = old.and_then(|old| self.files.old(old));
        if let (Writer::Binary(writer), Some(old)) = (&self.files.writer, &old)
            && let Some(loss) = writer.would_lose(old, keeps_old)
        {
            return Err(io::Error::other(loss));
        }
        let old = old.filter(|_| keeps_old);
        Ok(Single::new(self.files.clone(), stage, old, site.map(|site| Checkpoints::new(site, keeps_old))))
    }
}

impl Target for FileTarget {
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Load>> {
        if let (Some(partitioning), Location::Local(path)) = (&self.partitioning, &self.location) {
            let folder = Folder::begin(path, self.mode, partitioning.clone(), self.files.clone(), waiting)?;
            return Ok(partitions::begin(Box::new(folder), partitioning.clone(), self.files.clone()));
        }
        Ok(Box::new(self.single(waiting, self.mode == Mode::Append).map_err(|cause| self.files.failed(cause))?))
    }

    /// Added rows follow the old file's layout, which only the load knows.
    fn packer(&self) -> Option<Box<dyn Packer>> {
        let joins_parts = matches!(self.files.writer, Writer::Text(_)) || self.kind == FormatType::Parquet;
        let is_one_new_file = self.mode == Mode::Replace && self.partitioning.is_none();
        (joins_parts && is_one_new_file).then(|| Box::new(FilePacker::new(self.files.clone())) as _)
    }
}

/// How a target's files are written.
#[derive(Debug)]
struct Files {
    name: Arc<str>,
    writer: Writer,
    packing: Packing,
}

impl Files {
    /// The file that is there, unless it has no bytes.
    fn old(&self, content: Content) -> Option<Input> {
        let mut old = Input::new(self.name.clone(), content);
        old.charset = self.packing.charset;
        (old.stored_size() != Some(0)).then_some(old)
    }

    /// The new file starts with the rows of `old`.
    fn begin(&self, stage: Box<dyn Stage>, mut old: Option<Input>) -> Result<FileLoad> {
        let staging = Staging::new(stage, self.name.clone());
        old.iter_mut().for_each(|old| old.charset = self.packing.charset);
        let load = match &self.writer {
            Writer::Text(writer) => text::begin(writer.clone(), self.packing.clone(), staging.handle(), old.as_ref())?,
            Writer::Binary(writer) => writer.begin(staging.output(), old.as_ref())?,
        };
        Ok(FileLoad { staging, load, old })
    }

    /// The new file has none of the rows of `old`, but what else that says of itself.
    fn begin_anew(&self, stage: Box<dyn Stage>, old: Option<&Input>) -> Result<FileLoad> {
        let (Writer::Binary(writer), Some(old)) = (&self.writer, old) else { return self.begin(stage, None) };
        let staging = Staging::new(stage, self.name.clone());
        Ok(FileLoad { load: writer.begin_anew(staging.output(), old)?, staging, old: None })
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::Io { action: "write", file: self.name.clone(), cause }
    }
}

/// One file on its way.
struct FileLoad {
    staging: Staging,
    load: Box<dyn Load>,
    old: Option<Input>,
}

impl FileLoad {
    fn publish(self, checkpoints: Option<Checkpoints>) -> Result<()> {
        self.load.commit()?;
        // Another program, which takes no turn, may have added rows that the copy lacks.
        self.old.as_ref().map_or(Ok(()), Input::check_unchanged)?;
        self.staging.publish(checkpoints)
    }
}

impl Load for FileLoad {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        self.load.encoder()
    }

    fn add_packed(&self, part: &[u8]) -> Result<()> {
        self.load.add_packed(part)
    }

    fn write_gathered(&self) -> Result<()> {
        self.load.write_gathered()
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.publish(None)
    }
}
