//! Delimited text.

mod column;
mod delimiter;
mod dialect;
mod header;
mod read;
mod rows;
mod scanner;
#[cfg(test)]
mod tests;
mod tokens;
mod write;

pub use self::read::CsvReader;
pub use self::write::CsvWriter;
