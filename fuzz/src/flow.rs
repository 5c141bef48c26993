//! Flow files, and the other kinds of YAML that users write.

use std::sync::Arc;

use thalweg_dsl::outline::Outline;
use thalweg_dsl::task::parse_task;
use thalweg_dsl::template::parse_template;
use thalweg_dsl::test::parse_test;
use thalweg_dsl::{
    Diagnostic, Document, Editor, Project, Severity, Span, excerpt, file_kind, masked, parse_flow, parse_project,
    renamed,
};

pub fn run(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let document = Document::new("flow.yaml", text);
    let (is_read, diagnostics) = parse(document.clone());
    let is_sound = diagnostics.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
    assert!(is_read || !is_sound, "it is refused without a word");
    check(&diagnostics);
    assert_eq!(masked(text).len(), text.len());

    let outline = Outline::of(&document);
    outline.parts.iter().map(|part| &part.span).chain(&outline.secrets).for_each(check_span);
    assert!(Editor::new(&document).is_none_or(|editor| editor.finish() == text));
    let whole = Document::new("excerpt", excerpt(&document, |_| true));
    let new = renamed(&document, "other");
    if is_sound && file_kind(text) == Some("flow") {
        let contents = |outline: &Outline| outline.parts.iter().map(|part| part.content.clone()).collect::<Vec<_>>();
        assert_eq!(contents(&Outline::of(&whole)), contents(&outline), "{:?}", whole.text);
        let new = Document::new("renamed", new.unwrap());
        assert_eq!(Outline::of(&new).name.as_deref(), Some("other"), "{:?}", new.text);
    }
}

fn parse(document: Arc<Document>) -> (bool, Vec<Diagnostic>) {
    fn seen<T>((value, diagnostics): (Option<T>, Vec<Diagnostic>)) -> (bool, Vec<Diagnostic>) {
        (value.is_some(), diagnostics)
    }
    match file_kind(&document.text) {
        Some("task") => seen(parse_task(document, &Project::default())),
        Some("test") => seen(parse_test(document, &Project::default())),
        Some("template") => seen(parse_template(&document)),
        Some("project") => (true, parse_project(document).1),
        _ => seen(parse_flow(document, &Project::default())),
    }
}

/// Each points into its text, and can be shown on a terminal.
pub fn check(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        diagnostic.related.iter().map(|(span, _)| span).chain([&diagnostic.span]).for_each(check_span);
    }
    // To draw one takes longer than all else.
    for diagnostic in diagnostics.iter().rev().step_by(diagnostics.len() / 2 + 1) {
        let shown = diagnostic.render(false);
        assert!(!shown.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')), "{shown:?}");
    }
}

pub fn check_span(span: &Span) {
    assert!(span.document.text.get(span.range.clone()).is_some(), "{:?} is no part of the text", span.range);
}
