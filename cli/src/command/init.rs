//! `thalweg init`

use std::path::PathBuf;

use thalweg_engine::printable;

use crate::error::Result;
use crate::terminal::{self, BOLD, GOOD, shell_word};

#[derive(Debug, clap::Args)]
pub struct Init {
    /// The project's folder, which is made if it is missing
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,

    /// Start from a template: its folder, or `sales`, a model of SAP's VBAK, VBAP, KNA1 and MARA
    #[arg(long, value_name = "TEMPLATE", num_args = 0..=1, default_missing_value = "sales")]
    template: Option<PathBuf>,
}

impl Init {
    pub fn execute(self) -> Result {
        let started = thalweg_engine::init(&self.folder, self.template.as_deref())?;
        let shown = |path: &PathBuf| printable(&path.strip_prefix(".").unwrap_or(path).to_string_lossy()).into_owned();
        for file in &started.files {
            terminal::tell(format!("{GOOD}Created{GOOD:#} {}", shown(file)));
        }
        started.notes.iter().for_each(|note| terminal::note(note));
        if let Some(first) = &started.first {
            terminal::tell(format!("\nTry it: {BOLD}thalweg run {}{BOLD:#}", shell_word(&shown(first))));
        }
        Ok(())
    }
}
