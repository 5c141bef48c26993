//! The account of a run that succeeded: what became of every row.

use thalweg_engine::{Report, SourceReport, StepReport, printable};

use crate::table::{Column, table};
use crate::terminal::{self, GOOD, count, number};

pub fn show(report: &Report) {
    terminal::tell(format!("{}\n", steps(report)));
    for note in &report.notes {
        terminal::note(note);
    }
    if let Some(file) = &report.rejects {
        terminal::note(&format!("the rejected rows are in {file}"));
    }
    let (rows, target) = (count(report.rows_loaded, "row"), printable(&report.target));
    terminal::tell(format!("{GOOD}Loaded{GOOD:#} {rows} into {target} in {}", duration(report.seconds)));
    terminal::tell(balance(report));
    if let Some(changes) = &report.changes {
        let [inserted, updated, deleted, unchanged] =
            [changes.rows_inserted, changes.rows_updated, changes.rows_deleted, changes.rows_unchanged].map(number);
        terminal::tell(format!("{inserted} inserted, {updated} updated, {deleted} deleted, {unchanged} unchanged"));
    }
}

fn steps(report: &Report) -> String {
    let (sources, steps) = (&report.sources, &report.steps);
    let counts = |name, of_source: fn(&SourceReport) -> u64, of_step: fn(&StepReport) -> u64, zero: &str| {
        let counts = sources.values().map(of_source).chain(steps.iter().map(of_step));
        Column::new(name, counts.map(|rows| if rows == 0 { zero.to_owned() } else { number(rows) })).right()
    };
    table([
        Column::new("step", sources.keys().chain(steps.iter().map(|step| &step.name))),
        Column::new("kind", sources.keys().map(|_| "source").chain(steps.iter().map(|step| step.kind))),
        counts("empty", |source| source.rows_empty, |_| 0, ""),
        counts("pruned", |source| source.rows_pruned, |_| 0, ""),
        counts("rows in", |source| source.rows_copied, |step| step.rows_in, "0"),
        counts("filtered", |_| 0, |step| step.rows_filtered, ""),
        counts("rejected", |source| source.rows_rejected, |step| step.rows_rejected, ""),
        counts("rows out", |source| source.rows_calculated, |step| step.rows_out, "0"),
    ])
}

/// `10 read = 7 loaded + 2 filtered + 1 rejected`
fn balance(report: &Report) -> String {
    let term = |rows: u64, fate: &str| if rows == 0 { String::new() } else { format!(" + {} {fate}", number(rows)) };
    format!(
        "{} read{} = {} loaded{}{}{}",
        number(report.rows_read),
        term(report.rows_added, "added"),
        number(report.rows_loaded),
        term(report.rows_filtered, "filtered"),
        term(report.rows_merged, "merged"),
        term(report.rows_rejected, "rejected"),
    )
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", (seconds * 1000.0).ceil()),
        ..60.0 => format!("{seconds:.1} s"),
        ..3600.0 => format!("{} min {} s", seconds as u64 / 60, seconds as u64 % 60),
        _ => format!("{} h {} min", seconds as u64 / 3600, seconds as u64 / 60 % 60),
    }
}
