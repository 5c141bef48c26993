//! `thalweg eval`

use std::io::{self, IsTerminal};

use thalweg_engine::printable;

use crate::error::Result;
use crate::terminal;

#[derive(Debug, clap::Args)]
pub struct Eval {
    /// An expression without columns, such as "round(2 / 3, 4)"
    #[arg(allow_hyphen_values = true)]
    expression: String,
}

impl Eval {
    pub fn execute(self) -> Result {
        let value = thalweg_engine::eval(&self.expression)?;
        let value = value.as_deref().unwrap_or("NULL");
        terminal::data(&if io::stdout().is_terminal() { printable(value) } else { value.into() })
    }
}
