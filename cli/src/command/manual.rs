//! `thalweg completions` and `thalweg man`, which both follow from the arguments' own help.

use std::path::PathBuf;

use clap::CommandFactory;

use crate::Call;
use crate::error::{Error, Result};
use crate::terminal;

#[derive(Debug, clap::Args)]
pub struct Completions {
    /// The shell that the script is for
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn execute(self) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Call::command(), "thalweg", &mut script);
        terminal::data(String::from_utf8_lossy(&script).trim_end())
    }
}

#[derive(Debug, clap::Args)]
pub struct Man {
    /// Write a page for each command into this folder, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Man {
    pub fn execute(self) -> Result {
        if let Some(folder) = self.folder {
            let written =
                std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(Call::command(), &folder));
            return written.map_err(|cause| Error::Pages { folder, cause });
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Call::command().disable_help_subcommand(true))
            .render(&mut page)
            .map_err(Error::Output)?;
        terminal::data(String::from_utf8_lossy(&page).trim_end())
    }
}
