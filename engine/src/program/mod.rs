//! What a program that embeds the engine hands to a run.

mod function;
pub mod input;
mod target;

use std::sync::Arc;

use thalweg_dsl::same_name;

pub use function::UserFunction;
pub use input::{Batches, Input, Source};
pub use target::{Load, Target};

/// Any error of the embedding program.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

pub const INPUT: &str = "input";
pub const OUTPUT: &str = "output";

pub fn shown(key: &str, name: &str) -> String {
    format!("{key} {name}")
}

/// A later entry takes the place of an earlier one.
pub fn named<'a, T>(entries: &'a [(String, T)], name: &str) -> Option<&'a T> {
    entries.iter().rfind(|(own, _)| same_name(own, name)).map(|(_, entry)| entry)
}

/// Keeps the program's error as the cause, so that it can find it again.
pub fn failed(action: &'static str, place: &Arc<str>, cause: impl Into<BoxError>) -> thalweg_connectors::Error {
    thalweg_connectors::Error::Io { action, file: place.clone(), cause: std::io::Error::other(cause) }
}
