//! One file for each command.

mod bench;
mod check;
mod cluster;
mod deploy;
mod duplicate;
mod eval;
pub mod explain;
mod import;
mod init;
mod manual;
mod preview;
mod run;
mod runs;
mod schedule;
mod serve;
mod settle;
mod subscriptions;
mod sync;
mod template;
mod test;
mod verify;

use crate::error::Result;
use crate::terminal;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Check a flow or a task, then run it
    Run(run::Run),
    /// Run tasks on their schedules
    Schedule(schedule::Schedule),
    /// Say whether a script's `sql` that was cut off took effect, so that its task can go on
    Settle(settle::Settle),
    /// List past and present runs, or show one
    Runs(runs::Runs),
    /// List the subscriptions to changes, show what they received, and reset or delete them
    Subscriptions(subscriptions::Subscriptions),
    /// Run the project's schedules, and show the monitor in a browser
    Serve(serve::Serve),
    /// Find the mistakes in flows and tasks, without touching a target
    Check(check::Check),
    /// Show what runs in each source, and what fills each target column
    Explain(explain::Explain),
    /// Show the first rows at a step, without changing anything
    Preview(preview::Preview),
    /// Compare a flow's target with what a full load would give, without changing anything
    Verify(verify::Verify),
    /// Print the value of an expression
    Eval(eval::Eval),
    /// Take the schemas of a datastore's objects into the catalog
    Import(import::Import),
    /// Compare the working files with what the scheduler runs, and promote them
    Deploy(deploy::Deploy),
    /// List, take, upgrade and repair the objects that come from templates
    Template(template::Template),
    /// Compare the catalog with the datastores, and repair the flows
    Sync(sync::Sync),
    /// Run the project's tests of its flows
    Test(test::Test),
    /// Time repeated runs of a flow, without touching its target
    Bench(bench::Bench),
    /// Start a scheduler or an executor, for `run --cluster`
    #[command(subcommand)]
    Cluster(cluster::Role),
    /// Copy a flow or a task under another name, with its comments
    Duplicate(duplicate::Duplicate),
    /// Start a project with a flow that runs
    Init(init::Init),
    /// Print the JSON Schema of all kinds of file, for editors
    Schema,
    /// Print the script that lets a shell complete these commands
    Completions(manual::Completions),
    /// Print the manual page, or write one for each command
    Man(manual::Man),
}

impl Command {
    pub fn execute(self) -> Result {
        match self {
            Command::Run(run) => run.execute(),
            Command::Schedule(schedule) => schedule.execute(),
            Command::Settle(settle) => settle.execute(),
            Command::Runs(runs) => runs.execute(),
            Command::Subscriptions(subscriptions) => subscriptions.execute(),
            Command::Serve(serve) => serve.execute(),
            Command::Check(check) => check.execute(),
            Command::Explain(explain) => explain.execute(),
            Command::Preview(preview) => preview.execute(),
            Command::Verify(verify) => verify.execute(),
            Command::Eval(eval) => eval.execute(),
            Command::Import(import) => import.execute(),
            Command::Deploy(deploy) => deploy.execute(),
            Command::Template(template) => template.execute(),
            Command::Completions(completions) => completions.execute(),
            Command::Man(man) => man.execute(),
            Command::Sync(sync) => sync.execute(),
            Command::Test(test) => test.execute(),
            Command::Bench(bench) => bench.execute(),
            Command::Cluster(role) => role.execute(),
            Command::Duplicate(duplicate) => duplicate.execute(),
            Command::Init(init) => init.execute(),
            Command::Schema => terminal::json(&thalweg_engine::flow_schema()),
        }
    }
}
