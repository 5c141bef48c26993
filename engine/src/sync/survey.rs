//! Asks the datastores for their objects, and sets them beside the catalog's and the flows.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use thalweg_connectors::Scope;
use thalweg_connectors::datastore::{Datastore, Object, ObjectKind, Pattern};
use thalweg_dsl::{Code, Diagnostic, Text, same_name};

use super::entry::Entry;
use super::outline::{Outline, Place, options_for};
use super::scripts::{Statement, declaring_tasks};
use super::{SyncScope, headers};
use crate::datastore::{Catalog, describe_query};
use crate::{Error, Flow, Options, Project, Result};

/// A datastore is described whole unless it has this many objects for each one that is asked for.
const SPARSE: usize = 10;

#[derive(Debug)]
pub struct Survey {
    pub project: Project,
    pub options: Options,
    pub scope: SyncScope,
    pub stores: Vec<Store>,
    /// Also those that the scope leaves out by their status.
    pub entries: Vec<Entry>,
    /// Of the flows, with the catalog as it is.
    pub outlines: Vec<Outline>,
    pub statements: Vec<Statement>,
    pub failures: Vec<Error>,
    /// Knows the datastores' secrets for as long as they are asked.
    _secrets: Scope,
}

#[derive(Debug, Clone)]
pub struct Store {
    pub name: String,
    pub live: Result<Arc<dyn Datastore>>,
    pub catalog: Catalog,
}

impl Survey {
    /// `only` is a datastore, with the flow that sees its declaration.
    pub fn take(project: &Project, options: &Options, scope: &SyncScope, only: Option<(&str, &Flow)>) -> Result<Self> {
        let (_secrets, outlines) = (Scope::default(), Outline::of_all(project, options));
        let alone = Flow { project: project.clone(), diagnostics: project.diagnostics.clone(), ..Flow::default() };
        let own = outlines.iter().flat_map(|outline| {
            let declared = outline.flow.syntax.iter().flat_map(|syntax| &syntax.datastores.0);
            // Those of the task that calls it are among its project's.
            declared.chain(&outline.flow.project.settings.datastores.0).map(|(name, _)| (name.as_str(), &outline.flow))
        });
        let shared = project.settings.datastores.0.iter().map(|(name, _)| (name.as_str(), &alone));
        let tasks = if only.is_none() { declaring_tasks(project, options) } else { Vec::new() };
        let of_tasks = tasks
            .iter()
            .flat_map(|flow| flow.project.settings.datastores.0.iter().map(move |(name, _)| (name.as_str(), flow)));
        let mut stores: Vec<Store> = Vec::new();
        for (name, flow) in only.map_or_else(|| shared.chain(own).chain(of_tasks).collect(), |only| vec![only]) {
            if !stores.iter().any(|store| same_name(&store.name, name)) {
                let live = flow.open_datastore(&options_for(flow, options), name).map(|(_, store, _)| store);
                stores.push(Store { name: name.to_owned(), live, catalog: Catalog::new(project, name) });
            }
        }

        let names: Vec<String> = stores.iter().map(|store| store.name.clone()).collect();
        let used: HashSet<&Place> = outlines.iter().flat_map(Outline::places).collect();
        let (mut entries, mut failures) = (Vec::new(), Vec::new());
        for store in &stores {
            let patterns = scope.patterns_for(&store.name, &names);
            entries.extend(store.entries(&patterns, scope.wants_new(), &used, options.lanes(), &mut failures)?);
        }
        for outline in outlines.iter().filter(|_| only.is_none()) {
            entries.extend(headers::entries(outline, &scope.patterns_for(outline.flow.name(), &names)));
        }
        let is_named = |word: &&String| names.iter().any(|name| same_name(name, word));
        let first = scope.patterns.iter().find(|word| !is_named(word));
        if let Some(pattern) = first.filter(|_| failures.is_empty() && !entries.iter().any(|entry| entry.matches)) {
            let message = format!("no datastore, and no object of the catalog, matches `{pattern}`");
            let none = Diagnostic::error(Code::UnknownObject, &Text::detached("PATTERN", pattern).span, message);
            return Err(none.help("`--all` looks at new objects too").into());
        }
        let (project, options, scope) = (project.clone(), options.clone(), scope.clone());
        Ok(Self {
            statements: Statement::all_in(&project),
            project,
            options,
            scope,
            stores,
            entries,
            outlines,
            failures,
            _secrets,
        })
    }

    pub fn chosen(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.matches && self.scope.takes(entry.status))
    }

    pub fn store(&self, name: &str) -> Option<&Store> {
        self.stores.iter().find(|store| same_name(&store.name, name))
    }
}

impl Store {
    fn entries(
        &self,
        patterns: &[Pattern],
        wants_new: bool,
        used: &HashSet<&Place>,
        threads: usize,
        failures: &mut Vec<Error>,
    ) -> Result<Vec<Entry>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let matches = |name: &str| patterns.iter().any(|pattern| pattern.matches(name));
        let mut entries = BTreeMap::new();
        for (file, known) in self.catalog.entries(threads)? {
            let entry = match known {
                Ok(known) => Entry { known: Some(known.clone()), ..self.entry(&known.name) },
                Err(error) => {
                    let name = file.file_stem().unwrap_or_default().display().to_string();
                    Entry { error: Some(error.to_string()), ..self.entry(&name) }
                }
            };
            entries.insert(entry.name.clone(), Entry { matches: matches(&entry.name), file: Some(file), ..entry });
        }
        let filed: HashSet<String> = entries.keys().cloned().collect();
        if let Err(error) = self.describe(&mut entries, patterns, wants_new) {
            if !entries.values().any(|entry| entry.matches) {
                entries.insert(String::new(), Entry { matches: true, file: None, ..self.entry("*") });
            }
            entries.values_mut().for_each(|entry| entry.error = Some(words(&error)));
            failures.push(error);
            entries.retain(|_, entry| entry.matches);
            return Ok(entries.into_values().map(Entry::judged).collect());
        }
        // A new object is kept as one that another may have become, and its fault counts only if it is asked for.
        entries.retain(|name, entry| match filed.contains(name) {
            true => entry.matches,
            false => entry.live.is_some() || wants_new && entry.matches,
        });
        let judged = entries.into_values().map(|mut entry| {
            // A query belongs to its text, so one that no flow has any more is of no concern.
            if entry.is_query() && !used.contains(&entry.place) {
                entry.error = None;
            }
            entry.judged()
        });
        Ok(judged.collect())
    }

    pub fn entry(&self, name: &str) -> Entry {
        Entry { file: Some(self.catalog.path(name)), ..Entry::new(&self.name, name, Place::object(&self.name, name)) }
    }

    /// What a name, or the catalog's object of that name, stands for now.
    pub fn now(&self, name: &str, known: Option<&Object>) -> Result<Option<Object>> {
        let store = self.live.clone()?;
        Ok(match known {
            Some(Object { kind: ObjectKind::Query, definition: Some(sql), .. }) => Some(describe_query(&*store, sql)?),
            _ => store.describe(known.map_or(name, |known| &known.name))?,
        })
    }

    /// Fails only if the datastore cannot be asked at all.
    fn describe(&self, entries: &mut BTreeMap<String, Entry>, patterns: &[Pattern], wants_new: bool) -> Result<()> {
        let asked = entries.values().filter(|entry| entry.matches).count();
        if asked == 0 && !wants_new {
            return Ok(());
        }
        let store = self.live.clone()?;
        let take_in = |entries: &mut BTreeMap<String, Entry>, pattern: &Pattern| {
            for (name, live) in store.describe_all(pattern)? {
                let matches = patterns.iter().any(|pattern| pattern.matches(&name));
                entries
                    .entry(name)
                    .or_insert_with_key(|name| Entry { matches, ..self.entry(name) })
                    .hear(live.map(Some).map_err(Error::from));
            }
            Result::<()>::Ok(())
        };
        let is_whole = store.list(&Pattern::all())?.len() <= SPARSE * asked;
        if is_whole {
            take_in(entries, &Pattern::all())?;
        } else if wants_new {
            patterns.iter().try_for_each(|pattern| take_in(entries, pattern))?;
        }
        let is_unheard = |entry: &Entry| entry.matches && entry.live.is_none() && entry.error.is_none();
        for entry in entries.values_mut().filter(|entry| is_unheard(entry)) {
            entry.hear(self.now(&entry.name, entry.known.as_ref()));
        }
        // An object that is gone may be there under another name.
        if !is_whole && entries.values().any(is_unheard) {
            take_in(entries, &Pattern::all())?;
        }
        Ok(())
    }
}

/// Without the quoted lines of a diagnostic.
fn words(error: &Error) -> String {
    match error {
        Error::Mistakes(mistakes) => Vec::from_iter(mistakes.iter().map(|mistake| &*mistake.message)).join("; "),
        other => other.to_string(),
    }
}
