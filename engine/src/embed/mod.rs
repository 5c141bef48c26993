//! What a program that embeds the engine hands to a run, and takes from it.

mod builder;
mod function;
mod input;
mod options;
mod output;
mod replay;
mod source;
mod target;

use std::sync::Arc;

use thalweg_dsl::{Code, Diagnostic, Text, same_name};

pub use builder::{FlowBuilder, Keys};
pub use function::UserFunction;
pub use input::{Batches, Input, Source};
pub use output::Output;
pub use replay::Replays;
pub use source::open as open_input;
pub use target::{Load, Target, open as open_output};

use crate::compile::{Compiled, Learned};
use crate::plan::spool::Store;
use crate::run::Memory;
use crate::{Error, Flow, Options, Result};

/// Any error of the embedding program.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// For when the plan is whole.
pub fn settle(flow: &Flow, compiled: &Compiled, options: &Options, learned: &Learned) -> Result<()> {
    learned.replays.prepare(compiled, options);
    // A task answers for all of its flows.
    let unused =
        if flow.caller.is_none() { unused(&places(compiled).collect::<Vec<_>>(), options) } else { Vec::new() };
    if unused.is_empty() { Ok(()) } else { Err(Error::Mistakes(unused)) }
}

/// Where a flow's rows come from and go.
pub fn places(compiled: &Compiled) -> impl Iterator<Item = String> {
    compiled.sources.iter().map(|opened| &opened.shown).chain([&compiled.load.place.shown]).cloned()
}

/// The inputs and outputs that are none of these places. A flow would work on other data than the program believes.
pub fn unused(places: &[String], options: &Options) -> Vec<Diagnostic> {
    let inputs = options.inputs.iter().map(|(name, _)| (INPUT, "source", name));
    let outputs = options.outputs.iter().map(|(name, _)| (OUTPUT, "target", name));
    let unnamed =
        inputs.chain(outputs).filter(|(key, _, name)| !places.iter().any(|at| same_name(at, &shown(key, name))));
    let mistake = |(key, owner, name): (&str, &str, &String)| {
        let message = format!("there is no {owner} with `{key}: {name}`");
        Diagnostic::error(Code::UnknownInput, &Text::detached(key, name).span, message)
            .help(format!("name it in the flow, or leave this {key} out"))
    };
    unnamed.map(mistake).collect()
}

const INPUT: &str = "input";
const OUTPUT: &str = "output";

fn shown(key: &str, name: &str) -> String {
    format!("{key} {name}")
}

/// A later entry takes the place of an earlier one.
fn named<'a, T>(entries: &'a [(String, T)], name: &str) -> Option<&'a T> {
    entries.iter().rfind(|(own, _)| same_name(own, name)).map(|(_, entry)| entry)
}

/// Keeps the program's error as the cause, so that it can find it again.
fn failed(action: &'static str, place: &Arc<str>, cause: impl Into<BoxError>) -> thalweg_connectors::Error {
    thalweg_connectors::Error::Io { action, file: place.clone(), cause: std::io::Error::other(cause) }
}

/// For rows that outlast one attempt of a run.
fn store(memory: Option<usize>) -> Store {
    Store::new(Arc::new(Memory::new(&crate::Options { memory, ..Default::default() })))
}
