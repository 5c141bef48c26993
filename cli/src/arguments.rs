//! Arguments that several commands take.

use std::num::NonZero;
use std::path::PathBuf;

use thalweg_engine::history::RunStatus;
use thalweg_engine::{Cluster, Options, Project};

const MAX_THREADS: usize = 1024;

#[derive(Debug, clap::Args)]
pub struct Variables {
    /// Give a variable a value; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    values: Vec<(String, String)>,

    /// Use the datastore settings of this configuration
    #[arg(long, value_name = "NAME")]
    configuration: Option<String>,
}

impl Variables {
    pub fn options(self) -> Options {
        let Self { values: variables, configuration } = self;
        Options { variables, configuration, save_imports: true, is_command: true, ..Options::default() }
    }
}

#[derive(Debug, clap::Args)]
pub struct Resources {
    /// How many threads to work on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<NonZero<usize>>,

    /// The memory that joins, sorts and groups may hold, such as 512MiB or 4GB
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<usize>,
}

impl Resources {
    pub fn limit(self, options: Options) -> Options {
        Options { threads: self.threads, memory: self.memory, ..options }
    }
}

#[derive(Debug, clap::Args)]
pub struct OnCluster {
    /// Have the executors of the scheduler at this address do what they can of each flow
    #[arg(long, value_name = "URL")]
    cluster: Option<Cluster>,
}

impl OnCluster {
    pub fn spread(self, options: Options) -> Options {
        Options { cluster: self.cluster, ..options }
    }
}

#[derive(Debug, clap::Args)]
pub struct Folder {
    /// The project's folder, or one inside it [default: the current one]
    #[arg(long = "project", value_name = "DIR", global = true)]
    folder: Option<PathBuf>,
}

impl Folder {
    pub fn project(&self) -> thalweg_engine::Result<Project> {
        Project::find(&self.folder.clone().unwrap_or_default())
    }
}

pub fn run_status(word: &str) -> Result<RunStatus, String> {
    let known = RunStatus::from_word(&word.to_ascii_lowercase().replace("canceled", "cancelled"));
    let words = || RunStatus::OF_RUNS.map(RunStatus::word).join(", ");
    known.filter(|status| RunStatus::OF_RUNS.contains(status)).ok_or_else(|| format!("a status is one of {}", words()))
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn threads(text: &str) -> Result<NonZero<usize>, String> {
    let threads = text.parse().ok().filter(|threads: &NonZero<usize>| threads.get() <= MAX_THREADS);
    threads.ok_or_else(|| format!("give a number from 1 to {MAX_THREADS}"))
}

/// `KB` is 1,000 bytes; `K` and `KiB` are 1,024.
fn size(text: &str) -> Result<usize, &'static str> {
    const HELP: &str = "give a size with its unit, such as 512MiB or 4GB";
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).ok_or(HELP)?);
    let (prefix, rest) = unit.split_at(1);
    let power = "bkmgt".find(prefix).ok_or(HELP)?;
    let base: f64 = match rest {
        "" => 1024.0,
        "ib" if power > 0 => 1024.0,
        "b" if power > 0 => 1000.0,
        _ => return Err(HELP),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| HELP)? * base.powi(power as i32);
    if bytes >= 1.0 { Ok(bytes as usize) } else { Err(HELP) }
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn a_size_needs_a_known_unit() {
        let sizes = ["512MiB", "512m", "4GB", "1.5 GiB", "100B"].map(size);
        assert_eq!(sizes, [Ok(512 << 20), Ok(512 << 20), Ok(4_000_000_000), Ok(3 << 29), Ok(100)]);
        for refused in ["", "512", "MB", "0MB", "-1G", "1e9", "1 parsec", "1bb", "1ä"] {
            assert!(size(refused).is_err(), "{refused}");
        }
    }
}
