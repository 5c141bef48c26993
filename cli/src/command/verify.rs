//! `thalweg verify`

use std::path::PathBuf;

use thalweg_engine::{Flow, KeyList, KeyedRow, Verification, VerifySettings};

use super::preview::cell;
use crate::arguments::{Resources, Variables};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::runtime;
use crate::table::{Column, table};
use crate::terminal::{self, count};

/// The characters of a value that a line shows.
const LONGEST_VALUE: usize = 40;

#[derive(Debug, clap::Args)]
pub struct Verify {
    /// The flow's file
    file: PathBuf,

    /// The target's columns by which rows are matched [default: the mode's key, or the table's]
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    key: Vec<String>,

    /// The target's columns that may differ, such as a time of loading
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<String>,

    /// The most keys to list of each kind
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: usize,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    variables: Variables,

    #[command(flatten)]
    resources: Resources,
}

impl Verify {
    pub fn execute(self) -> Result {
        let flow = Flow::open(&self.file)?;
        let mut options = self.resources.limit(self.variables.options());
        let settings = VerifySettings { key: self.key, ignore: self.ignore, examples: self.rows };
        let progress = Progress::of(&mut options);
        let found = runtime::block_on(&options, flow.verify(&options, &settings))?;
        progress.clear();
        let found = found?;

        let Verification { target, missing, extra, different, .. } = &found;
        let lists = [("missing", missing), ("extra", extra), ("different", different)];
        if self.json {
            terminal::json(&found)?;
        } else if lists.iter().any(|(_, list)| !list.rows.is_empty()) {
            terminal::show(listing(&lists))?;
        }
        found.notes.iter().for_each(|note| terminal::note(note));
        if found.rows_rejected > 0 {
            terminal::note(&format!("a full load would reject {}, left out here", count(found.rows_rejected, "row")));
        }
        if found.equal {
            terminal::tell(format!("{target} equals a full load: {}", count(found.rows_equal, "row")));
            return Ok(());
        }
        let counts = lists.map(|(kind, list)| format!("{} {kind}", count(list.count, "key"))).join(", ");
        Err(Error::TargetDiffers {
            target: target.clone(),
            counts: format!("{counts}, {} equal", count(found.rows_equal, "key")),
        })
    }
}

/// A line for each key, and one more for each further column that differs.
fn listing(lists: &[(&str, &KeyList)]) -> String {
    let mut lines: Vec<[String; 5]> = Vec::new();
    for (kind, list) in lists {
        for KeyedRow { key, columns, .. } in &list.rows {
            let key: Vec<String> =
                key.iter().map(|(name, value)| format!("{name} = {}", cell(value.as_deref(), usize::MAX))).collect();
            let line =
                |[column, source, target]: [String; 3]| [(*kind).to_owned(), key.join(", "), column, source, target];
            let shown = |value: &Option<String>| cell(value.as_deref(), LONGEST_VALUE);
            lines.extend(
                columns.iter().map(|(name, value)| line([name.clone(), shown(&value.source), shown(&value.target)])),
            );
            lines.extend(columns.is_empty().then(|| line(Default::default())));
        }
        let more = list.count - list.rows.len() as u64;
        lines.extend(
            (more > 0).then(|| [kind, &*format!("and {}", count(more, "other")), "", "", ""].map(str::to_owned)),
        );
    }
    let names = ["Found", "Key", "Column", "Source", "Target"].into_iter().enumerate();
    table(names.map(|(at, name)| Column::new(name, lines.iter().map(|line| &line[at]))))
}
