//! Files as a source and a target, wherever they are kept.

mod compression;
mod encoding;
mod hive;
pub(crate) mod input;
mod location;
pub mod parallel;
mod pipe;
pub(crate) mod ranges;
#[cfg(feature = "delta")]
pub(crate) mod shelf;
mod source;
pub(crate) mod store;
mod target;
#[cfg(test)]
mod tests;

pub use location::{is_local, resolved, shown};
pub use pipe::Pipes;
pub use source::{FileSource, Listed, SourceSettings};
pub(crate) use store::{Network, Pending};
pub(crate) use target::direct::Direct;
pub(crate) use target::turn::{Turn, sync_folder};
pub use target::{FileTable, FileTarget, TargetSettings};
#[cfg(feature = "delta")]
pub(crate) use {
    source::cut,
    target::additions::{Addition, Additions, Filing},
};
