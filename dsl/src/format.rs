//! How a file is laid out.

use crate::read::{Reader, mapping, words};
use crate::yaml::Node;
use crate::{Code, Diagnostic, same_name};

words! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum FormatType {
        /// Delimited text.
        Csv = "csv",
        /// One JSON object on each line.
        Jsonl = "jsonl",
        /// One JSON array of objects.
        Json = "json",
        /// Text whose columns have fixed widths.
        Fixed = "fixed",
        /// A list saved from SAP GUI, with bars or tabs.
        SapList = "sap_list",
        /// XML with an element for each row.
        Xml = "xml",
        /// Apache Parquet.
        Parquet = "parquet",
        /// An Arrow IPC file or stream.
        Arrow = "arrow",
        /// An Excel workbook.
        Xlsx = "xlsx",
    }
}

words! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub enum Compression {
        /// The largest files.
        None = "none",
        /// Fast to write and to read.
        Snappy = "snappy",
        /// Slow, and known to every reader.
        Gzip = "gzip",
        /// Small files at a fair speed.
        Zstd = "zstd",
    }
}

mapping! {
    /// An option that is left out follows from the file's name and content.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Format {
        /// The kind of file. By default it follows from the extension.
        pub kind: Option<FormatType> => named("type"),
        /// What separates fields.
        pub delimiter: Option<char>,
        /// Whether a row names the columns.
        pub header: Option<bool>,
        /// How many lines at the start of a CSV file are left out. The header follows them.
        pub skip: Option<u32>,
        /// The decimal mark: `.` or `,`.
        pub decimal: Option<char>,
        /// A pattern for dates, such as `DD.MM.YYYY`.
        pub date: Option<String>,
        /// The text that stands for NULL.
        pub null: Option<String>,
        /// The character encoding, by its web label.
        pub encoding: Option<String>,
        /// The characters of each column of a fixed file, in order.
        pub widths: Vec<u32>,
        /// Whether written CSV puts `'` before text that a spreadsheet would run as a formula.
        pub spreadsheet: Option<bool>,
        /// The XML element that is one row.
        pub row: Option<String>,
        /// The outermost element of a written XML file.
        pub root: Option<String>,
        /// The columns and fields that are written as XML attributes.
        pub attributes: Vec<String>,
        /// How the content of a Parquet or Arrow file is compressed.
        pub compression: Option<Compression>,
        /// A workbook's sheet, by its name.
        pub sheet: Option<String>,
        /// The cells of a sheet that hold the table, such as `B3:F200` or `B3:F`.
        pub range: Option<String>,
    }
    check = check_marks;
    scalar = named;
}

fn check_marks(format: &Format, node: &Node) -> Option<Diagnostic> {
    let (key, message) = if format.decimal.is_some_and(|mark| !matches!(mark, '.' | ',')) {
        ("decimal", "the decimal mark is `.` or `,`")
    } else if matches!(format.delimiter, Some('"' | '\n' | '\r')) {
        ("delimiter", "a quote or a line break cannot separate fields")
    } else {
        return None;
    };
    Some(Diagnostic::error(Code::BadValue, &node.spot(key), message))
}

/// A format of the project, or a type alone.
fn named(node: &Node, reader: &mut Reader) -> Option<Format> {
    let name = reader.scalar(node, "a format")?;
    let formats = &reader.project.formats;
    if let Some((_, format)) = formats.iter().find(|(known, _)| same_name(known, name)) {
        let flawed =
            || Diagnostic::error(Code::BadValue, &node.span, format!("the project's format `{name}` has a mistake"));
        return format.clone().or_else(|| reader.refuse(flawed()));
    }
    if let Some(kind) = FormatType::from_word(name) {
        return Some(Format { kind: Some(kind), ..Format::default() });
    }
    let known = formats.iter().map(|(name, _)| name.as_str()).chain(FormatType::WORDS.iter().map(|(_, word, _)| *word));
    let message = format!("`{name}` is neither a type of file nor one of the project's `formats`");
    reader.refuse(Diagnostic::error(Code::BadValue, &node.span, message).suggest(name, known))
}
