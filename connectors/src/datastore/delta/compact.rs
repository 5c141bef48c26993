//! Keeps a table quick to read after many small loads, by merging files and writing checkpoints.

use std::collections::HashSet;

use deltalake_core::kernel::{Snapshot, Version};

use super::commit::{Commit, Operation};
use super::load::Layout;
use super::log::{DataFile, Log};
use super::{features, read};
use crate::file::Additions;
use crate::format::old_rows;
use crate::{Request, Result, crash_point};

const SMALL_BYTES: i64 = 16 << 20;
const FEWEST_FILES: usize = 8;
/// Bounds what one load spends on a partition that others have splintered.
const MOST_BYTES: i64 = 128 << 20;
const CHECKPOINT_INTERVAL: Version = 10;

/// Follows the commit of `version`, which has `added` some files to so many `others`. The rows are loaded by then, so a
/// failure is only a note: it changes no row, and a later load tries again.
pub fn tidy(
    log: &Log,
    base: &Snapshot,
    layout: &Layout,
    version: Version,
    added: &HashSet<String>,
    others: usize,
) -> Vec<String> {
    let is_due = others + 1 >= FEWEST_FILES && !features::is_set(base, "delta.autoOptimize.autoCompact", "false");
    let compacted = if is_due { compact(log, base, layout, added) } else { Ok(None) };
    let newest = compacted.as_ref().ok().copied().flatten().unwrap_or(version);
    let interval = base.table_properties().checkpoint_interval.map_or(CHECKPOINT_INTERVAL, u64::from);
    let checkpointed = (newest / interval > (version - 1) / interval).then(|| log.write_checkpoint(newest));
    let failures = [
        compacted.err().map(|error| format!("small files were not merged: {error}")),
        checkpointed.and_then(Result::err).map(|error| format!("no checkpoint was written: {error}")),
    ];
    failures.into_iter().flatten().map(|failure| format!("the rows are loaded, but {failure}")).collect()
}

/// Merges only neighbours, so that the rows keep their order, and only in the partitions that have a new file.
fn compact(log: &Log, base: &Snapshot, layout: &Layout, added: &HashSet<String>) -> Result<Option<Version>> {
    let is_alike = |latest: &Snapshot| latest.metadata() == base.metadata() && latest.protocol() == base.protocol();
    let Some(latest) = log.latest()?.filter(is_alike) else { return Ok(None) };
    let files = log.files(&latest)?;
    let partitions = files.chunk_by(|one, next| one.partition == next.partition);
    let grown = partitions.filter(|files| files.iter().any(|file| added.contains(&*file.entry.path())));
    let stretches = grown.flat_map(|files| files.split(|file| !is_small(file)));

    let (base, operation) = (Some(&latest), Operation::Compact);
    let (mut commit, mut merged) =
        (Commit { log, base, operation, removed: Vec::new(), actions: Vec::new() }, Vec::new());
    for stretch in stretches {
        let sizes: Vec<i64> = stretch.iter().map(|file| file.entry.size()).collect();
        let Some(files) = worth_merging(&sizes).map(|range| &stretch[range]) else { continue };
        let mut additions = merge(log, layout, files)?;
        commit.add(&mut additions, &layout.partition_by, files[0].entry.modification_time())?;
        commit.removed.extend(files);
        merged.push(additions);
        crash_point("delta-merged");
    }
    commit.publish(&mut merged)
}

fn is_small(file: &DataFile) -> bool {
    (0..SMALL_BYTES).contains(&file.entry.size()) && file.entry.deletion_vector_descriptor().is_none()
}

/// A file that outweighs all those after it waits, so that each row is copied only a logarithmic number of times.
fn worth_merging(sizes: &[i64]) -> Option<std::ops::Range<usize>> {
    let mut after: i64 = sizes.iter().sum();
    let start = sizes.iter().position(|size| {
        after -= size;
        *size <= after
    })?;
    let mut bytes = 0;
    let fitting = sizes[start..].iter().take_while(|size| {
        bytes += **size;
        bytes <= MOST_BYTES
    });
    Some(start..start + fitting.count()).filter(|range| range.len() >= FEWEST_FILES)
}

fn merge(log: &Log, layout: &Layout, files: &[DataFile]) -> Result<Additions> {
    let additions = layout.filing.begin(&log.shelf)?;
    let mut encoder = additions.encoder()?;
    let request = Request { columns: (0..layout.columns.len()).collect(), hints: Vec::new() };
    for batch in old_rows(log.name(), read::units(log, files, &layout.columns, &request)?) {
        if let Some(refusal) = encoder.write(&batch?)?.pop() {
            return Err(log.failed(refusal.reason));
        }
    }
    encoder.finish()?()?;
    Ok(additions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_appends_leave_few_files_and_are_copied_few_times() {
        const LOADS: i64 = 10_000;
        let (mut sizes, mut copied) = (Vec::new(), 0);
        for _ in 0..LOADS {
            sizes.push(1);
            if let Some(range) = worth_merging(&sizes) {
                let merged: i64 = sizes[range.clone()].iter().sum();
                sizes.splice(range, [merged]);
                copied += merged;
            }
            assert!(sizes.len() < 24, "{sizes:?}");
        }
        assert_eq!(sizes.iter().sum::<i64>(), LOADS);
        assert!(copied < 14 * LOADS, "{copied}");
    }
}
