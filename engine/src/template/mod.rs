//! Flows, tasks and catalog objects that a project takes from a template. Those are Default; all others are Custom.
//!
//! `templates.lock` keeps each as the template gave it, so that an upgrade can tell the project's changes from its own.

mod lock;
mod merge;
mod package;
mod plan;
mod repair;
mod upgrade;
mod view;

use thalweg_dsl::{Code, Diagnostic, Text};

pub use merge::Keep;
pub(crate) use package::{Package, manifest};
pub use plan::{TemplateOutcome, TemplatePlan, TouchedFile};
pub use repair::{Fate, TemplateRepair};
pub use view::{TakenTemplate, TemplateObject, TemplateView, View};

/// A mistake in an argument.
fn refusal(argument: &str, value: &str, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::BadTemplate, &Text::detached(argument, value).span, message)
}
