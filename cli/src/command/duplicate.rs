//! `thalweg duplicate`

use std::path::PathBuf;

use thalweg_engine::{duplicate, printable};

use crate::error::Result;
use crate::terminal::{self, GOOD};

#[derive(Debug, clap::Args)]
pub struct Duplicate {
    /// The flow's or the task's file
    file: PathBuf,
    /// The name of the copy, and of its file
    name: String,
}

impl Duplicate {
    pub fn execute(self) -> Result {
        let copy = duplicate(&self.file, &self.name)?;
        terminal::tell(format!("{GOOD}Wrote{GOOD:#} {}", printable(&copy.display().to_string())));
        terminal::tell("It loads the same target as the original until you change that.".to_owned());
        Ok(())
    }
}
