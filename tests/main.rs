//! All integration tests. A module adds its own by returning them as trials.
//!
//! `cargo test --test main -- WORD` runs those whose name holds `WORD`.

mod case;
mod functions;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> std::io::Result<ExitCode> {
    let mut trials = case::trials()?;
    trials.extend(functions::trials());
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
