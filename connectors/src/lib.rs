//! Where rows come from and go: the [`Source`] and [`Target`] traits, exact conversion of values, and file formats.
//!
//! Everything here is synchronous. The engine calls it from as many threads as the run has.

mod error;
pub mod file;
pub mod format;
pub mod limits;
mod source;
mod target;
pub mod types;
pub mod value;

pub use error::{Error, Place, Result};
pub use source::{Block, Hint, Refusal, Request, Size, Source, Unit, Units};
pub use target::{Encoder, Load, Part, Target};
