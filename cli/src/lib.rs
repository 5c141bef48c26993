//! The `thalweg` command: arguments and terminal output, over the engine's public API.
//!
//! Data goes to standard output. Progress, summaries and diagnostics go to standard error.

mod arguments;
mod command;
mod drift;
mod error;
mod monitor;
pub mod pages;
mod progress;
mod runtime;
mod summary;
mod table;
mod task;
mod terminal;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;

use crate::command::Command;

/// Checks and runs data flows that are written in YAML.
#[derive(Debug, Parser)]
#[command(name = "thalweg", version, after_help = "Start with `thalweg init`.")]
struct Call {
    #[command(subcommand)]
    command: Command,
}

/// Takes the program's name and its arguments, and gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    pages::use_huge(false);
    let status = match Call::parse_from(arguments).command.execute() {
        Ok(()) => 0,
        Err(error) => {
            error.show();
            error.exit_code()
        }
    };
    // Python's exit does not.
    let _ = std::io::stdout().flush();
    status
}
