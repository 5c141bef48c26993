//! Where rows come from and go: the [`Source`] and [`Target`] traits, exact conversion of values, and file formats.
//!
//! Everything here is synchronous. The engine calls it from as many threads as the run has.

pub mod changes;
mod crash;
pub mod datastore;
mod error;
pub mod file;
pub mod format;
#[doc(hidden)]
pub mod fuzzing;
pub mod limits;
mod scope;
pub mod share;
mod source;
mod table;
mod target;
pub mod types;
pub mod value;
mod vector;

pub use crash::crash_point;
pub use error::{Error, Place, Result};
pub use scope::Scope;
pub use source::{Block, Hint, Refusal, Request, Size, Source, Unit, Units};
pub use table::{Editor, Rows, Table, Transaction};
pub use target::{Encoder, Load, Packer, Part, Sent, Target};
pub use vector::{extremes, prefetch, widest};
