//! One file of a project, and what sets two versions of it apart.

use std::cell::OnceCell;
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thalweg_dsl::outline::{Outline, Part};
use thalweg_dsl::{Document, Editor, Span, file_kind};

use crate::Project;
use crate::project::tidy;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComponentKind {
    Project,
    Task,
    /// A task in its place within another.
    Workflow,
    Flow,
    /// One of the catalog.
    Object,
    /// Comes with a template, and is never deployed.
    Test,
}

impl ComponentKind {
    /// `key` is the path from the root.
    pub(crate) fn of(key: &Path, text: &str) -> Option<Self> {
        let in_catalog = key.starts_with("catalog") && key.iter().count() == 3;
        match file_kind(text) {
            _ if key == Path::new(Project::FILE) => Some(Self::Project),
            Some("task") => Some(Self::Task),
            Some("flow") => Some(Self::Flow),
            Some("test") => Some(Self::Test),
            Some("catalog") if in_catalog => Some(Self::Object),
            _ => None,
        }
    }
}

impl fmt::Display for ComponentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone)]
pub struct Definition {
    pub kind: ComponentKind,
    pub document: Arc<Document>,
    /// Most catalog objects are only compared as text.
    outline: OnceCell<Outline>,
}

impl Definition {
    pub fn new(kind: ComponentKind, document: Arc<Document>) -> Self {
        Self { kind, document, outline: OnceCell::new() }
    }

    pub fn text(&self) -> &str {
        &self.document.text
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::of(&self.document))
    }

    /// What it calls itself, or else its file.
    pub fn name(&self) -> String {
        let path = Path::new(&self.document.name);
        let own = self.outline().name.clone().unwrap_or_else(|| stem(path));
        match path.parent().filter(|_| self.kind == ComponentKind::Object).and_then(Path::file_name) {
            Some(datastore) => format!("{}.{own}", datastore.display()),
            None => own,
        }
    }

    /// With the files that it names under their new paths, and no other byte changed.
    pub fn repointed(&self, moves: &HashMap<PathBuf, PathBuf>) -> Self {
        if moves.is_empty() || self.kind == ComponentKind::Object {
            return self.clone();
        }
        let new_path = |path: &str| Some(moves.get(&tidy(Path::new(path)))?.to_string_lossy());
        let uses = self.outline().uses.iter();
        let edits: Vec<_> = uses.filter_map(|used| Some((&used.file.span, new_path(&used.file.value)?))).collect();
        let Some(mut editor) = edits.first().and_then(|_| Editor::new(&self.document)) else { return self.clone() };
        edits.iter().for_each(|(span, path)| editor.replace(span, path));
        Self::new(self.kind, Document::new(&self.document.name, editor.finish()))
    }

    /// A sentence for each part that is added, changed or removed. Comments and layout do not count.
    pub fn changes_since<'a>(&'a self, old: &'a Self) -> Vec<String> {
        let (old, new) = (&old.outline().parts[..], &self.outline().parts[..]);
        let mut partners = vec![None; new.len()];
        let mut is_taken = vec![false; old.len()];
        for is_exact in [true, false] {
            let key = |part: &'a Part| (&part.label, is_exact.then_some(&part.content));
            let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
            (0..old.len())
                .filter(|at| !is_taken[*at])
                .for_each(|at| waiting.entry(key(&old[at])).or_default().push_back(at));
            for (part, partner) in new.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
                *partner = waiting.get_mut(&key(part)).and_then(VecDeque::pop_front).inspect(|at| is_taken[*at] = true);
            }
        }
        let told = |verb: &str, part: &Part| format!("{verb} {} (line {})", part.label, line(&part.span));
        let present = new.iter().zip(&partners).filter_map(|(part, partner)| match partner {
            None => Some(told("added", part)),
            Some(at) => (old[*at].content != part.content).then(|| told("changed", part)),
        });
        let removed = old.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken);
        let mut changes: Vec<String> =
            present.chain(removed.map(|(part, _)| format!("removed {}", part.label))).collect();
        // Among steps that look alike, one that comes or goes leaves it open which of the others is which.
        let is_unique = |at: &&usize| old.iter().filter(|part| part.label == old[**at].label).count() == 1;
        let kept = partners.iter().flatten().filter(|at| old[**at].is_step);
        if !kept.filter(|at| changes.is_empty() || is_unique(at)).is_sorted() {
            changes.push("changed the order of steps".to_owned());
        }
        changes
    }
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

pub fn line(span: &Span) -> usize {
    span.document.position(span.range.start).0
}
