//! `thalweg settle`

use crate::arguments::Folder;
use crate::error::Result;
use crate::terminal::{self, GOOD};

#[derive(Debug, clap::Args)]
pub struct Settle {
    /// The call of `sql` or the commit, as the task's error names it
    call: String,
    /// What the database or the file shows
    #[arg(ignore_case = true)]
    outcome: Outcome,
    #[command(flatten)]
    folder: Folder,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Outcome {
    /// It took effect, so the task passes it by
    Done,
    /// It did not, so the task runs it again
    Again,
}

impl Settle {
    pub fn execute(self) -> Result {
        self.folder.project()?.settle_sql(&self.call, self.outcome == Outcome::Done)?;
        terminal::tell(format!("{GOOD}Settled{GOOD:#}: the task can go on"));
        Ok(())
    }
}
