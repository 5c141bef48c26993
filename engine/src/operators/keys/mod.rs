//! Tells keys of any types apart. Two keys are equal if all of their values are: NULL equals NULL, and outside
//! nested values 0 equals -0.

mod column;
mod numbering;
mod spelled;
mod table;
#[cfg(test)]
mod tests;
mod words;

pub use column::whole_numbers;
pub use numbering::{Numbering, first_rows};
pub use spelled::Spelled;
pub use table::{Entry, KeyTable, compare_starts};
