//! A test file: rows to give a flow, and what should come of them.

use std::sync::Arc;

use crate::name::Entries;
use crate::read::{Read, Reader, mapping, read_file};
use crate::yaml::Node;
use crate::{Code, Diagnostic, Document, Name, Project, Text};

mapping! {
    /// Tests of one flow. They write nothing.
    #[derive(Debug, Clone)]
    pub struct Test {
        /// The test's name.
        pub name: Name => named("test"),
        /// The flow's file, from the project's root.
        pub flow: Text,
        /// Each runs the flow once.
        pub cases: Vec<Case> => required(),
    }
}

mapping! {
    /// One run of the flow.
    #[derive(Debug, Clone)]
    pub struct Case {
        /// What the case shows.
        pub name: Name => named("case"),
        /// Values for the flow's variables.
        pub variables: Entries<Text>,
        /// Rows for sources, by name. A source that is left out is read as in a run.
        pub sources: Entries<Rows>,
        /// The rows that steps should give, by name, as CSV. A column that is left out is not compared.
        pub expect: Entries<Rows>,
        /// Whether the expected rows must come in their order.
        pub ordered: bool,
        /// The rows that should be rejected, as CSV with any of the columns step, column, value and reason.
        pub rejects: Option<Rows>,
        /// Words from the error with which the run should fail.
        pub error: Option<Text>,
    }
    check = expects_something;
}

mapping! {
    /// Rows as text that starts with their header, or `{file: PATH}`.
    #[derive(Debug, Clone)]
    pub struct Rows {
        /// The rows themselves.
        pub text: Option<Text>,
        /// A file that holds them, from the project's root.
        pub file: Option<Text>,
    }
    check = one_way;
    scalar = inline;
}

pub fn parse_test(document: Arc<Document>, project: &Project) -> (Option<Test>, Vec<Diagnostic>) {
    read_file(&document, "test", project)
}

fn expects_something(case: &Case, node: &Node) -> Option<Diagnostic> {
    let message = match (!case.expect.is_empty() || case.rejects.is_some(), case.error.is_some()) {
        (false, false) => "this case expects nothing",
        (true, true) => "a run that fails gives no rows",
        _ => return None,
    };
    Some(
        Diagnostic::error(Code::MissingKey, &node.head(), message)
            .help("give it `expect` or `rejects`, or else `error`"),
    )
}

fn one_way(rows: &Rows, node: &Node) -> Option<Diagnostic> {
    let error = || Diagnostic::error(Code::MissingKey, &node.head(), "rows are given as `text` or as a `file`");
    (rows.text.is_some() == rows.file.is_some()).then(error)
}

fn inline(node: &Node, reader: &mut Reader) -> Option<Rows> {
    Some(Rows { text: Some(Text::read(node, reader)?), file: None })
}
