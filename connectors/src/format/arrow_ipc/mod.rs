//! Arrow's IPC formats: the file, also known as Feather, and the stream.

mod messages;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use self::read::ArrowReader;
pub use self::write::ArrowWriter;
