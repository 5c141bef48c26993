//! The files of the next version, from the components that were named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use thalweg_connectors::datastore::Pattern;
use thalweg_dsl::{Code, Diagnostic, Text, fold};

use super::definition::{ComponentKind, Definition};
use super::inventory::Inventory;
use super::pair::Pair;
use crate::project::Texts;
use crate::{Project, Result};

type Keys = BTreeSet<PathBuf>;

/// The files that words mean. A word is a file, a folder, a name, or a pattern for files or names.
pub fn named(words: &[String], versions: &[&Inventory]) -> Result<Keys> {
    let files = || versions.iter().flat_map(|version| &version.files);
    let mut chosen = Keys::new();
    for word in words {
        let mistake =
            |message| Diagnostic::error(Code::UnknownComponent, &Text::detached("COMPONENT", word).span, message);
        let matching = |is_meant: &dyn Fn(&PathBuf, &Definition) -> bool| -> Keys {
            files().filter(|(key, file)| is_meant(key, file)).map(|(key, _)| key.clone()).collect()
        };
        let (path, pattern) = (Path::new(word), Pattern::new(word));
        let spellings: Vec<PathBuf> = versions
            .first()
            .into_iter()
            .map(|version| &version.project)
            .flat_map(|project| [project.files.key(path), project.files.key(&project.root.join(path))])
            .collect();
        let is_pattern = word.contains(['*', '?']);
        // A name may also be that of a folder, which a slash tells apart.
        let mut found = spellings
            .iter()
            .map(|spelled| matching(&|key, _| key == spelled))
            .find(|keys| !keys.is_empty())
            .unwrap_or_default();
        if found.is_empty() {
            found = matching(&|key, file| {
                let by_name = if is_pattern { pattern.matches(&file.name()) } else { fold(&file.name()) == fold(word) };
                by_name || is_pattern && pattern.matches(&key.to_string_lossy())
            });
            let present: Vec<String> = found
                .iter()
                .filter(|key| versions[0].files.contains_key(*key))
                .map(|key| key.display().to_string())
                .collect();
            if !is_pattern && present.len() > 1 {
                let twice = mistake(format!("several components are named `{word}`"));
                return Err(twice.help(format!("name the file: {}", present.join(", "))).into());
            }
        }
        if found.is_empty() && !word.is_empty() {
            found = spellings
                .iter()
                .map(|folder| matching(&|key, _| key.starts_with(folder)))
                .find(|keys| !keys.is_empty())
                .unwrap_or_default();
        }
        if found.is_empty() {
            let names: BTreeSet<String> = files().map(|(_, file)| file.name()).collect();
            return Err(mistake(format!("there is no component `{word}`"))
                .suggest(word, names.iter().map(String::as_str))
                .into());
        }
        chosen.extend(found);
    }
    Ok(chosen)
}

/// The deployed version with these files as they are now, and with what they need.
pub fn promoted(pair: &Pair, chosen: &Keys) -> Result<Texts> {
    let chosen: Keys = chosen.iter().map(|key| pair.successor(key).to_owned()).collect();
    let mut taken = pair.new.reach(chosen.iter().cloned());
    // A file that is only missing leaves its user dangling, even if the deployed version has it.
    taken.extend(
        taken
            .iter()
            .flat_map(|key| pair.new.objects(key))
            .filter(|key| pair.new.files.contains_key(key))
            .collect::<Vec<_>>(),
    );
    if needs_settings(pair, &taken) {
        taken.insert(Project::FILE.into());
    }
    let mut texts = pair.old.texts();
    for key in &taken {
        texts.remove(key);
        texts.extend(pair.new.text(key).map(|text| (key.clone(), text.into())));
    }
    // What was renamed or deleted stays, unless it was named, for as long as something that is not promoted uses it.
    let (asked, spare): (Keys, Keys) = pair
        .moves
        .iter()
        .filter(|(_, to)| taken.contains(*to))
        .map(|(from, _)| from.clone())
        .partition(|from| chosen.contains(pair.successor(from)) || pair.old.files[from].outline().is_scheduled);
    texts.retain(|key, _| !asked.contains(key));
    let formerly_used = pair.old.reach(taken.iter().map(|key| pair.origin(key).to_owned())).into_iter();
    let deleted = formerly_used.filter(|key| !pair.new.files.contains_key(pair.successor(key)));
    without_unused(&pair.new.project, texts, spare.into_iter().chain(deleted).collect())
}

/// The deployed version without these files, and without what only they use.
pub fn withdrawn(deployed: &Inventory, chosen: &Keys) -> Result<Texts> {
    if chosen.contains(Path::new(Project::FILE)) {
        let span = Text::detached("COMPONENT", Project::FILE).span;
        let refusal = Diagnostic::error(Code::BadValue, &span, "the project's settings cannot be withdrawn");
        return Err(refusal.help("name tasks or flows").into());
    }
    let mut texts = deployed.texts();
    texts.retain(|key, _| !chosen.contains(key));
    without_unused(&deployed.project, texts, deployed.reach(chosen.iter().cloned()))
}

fn without_unused(project: &Project, mut texts: Texts, spare: Keys) -> Result<Texts> {
    if spare.is_empty() {
        return Ok(texts);
    }
    let version = Inventory::holding(project, texts.clone())?;
    let is_scheduled = |file: &Definition| file.kind == ComponentKind::Task && file.outline().is_scheduled;
    let kept = version.files.iter().filter(|(key, file)| !spare.contains(*key) || is_scheduled(file));
    let mut used = version.reach(kept.map(|(key, _)| key.clone()));
    if spare.iter().any(|key| key.starts_with("catalog")) {
        used.extend(used.iter().flat_map(|key| version.objects(key)).collect::<Vec<_>>());
    }
    texts.retain(|key, _| used.contains(key));
    Ok(texts)
}

/// Whether the files mention a datastore or a format that the project's file has changed.
fn needs_settings(pair: &Pair, taken: &Keys) -> bool {
    let (Some(old), Some(new)) = pair.sides(Path::new(Project::FILE)) else { return true };
    let parts = |file: &Definition| -> BTreeSet<_> {
        file.outline().parts.iter().map(|part| (part.name.clone(), part.label.clone(), part.content.clone())).collect()
    };
    let (old, new) = (parts(old), parts(new));
    let changed: Vec<String> =
        old.symmetric_difference(&new).filter_map(|(name, ..)| name.as_deref()).map(fold).collect();
    let users =
        taken.iter().filter_map(|key| pair.new.files.get(key)).filter(|file| file.kind != ComponentKind::Object);
    users.flat_map(|file| &file.outline().parts).map(|part| fold(&part.content)).any(|content| {
        changed.iter().any(|name| ['"', '\''].iter().any(|quote| content.contains(&format!("{quote}{name}{quote}"))))
    })
}
