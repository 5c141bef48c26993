//! Runs `tests/cases/*.cases` against the built command.
//!
//! A case starts at a line `=== its name`. Then comes a bash script in the words of `tests/words.sh`, and then the files
//! that it finds in its folder, each below a line `-- its/path --`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use libtest_mimic::{Failed, Trial};

/// Ends a case that hangs, together with what it started.
const TIME_LIMIT: &str = "300s";
const SHOWN_LINES: usize = 80;

pub fn trials() -> io::Result<Vec<Trial>> {
    let entries = fs::read_dir(repository().join("tests/cases"))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cases"));
    files.sort();

    let mut trials = Vec::new();
    for file in files {
        let topic = file.file_stem().unwrap_or_default().to_string_lossy();
        let (_, cases) = sections(&fs::read_to_string(&file)?, "=== ", "");
        if cases.is_empty() {
            return Err(io::Error::other(format!("{} holds no case", file.display())));
        }
        trials
            .extend(cases.into_iter().map(|(name, body)| Trial::test(format!("{topic}: {name}"), move || run(&body))));
    }
    Ok(trials)
}

/// Where cargo runs the tests now, which need not be where it built them.
pub fn repository() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into()).into()
}

/// The text before the first heading, and each heading with the text below it.
fn sections(text: &str, opening: &str, closing: &str) -> (String, Vec<(String, String)>) {
    let mut start = String::new();
    let mut sections: Vec<(String, String)> = Vec::new();
    for line in text.split_inclusive('\n') {
        match line.trim_end_matches('\n').strip_prefix(opening).and_then(|rest| rest.strip_suffix(closing)) {
            Some(heading) => sections.push((heading.to_owned(), String::new())),
            None => sections.last_mut().map_or(&mut start, |(_, body)| body).push_str(line),
        }
    }
    (start, sections)
}

fn run(case: &str) -> Result<(), Failed> {
    let (script, files) = sections(case, "-- ", " --");
    let scratch = tempfile::tempdir()?;
    let (folder, log) = (scratch.path().join("case"), scratch.path().join("log"));
    fs::create_dir(&folder)?;
    for (name, content) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&folder))?;
        fs::write(path, format!("{}\n", content.trim_end_matches('\n')))?;
    }

    // A file, not a pipe: a process that the case leaves behind must not keep the test waiting.
    let output = File::create(&log)?;
    let status = Command::new("timeout")
        .args([TIME_LIMIT, "bash", "-c", &format!(". \"$REPOSITORY/tests/words.sh\"\n{script}")])
        .current_dir(&folder)
        .env("THALWEG", env::var_os("THALWEG").unwrap_or_else(|| env!("CARGO_BIN_EXE_thalweg").into()))
        .env("REPOSITORY", repository())
        .env("NO_COLOR", "1")
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output)
        .status()?;
    if status.success() { Ok(()) } else { Err(format!("{}\n{status}", end_of(&log)?).into()) }
}

fn end_of(log: &Path) -> io::Result<String> {
    let bytes = fs::read(log)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().collect();
    Ok(lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"))
}
