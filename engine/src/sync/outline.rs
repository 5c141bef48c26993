//! What a flow reads and writes, and what each of its names is bound to. Mistakes leave gaps, and hide nothing else.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use thalweg_connectors::datastore::Object;
use thalweg_connectors::file::parallel;
use thalweg_dsl::flow::{self as syntax, Source};
use thalweg_dsl::{Diagnostic, Document, Name, Severity, Span, fold, same_name};

use crate::bind::{Binder, with_deep_stack};
use crate::compile::{Compiler, Learned, Purpose};
use crate::deploy::inventory::Inventory;
use crate::plan::{Field, Slot};
use crate::slot::trace::{Note, Seen, Trace};
use crate::{ComponentKind, Error, Flow, Options, Project, SourceColumn};

/// Something that has columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    /// By its datastore and its name in the catalog.
    Object(String, String),
    /// By its location.
    File(PathBuf),
    /// The rows that a flow would load.
    Flow(PathBuf),
    /// The files of one source of a flow.
    Source(PathBuf, String),
}

impl Place {
    pub fn object(datastore: &str, name: &str) -> Self {
        Self::Object(fold(datastore), name.to_owned())
    }
}

#[derive(Debug)]
pub struct Outline {
    pub flow: Flow,
    pub identity: PathBuf,
    /// Its sources, its steps and its target.
    pub steps: Vec<Step>,
    /// The names in the target's `scope`, which are those of the target's columns.
    pub scope: Vec<Note>,
    pub mistakes: Vec<Diagnostic>,
    pub failure: Option<Error>,
}

#[derive(Debug)]
pub struct Step {
    pub name: Name,
    pub notes: Vec<Note>,
    /// What it reads, calls or loads.
    pub places: Vec<Place>,
    /// Where it names that.
    pub span: Span,
    /// Of its files, with the variables filled in.
    pub location: Option<String>,
    pub is_target: bool,
}

impl Outline {
    pub fn of_all(project: &Project, options: &Options) -> Vec<Self> {
        let called = LazyLock::new(|| project.as_called());
        let outline = |flow| {
            let alone = Self::of(flow, options, Vec::new());
            match (!alone.is_sound()).then(|| called.get(&alone.identity)).flatten().cloned() {
                Some(Flow { project, caller, .. }) => {
                    Self::of(Flow { project, caller, ..alone.flow }, options, Vec::new())
                }
                None => alone,
            }
        };
        let of_file = |file: &PathBuf| with_deep_stack(|| project.flow(file).ok().map(outline));
        parallel::each(&flow_files(project), options.lanes(), of_file).into_iter().flatten().collect()
    }

    /// The same flow with this text in another state of its project, and with what its task gives it.
    pub fn flow_in(&self, project: &Project, document: Arc<Document>) -> Flow {
        let project = Project { settings: self.flow.project.settings.clone(), ..project.clone() };
        Flow { caller: self.flow.caller.clone(), ..Flow::new(document, project) }
    }

    /// `headers` are as in a [`Trace`].
    pub fn of(flow: Flow, options: &Options, headers: Vec<(SourceColumn, String)>) -> Self {
        let (options, learned) = (options_for(&flow, options), Learned::default());
        let identity = flow.project.identity(Path::new(&flow.file));
        let trace = Arc::new(Trace::with_headers(headers));
        let mut compiler = Compiler::new(&flow, &options, &learned, Purpose::Check);
        compiler.trace = Some(trace.clone());
        let (mut steps, mut scope) = (Vec::new(), Vec::new());
        if let Some(syntax) = &flow.syntax {
            with_deep_stack(|| {
                compiler.assemble(syntax);
                steps = steps_of(&compiler, syntax, &identity, trace.take());
                scope = bind_scope(&mut compiler, syntax, &steps).unwrap_or_default();
            });
        }
        let Compiler { diagnostics: mut mistakes, failure, .. } = compiler;
        mistakes.retain(|diagnostic| diagnostic.severity == Severity::Error);
        Self { flow, identity, steps, scope, mistakes, failure }
    }

    pub fn is_sound(&self) -> bool {
        self.mistakes.is_empty() && self.failure.is_none()
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.steps.iter().flat_map(|step| &step.places)
    }

    pub fn target(&self) -> Option<&Step> {
        self.steps.last().filter(|step| step.is_target)
    }

    /// Each source that is free of mistakes in its form.
    pub fn sources(&self) -> impl Iterator<Item = (&Step, &Source)> {
        let sources = self.flow.syntax.iter().flat_map(|syntax| &syntax.sources);
        self.steps.iter().zip(sources).filter_map(|(step, (_, source))| Some((step, source.as_ref()?)))
    }

    /// The flows that it reads.
    pub fn nested(&self) -> impl Iterator<Item = (&Step, &Path)> {
        self.steps.iter().filter(|step| !step.is_target).filter_map(|step| match step.places.first()? {
            Place::Flow(file) => Some((step, &**file)),
            _ => None,
        })
    }
}

impl Step {
    /// With its datastore's name.
    pub fn object(&self) -> Option<(&str, &Object)> {
        self.notes.iter().find_map(|note| match note {
            Note::Uses { datastore, object, .. } => Some((&**datastore, &**object)),
            _ => None,
        })
    }

    pub fn gives(&self) -> &[Seen] {
        let columns =
            self.notes.iter().rev().find_map(|note| if let Note::Gives(all) = note { Some(all) } else { None });
        columns.map_or(&[], Vec::as_slice)
    }
}

/// The project's own flows, and then those that its files name elsewhere, such as in a linked or a hidden folder.
fn flow_files(project: &Project) -> Vec<PathBuf> {
    let mut files = project.files_of_kind("flow");
    let mut seen: HashSet<PathBuf> = files.iter().map(|file| project.identity(file)).collect();
    let all = Inventory::of(project, None).map(|inventory| inventory.files).unwrap_or_default();
    let flows = all.values().filter(|file| file.kind == ComponentKind::Flow);
    let paths = flows.map(|file| PathBuf::from(&file.document.name));
    files.extend(paths.filter(|path| seen.insert(project.identity(path))));
    files
}

/// Without the variables that are meant for other flows.
pub fn options_for(flow: &Flow, options: &Options) -> Options {
    let mut options = options.clone();
    let declared = || flow.syntax.iter().flat_map(|syntax| &syntax.variables);
    options.variables.retain(|(name, _)| declared().any(|(own, _)| same_name(own, name)));
    options
}

/// Whether the column's name is what stands there, rather than a star or a clause that implies it.
pub fn is_written(column: &Seen, span: &Span) -> bool {
    let bare = |text: &str| text.replace(['"', '\'', '\\'], "");
    same_name(&bare(span.text()), &bare(&column.name))
}

fn steps_of(compiler: &Compiler, flow: &syntax::Flow, identity: &Path, notes: Vec<Note>) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for note in notes {
        match (note, steps.last_mut()) {
            (Note::Step(name), _) => {
                let span = name.span.clone();
                steps.push(Step {
                    name,
                    notes: Vec::new(),
                    places: Vec::new(),
                    span,
                    location: None,
                    is_target: false,
                });
            }
            (note, Some(step)) => {
                if let Note::Uses { datastore, object, span } = &note {
                    (step.places, step.span) = (vec![Place::object(datastore, &object.name)], span.clone());
                }
                step.notes.push(note);
            }
            (_, None) => {}
        }
    }
    let project = &compiler.flow.project;
    let locate = |step: &mut Step, path: &thalweg_dsl::Text, place: fn(PathBuf) -> Place| {
        (step.location, step.span) = (compiler.location(path).ok().flatten(), path.span.clone());
        step.places.extend(step.location.iter().map(|path| place(project.identity(&project.root.join(path)))));
    };
    for (step, (_, source)) in steps.iter_mut().zip(&flow.sources) {
        match source {
            Some(Source::Flow(nested)) => locate(step, &nested.flow, Place::Flow),
            Some(Source::File(files)) => {
                step.places.push(Place::Source(identity.to_owned(), step.name.value.clone()));
                locate(step, &files.file, Place::File);
            }
            _ => {}
        }
    }
    if let Some((step, target)) = steps.last_mut().zip(flow.target.as_ref()) {
        target.file.iter().for_each(|file| locate(step, file, Place::File));
        step.places.push(Place::Flow(identity.to_owned()));
        step.is_target = true;
    }
    steps
}

fn bind_scope(compiler: &mut Compiler, flow: &syntax::Flow, steps: &[Step]) -> Option<Vec<Note>> {
    let (scope, target, trace) = (flow.target.as_ref()?.scope.as_ref()?, steps.last()?, compiler.trace.clone()?);
    let slots = target.object()?.1.columns.iter().map(|column| Slot::derived(&column.name, column.ty.clone(), []));
    let fields: Vec<Field> = slots.map(|slot| Field::new(slot.traced(&target.name, Some(&trace)))).collect();
    // Any mistake in it was reported with the target.
    let _ = Binder::new(compiler, &fields).row_wise(scope);
    Some(trace.take())
}
