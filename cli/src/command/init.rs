//! `thalweg init`

use std::path::PathBuf;

use thalweg_engine::printable;

use crate::error::Result;
use crate::terminal::{self, BOLD, GOOD};

#[derive(Debug, clap::Args)]
pub struct Init {
    /// The project's folder, which is made if it is missing
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Init {
    pub fn execute(self) -> Result {
        let started = thalweg_engine::init(&self.folder)?;
        let shown = |path: &PathBuf| printable(&path.strip_prefix(".").unwrap_or(path).to_string_lossy()).into_owned();
        for file in &started.files {
            terminal::tell(format!("{GOOD}Created{GOOD:#} {}", shown(file)));
        }
        terminal::tell(format!("\nTry it: {BOLD}thalweg run {}{BOLD:#}", shell_word(&shown(&started.flow))));
        Ok(())
    }
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
