//! Conveniences for a program that embeds the engine: flows and options built in code, and rows as a stream.

mod builder;
mod options;
mod output;

pub use builder::{FlowBuilder, Keys};
pub use output::Output;
