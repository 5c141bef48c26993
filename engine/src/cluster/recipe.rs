//! All that an executor needs to compile a step as the client did, and nothing else of the flow.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use thalweg_connectors::file::shown;
use thalweg_dsl::{Column, Document, excerpt, fold, parse_project};

use super::failed;
use crate::assemble::{Compiled, Part, Surroundings, compile_part};
use crate::compile::Learned;
use crate::run::StepId;
use crate::{Flow, Project, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    root: PathBuf,
    file: String,
    /// Of the flow and the project, with the values that these steps need.
    flow: String,
    project: Option<String>,
    pub name: String,
    /// The step and all that it reads, in the flow's order.
    steps: Vec<String>,
    /// The target's file, if it is among them. It only tells the format.
    target: Option<String>,
    surroundings: Surroundings,
    /// Each with its position in `steps`, and its column's name and type.
    widened: Vec<(usize, String, String)>,
}

impl Recipe {
    pub fn new(flow: &Flow, compiled: &Compiled, learned: &Learned, last: StepId) -> Self {
        let mut needed = vec![last];
        for step in (0..=last.0).rev().map(StepId) {
            if needed.contains(&step) {
                needed.extend(&compiled.steps[step.0].inputs);
            }
        }
        needed.sort_by_key(|step| step.0);
        needed.dedup();
        let steps: Vec<String> = needed.iter().map(|step| compiled.steps[step.0].name.clone()).collect();
        let is_needed = |path: &[&str]| match path {
            ["transforms", _, "file"] => false,
            ["sources" | "transforms", name, ..] => steps.iter().any(|step| step == name),
            _ => false,
        };
        let text =
            flow.syntax.as_ref().map(|syntax| excerpt(&syntax.name.span.document, is_needed)).unwrap_or_default();
        let project = flow.project.settings.name.as_ref().map(|name| &name.span.document);

        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let after_marks = text.split('$').skip(1).map(|after| after.trim_start_matches('{'));
        let used: HashSet<String> =
            after_marks.filter_map(|after| after.split(|c| !is_word(c)).next()).map(fold).collect();
        let mut surroundings = compiled.surroundings.clone();
        surroundings.variables.retain(|variable| used.contains(&fold(&variable.name)));
        surroundings.outputs.iter_mut().for_each(|output| *output = shown(output));

        let widened = needed.iter().enumerate().flat_map(|(at, step)| {
            learned.widened(*step).into_iter().map(move |column| (at, column.name, column.ty.to_string()))
        });
        let root = std::path::Path::new(".").join(&flow.project.root);
        Self {
            root: root.canonicalize().unwrap_or(root),
            file: flow.file.clone(),
            project: project.map(|document| excerpt(document, |path| path.starts_with(&["formats"]))),
            flow: text,
            name: flow.name().to_owned(),
            target: (last == compiled.load.step).then(|| compiled.load.place.shown.clone()),
            surroundings,
            widened: widened.collect(),
            steps,
        }
    }

    /// Opens the sources, and nothing else.
    pub fn compile(&self) -> Result<Part> {
        let settings = self.project.as_ref().map(|text| parse_project(Document::new(Project::FILE, text.clone())).0);
        let project = Project { root: self.root.clone(), settings: settings.unwrap_or_default(), ..Project::default() };
        // The values that were left out are mistakes, in parts that are dropped here.
        let mut flow =
            Flow { diagnostics: Vec::new(), ..Flow::new(Document::new(&self.file, self.flow.clone()), project) };
        if let Some(syntax) = &mut flow.syntax {
            syntax.sources.retain(|(name, _)| self.steps.contains(&name.value));
            syntax.steps.retain(|step| self.steps.contains(&step.name.value));
            syntax.target.take_if(|_| self.target.is_none());
            for (file, shown) in syntax.target.iter_mut().flat_map(|target| &mut target.file).zip(&self.target) {
                file.value.clone_from(shown);
            }
            (syntax.variables, syntax.rejects) = (Vec::new(), None);
        }
        let mut learned = Learned::default();
        for (step, column, ty) in &self.widened {
            let ty = ty.parse().map_err(|cause| failed(format!("the type of `{column}`"), cause))?;
            learned.widen(StepId(*step), Column::new(column, ty));
        }
        compile_part(&flow, &self.surroundings, &learned)
    }
}
