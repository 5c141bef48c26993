//! Pairs files that are gone with new ones that took their place.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use thalweg_dsl::same_name;

use super::definition::{ComponentKind, Definition};

/// For each old path, the new one.
pub type Moves = HashMap<PathBuf, PathBuf>;

type Files = BTreeMap<PathBuf, Definition>;

/// A pair has the same name or most parts in common, and neither has another partner that is as good.
pub fn moves(old: &Files, new: &Files) -> Moves {
    let mut moves = Moves::new();
    // Tasks come last, since they are compared with the new paths of their flows.
    for kind in [ComponentKind::Object, ComponentKind::Flow, ComponentKind::Test, ComponentKind::Task] {
        let only_in = |own: &Files, other: &Files, moves: &Moves| -> Vec<(PathBuf, Traits)> {
            let files = own.iter().filter(|(key, file)| file.kind == kind && !other.contains_key(*key));
            files.map(|(key, file)| (key.clone(), Traits::of(key, &file.repointed(moves)))).collect()
        };
        let gone = only_in(old, new, &moves);
        let come = if gone.is_empty() { Vec::new() } else { only_in(new, old, &Moves::new()) };
        for (at, (from, before)) in gone.iter().enumerate() {
            let Some(partner) = best(come.iter().map(|(_, after)| before.likeness(after))) else { continue };
            let (to, after) = &come[partner];
            if best(gone.iter().map(|(_, before)| before.likeness(after))) == Some(at) {
                moves.insert(from.clone(), to.clone());
            }
        }
    }
    moves
}

struct Traits {
    name: String,
    parts: HashSet<blake3::Hash>,
    /// What must be the same under another name: the files that a task runs, or an object's datastore.
    essence: BTreeSet<PathBuf>,
}

impl Traits {
    fn of(key: &Path, file: &Definition) -> Self {
        let outline = file.outline();
        let essence = match file.kind {
            ComponentKind::Task => outline.uses.iter().map(|used| used.file.value.clone().into()).collect(),
            ComponentKind::Object => key.parent().map(Path::to_owned).into_iter().collect(),
            _ => BTreeSet::new(),
        };
        let parts = outline.parts.iter().filter(|part| !["name", "aliases", "kind"].contains(&part.label.as_str()));
        Self { name: file.name(), parts: parts.map(|part| blake3::hash(part.content.as_bytes())).collect(), essence }
    }

    /// Whether the names agree, and the percentage of parts that do.
    fn likeness(&self, other: &Self) -> Option<(bool, usize)> {
        let all = self.parts.len().max(other.parts.len()).max(1);
        let shared = 100 * self.parts.intersection(&other.parts).count() / all;
        let has_name = same_name(&self.name, &other.name);
        (has_name || shared > 50 && self.essence == other.essence).then_some((has_name, shared))
    }
}

/// The position of the one highest score.
fn best<T: Ord>(scores: impl Iterator<Item = Option<T>>) -> Option<usize> {
    let scores: Vec<Option<T>> = scores.collect();
    let highest = scores.iter().flatten().max()?;
    let mut winners = (0..scores.len()).filter(|at| scores[*at].as_ref() == Some(highest));
    winners.next().filter(|_| winners.next().is_none())
}
