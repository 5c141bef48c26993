//! Excel workbooks.

mod area;
mod read;
mod serial;
#[cfg(test)]
mod tests;
mod write;

pub use self::read::XlsxReader;
pub use self::write::XlsxWriter;

/// How many significant digits of a number a spreadsheet shows, and keeps when it saves.
const DIGITS: usize = 15;
