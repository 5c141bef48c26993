//! The operators that steps are made of. Each file adds its constructors to [`crate::plan::Plan`].

pub mod aggregate;
pub mod compute;
pub mod count;
mod distinct;
mod filter;
pub mod join;
mod latest;
mod limit;
mod number;
pub mod scan;
pub mod sort;
mod union;
