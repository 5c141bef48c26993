//! `thalweg preview`

use std::io;
use std::path::PathBuf;

use thalweg_engine::Flow;

use crate::arguments::{Resources, Variables};
use crate::error::Result;
use crate::progress::Progress;
use crate::runtime;
use crate::table::{Column, folded_table};
use crate::terminal::{self, DIM, count};

/// The characters of a value that a terminal shows.
const LONGEST_VALUE: usize = 60;

#[derive(Debug, clap::Args)]
pub struct Preview {
    /// The flow's file
    file: PathBuf,

    /// The source or step whose rows to show [default: the target]
    #[arg(long, value_name = "NAME")]
    step: Option<String>,

    /// The most rows to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: usize,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    resources: Resources,
}

impl Preview {
    pub fn execute(self) -> Result {
        let flow = Flow::open(&self.file)?;
        let flow = flow.project().callers_variables(&flow);
        let mut options = self.resources.limit(self.variables.options());
        let progress = Progress::of(&mut options);
        let preview = runtime::block_on(&options, flow.preview(&options, self.step.as_deref(), self.rows))?;
        progress.clear();
        let preview = preview?;

        let width = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0));
        let longest = if width.is_some() { LONGEST_VALUE } else { usize::MAX };
        let rows = preview.cells();
        let columns = preview.columns.iter().enumerate().map(|(index, column)| {
            let cells = rows.iter().map(|row| cell(row.get(index).and_then(Option::as_deref), longest));
            let shown = Column::new(&column.name, cells).subtitle(&column.ty.to_string());
            if column.ty.is_number() { shown.right() } else { shown }
        });
        terminal::show(folded_table(&columns.collect::<Vec<_>>(), width.unwrap_or(usize::MAX)))?;

        let first = if rows.len() == self.rows { "the first " } else { "" };
        terminal::tell(format!("{DIM}({first}{}){DIM:#}", count(rows.len() as u64, "row")));
        preview.notes.iter().for_each(|note| terminal::note(note));
        if preview.rows_rejected > 0 {
            terminal::note(&format!("a run would reject {} of those read so far", count(preview.rows_rejected, "row")));
        }
        Ok(())
    }
}

/// Quotes tell text from NULL, and show blanks at its ends.
pub fn cell(value: Option<&str>, longest: usize) -> String {
    let Some(text) = value else { return "NULL".to_owned() };
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None if text.is_empty() || text == "NULL" || text.trim() != text => format!("\"{text}\""),
        None => text.to_owned(),
    }
}
