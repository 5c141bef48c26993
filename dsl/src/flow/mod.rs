//! A flow: sources, then steps, then one target.

mod abap;
mod query;
mod source;
mod step;
mod target;

pub use abap::{Abap, ForAllEntries, RangeLine, RangeOption, Sign};
pub use query::{Expect, Join, JoinKind, Query, Selection};
pub use source::{FileSource, Rest, Schema, Source};
pub use step::{Step, StepKind};
pub use target::{Mode, Target, Unmapped};

use crate::{Name, Text, Type};

/// A mapping, in the order in which it was written.
pub type Entries<T> = Vec<(Name, T)>;

/// What could be read of a flow file. A part that is `None` has a mistake that was already reported.
#[derive(Debug, Clone)]
pub struct Flow {
    pub name: Name,
    pub variables: Entries<Option<Variable>>,
    pub sources: Entries<Option<Source>>,
    pub steps: Vec<Step>,
    pub target: Option<Target>,
    pub rejects: Option<Rejects>,
}

#[derive(Debug, Clone)]
pub struct Variable {
    pub ty: Type,
    pub default: Option<Text>,
}

/// Where refused rows go, in place of failing the run.
#[derive(Debug, Clone)]
pub struct Rejects {
    pub file: Text,
    pub max: Option<RejectLimit>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RejectLimit {
    Rows(u64),
    /// Of the rows read.
    Percent(f64),
}
