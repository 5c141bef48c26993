//! Tells keys of any types apart. Two keys are equal if all of their values are: NULL equals NULL, and 0 equals -0.

mod column;
mod lookup;
mod numbering;
mod packing;
#[cfg(test)]
mod tests;
mod words;

pub use column::whole_numbers;
pub use numbering::{Numbering, first_rows};
