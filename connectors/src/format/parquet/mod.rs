//! Parquet. The `parquet` crate decodes pages and handles all metadata; flat columns are encoded here, for speed.

mod read;
#[cfg(test)]
mod tests;
mod write;

pub use self::read::ParquetReader;
pub use self::read::snappy::Page as SnappyPage;
#[cfg(feature = "delta")]
pub use self::read::summary::Summary;
pub use self::write::ParquetWriter;
