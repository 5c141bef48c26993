//! Keeps the values of secret variables out of all that a check or a run tells.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use thalweg_connectors::datastore::{replace_secret, without_secrets};
use thalweg_dsl::{Diagnostic, Document, Span, shown_value};

use crate::typing::Value;
use crate::{Error, Explanation, RefusedRow, Report};

/// A shorter value is hidden only where it stands as a word, since it may well be part of an innocent one.
const UNMISTAKABLE_BYTES: usize = 4;
/// A loop may give a variable a new token in each turn.
const MAX_KNOWN: usize = 256;

/// The values that variables such as `DB_PASSWORD` have had, each with what stands for it. Clones share them.
#[derive(Clone, Default)]
pub struct Mask(Arc<Mutex<Vec<(String, String)>>>);

impl Mask {
    /// Takes in a value if its variable's name or its own form marks it as a secret.
    pub(crate) fn learn_text(&self, name: &str, text: &str) {
        let shown = shown_value(name, text);
        if text.trim().is_empty() || shown == text {
            return;
        }
        let mut known = self.0.lock();
        if known.iter().all(|(secret, _)| secret != text) {
            // The first ones were given for the whole run, and stay.
            if known.len() == MAX_KNOWN {
                known.remove(MAX_KNOWN / 2);
            }
            known.push((text.to_owned(), shown.into_owned()));
        }
    }

    /// A long number may be a PIN, but a date or a small count is no secret, whatever its name.
    pub(crate) fn learn(&self, name: &str, value: &Value) {
        if let Value::Set(value) = value
            && let Some(text) = value.spelling()
            && (value.ty.is_text() || value.ty.is_integer() && text.len() >= UNMISTAKABLE_BYTES)
        {
            self.learn_text(name, &text);
        }
    }

    /// Also without the datastores' own secrets, for what is kept or printed.
    pub(crate) fn scrubbed(&self, text: &str) -> String {
        without_secrets(&self.replaced(text, |_, shown| shown.to_owned()))
    }

    /// Whether a variable's value must not be kept.
    pub(crate) fn is_secret(&self, name: &str, text: &str) -> bool {
        shown_value(name, text) != text || self.scrubbed(text) != text
    }

    pub fn hide(&self, text: &mut String) {
        *text = self.replaced(text, |_, shown| shown.to_owned());
    }

    fn replaced(&self, text: &str, stand_in: impl Fn(&str, &str) -> String) -> String {
        let known = self.0.lock();
        let mut held: Vec<_> = known.iter().filter(|(secret, _)| text.contains(secret.as_str())).collect();
        held.sort_by_key(|(secret, _)| Reverse(secret.len()));
        held.into_iter().fold(text.to_owned(), |text, (secret, shown)| {
            replace_secret(&text, secret, &stand_in(secret, shown), secret.len() < UNMISTAKABLE_BYTES)
        })
    }

    /// The same error, in words that quote no secret.
    pub fn error(&self, mut error: Error) -> Error {
        match &mut error {
            Error::Cancelled => {}
            Error::Mistakes(mistakes) => self.diagnostics(mistakes),
            Error::Outgrown { cause, mistakes } => {
                self.hide(cause);
                self.diagnostics(mistakes);
            }
            Error::Refused(row) => row.texts().for_each(|text| self.hide(text)),
            Error::TooManyRejects { file, first, .. } => first.texts().chain([file]).for_each(|text| self.hide(text)),
            Error::Step { cause, .. } | Error::PartlyLoaded { cause, .. } => **cause = self.error((**cause).clone()),
            Error::Raised { message: cause, .. } | Error::Declined { cause, .. } => self.hide(cause),
            other => {
                let plain = other.to_string();
                let message = self.replaced(&plain, |_, shown| shown.to_owned());
                if message != plain {
                    return Error::Masked { message, is_mistake: other.is_mistake() };
                }
            }
        }
        error
    }

    pub(crate) fn diagnostics(&self, diagnostics: &mut [Diagnostic]) {
        // The quoted lines keep their length, so that the marks stay under their spot.
        let star = |Span { document, .. }: &mut Span| {
            let text = self.replaced(&document.text, |secret, _| "*".repeat(secret.len()));
            if text != document.text {
                *document = Document::new(&document.name, text);
            }
        };
        if self.0.lock().is_empty() {
            return;
        }
        for Diagnostic { message, span, related, help, .. } in diagnostics {
            help.iter_mut().chain([message]).for_each(|text| self.hide(text));
            star(span);
            for (span, label) in related {
                star(span);
                self.hide(label);
            }
        }
    }

    pub(crate) fn report(&self, Report { target, rejects, notes, .. }: &mut Report) {
        notes.iter_mut().chain(rejects).chain([target]).for_each(|text| self.hide(text));
    }

    pub(crate) fn explanation(&self, mut explanation: Explanation) -> Explanation {
        let Explanation { sources, target, scope, .. } = &mut explanation;
        let of_sources = sources
            .iter_mut()
            .flat_map(|it| it.conditions.iter_mut().chain(&mut it.statement).chain([&mut it.location]));
        of_sources.chain(scope).chain([target]).for_each(|text| self.hide(text));
        explanation
    }
}

impl RefusedRow {
    /// All that may quote data or a path.
    pub(crate) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let cells = self.row.values_mut().filter_map(|cell| match cell {
            serde_json::Value::String(text) => Some(text),
            _ => None,
        });
        cells.chain(&mut self.value).chain(&mut self.file).chain([&mut self.reason])
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Mask")
    }
}
