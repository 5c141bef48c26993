//! The operators that steps are made of. Each file adds its constructors to [`crate::plan::Plan`].

pub mod aggregate;
pub mod call;
pub mod compute;
pub mod count;
pub mod dealt;
pub mod divide;
pub mod filter;
mod groups;
pub mod hierarchy;
pub mod join;
mod keys;
pub mod latest;
mod limit;
pub mod nest;
mod number;
mod pile;
pub mod pivot;
pub mod previous;
pub mod scan;
pub mod shares;
pub mod sort;
#[cfg(test)]
mod testing;
mod union;
mod unnest;
mod unpivot;
pub mod validate;
mod values;
pub mod window;

/// In place of the number of a row or a key.
pub const NONE: u32 = u32::MAX;
