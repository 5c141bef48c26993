//! The steps between the sources and the target.

use super::query::SqlQuery;
use super::{Abap, Call, Deduplicate, Hierarchy, Nest, Pivot, Query, Union, Unnest, Unpivot, Validate};
use crate::Name;
use crate::read::{Kind, kind};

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
    Call(Call),
    Nest(Nest),
    Unnest(Unnest),
    Hierarchy(Hierarchy),
    Pivot(Pivot),
    Unpivot(Unpivot),
    Validate(Validate),
    Deduplicate(Deduplicate),
    Union(Union),
}

/// The first key holds the step's name and is no field of its type. A second key selects a variant of the kind.
pub(super) const KINDS: &[Kind<StepKind>] = &[
    kind!(["abap"], Abap, StepKind::Abap),
    kind!(["query"], Query, StepKind::Query),
    kind!(["query", "sql"], SqlQuery, |query| StepKind::Sql(query.sql)),
    kind!(["union"], Union, StepKind::Union),
    kind!(["deduplicate"], Deduplicate, StepKind::Deduplicate),
    kind!(["validate"], Validate, StepKind::Validate),
    kind!(["unpivot"], Unpivot, StepKind::Unpivot),
    kind!(["pivot"], Pivot, StepKind::Pivot),
    kind!(["hierarchy"], Hierarchy, StepKind::Hierarchy),
    kind!(["unnest"], Unnest, StepKind::Unnest),
    kind!(["nest"], Nest, StepKind::Nest),
    kind!(["call"], Call, StepKind::Call),
];

impl StepKind {
    /// The first key of such a step.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Abap(_) => "abap",
            Self::Query(_) | Self::Sql(_) => "query",
            Self::Call(_) => "call",
            Self::Nest(_) => "nest",
            Self::Unnest(_) => "unnest",
            Self::Hierarchy(_) => "hierarchy",
            Self::Pivot(_) => "pivot",
            Self::Unpivot(_) => "unpivot",
            Self::Validate(_) => "validate",
            Self::Deduplicate(_) => "deduplicate",
            Self::Union(_) => "union",
        }
    }
}
