//! A diagnostic for the terminal, and as JSON.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::secret::{masked, without_secrets};
use crate::{Diagnostic, Severity, Span};

impl Diagnostic {
    /// The message, the quoted line with the spot underlined, and the help. Has no line break at its end.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let labelled = |span: &Span, label| AnnotationKind::Context.span(shown(span)).label(printable(label));
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            self.related.iter().partition(|(span, _)| span.document == self.span.document);
        let main = snippet(&self.span)
            .annotation(AnnotationKind::Primary.span(shown(&self.span)))
            .annotations(here.into_iter().map(|(span, label)| labelled(span, label)));
        let (message, help) = self.told();
        let help = help.iter().map(|help| help.lines().map(printable).collect::<Vec<_>>().join("\n"));
        let group = level
            .primary_title(printable(&message))
            .id(self.code.to_string())
            .element(main)
            .elements(elsewhere.into_iter().map(|(span, label)| snippet(span).annotation(labelled(span, label))))
            .elements(help.map(|help| Level::HELP.message(help)));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        // The renderer disarms ASCII's control characters in the quoted lines, but not those above.
        renderer.render(&[group]).replace(|c: char| c.is_control() && !c.is_ascii(), "\u{fffd}")
    }

    /// The place and the message, on one line.
    pub fn brief(&self) -> String {
        format!("{}: {}", self.span, self.told().0)
    }

    /// The message and the help, which may quote the spot.
    fn told(&self) -> (String, Option<String>) {
        let safe = |text: &String| without_secrets(text, &self.span.document.text, &self.span.range);
        (safe(&self.message), self.help.as_ref().map(safe))
    }
}

fn snippet<T: Clone>(span: &Span) -> Snippet<'_, T> {
    Snippet::source(masked(span.document.body().0)).path(printable(&span.document.name))
}

/// The span within the quoted text, on whole characters whatever it was made from.
fn shown(span: &Span) -> Range<usize> {
    let (body, origin) = span.document.body();
    let start = body.floor_char_boundary(span.range.start.saturating_sub(origin));
    start..body.ceil_char_boundary(span.range.end.saturating_sub(origin)).max(start)
}

/// Text that is safe to show on a terminal: control characters, and those that turn the direction, are escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// Without secrets, since `unwrap` and `main` print an error this way.
impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (message, help) = self.told();
        let mut parts = f.debug_struct("Diagnostic");
        parts.field("code", &self.code).field("span", &self.span).field("message", &message).field("help", &help);
        parts.finish_non_exhaustive()
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let related: Vec<Value> =
            self.related.iter().map(|(span, label)| json!({"label": label, "span": span})).collect();
        let (message, help) = self.told();
        json!({
            "severity": if self.severity == Severity::Error { "error" } else { "warning" },
            "code": self.code.to_string(),
            "message": message,
            "span": self.span,
            "related": related,
            "help": help,
        })
        .serialize(serializer)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (line, column) = self.document.position(self.range.start);
        let (end_line, end_column) = self.document.position(self.range.end);
        json!({"file": self.document.name, "line": line, "column": column, "end_line": end_line, "end_column": end_column})
            .serialize(serializer)
    }
}
