//! One mistake in a user's file: its code, its spot and the likely fix.

use crate::{Code, Span};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub span: Span,
    /// Other spots that explain the mistake, each with a label.
    pub related: Vec<(Span, String)>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(code: Code, span: &Span, message: impl Into<String>) -> Self {
        let (message, span) = (message.into(), span.clone());
        Self { severity: Severity::Error, code, message, span, related: Vec::new(), help: None }
    }

    pub fn warning(code: Code, span: &Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, span, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn related(mut self, span: &Span, label: impl Into<String>) -> Self {
        self.related.push((span.clone(), label.into()));
        self
    }

    /// Helps with the candidate nearest to `name`, or else lists the first candidates.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 12;
        let candidates: Vec<&str> = candidates.into_iter().collect();
        if let Some(near) = crate::nearest(name, candidates.iter().copied()) {
            return self.help(format!("did you mean `{near}`?"));
        }
        if candidates.is_empty() {
            return self;
        }
        let listed: Vec<String> = candidates.iter().take(LISTED).map(|name| format!("`{name}`")).collect();
        let more = if candidates.len() > LISTED { ", ..." } else { "" };
        self.help(format!("choose from {}{more}", listed.join(", ")))
    }
}
