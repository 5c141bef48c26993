//! File formats. A format turns bytes into columns and back; [`crate::file`] finds, opens and publishes the files.

mod arrow_ipc;
mod contain;
mod csv;
mod fixed;
pub(crate) mod json;
mod metadata;
pub(crate) mod parquet;
mod sap_list;
mod scan;
mod stored;
#[cfg(test)]
mod testing;
pub(crate) mod text;
mod xlsx;
mod xml;

use std::fmt::Debug;
use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use thalweg_dsl::{Column, Format, FormatType, Type};

pub use self::scan::{Binding, Field, Origin, Scan, refuse_nulls};
#[cfg(feature = "delta")]
pub(crate) use self::{parquet::Summary, stored::old_rows};
pub use crate::file::input::{Input, Pool, Stream};
pub use crate::file::ranges::Ranges;
use crate::{Error, Load, Refusal, Result, Units};

/// The extensions of each format, in lower case.
const EXTENSIONS: &[(FormatType, &[&str])] = &[
    (FormatType::Csv, &["csv", "tsv", "txt"]),
    (FormatType::Jsonl, &["jsonl", "ndjson"]),
    (FormatType::Json, &["json"]),
    (FormatType::Xml, &["xml"]),
    (FormatType::Parquet, &["parquet"]),
    (FormatType::Arrow, &["arrow", "arrows", "feather", "ipc"]),
    (FormatType::Xlsx, &["xlsx", "xlsm"]),
];

pub fn by_extension(extension: &str) -> Option<FormatType> {
    EXTENSIONS.iter().find(|(_, extensions)| extensions.contains(&extension)).map(|(kind, _)| *kind)
}

/// The usual extension of a format.
pub fn extension(kind: FormatType) -> &'static str {
    EXTENSIONS.iter().find(|(other, _)| *other == kind).map_or("txt", |(_, extensions)| extensions[0])
}

/// Refuses an option that the format lacks. `file` is for messages.
pub fn reader(kind: FormatType, format: &Format, file: &Arc<str>) -> Result<Arc<dyn Reader>> {
    cutting_reader(kind, format, file, text::Sizes::default())
}

/// A [`reader`] that cuts text at other sizes than a run's.
#[doc(hidden)]
pub fn cutting_reader(
    kind: FormatType,
    format: &Format,
    file: &Arc<str>,
    sizes: text::Sizes,
) -> Result<Arc<dyn Reader>> {
    check_options(kind, format, file)?;
    match kind {
        FormatType::Csv => Ok(Arc::new(csv::CsvReader::new(format, file, sizes)?)),
        FormatType::Jsonl | FormatType::Json => Ok(Arc::new(json::JsonReader::new(kind, format, file, sizes)?)),
        FormatType::Fixed => Ok(Arc::new(text::SlicedReader::<fixed::Fixed>::new(format, file, sizes)?)),
        FormatType::SapList => Ok(Arc::new(text::SlicedReader::<sap_list::SapList>::new(format, file, sizes)?)),
        FormatType::Xml => Ok(Arc::new(xml::XmlReader::new(format, file)?)),
        FormatType::Parquet => Ok(Arc::new(parquet::ParquetReader)),
        FormatType::Arrow => Ok(Arc::new(arrow_ipc::ArrowReader)),
        FormatType::Xlsx => Ok(Arc::new(xlsx::XlsxReader::new(format, file)?)),
    }
}

/// Refuses an option or a type that the format lacks.
pub fn writer(kind: FormatType, layout: &Layout) -> Result<Writer> {
    let refuse = |option: &str, fix: &str| {
        let cause = format!("`format.{option}` does not apply when {kind} is written");
        Err(Error::Mismatch { file: layout.file.clone(), cause, fix: fix.into() })
    };
    check_options(kind, &layout.format, &layout.file)?;
    if layout.format.compression.is_some() && !matches!(kind, FormatType::Parquet | FormatType::Arrow) {
        return refuse("compression", "leave it out, and end the file's name with `.gz` or `.zst`");
    }
    if layout.format.skip.is_some() {
        return refuse("skip", "leave it out");
    }
    if layout.format.range.is_some() {
        return refuse("range", "leave it out");
    }
    match kind {
        FormatType::Csv => Ok(Writer::Text(Arc::new(csv::CsvWriter::new(layout)?))),
        FormatType::Jsonl | FormatType::Json => Ok(Writer::Text(Arc::new(json::JsonWriter::new(kind, layout)?))),
        FormatType::Fixed => Ok(Writer::Text(Arc::new(fixed::FixedWriter::new(layout)?))),
        FormatType::Xml => Ok(Writer::Text(Arc::new(xml::XmlWriter::new(layout)?))),
        FormatType::Parquet => Ok(Writer::Binary(Arc::new(parquet::ParquetWriter::new(layout)?))),
        FormatType::Arrow => Ok(Writer::Binary(Arc::new(arrow_ipc::ArrowWriter::new(layout)?))),
        FormatType::Xlsx => Ok(Writer::Binary(Arc::new(xlsx::XlsxWriter::new(layout)?))),
        FormatType::SapList => refuse("type", "write `fixed` or `csv`, since a list can only be read"),
    }
}

/// An option that a format would pass over must not seem to have been obeyed.
fn check_options(kind: FormatType, format: &Format, file: &Arc<str>) -> Result<()> {
    let is_json = matches!(kind, FormatType::Json | FormatType::Jsonl);
    let foreign = [
        ("widths", !format.widths.is_empty() && kind != FormatType::Fixed, "add `type: fixed`"),
        ("skip", format.skip.is_some() && kind != FormatType::Csv, "leave it out"),
        ("sheet", format.sheet.is_some() && kind != FormatType::Xlsx, "add `type: xlsx`"),
        ("range", format.range.is_some() && kind != FormatType::Xlsx, "add `type: xlsx`"),
        ("row", format.row.is_some() && kind != FormatType::Xml, "add `type: xml`"),
        ("root", format.root.is_some() && kind != FormatType::Xml, "add `type: xml`"),
        ("attributes", !format.attributes.is_empty() && kind != FormatType::Xml, "add `type: xml`"),
        ("null", format.null.is_some() && kind == FormatType::Xml, "leave it out, since XML has `xsi:nil`"),
        ("decimal", format.decimal == Some(',') && is_json, "leave it out, since JSON's numbers have a point"),
        ("null", format.null.is_some() && is_json, "leave it out, since JSON has its own `null`"),
        ("header", format.header == Some(false) && kind == FormatType::SapList, "leave it out"),
    ];
    let Some((option, _, fix)) = foreign.into_iter().find(|(_, is_foreign, _)| *is_foreign) else { return Ok(()) };
    let cause = format!("`format.{option}` does not apply to {kind}");
    Err(Error::Mismatch { file: file.clone(), cause, fix: fix.into() })
}

/// One reader serves all the files of a source that have its format.
pub trait Reader: Debug + Send + Sync {
    /// Looks at the start of a file. `declared` may help to find the header. Without `infer`, a format that stores
    /// no types gives only names.
    fn describe(&self, input: &Input, declared: &[Column], infer: bool) -> Result<Description>;

    /// Reads the file's own header, binds it with [`Scan::bind`], and makes each block with [`Binding::block`].
    /// For a small file this is called on a lane, with no `describe` before it.
    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units>;

    /// Whether `read` keeps to [`Input::slice`].
    fn reads_slices(&self) -> bool {
        false
    }

    /// Goes through all rows for the columns that [`Scan::is_late`] names, where only rows can show them.
    fn late_columns(&self, _input: &Input, _scan: &Arc<Scan>) -> Result<Vec<Column>> {
        Ok(Vec::new())
    }
}

#[derive(Debug, Clone, Default)]
pub struct Description {
    /// The file's own columns in its order. The type is `None` where it was not asked for, or no value shows it.
    pub columns: Vec<(String, Option<Type>)>,
    pub typing: Typing,
    pub rows: Option<u64>,
    /// What a guess has left out of the file, to follow its name.
    pub note: Option<String>,
}

/// How much a description knows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Typing {
    /// A header gives all names, and the first values suggest the types.
    #[default]
    Header,
    /// Each row has its own names, so the first rows suggest both.
    Sampled,
    /// The file states names and types.
    Stored,
}

/// What a target's files hold.
#[derive(Debug, Clone)]
pub struct Layout {
    /// For messages.
    pub file: Arc<str>,
    /// In lower case, without that of the compression.
    pub extension: String,
    pub format: Format,
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone)]
pub enum Writer {
    Text(Arc<dyn TextWriter>),
    Binary(Arc<dyn BinaryWriter>),
}

/// A format whose file is a header, rows and a footer, all UTF-8. The caller encodes, compresses and writes them.
pub trait TextWriter: Debug + Send + Sync {
    fn header(&self) -> Vec<u8>;

    /// Stands between the texts of two batches that have rows, as the comma does in a JSON array.
    fn separator(&self) -> &'static str {
        ""
    }

    fn footer(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Each thread takes one.
    fn encoder(&self) -> Box<dyn TextEncoder>;

    /// Checks that an old file, which is not empty, has the same columns, and says how to add rows to it.
    fn append(&self, old: &Input) -> Result<Continuation>;
}

pub trait TextEncoder: Send {
    /// Adds the rows' text to `out`. Leaves out, and returns, the rows that the format cannot hold.
    fn encode(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>>;
}

#[derive(Debug)]
pub struct Continuation {
    /// Writes rows as the old file has them: in its order of columns, with its delimiter. Its header is not used.
    pub writer: Arc<dyn TextWriter>,
    /// How many bytes of [`Input::text`] come before the old footer. `None` keeps all, and ends an open last line.
    pub keep: Option<u64>,
    /// Whether the first new row needs the separator.
    pub has_rows: bool,
}

/// A format that lays out its own bytes.
pub trait BinaryWriter: Debug + Send + Sync {
    /// Starts a file in `out`, with the rows of `old` first if there is one, whose columns it checks.
    /// The load's `commit` writes the footer and flushes; the caller then publishes the file.
    /// A partitioned target begins many.
    fn begin(&self, out: Output, old: Option<&Input>) -> Result<Box<dyn Load>>;

    /// Starts a file that takes the place of `old`, with its metadata but not its rows.
    fn begin_anew(&self, out: Output, _old: &Input) -> Result<Box<dyn Load>> {
        self.begin(out, None)
    }

    /// Why a file that holds more than this table must not be written anew. `keeps_rows` tells whether its rows
    /// are meant to stay.
    fn would_lose(&self, _old: &Input, _keeps_rows: bool) -> Option<String> {
        None
    }
}

/// A staged file. It gathers small writes and passes large ones straight on.
pub type Output = Box<dyn Write + Send + Sync>;
