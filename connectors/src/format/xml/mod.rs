//! XML: each row is an element, whose attributes and children are its columns.

mod bounds;
mod column;
mod name;
mod outline;
mod print;
mod read;
#[cfg(test)]
mod tests;
mod tree;
mod write;

pub use self::read::XmlReader;
pub use self::write::XmlWriter;

/// The field that holds the text of an element which also has attributes or children.
const OWN_TEXT: &str = "_text";
