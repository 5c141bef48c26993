//! Files as a source.

mod columns;
mod contents;
mod listing;
mod partitions;
mod shares;
mod units;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::StringViewArray;
use thalweg_dsl::flow::Rest;
use thalweg_dsl::{Column, Format, FormatType, Type, same_name};

pub use self::contents::Listed;
use self::listing::Listing;
use self::partitions::Partitions;
pub(crate) use self::units::cut;
use super::encoding::Charset;
use super::input::{Content, Input};
use super::location::{mismatch, shown};
use super::ranges::Meter;
use super::{Pipes, parallel};
use crate::format::{self, Description, Origin, Reader, Scan, Typing};
use crate::share::Divisible;
use crate::{Request, Result, Size, Source, Units};

#[derive(Debug, Clone)]
pub struct SourceSettings {
    /// Where a relative path starts.
    pub root: PathBuf,
    /// A path, pattern, folder or URL, or `-` for standard input.
    pub location: String,
    pub format: Format,
    pub columns: Vec<Column>,
    pub rest: Rest,
    /// The flow's own output, which folders and patterns leave out.
    pub skip: Vec<String>,
    /// From each earlier [`crate::Error::Widen`]: a wider type for an inferred column, or a late column.
    pub widened: Vec<Column>,
    /// The name of an added column that holds each row's file.
    pub file_column: Option<String>,
    /// The name of an added column that holds each row's line.
    pub line_column: Option<String>,
    pub pipes: Pipes,
}

#[derive(Debug)]
pub struct FileSource {
    /// In name order, and at least one.
    files: Vec<Input>,
    reader: Arc<dyn Reader>,
    columns: Vec<Column>,
    origins: Vec<Origin>,
    keeps_rest: bool,
    partitions: Partitions,
    /// Among `columns`.
    file_column: Option<usize>,
    notes: Vec<String>,
    rows: OnceLock<Option<u64>>,
}

impl FileSource {
    /// Lists the files. Looks into them only for the columns that the settings leave open.
    pub fn open(settings: SourceSettings) -> Result<Self> {
        let name: Arc<str> = shown(&settings.location).into();
        let charset = Charset::by_label(settings.format.encoding.as_deref(), &name)?;
        let mut listing = Listing::new(&settings, &name)?;
        let mut notes = Vec::new();
        let kind = settings.format.kind.map_or_else(|| kind_by_names(&mut listing, &name, &mut notes), Ok)?;
        let reader = format::reader(kind, &settings.format, &name)?;
        listing.files.iter_mut().for_each(|file| file.charset = charset);

        let keeps_rest = settings.rest != Rest::Skip;
        let mut partitions = Partitions::find(&listing, &*reader, &settings)?;
        let origin = |column: &Column| if partitions.has(&column.name) { Origin::Constant } else { Origin::Declared };
        let mut columns: Vec<_> = settings.columns.iter().map(|column| (column.clone(), origin(column))).collect();
        let rows = OnceLock::new();
        if keeps_rest {
            let found = columns::unite(&listing.files, &*reader, &columns, &settings)?;
            columns.extend(found.columns.into_iter().filter(|(column, _)| !partitions.has(&column.name)));
            columns.extend(partitions.undeclared().map(|column| (column.clone(), Origin::Constant)));
            notes.extend(found.notes);
            rows.get_or_init(|| found.rows);
        }
        if columns.is_empty() {
            return Err(mismatch(&name, "no columns were found", "list them in `schema`"));
        }
        partitions.locate(&columns);

        let file_column = settings.file_column.as_ref().map(|_| columns.len());
        for (key, added, ty, origin) in [
            ("file_column", &settings.file_column, Type::Text, Origin::Constant),
            ("line_column", &settings.line_column, Type::BigInt, Origin::Line),
        ] {
            let Some(added) = added else { continue };
            if columns.iter().any(|(column, _)| same_name(&column.name, added)) {
                return Err(mismatch(
                    &name,
                    format!("there is a column `{added}`"),
                    format!("give `{key}` another name"),
                ));
            }
            columns.push((Column::new(added, ty), origin));
        }
        let (columns, origins) = columns.into_iter().unzip();
        Ok(Self { files: listing.files, reader, columns, origins, keeps_rest, partitions, file_column, notes, rows })
    }

    /// Checks every file's header against the schema. A pipe is left for the run.
    pub fn verify(&self) -> Result<()> {
        let scan = self.scan(Request::default());
        let verify = |file: &Input| {
            if file.stored_size().is_none() {
                return Ok(());
            }
            let Description { columns, typing, .. } = self.reader.describe(file, scan.declared(), false)?;
            let names: Vec<&String> = columns.iter().map(|(name, _)| name).collect();
            match typing {
                Typing::Header => scan.bind(file, &names).map(drop),
                // Reading starts by binding the header, and also knows what the format can convert.
                Typing::Sampled | Typing::Stored => {
                    let columns = (0..self.columns.len()).filter(|&at| self.origins[at] == Origin::Declared).collect();
                    self.reader.read(file, &self.scan(Request { columns, hints: Vec::new() })).map(drop)
                }
            }
        };
        parallel::map(&self.files, threads_for(&self.files), verify).map(drop)
    }

    fn scan(&self, request: Request) -> Arc<Scan> {
        Scan::new(self.columns.iter().cloned().zip(self.origins.iter().copied()).collect(), self.keeps_rest, request)
    }

    /// Each file comes with its position among all.
    fn read_files(&self, files: impl Iterator<Item = (usize, Input)>, request: &Request) -> Result<Units> {
        let mut wanted = Vec::new();
        for (index, mut file) in files {
            let Some(constants) = self.partitions.constants(index, &file, request)? else { continue };
            (file.constants, file.meter) = (constants, Meter::default());
            if let Some(column) = self.file_column {
                file.constants.push((column, Arc::new(StringViewArray::from_iter_values([file.name()]))));
            }
            wanted.push(file);
        }
        Ok(cut(wanted, self.reader.clone(), self.scan(request.clone())))
    }

    /// From the largest file.
    fn estimate_rows(&self) -> Option<u64> {
        let largest = self.files.iter().max_by_key(|file| file.size())?;
        let size = largest.size()?;
        let rows = self.reader.describe(largest, self.scan(Request::default()).declared(), false).ok()?.rows?;
        let total: u64 = self.files.iter().filter_map(Input::size).sum();
        Some((rows as f64 * (total as f64 / size.max(1) as f64)) as u64)
    }
}

impl Source for FileSource {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        let rows = *self.rows.get_or_init(|| self.estimate_rows());
        Size { rows, bytes: self.files.iter().map(Input::stored_size).sum() }
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn divisible(&self) -> Option<&dyn Divisible> {
        self.is_stored().then_some(self)
    }

    fn read(&self, request: &Request) -> Result<Units> {
        self.read_files(self.files.iter().cloned().enumerate(), request)
    }
}

/// The one format that the files' names give. A folder may hold other files too, such as a `README`.
fn kind_by_names(listing: &mut Listing, name: &Arc<str>, notes: &mut Vec<String>) -> Result<FormatType> {
    let kind_of = |file: &Input| {
        let is_bare_pipe = matches!(file.content, Content::Pipe(_)) && file.extension().is_empty();
        format::by_extension(file.extension()).or(is_bare_pipe.then_some(FormatType::Csv))
    };
    let unknown =
        |file| mismatch(file, "the name does not tell the format", "set `format.type`, such as `{type: csv}`");
    let (first, kind) =
        listing.files.iter().find_map(|file| Some((file, kind_of(file)?))).ok_or_else(|| unknown(name))?;
    if let Some(other) = listing.files.iter().find(|file| kind_of(file).is_some_and(|other| other != kind)) {
        let cause = format!("{} and {} differ in format", first.name(), other.name());
        return Err(mismatch(name, cause, format!("choose with a pattern, such as `*.{}`", first.extension())));
    }
    let others: Vec<Input> = listing.files.extract_if(.., |file| kind_of(file).is_none()).collect();
    match others.as_slice() {
        [] => {}
        [other, ..] if !listing.is_folder => return Err(unknown(other.name())),
        [other] => notes.push(format!("{} was not read, since its name tells no format", other.name())),
        [other, rest @ ..] => {
            notes.push(format!(
                "{} and {} more were not read, since their names tell no format",
                other.name(),
                rest.len()
            ));
        }
    }
    Ok(kind)
}

/// How many threads look into these files.
fn threads_for(files: &[Input]) -> usize {
    const FILES_PER_THREAD: usize = 8;
    match files.first().map(|file| &file.content) {
        Some(Content::Object(_)) => parallel::WAITING_THREADS,
        _ if files.len() <= FILES_PER_THREAD => 1,
        _ => std::thread::available_parallelism().map_or(1, usize::from).min(files.len() / FILES_PER_THREAD),
    }
}
