//! A flow or a workflow that uses a task's variables is checked through the tasks that call it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use thalweg_connectors::file::parallel;
use thalweg_dsl::flow::Source;
use thalweg_dsl::{Code, Diagnostic, Name, Severity, file_kind, same_name};

use super::Checker;
use super::script::words;
use crate::bind::with_deep_stack;
use crate::flow::Caller;
use crate::typing::Value;
use crate::{Error, Flow, Options, Project, Result, Task};

type Verdict = Result<Vec<Diagnostic>>;

impl Project {
    /// Checks each task and flow. A file that others call is checked as they call it.
    pub fn check_all(&self, options: &Options) -> Vec<(PathBuf, Verdict)> {
        let (tasks, flows) = (self.files_of_kind("task"), self.files_of_kind("flow"));
        let mut through = Through::tasks(self, &tasks, options, None);
        let files: Vec<_> = tasks.iter().chain(&flows).map(|file| (file, through.verdict(self, file))).collect();
        parallel::each(&files, options.lanes(), |(file, known)| {
            let alone = || with_deep_stack(|| self.check_alone(file, options));
            (file.to_path_buf(), known.clone().unwrap_or_else(alone))
        })
    }

    /// Checks a task or a flow by itself or, if it lacks what a task would give it, through those that call it.
    pub fn check(&self, file: &Path, options: &Options) -> Verdict {
        let alone = self.check_alone(file, options);
        if !needs_caller(&alone) {
            return alone;
        }
        let mut through = Through::tasks(self, &self.files_of_kind("task"), options, Some(&self.identity(file)));
        through.verdict(self, file).unwrap_or(alone)
    }

    /// The flow with the variables and datastores of the first task that calls it, if it needs those.
    pub fn callers_variables(&self, flow: &Flow) -> Flow {
        let called = flow.may_need_caller().then(|| self.as_called());
        let called = called.and_then(|mut called| called.remove(&self.identity(Path::new(&flow.file))));
        let Some(Flow { project, caller, .. }) = called else { return flow.clone() };
        // Its own defaults stand where the task has no value yet.
        let is_own = |name: &str| {
            let mut own = flow.syntax.iter().flat_map(|syntax| &syntax.variables);
            own.any(|(own, _)| same_name(own, name))
        };
        let mut variables = caller.map(|caller| caller.variables).unwrap_or_default();
        variables.retain(|(name, value)| matches!(value, Value::Set(_)) || !is_own(name));
        Flow { project, caller: Some(Caller { variables, ..Caller::default() }), ..flow.clone() }
    }

    /// For each file that a task leads to: a flow with the variables and datastores that the first such task gives it.
    pub(crate) fn as_called(&self) -> HashMap<PathBuf, Flow> {
        let (options, mut called) = (Options::default(), HashMap::new());
        for Call { task, reaches, .. } in Call::outermost(self, &self.files_of_kind("task")) {
            let mut checker = Checker { calls: Some(Vec::new()), ..Checker::new(&task, &options, false) };
            let _ = checker.check();
            let flows: Vec<Flow> = checker.calls.into_iter().flatten().map(|(flow, _)| flow).collect();
            let direct = flows.iter().map(|flow| (self.identity(Path::new(&flow.file)), flow));
            for (file, flow) in direct.chain(reaches.into_iter().zip(flows.iter().take(1).cycle())) {
                called.entry(file).or_insert_with(|| flow.clone());
            }
        }
        called
    }

    fn check_alone(&self, file: &Path, options: &Options) -> Verdict {
        let document = self.read(file)?;
        match file_kind(&document.text) {
            Some("task") => Task::new(document, self.clone()).check(options),
            _ => Flow::new(document, self.clone()).check(options),
        }
    }
}

impl Flow {
    /// Whether it names a variable or a datastore that it lacks, or a flow that might. Nothing is opened to tell.
    fn may_need_caller(&self) -> bool {
        let Some(syntax) = &self.syntax else { return false };
        let used = syntax.name.span.document.text.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
        let mut used = used.filter(|rest| rest.starts_with(char::is_alphabetic) && !rest.starts_with("env:"));
        let is_own = |word: String| syntax.variables.iter().any(|(name, _)| same_name(name, &word));
        let lacks = |name: &Name| {
            let mut known = syntax.datastores.0.iter().chain(&self.project.settings.datastores.0);
            !known.any(|(known, _)| same_name(known, name))
        };
        let is_lacking = |source: &Source| match source {
            Source::Object(read) => lacks(&read.datastore),
            Source::Sql(read) => lacks(&read.datastore),
            source => matches!(source, Source::Flow(_)),
        };
        used.any(|rest| !words(rest).next().is_some_and(is_own))
            || syntax.sources.iter().flat_map(|(_, source)| source).any(is_lacking)
            || syntax.target.iter().flat_map(|target| &target.datastore).any(lacks)
    }
}

fn needs_caller(verdict: &Verdict) -> bool {
    let codes = [Code::UnknownVariable, Code::UnknownDatastore, Code::NoValue, Code::BadArgument];
    matches!(verdict, Err(Error::Mistakes(found)) if found.iter().any(|mistake| codes.contains(&mistake.code)))
}

/// A task that is started by itself, with all files that it leads to.
struct Call {
    task: Task,
    identity: PathBuf,
    reaches: HashSet<PathBuf>,
}

impl Call {
    /// The tasks that have a schedule, that no other calls, or that lie on a circle.
    fn outermost(project: &Project, tasks: &[PathBuf]) -> Vec<Self> {
        let mut named = HashMap::new();
        let mut call = |file: &PathBuf| {
            let (mut reaches, mut open) = (HashSet::new(), vec![file.clone()]);
            while let Some(file) = open.pop() {
                let inner = named.entry(file).or_insert_with_key(|file| files_named_by(project, file));
                open.extend(inner.iter().filter(|inner| reaches.insert(project.identity(inner))).cloned());
            }
            Some(Self { task: project.task(file).ok()?, identity: project.identity(file), reaches })
        };
        let mut calls: Vec<Self> = tasks.iter().filter_map(&mut call).collect();
        let called: HashSet<PathBuf> = calls.iter().flat_map(|call| call.reaches.iter().cloned()).collect();
        calls.retain(|call| {
            call.task.schedule().is_some() || !called.contains(&call.identity) || call.reaches.contains(&call.identity)
        });
        calls
    }
}

fn files_named_by(project: &Project, file: &Path) -> Vec<PathBuf> {
    let Ok(document) = project.read(file) else { return Vec::new() };
    if file_kind(&document.text) == Some("task") {
        let task = Task::new(document, project.clone());
        return task
            .syntax
            .iter()
            .flat_map(|task| task.calls())
            .map(|call| project.root.join(&call.file.value))
            .collect();
    }
    let sources = Flow::new(document, project.clone()).syntax.into_iter().flat_map(|flow| flow.sources);
    let nested = |(_, source)| {
        if let Some(Source::Flow(nested)) = source { Some(project.root.join(nested.flow.value)) } else { None }
    };
    sources.filter_map(nested).collect()
}

/// What the checks of the outermost tasks found.
struct Through {
    own: HashMap<PathBuf, Verdict>,
    called: HashMap<PathBuf, Vec<Diagnostic>>,
}

impl Through {
    /// Of all tasks, or of those that lead to one file.
    fn tasks(project: &Project, tasks: &[PathBuf], options: &Options, to: Option<&PathBuf>) -> Self {
        let mut through = Self { own: HashMap::new(), called: HashMap::new() };
        for Call { task, identity, reaches } in Call::outermost(project, tasks) {
            if to.is_some_and(|file| !reaches.contains(file) || *file == identity) {
                continue;
            }
            let verdict = task.check(options);
            for file in reaches {
                through.called.entry(file).or_default();
            }
            if let Ok(found) | Err(Error::Mistakes(found)) = &verdict {
                for diagnostic in found {
                    let file = through.called.get_mut(&project.identity(Path::new(&diagnostic.span.document.name)));
                    file.filter(|known| !known.contains(diagnostic))
                        .into_iter()
                        .for_each(|known| known.push(diagnostic.clone()));
                }
            }
            through.own.insert(identity, verdict);
        }
        through
    }

    fn verdict(&mut self, project: &Project, file: &Path) -> Option<Verdict> {
        let identity = project.identity(file);
        self.own.remove(&identity).or_else(|| {
            let found = self.called.remove(&identity)?;
            let is_sound = found.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
            Some(if is_sound { Ok(found) } else { Err(Error::Mistakes(found)) })
        })
    }
}
