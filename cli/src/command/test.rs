//! `thalweg test`

use std::path::{Path, PathBuf};

use thalweg_engine::{CaseFault, Difference, Options, Project, Verdict, printable};

use crate::error::{Error, Result};
use crate::runtime;
use crate::table::{Column, table};
use crate::terminal::{self, BAD, GOOD, count};

#[derive(Debug, clap::Args)]
pub struct Test {
    /// The test files [default: all in this project]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Test {
    pub fn execute(self) -> Result {
        let files =
            if self.files.is_empty() { Project::find(Path::new(""))?.files_of_kind("test") } else { self.files };
        if files.is_empty() {
            return Err(Error::NoTests);
        }
        let tests = files.iter().map(thalweg_engine::Test::open).collect::<Result<Vec<_>, _>>()?;
        let (options, mut passed, mut failed) = (Options::default(), 0, 0);
        let all = async {
            for test in &tests {
                for case in test.run(&options).await? {
                    let name = printable(&case.name);
                    if case.faults.is_empty() {
                        passed += 1;
                        terminal::tell(format!("{GOOD}ok{GOOD:#}      {name}"));
                    } else {
                        failed += 1;
                        terminal::tell(format!("{BAD}FAILED{BAD:#}  {name} ({})", printable(&case.place)));
                        case.faults.into_iter().for_each(show);
                    }
                }
            }
            Ok::<_, thalweg_engine::Error>(())
        };
        runtime::block_on(&options, all)??;
        if failed > 0 {
            return Err(Error::TestsFailed { failed, passed });
        }
        terminal::tell(format!("{GOOD}Passed{GOOD:#} {}", count(passed, "case")));
        Ok(())
    }
}

fn show(fault: CaseFault) {
    match fault {
        CaseFault::Rows(difference) => {
            terminal::tell(format!(
                "The rows of {} differ (- expected, + found):\n{}\n",
                printable(&difference.of),
                rows(&difference)
            ));
        }
        CaseFault::Failed { error, expected } => {
            if let Some(words) = expected {
                terminal::tell(format!("Expected an error with `{}`, but it was:", printable(&words)));
            }
            Error::from(error).show();
        }
        CaseFault::Succeeded { expected } => {
            terminal::tell(format!("Expected an error with `{}`, but there was none.", printable(&expected)))
        }
    }
}

fn rows(difference: &Difference) -> String {
    let signs = difference.rows.iter().map(|(verdict, _)| match verdict {
        Verdict::Same => "",
        Verdict::Missing => "-",
        Verdict::Surplus => "+",
    });
    let cells = |(index, name): (usize, &String)| {
        let cell = |(_, row): &(Verdict, Vec<Option<String>>)| match row[index].as_deref() {
            None => "NULL".to_owned(),
            Some(text) if text.is_empty() || text == "NULL" || text.trim() != text => format!("\"{text}\""),
            Some(text) => text.to_owned(),
        };
        Column::new(name, difference.rows.iter().map(cell))
    };
    table([Column::new("", signs)].into_iter().chain(difference.columns.iter().enumerate().map(cells)))
}
