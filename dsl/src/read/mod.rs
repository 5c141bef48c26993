//! From the YAML tree to the model, reporting every mistake on the way.
//!
//! A type that implements [`Read`] says both how it is read and what its JSON Schema is. Most get that from a macro, so
//! that a key, its type and its help are written once:
//!
//! - [`mapping!`] for a struct, whose fields are the keys;
//! - [`words!`] for an enum that is written as one word;
//! - [`kind!`] for a line in the table of an enum whose keys tell its case, such as the kinds of step.

mod collection;
mod expression;
mod key;
mod kind;
mod macros;
mod scalar;

use std::sync::Arc;

pub(crate) use collection::read_entries;
pub(crate) use expression::Role;
pub(crate) use key::{Key, Keys, Properties};
pub(crate) use kind::{Kind, with_first_key};
pub(crate) use macros::{kind, mapping, words};
pub(crate) use scalar::{read_word, word_schema};
pub(crate) use schemars::{Schema as JsonSchema, json_schema};

use crate::yaml::{self, Content, Entry, Node};
use crate::{Code, Diagnostic, Document, Name, Project, Span};

const MAX_DIAGNOSTICS: usize = 100;

/// A value of the language.
pub(crate) trait Read: Sized {
    /// `None` only after a mistake was reported.
    fn read(node: &Node, reader: &mut Reader) -> Option<Self>;

    fn schema() -> JsonSchema;

    /// What a key of this type is when it is left out. `None` makes the key required.
    fn absent() -> Option<Self> {
        None
    }

    /// What takes the place of a flawed entry, so that its neighbours are kept.
    fn flawed() -> Option<Self> {
        None
    }
}

/// The mistakes so far, and what a value's meaning depends on.
pub(crate) struct Reader<'a> {
    pub project: &'a Project,
    /// What the text under the current key is.
    pub role: Role,
    /// What the current step reads when it has no `from`.
    pub previous: Previous,
    /// The file's datastores as they were written, for its configurations to change.
    pub datastores: Vec<Entry>,
    diagnostics: Vec<Diagnostic>,
}

pub(crate) enum Previous {
    /// This is the first step.
    Sources(Vec<Name>),
    Step(Name),
    /// Hidden by a mistake that was already reported.
    Unknown,
}

/// Reads a file whose first key is `kind`. The diagnostics come in the order of the file.
pub(crate) fn read_file<T: Read>(
    document: &Arc<Document>,
    kind: &str,
    project: &Project,
) -> (Option<T>, Vec<Diagnostic>) {
    let mut reader = Reader {
        project,
        role: Role::Value,
        previous: Previous::Sources(Vec::new()),
        datastores: Vec::new(),
        diagnostics: Vec::new(),
    };
    let root = yaml::load(document, &mut reader.diagnostics);
    let file = root.filter(|root| reader.starts_with(root, kind)).and_then(|root| T::read(&root, &mut reader));
    reader.diagnostics.sort_by_key(|diagnostic| diagnostic.span.range.start);
    // What an alias stands for is read once for each use.
    reader.diagnostics.dedup();
    if let Some(next) = reader.diagnostics.get(MAX_DIAGNOSTICS) {
        let message = format!("the mistakes from here on are not shown, because there are more than {MAX_DIAGNOSTICS}");
        let last = Diagnostic::error(Code::PastLimit, &next.span, message);
        reader.diagnostics.splice(MAX_DIAGNOSTICS.., [last]);
    }
    (file, reader.diagnostics)
}

impl Reader<'_> {
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Reports a mistake that leaves no value.
    pub fn refuse<T>(&mut self, diagnostic: Diagnostic) -> Option<T> {
        self.report(diagnostic);
        None
    }

    /// Reports that `node` is not `wanted`, which is a phrase such as "a list".
    pub fn expected<T>(&mut self, node: &Node, wanted: &str) -> Option<T> {
        let error =
            |found: &str| Diagnostic::error(Code::BadValue, &node.head(), format!("expected {wanted}, found {found}"));
        let diagnostic = match &node.content {
            Content::Flawed => return None,
            Content::Empty => error("nothing").help("give a value; one such as `,`, `#` or `|` needs quotes"),
            Content::Scalar(text, _) if text.is_empty() => error("empty text"),
            Content::Scalar(text, _) => error(&format!("`{}`", text.lines().next().unwrap_or_default())),
            Content::List(_) => error("a list"),
            Content::Mapping(_) => error("a mapping"),
        };
        self.refuse(diagnostic)
    }

    pub fn scalar<'n>(&mut self, node: &'n Node, wanted: &str) -> Option<&'n str> {
        match &node.content {
            Content::Scalar(text, _) => Some(text),
            _ => self.expected(node, wanted),
        }
    }

    /// A scalar that `parse` accepts.
    pub fn parsed<T>(&mut self, node: &Node, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        parse(self.scalar(node, wanted)?).or_else(|| self.expected(node, wanted))
    }

    pub fn mapping<'n>(&mut self, node: &'n Node, wanted: &str) -> Option<&'n [Entry]> {
        match &node.content {
            Content::Mapping(entries) => Some(entries),
            _ => self.expected(node, wanted),
        }
    }

    /// The input of a step at `step` that names none.
    fn default_input(&mut self, step: &Span) -> Option<Name> {
        let error = |message| Diagnostic::error(Code::MissingKey, step, message);
        let diagnostic = match &self.previous {
            Previous::Unknown => return None,
            Previous::Step(name) => return Some(Name { value: name.value.clone(), span: step.clone() }),
            Previous::Sources(sources) => match sources.as_slice() {
                [only] => return Some(Name { value: only.value.clone(), span: step.clone() }),
                [] => error("the first step has nothing to read").help("add a source under `sources`"),
                [first, ..] => error("the flow has several sources, so its first step needs `from`")
                    .help(format!("for example `from: {}`", first.value)),
            },
        };
        self.refuse(diagnostic)
    }

    /// Whether it is worth reading `root` as a file of this kind.
    fn starts_with(&mut self, root: &Node, kind: &str) -> bool {
        let first = root.entries().first().map(|(key, _)| key);
        if matches!(root.content, Content::Flawed) {
            return false;
        }
        if first.is_some_and(|key| crate::nearest(key, [kind]).is_some()) {
            return true;
        }
        let span = first.map_or_else(|| root.head(), |key| key.span.clone());
        let error = Diagnostic::error(Code::MissingKey, &span, format!("a {kind} file starts with `{kind}: NAME`"));
        self.report(match root.get(kind) {
            Some((key, _)) => error.related(&key.span, "move this to the top"),
            None => error.help("a file's first key says what it is"),
        });
        root.get(kind).is_some()
    }
}
