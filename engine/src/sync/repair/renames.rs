//! Takes chosen renames through the project, apart from all other drift, so that each flow can be held to its meaning.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use thalweg_connectors::datastore::Object;
use thalweg_dsl::{Code, Diagnostic, Editor, Span, Text, fold, same_name};

use super::Draft;
use super::flow::{Mending, Outcome};
use crate::datastore::Catalog;
use crate::sync::entry::Entry;
use crate::sync::outline::{Outline, Place};
use crate::sync::survey::Store;
use crate::{Project, Result, SourceColumn};

/// An object, a query or a source of files, of which something was renamed.
#[derive(Debug, Clone)]
pub struct Subject {
    /// Under its old name.
    pub place: Place,
    pub group: String,
    /// A source of files has none.
    pub catalog: Option<Catalog>,
    /// Whether the catalog has it.
    pub is_filed: bool,
    /// As the flows were written for it.
    pub before: Object,
    pub live: Object,
    /// Old and new names.
    pub columns: Vec<(String, String)>,
    /// For a query: what replaces ranges of its text.
    pub edits: BTreeMap<(usize, usize), String>,
}

impl Subject {
    /// What the catalog lacks, or has taken in already, is worked out from the live object.
    pub fn new(store: &Store, known: Option<Object>, live: Object) -> Self {
        let (is_filed, before) = (known.is_some(), known.unwrap_or_else(|| live.clone()));
        Self {
            catalog: Some(store.catalog.clone()),
            is_filed,
            ..Self::of_files(&store.entry(&before.name), before, live)
        }
    }

    pub fn of_files(entry: &Entry, before: Object, live: Object) -> Self {
        let (place, group, (columns, edits)) = (entry.place.clone(), entry.group.clone(), Default::default());
        Self { place, group, catalog: None, is_filed: false, before, live, columns, edits }
    }

    pub fn formerly(mut self, store: &Store, name: &str) -> Self {
        let schema = self.live.name.split_once('.').filter(|_| !name.contains('.')).map(|(schema, _)| schema);
        self.before.name = schema.map_or(name.to_owned(), |schema| format!("{schema}.{name}"));
        self.before.aliases = name.rsplit('.').take(1).map(str::to_owned).collect();
        Self { place: Place::object(&store.name, &self.before.name), ..self }
    }

    pub fn is_in(&self, datastore: &str) -> bool {
        self.catalog.is_some() && same_name(&self.group, datastore)
    }

    pub fn is_renamed(&self) -> bool {
        self.before.name != self.live.name
    }

    pub fn answers_to(&self, name: &str) -> bool {
        is_named(&self.before, name) || is_named(&self.live, name)
    }

    pub fn rename(&mut self, old: &str, new: &str, span: &Span) -> Result<()> {
        let unknown = |name: &str, object: &Object| {
            let message = format!("{}.{} has no column `{name}`", self.group, object.name);
            Diagnostic::error(Code::UnknownColumn, span, message)
                .suggest(name, object.columns.iter().map(|it| &*it.name))
        };
        let new = column(&self.live, new).ok_or_else(|| unknown(new, &self.live))?;
        let old = match (column(&self.before, old), column(&self.before, &new)) {
            (Some(old), _) => old,
            // Nothing keeps the old names of files that have no schema.
            (None, _) if self.catalog.is_none() && self.before.columns.len() == self.live.columns.len() => {
                old.to_owned()
            }
            (None, Some(taken_in)) => {
                self.before = renamed(&self.before, &[(taken_in, old.to_owned())]);
                old.to_owned()
            }
            (None, None) => return Err(unknown(old, &self.before).into()),
        };
        self.columns.retain(|(earlier, _)| *earlier != old);
        self.columns.extend((old != new).then_some((old, new)));
        Ok(())
    }

    pub fn check_names(&self) -> Result<()> {
        let after = if self.catalog.is_some() { self.after().columns } else { Vec::new() };
        let is_repeated = |name: &str| {
            after.iter().filter(|it| it.name == name).count() > 1
                || self.columns.iter().filter(|it| it.1 == name).count() > 1
        };
        let Some((old, new)) = self.columns.iter().find(|(_, new)| is_repeated(new)) else { return Ok(()) };
        let span = Text::detached("--rename", &format!("{}.{}.{old}={new}", self.group, self.before.name)).span;
        let twice = Diagnostic::error(Code::RepeatedName, &span, format!("two columns would be named `{new}`"));
        Err(twice.help("say what became of the other one too").into())
    }

    /// With the renames, and no other change to its columns.
    fn after(&self) -> Object {
        let Object { columns, key, .. } = renamed(&self.before, &self.columns);
        Object { columns, key, ..self.live.clone() }
    }
}

pub fn is_named(object: &Object, name: &str) -> bool {
    std::iter::once(&object.name).chain(&object.aliases).any(|own| same_name(own, name))
}

/// An exact spelling wins over one in another letter case.
fn column(object: &Object, name: &str) -> Option<String> {
    let alike = || object.columns.iter().map(|column| &column.name).filter(|own| same_name(own, name));
    alike().find(|own| *own == name).or_else(|| alike().next()).cloned()
}

pub fn renamed(object: &Object, pairs: &[(String, String)]) -> Object {
    let (mut object, mut partitions) = (object.clone(), object.partition_by());
    for name in object.columns.iter_mut().map(|column| &mut column.name).chain(&mut object.key).chain(&mut partitions) {
        if let Some((_, new)) = pairs.iter().find(|(old, _)| old == name) {
            name.clone_from(new);
        }
    }
    object.set_partition_by(&partitions);
    object
}

impl Draft<'_> {
    pub(super) fn rename(&mut self, subjects: &[Subject]) -> Result<()> {
        if subjects.is_empty() {
            return Ok(());
        }
        self.rename_in_scripts(subjects)?;
        let (objects, files): (Vec<&Subject>, Vec<&Subject>) = subjects.iter().partition(|it| it.catalog.is_some());
        let original = self.project.clone();
        objects.iter().try_for_each(|subject| self.put(subject.catalog.as_ref(), &subject.before))?;

        // Headers first, since a flow cannot be followed past a nested one whose files no longer fit.
        self.rename_in_flows(None, &files)?;
        let before = self.project.clone();
        let old = objects.iter().filter_map(|it| Some((it.catalog.as_ref()?.path(&it.before.name), None)));
        self.file(old.collect::<Vec<_>>());
        objects.iter().try_for_each(|subject| self.put(subject.catalog.as_ref(), &subject.after()))?;
        self.rename_in_flows(Some(&before), &objects)?;

        // The catalog gains no object that it did not have.
        let borrowed =
            objects.iter().filter(|it| !it.is_filed).filter_map(|it| Some(it.catalog.as_ref()?.path(&it.live.name)));
        self.file(borrowed.map(|path| (path.clone(), original.files.text(&path, u64::MAX).ok())).collect::<Vec<_>>());
        if self.edited.is_empty() && self.mistakes.is_empty() {
            self.notes.push("the renames call for no change to a flow".to_owned());
        }
        Ok(())
    }

    /// Where a source's `rename` keeps an old name that an added column has too, the added one gets another.
    pub(super) fn make_room(&mut self, subjects: &[Subject]) -> Result<()> {
        for subject in subjects.iter().filter(|it| it.is_filed) {
            let mut after = subject.after();
            let mut added = subject.live.columns.clone();
            added.retain(|column| {
                subject.columns.iter().any(|(old, _)| *old == column.name)
                    && after.columns.iter().all(|own| own.name != column.name)
            });
            if added.is_empty() {
                continue;
            }
            for outline in Outline::of_all(&self.project, &self.survey.options) {
                let Some(mut editor) = Editor::new(&self.project.read(Path::new(&outline.flow.file))?) else {
                    continue;
                };
                let told = self.notes.len();
                for (step, source) in outline.sources().filter(|(step, _)| step.places.first() == Some(&subject.place))
                {
                    let mut entries: Vec<(String, String)> = Vec::new();
                    for name in added.iter().map(|column| &column.name) {
                        if source.renames().iter().any(|(_, kept)| same_name(kept, name)) {
                            entries.push((name.clone(), format!("new_{name}")));
                            self.notes.push(format!("{} reads the added `{name}` as `new_{name}`", outline.flow.file));
                        }
                    }
                    editor.add_entries(&step.span, "rename", &entries);
                }
                if self.notes.len() > told {
                    self.edit(&outline.flow.file, editor.finish());
                }
            }
            after.columns.extend(added);
            self.put(subject.catalog.as_ref(), &after)?;
        }
        Ok(())
    }

    /// Without `before`, the subjects are sources of files.
    fn rename_in_flows(&mut self, before: Option<&Project>, subjects: &[&Subject]) -> Result<()> {
        if subjects.is_empty() {
            return Ok(());
        }
        let mut by_place: HashMap<Place, &Subject> = subjects.iter().map(|it| (it.place.clone(), *it)).collect();
        let mut outcomes: HashMap<&Path, Outcome> = HashMap::new();
        for known in innermost_first(&self.survey.outlines) {
            let of_files = known.steps.iter().filter_map(|step| Some((step, *by_place.get(step.places.first()?)?)));
            let headers = of_files.filter(|_| before.is_none()).flat_map(|(step, subject)| {
                let column = |old: &String| SourceColumn { source: step.name.value.clone(), column: old.clone() };
                subject.columns.iter().map(move |(old, new)| (column(old), new.clone()))
            });
            let headers: Vec<_> = headers.collect();
            if before.is_none() && headers.is_empty() {
                continue;
            }
            let flow = known.flow_in(before.unwrap_or(&self.project), self.project.read(known.flow.file.as_ref())?);
            let outline = Outline::of(flow, &self.survey.options, headers);
            match Mending::new(&outline, &by_place).repair(&self.project, &self.survey.options) {
                Ok(None) => {}
                Ok(Some((text, outcome))) => {
                    if text != self.project.read(known.flow.file.as_ref())?.text {
                        self.edit(&known.flow.file, text);
                    }
                    outcomes.insert(&known.identity, outcome);
                }
                Err(mistakes) => self.mistakes.extend(mistakes.0),
            }
            // A flow that reads this one sees the names of its target's columns.
            if let Some(subject) = outline.target().and_then(|target| by_place.get(target.places.first()?)) {
                by_place.insert(Place::Flow(known.identity.clone()), *subject);
            }
        }
        self.rename_in_tests(&outcomes)
    }
}

/// Each flow after those that it reads.
fn innermost_first(outlines: &[Outline]) -> Vec<&Outline> {
    let by_identity: HashMap<&Path, &Outline> = outlines.iter().map(|it| (&*it.identity, it)).collect();
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut open: Vec<(&Outline, bool)> = outlines.iter().rev().map(|outline| (outline, false)).collect();
    while let Some((outline, is_ready)) = open.pop() {
        if is_ready {
            order.push(outline);
        } else if seen.insert(&outline.identity) {
            open.push((outline, true));
            open.extend(outline.nested().filter_map(|(_, inner)| Some((*by_identity.get(inner)?, false))));
        }
    }
    order
}

/// Whether each word of a name is among these.
pub fn is_among(name: &str, words: &HashSet<String>) -> bool {
    let mut own = name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    own.all(|word| words.contains(&fold(word)))
}
