//! JSON: an object on each line, or one array of objects. Numbers go from their text to their type, never through a
//! float.

mod document;
mod framing;
mod leaf;
mod node;
mod object;
mod read;
mod reply;
mod rows;
mod scanner;
mod shape;
#[cfg(test)]
mod tests;
mod write;

pub use self::document::Document;
pub use self::leaf::Respell;
pub use self::read::JsonReader;
pub use self::reply::{Envelope, JsonRows};
pub use self::scanner::{Flaw, Scanner};
pub use self::write::JsonWriter;
