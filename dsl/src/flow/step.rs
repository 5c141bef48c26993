//! The steps between the sources and the target.

use super::{Abap, Query};
use crate::Name;

#[derive(Debug, Clone)]
pub struct Step {
    pub name: Name,
    /// `None` after a mistake that was already reported.
    pub kind: Option<StepKind>,
}

/// `from` is always filled in: where the user left it out, it has the default and the span of the step's name.
#[derive(Debug, Clone)]
pub enum StepKind {
    Abap(Abap),
    Query(Query),
    /// A `query` that is one SELECT.
    Sql(crate::Text),
}
