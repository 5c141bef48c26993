//! Why the command did not succeed, and the exit code that says so.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use thalweg_engine::Diagnostic;

use crate::terminal::{self, count};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] thalweg_engine::Error),
    #[error("{}\nTo go on from this step: thalweg run {} --resume", stopped(cause), file.display())]
    Resumable { cause: thalweg_engine::Error, file: std::path::PathBuf },
    #[error("only a task can be resumed\nA flow that failed has loaded nothing, so run it again without `--resume`.")]
    FlowResumed,
    /// Each one's own error was shown already.
    #[error("{} failed", if *failed == 0 { "a task's schedule".to_owned() } else { count(*failed, "window") })]
    WindowsFailed { failed: u64, first: thalweg_engine::Error },
    #[error("there is no flow in this project\nName a flow's file, or start a project with `thalweg init`.")]
    NoFlows,
    #[error("there is no test in this project\nA test file starts with `test: NAME`; see docs/testing.md.")]
    NoTests,
    #[error("{failed} of {} failed", count(failed + passed, "case"))]
    TestsFailed { failed: u64, passed: u64 },
    /// Each flow's own errors were shown already.
    #[error("{} did not pass the check", some_of(*failed, *checked, noun))]
    CheckFailed { failed: u64, checked: u64, noun: &'static str, is_mistake: bool },
    /// Each object's own error was shown already.
    #[error("{} could not be imported", count(*.0, "object"))]
    ImportFailed(u64),
    #[error("run {0} has ended, so there is nothing to cancel")]
    NotRunning(i64),
    #[error("there is no such run in the history; `thalweg runs` lists those that are kept")]
    NoRuns,
    #[error("there is no such subscription; `thalweg subscriptions` lists those of this project")]
    NoSubscription,
    #[error("several subscriptions match: {}\nName one of them. To change them all, add `--all`.", .0.join(", "))]
    ManySubscriptions(Vec<String>),
    #[error("cannot listen on {address}: {cause}\nChoose another port with `--listen`.")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error(
        "other machines can reach {0}, so it needs a token\n\
         Set THALWEG_TOKEN, or pass `--token-file`. `openssl rand -hex 24` makes one."
    )]
    NoToken(SocketAddr),
    #[error("the token must be {0} or more ASCII characters, without blanks\n`openssl rand -hex 24` makes one.")]
    WeakToken(usize),
    #[error("cannot read the token from {}: {cause}", file.display())]
    TokenFile { file: PathBuf, cause: io::Error },
    #[error("cannot read the baseline {}: {cause}\nSave one with `thalweg bench --json FLOW > FILE`.", file.display())]
    BadBaseline { file: std::path::PathBuf, cause: io::Error },
    #[error("the flow has regressed: its {what} is more than {tolerance}% above the baseline's")]
    Regression { what: String, tolerance: u16 },
    #[error("the working files are not what is deployed: {} to promote, {errors} with errors", count(*differing, "file"))]
    NotDeployed { differing: u64, errors: u64 },
    #[error("cannot write the manual's pages to {}: {cause}", folder.display())]
    Pages { folder: std::path::PathBuf, cause: io::Error },
    #[error("the catalog and the flows are out of step with the data; see above")]
    Drifted,
    #[error("{} could not be compared, and stayed as before", count(*.0, "object"))]
    NotCompared(u64),
    /// The causes were shown already.
    #[error("nothing was written")]
    NotRepaired { is_mistake: bool },
    #[error("there was no answer, so nothing was written")]
    Unanswered,
    #[error("{target} differs from a full load: {counts}")]
    TargetDiffers { target: String, counts: String },
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
    #[error("cannot start the threads for a run: {0}")]
    Start(io::Error),
}

/// The flows that a task has finished stay loaded.
fn stopped(cause: &thalweg_engine::Error) -> String {
    if matches!(cause, thalweg_engine::Error::Cancelled) { "cancelled".to_owned() } else { cause.to_string() }
}

fn some_of(some: u64, all: u64, noun: &str) -> String {
    if all == 1 { format!("the {noun}") } else { format!("{some} of {}", count(all, noun)) }
}

impl Error {
    /// Whether the call, the YAML or a file's header is at fault, rather than a value or the outside world.
    pub fn is_mistake(&self) -> bool {
        match self {
            Error::Engine(error)
            | Error::Resumable { cause: error, .. }
            | Error::WindowsFailed { first: error, .. } => error.is_mistake(),
            Error::FlowResumed => true,
            Error::NoSubscription | Error::ManySubscriptions(_) => true,
            Error::NoRuns | Error::NoToken(_) | Error::WeakToken(_) | Error::TokenFile { .. } => true,
            Error::NoFlows | Error::NoTests => true,
            Error::BadBaseline { .. } => true,
            Error::Regression { .. } => false,
            Error::NotDeployed { errors, .. } => *errors > 0,
            Error::Pages { .. } => false,
            Error::CheckFailed { is_mistake, .. } | Error::NotRepaired { is_mistake } => *is_mistake,
            Error::Drifted | Error::NotCompared(_) | Error::Unanswered => false,
            Error::TargetDiffers { .. } => false,
            Error::NotRunning(_) | Error::Listen { .. } => false,
            Error::ImportFailed(_) | Error::TestsFailed { .. } | Error::Output(_) | Error::Start(_) => false,
        }
    }

    pub fn exit_code(&self) -> u8 {
        let raised = match self {
            Error::Engine(error)
            | Error::Resumable { cause: error, .. }
            | Error::WindowsFailed { first: error, .. } => error.exit_code(),
            _ => None,
        };
        raised.unwrap_or(if self.is_mistake() { 2 } else { 1 })
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Error::Engine(thalweg_engine::Error::Mistakes(diagnostics)) => diagnostics,
            _ => &[],
        }
    }

    pub fn show(&self) {
        match self.diagnostics() {
            [] => terminal::error(&self.to_string()),
            diagnostics => diagnostics.iter().for_each(terminal::diagnostic),
        }
    }
}
