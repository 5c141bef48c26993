//! Takes a version of a template into a project. Taking the first is an upgrade from nothing.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use thalweg_dsl::outline::Outline;
use thalweg_dsl::template::Version;
use thalweg_dsl::{Document, same_name};

use super::TemplateOutcome::{Added, Conflict, Kept, Merged, Removed, Updated};
use super::lock::{Lock, Taken};
use super::merge::{Keep, merge, same_lines};
use super::plan::Draft;
use super::{Package, TemplatePlan, refusal};
use crate::deploy::faults::Faults;
use crate::deploy::inventory::Inventory;
use crate::deploy::renames::{Moves, moves};
use crate::project::tidy;
use crate::{Options, Project, Result};

impl Project {
    /// `source` is a template's folder, a folder of its versions, or the name of one that is built in.
    pub fn plan_template(&self, source: &Path, keep: Option<Keep>) -> Result<TemplatePlan> {
        let (lock, package) = (Lock::read(self)?, Package::open(source)?);
        if let Some(taken) = lock.taken.iter().find(|taken| same_name(&taken.name, &package.manifest.name)) {
            let message = format!("the project has version {} of `{}`", taken.version, taken.name);
            return Err(refusal("TEMPLATE", &source.to_string_lossy(), message)
                .help("use `thalweg template upgrade`")
                .into());
        }
        take(self, lock, &package, keep, None)
    }

    /// `source` may also be the name of a template that the project has, and be left out if it has only one.
    pub fn plan_upgrade(&self, source: Option<&Path>, keep: Option<Keep>, options: &Options) -> Result<TemplatePlan> {
        let lock = Lock::read(self)?;
        let word = source.map(Path::to_string_lossy).unwrap_or_default();
        let refuse = |message: String| refusal("TEMPLATE", &word, message);
        let named = |name: &str| lock.taken.iter().find(|taken| same_name(&taken.name, name));
        let package = match (source, named(&word), &lock.taken[..]) {
            (_, Some(taken), _) | (None, _, [taken]) => match &taken.folder {
                Some(folder) => Package::open(&self.root.join(".").join(folder))?,
                None => Package::built_in(&taken.name)?,
            },
            (Some(source), ..) => Package::open(source)?,
            (None, _, []) => Err(refuse("the project has no template".into()).help("use `thalweg template add`"))?,
            (None, _, all) => {
                Err(refuse("name the template".into()).suggest("", all.iter().map(|taken| taken.name.as_str())))?
            }
        };
        let (name, version) = (&package.manifest.name.value, &package.manifest.version);
        let taken = named(name)
            .ok_or_else(|| refuse(format!("the project has not taken `{name}`")).help("use `thalweg template add`"))?;
        let is_same = || {
            let mut texts = taken.objects.values().zip(package.objects.values());
            taken.objects.keys().eq(package.objects.keys())
                && texts.all(|(original, text)| same_lines(Some(original.text.as_str()), Some(text.as_str())))
        };
        match Version::parse(&taken.version).map(|own| version.compare(&own)) {
            Some(Ordering::Less) => {
                Err(refuse(format!("this is version {version}, and the project has {}", taken.version)))?
            }
            Some(Ordering::Equal) if !is_same() => {
                Err(refuse(format!("the template has changed, but is still version {version}"))
                    .help("raise `version` in its template.yaml"))?
            }
            _ => take(self, lock, &package, keep, Some(options)),
        }
    }
}

/// With options, the result is checked.
fn take(
    project: &Project,
    mut lock: Lock,
    package: &Package,
    keep: Option<Keep>,
    options: Option<&Options>,
) -> Result<TemplatePlan> {
    let working = Inventory::of(project, Some(&lock.originals(project)?))?;
    let mut new = package.taken(&project.root)?;
    let had = lock.taken.iter().position(|taken| same_name(&taken.name, &new.name));
    let old = had.map(|at| lock.taken.remove(at)).unwrap_or_default();
    let mut draft = Draft::new(&working, &new.name, had.map(|_| old.version.clone()), new.version.clone());

    let (before, after) = (old.inventory(project)?, new.inventory(project)?);
    let successors = successors(package, &before, &after);
    for (key, successor) in &successors {
        let (was, is) = (&old.objects[key], new.objects.entry(successor.clone()).or_default());
        (is.renamed, is.deleted) = (was.renamed.clone().filter(|file| file != successor), was.deleted);
    }
    // All three sides are compared with the paths that the project will have.
    let moved = |from: &dyn Fn(&Path) -> PathBuf| -> Moves {
        successors
            .iter()
            .map(|(key, successor)| (from(key), new.place(successor).to_owned()))
            .filter(|(from, to)| from != to)
            .collect()
    };
    let (in_original, in_mine, in_theirs) =
        (moved(&|key| key.into()), moved(&|key| old.place(key).into()), new.renames());
    let origins: BTreeMap<_, _> = successors.iter().map(|(key, successor)| (successor, key)).collect();
    for (key, theirs) in &after.files {
        let (origin, to) = (origins.get(key), new.place(key));
        let original = origin.and_then(|key| before.files.get(*key)).map(|file| file.repointed(&in_original));
        let from = origin.map_or(to, |key| old.place(key));
        let is_occupied = project.root.join(to).exists();
        if let Some((other, _)) = lock.owner(to) {
            draft.tell(to, Conflict, format!("the template `{}` has a file of this path", lock.taken[other].name));
        } else if is_occupied && (from != to || !working.files.contains_key(to)) {
            draft.tell(to, Conflict, "the template needs this path; move your file away");
        } else {
            let mine = working.files.get(from).map(|file| file.repointed(&in_mine));
            let sides = [original, mine, Some(theirs.repointed(&in_theirs))]
                .map(|file| file.map(|file| file.text().to_owned()));
            if is_occupied || sides[1].is_some() || !new.objects[key].deleted {
                draft.merge(from, to, sides, keep);
            }
        }
    }
    draft.repoint(&in_mine);
    let dropped = before.files.iter().filter(|(key, _)| !successors.contains_key(*key));
    let renames = old.renames();
    draft.drop_all(
        dropped.map(|(key, file)| (old.place(key).to_owned(), file.repointed(&renames).text().to_owned())).collect(),
    )?;

    if let Some(options) = options.filter(|_| draft.plan.conflicts() == 0 && keep != Some(Keep::Both)) {
        let next = Inventory::of(&draft.result(), Some(&working))?;
        let changed = next.differing(&working);
        let excused = Faults::of(&working, Some(&changed), options).files();
        draft.plan.error = Faults::of(&next, Some(&changed), options).verdict(&excused).err();
    }
    let samples = draft.samples(package, &old);
    new.samples.extend(old.samples);
    lock.taken.insert(had.unwrap_or(lock.taken.len()), new);
    draft.finish(&lock, samples)
}

/// For each object that the new version still has, its path there.
fn successors(package: &Package, before: &Inventory, after: &Inventory) -> BTreeMap<PathBuf, PathBuf> {
    let told =
        package.manifest.renamed.iter().map(|(from, to)| (tidy(Path::new(&from.value)), tidy(Path::new(&to.value))));
    let is_only_in =
        |own: &Inventory, other: &Inventory, key: &Path| own.files.contains_key(key) && !other.files.contains_key(key);
    let told = told.filter(|(from, to)| is_only_in(before, after, from) && is_only_in(after, before, to));
    let kept = before.files.keys().filter(|key| after.files.contains_key(*key)).map(|key| (key.clone(), key.clone()));
    let (mut successors, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for (from, to) in told.chain(moves(&before.files, &after.files)).chain(kept) {
        if !successors.contains_key(&from) && taken.insert(to.clone()) {
            successors.insert(from, to);
        }
    }
    successors
}

impl Draft<'_> {
    fn merge(&mut self, from: &Path, to: &Path, [original, mine, theirs]: [Option<String>; 3], keep: Option<Keep>) {
        let moved = if from == to { String::new() } else { format!("was {}", from.display()) };
        let same = |a: &Option<String>, b: &Option<String>| same_lines(a.as_deref(), b.as_deref());
        let text = match (mine, original) {
            (_, original) if same(&original, &theirs) && from == to => return,
            (None, None) => {
                self.tell(to, Added, "");
                theirs
            }
            (None, Some(_)) => {
                let repair = "you deleted or renamed it; first run `thalweg template accept` or `restore` on it";
                return self.tell(from, Conflict, repair);
            }
            (mine, original) if same(&mine, &original) || same(&mine, &theirs) => {
                self.tell(to, Updated, moved);
                let end = if mine.is_some_and(|mine| mine.contains("\r\n")) { "\r\n" } else { "\n" };
                theirs.map(|text| text.replace("\r\n", "\n").replace('\n', end))
            }
            (Some(mine), original) => {
                let (original, theirs) = (original.unwrap_or_default(), theirs.unwrap_or_default());
                let merged = merge(&original, &mine, &theirs, keep.unwrap_or(Keep::Both));
                match (merged.conflicts, keep) {
                    (0, _) => self.tell(to, Merged, moved),
                    (_, None) if original.is_empty() => self.tell(to, Conflict, "you have a file of your own here"),
                    (_, None) => self.tell(to, Conflict, "you and the template changed the same lines"),
                    (_, Some(Keep::Mine)) => self.tell(to, Merged, "with your lines where both changed"),
                    (_, Some(Keep::Template)) => self.tell(to, Merged, "with the template's lines where both changed"),
                    (_, Some(Keep::Both)) => self.tell(to, Merged, "with markers where both changed; edit it"),
                }
                Some(merged.text)
            }
        };
        self.texts.insert(from.to_owned(), None);
        self.texts.insert(to.to_owned(), text);
    }

    /// Removes what the template no longer has, given with its original text, unless the project changed or uses it.
    fn drop_all(&mut self, mut dropped: BTreeMap<PathBuf, String>) -> Result<()> {
        dropped.retain(|key, _| self.working.files.contains_key(key));
        if dropped.is_empty() {
            return Ok(());
        }
        let next = Inventory::of(&self.result(), None)?;
        let is_spare = |key: &Path| {
            dropped.get(key).is_some_and(|original| same_lines(self.working.text(key), Some(original.as_str())))
        };
        let mut used = next.reach(next.files.keys().filter(|key| !is_spare(key)).cloned());
        used.extend(used.iter().flat_map(|key| next.objects(key)).collect::<Vec<_>>());
        for key in dropped.keys() {
            if used.contains(key) {
                self.tell(key, Kept, "now Custom: the template dropped it, and you changed or use it");
            } else {
                self.plan.files.retain(|told| Path::new(&told.file) != key);
                self.tell(key, Removed, "");
                self.texts.insert(key.clone(), None);
            }
        }
        Ok(())
    }

    /// The other files that are offered for the first time, and overwrite nothing.
    fn samples(&mut self, package: &Package, old: &Taken) -> BTreeMap<PathBuf, String> {
        let project = &self.working.project;
        let is_free = |key: &PathBuf| !old.samples.contains(key) && project.root.join(key).symlink_metadata().is_err();
        let mut samples = package.samples.clone();
        samples.retain(|key, _| is_free(key));
        samples.keys().for_each(|key| self.tell(key, Added, "a sample, which no upgrade changes"));
        self.plan.notes.extend(package.notes());
        if let Some((own, offered)) =
            self.working.files.get(Path::new(Project::FILE)).zip(package.samples.get(Path::new(Project::FILE)))
        {
            let mut lacking = Outline::of(&Document::new(Project::FILE, offered)).parts;
            lacking.retain(|part| !own.outline().parts.iter().any(|own| same_name(&own.label, &part.label)));
            let note = |label| format!("the template's {0} has the {label}; add it to your {0}", Project::FILE);
            self.plan.notes.extend(lacking.into_iter().map(|part| note(part.label)));
        }
        samples
    }
}
