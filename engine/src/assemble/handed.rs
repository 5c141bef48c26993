//! Holds the inputs and outputs that a program hands in against those that a flow names.

use thalweg_dsl::{Code, Diagnostic, Text, same_name};

use super::Compiled;
use crate::compile::{Learned, may_start_over};
use crate::program::{INPUT, OUTPUT, shown};
use crate::{Error, Flow, Options, Result};

/// For when the plan is whole.
pub fn settle(flow: &Flow, compiled: &Compiled, options: &Options, learned: &Learned) -> Result<()> {
    // A run with `changes` builds several plans from this one.
    let may_read_again = may_start_over(&compiled.sources) || compiled.replication.is_some();
    learned.replays.prepare(&compiled.load.rows, may_read_again, options);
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
