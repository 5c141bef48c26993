//! The `thalweg` command: arguments and terminal output, over the engine's public API.
//!
//! Data goes to standard output. Progress, summaries and diagnostics go to standard error.

mod arguments;
mod command;
mod error;
mod pages;
mod progress;
mod runtime;
mod summary;
mod table;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::command::Command;

/// Checks and runs data flows that are written in YAML.
#[derive(Debug, Parser)]
#[command(name = "thalweg", version, after_help = "Start with `thalweg init`.")]
struct Call {
    #[command(subcommand)]
    command: Command,
}

pub fn main() -> ExitCode {
    pages::use_huge(false);
    match Call::parse().command.execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            error.show();
            error.exit_code()
        }
    }
}
