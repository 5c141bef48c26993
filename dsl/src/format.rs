//! How a file is laid out.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FormatType {
    Csv,
    Jsonl,
    Parquet,
}

/// An option that is left out follows from the file's name and content.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Format {
    pub kind: Option<FormatType>,
    /// What separates fields.
    pub delimiter: Option<char>,
    /// Whether a row names the columns.
    pub header: Option<bool>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<char>,
    /// A pattern for dates, such as `DD.MM.YYYY`.
    pub date: Option<String>,
    /// The text that stands for NULL.
    pub null: Option<String>,
    /// The character encoding, by its web label.
    pub encoding: Option<String>,
}
