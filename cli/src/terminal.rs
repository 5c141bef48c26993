//! Writing to standard output and standard error.
//!
//! Styles are escape sequences in the text, dropped where colour is not wanted. So users' text passes through
//! [`printable`] before it is mixed with them.

use std::fmt::Display;
use std::io::{self, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;
use thalweg_engine::{Diagnostic, printable};

use crate::error::{Error, Result};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::BrightRed.on_default().bold();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();

/// Prints styled lines on standard output.
pub fn show(text: impl Display) -> Result {
    delivered(writeln!(anstream::stdout(), "{text}"))
}

/// Prints on standard output exactly as given, with a line break.
pub fn data(text: &str) -> Result {
    delivered(writeln!(io::stdout(), "{text}"))
}

pub fn json(value: &impl Serialize) -> Result {
    let text = serde_json::to_string_pretty(value).map_err(|error| Error::Output(error.into()))?;
    // JSON must escape only ASCII's first 32 control characters, but a terminal obeys the others too.
    let escaped =
        |c: char| if c.is_control() && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    data(&text.chars().map(escaped).collect::<String>())
}

/// A reader that has seen enough, such as `head`, is no failure.
fn delivered(written: io::Result<()>) -> Result {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::Output(error)),
        _ => Ok(()),
    }
}

/// Prints styled lines on standard error.
pub fn tell(text: impl Display) {
    // If standard error fails, there is nowhere to say so.
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Asks on standard error, and leaves the line open for the answer.
pub fn prompt(question: &str) {
    let _ = write!(anstream::stderr(), "{question}");
}

pub fn diagnostic(diagnostic: &Diagnostic) {
    tell(format!("{}\n", diagnostic.render(true)));
}

pub fn error(message: &str) {
    labelled(BAD, "error", message);
}

pub fn note(message: &str) {
    labelled(NOTE, "note", message);
}

fn labelled(style: Style, label: &str, message: &str) {
    let lines: Vec<_> = message.split('\n').map(printable).collect();
    tell(format!("{style}{label}{style:#}: {}", lines.join("\n  ")));
}

/// A unified diff, on standard output.
pub fn diff(diff: &str) -> Result {
    let styled = |line: &str| {
        let style = match line.bytes().next() {
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(line))
    };
    show(diff.lines().map(styled).collect::<String>())
}

/// As one argument of a command that the user can paste.
pub fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "/._-=".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// `1,234,567`
pub fn number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 row`, `1,000 rows`
pub fn count(things: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(things), if things == 1 { "" } else { "s" })
}
