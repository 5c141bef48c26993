//! The working files beside the deployed version, as a tree.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use thalweg_dsl::{Diagnostic, fold};

use super::ComponentKind;
use crate::SyncStatus;

#[derive(Debug, Clone, Serialize)]
pub struct DeployComparison {
    /// The deployment in force. Until there is one, the scheduler runs the working files.
    pub version: Option<u32>,
    pub project: Component,
    /// The mistakes behind each `Error`.
    pub diagnostics: Vec<Diagnostic>,
    /// By file, in the unified form and without secrets.
    pub diffs: BTreeMap<String, String>,
}

/// A file in one of its places. Of the catalog's objects, only those that differ are listed.
#[derive(Debug, Clone, Serialize)]
pub struct Component {
    pub kind: ComponentKind,
    pub name: String,
    /// From the root.
    pub file: String,
    pub status: SyncStatus,
    /// Where in its parent it is used, such as `try > for_each REGION` or `source orders`.
    pub place: Option<String>,
    /// The parent's line that uses it.
    pub line: Option<usize>,
    /// Its former name, its former file, or both.
    pub renamed_from: Option<String>,
    pub changes: Vec<String>,
    pub errors: Vec<String>,
    pub children: Vec<Component>,
}

impl DeployComparison {
    /// Keeps the components of these statuses whose name or file, or an ancestor's, holds the text, and the way to them.
    /// No status stands for all.
    pub fn matching(mut self, search: &str, statuses: &[SyncStatus]) -> Self {
        let search = fold(search.trim());
        self.project.children.retain_mut(|child| child.narrow(&search, statuses));
        let files: BTreeSet<&String> = self.project.rows().into_iter().map(|(_, row)| &row.file).collect();
        self.diffs.retain(|file, _| files.contains(file));
        self
    }
}

impl Component {
    /// Itself and all below it, each with its depth.
    pub fn rows(&self) -> Vec<(usize, &Self)> {
        let (mut open, mut rows) = (vec![(0, self)], Vec::new());
        while let Some((depth, component)) = open.pop() {
            open.extend(component.children.iter().rev().map(|child| (depth + 1, child)));
            rows.push((depth, component));
        }
        rows
    }

    /// Whether anything is left.
    fn narrow(&mut self, search: &str, statuses: &[SyncStatus]) -> bool {
        let is_found =
            [&self.name, &self.file].into_iter().chain(&self.renamed_from).any(|text| fold(text).contains(search));
        self.children.retain_mut(|child| child.narrow(if is_found { "" } else { search }, statuses));
        !self.children.is_empty() || is_found && (statuses.is_empty() || statuses.contains(&self.status))
    }
}
