//! What keeps a version from being deployed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use thalweg_dsl::{Code, Diagnostic, Severity, Span, fold};

use super::definition::{ComponentKind, Definition};
use super::inventory::{Inventory, varies};
use crate::datastore::read_object;
use crate::{Error, Flow, Options, Project, Result, Task};

/// By the path from the root of the file that has to be mended.
#[derive(Debug, Default)]
pub struct Faults {
    mistakes: BTreeMap<PathBuf, Vec<Diagnostic>>,
    /// What has no spot in a file, such as a datastore that does not answer.
    failures: BTreeMap<PathBuf, Error>,
}

impl Faults {
    /// Checks these roots, and with them all that they use.
    fn in_roots<'a>(version: &Inventory, roots: impl IntoIterator<Item = &'a PathBuf>, options: &Options) -> Self {
        let mut faults = Self::default();
        faults.extend(version, Path::new(Project::FILE), version.project.diagnostics.iter().cloned());
        for (root, file) in roots.into_iter().filter_map(|root| version.files.get_key_value(root)) {
            let (document, project) = (file.document.clone(), version.project.clone());
            let outcome = match file.kind {
                ComponentKind::Task => Task::new(document, project).check(options),
                _ => Flow::new(document, project).check(options),
            };
            match outcome {
                Ok(_) => {}
                Err(Error::Mistakes(diagnostics)) => faults.extend(version, root, diagnostics),
                Err(failure) => _ = faults.failures.insert(root.clone(), failure),
            }
        }
        faults
    }

    /// Checks all of a version or, given the paths that changed in it, all that they bear on.
    pub fn of(version: &Inventory, changed: Option<&BTreeSet<&PathBuf>>, options: &Options) -> Self {
        let is_changed = |key: &PathBuf| changed.is_none_or(|changed| changed.contains(key));
        let has_new_objects = changed.is_some_and(|changed| changed.iter().any(|key| key.starts_with("catalog")));
        let is_touched =
            |key: &PathBuf| is_changed(key) || has_new_objects && version.objects(key).iter().any(is_changed);
        let mut roots = version.roots();
        if !is_changed(&Project::FILE.into()) {
            roots.retain(|root| version.reach([(*root).clone()]).iter().any(is_touched));
        }
        let mut faults = Self::in_roots(version, roots, options);
        let mut tasks = HashMap::new();
        for (key, file) in &version.files {
            faults.note_dangling(version, key, &is_changed);
            let twin = (file.kind == ComponentKind::Task).then(|| tasks.insert(fold(&file.name()), key)).flatten();
            faults.extend(version, key, twin.map(|twin| twin_of(file, twin)));
            if file.kind != ComponentKind::Object {
                faults.extend(version, key, file.outline().secrets.iter().map(written_secret));
            }
        }
        faults
    }

    /// Reads those of the files that are the catalog's, since no flow may use them yet.
    pub fn note_damage<'a>(&mut self, version: &Inventory, keys: impl Iterator<Item = &'a PathBuf>) {
        for key in keys.filter(|key| version.files.get(*key).is_some_and(|file| file.kind == ComponentKind::Object)) {
            let damage = read_object(&version.project.files, &version.project.root.join(key)).err();
            self.failures.extend(damage.map(|damage| (key.clone(), damage)));
        }
    }

    /// Takes the place of what the check says of a file that it cannot read. The check follows no path that varies.
    fn note_dangling(&mut self, version: &Inventory, user: &Path, is_changed: &dyn Fn(&PathBuf) -> bool) {
        for link in version.links(user).into_iter().filter(|link| !version.files.contains_key(&link.key)) {
            let (span, path) = (&link.at.file.span, &link.at.file.value);
            let error = |message| Diagnostic::error(Code::Dangling, span, message);
            let dangling = if varies(link.at) {
                error(format!("no flow to deploy matches `{path}`"))
                    .help("keep the flows that it can mean in the project")
            } else if version.project.files.is_closed() && is_changed(&link.key) {
                let user = user.display();
                error(format!("`{path}` would be gone, and this still uses it"))
                    .help(format!("deploy a version of {user} without it in the same call, or withdraw that too"))
            } else if is_changed(&user.to_owned()) {
                error(format!("there is no file `{path}`")).help("paths start at the project's root")
            } else {
                continue;
            };
            self.mistakes.entry(user.to_owned()).or_default().retain(|told| told.span.range != span.range);
            self.extend(version, user, [dangling]);
        }
    }

    fn extend(&mut self, version: &Inventory, checked: &Path, diagnostics: impl IntoIterator<Item = Diagnostic>) {
        for diagnostic in diagnostics.into_iter().filter(|diagnostic| diagnostic.severity == Severity::Error) {
            let key = version.project.files.key(Path::new(&diagnostic.span.document.name));
            let known =
                self.mistakes.entry(if version.files.contains_key(&key) { key } else { checked.into() }).or_default();
            known.extend((!known.contains(&diagnostic)).then_some(diagnostic));
        }
    }

    pub fn files(&self) -> BTreeSet<PathBuf> {
        self.mistakes.keys().chain(self.failures.keys()).cloned().collect()
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.mistakes.values().flatten().cloned().collect()
    }

    /// One line for each fault of a file.
    pub fn lines(&self, key: &Path) -> Vec<String> {
        let mistakes = self.mistakes.get(key).into_iter().flatten().map(Diagnostic::brief);
        mistakes.chain(self.failures.get(key).map(Error::to_string)).collect()
    }

    /// Fails for the faults outside the `excused` files.
    pub fn verdict(mut self, excused: &BTreeSet<PathBuf>) -> Result<()> {
        self.mistakes.retain(|key, _| !excused.contains(key));
        if !self.mistakes.is_empty() {
            return Err(Error::Mistakes(self.diagnostics()));
        }
        self.failures.into_iter().find(|(key, _)| !excused.contains(key)).map_or(Ok(()), |(_, failure)| Err(failure))
    }
}

fn written_secret(span: &Span) -> Diagnostic {
    Diagnostic::error(Code::WrittenSecret, span, "every deployment would keep a copy of this secret").help(
        "put it in the environment, and write `${env:NAME}` here, or for a default, where its variable is used; \
         any header may hold a key",
    )
}

fn twin_of(task: &Definition, twin: &Path) -> Diagnostic {
    let message = format!("the task in {} is also named `{}`", twin.display(), task.name());
    Diagnostic::error(Code::RepeatedName, &Span { document: task.document.clone(), range: 0..0 }, message)
        .help("a task's windows are kept under its name, so rename one")
}
