//! A flow: sources, then steps, then one target.

mod abap;
mod call;
mod changes;
mod deduplicate;
mod generated;
mod hierarchy;
mod input;
mod join;
mod nest;
mod nested;
mod paging;
mod pivot;
mod query;
mod rejects;
mod schema;
mod source;
mod step;
mod table;
mod target;
mod transforms;
mod union;
mod unnest;
mod unpivot;
mod validate;

use std::sync::Arc;

pub use abap::{Abap, ForAllEntries, RangeLine, RangeOption, Sign};
pub use call::Call;
pub use changes::{Capture, Changes, LookBack, Start};
pub use deduplicate::Deduplicate;
pub use generated::{DatesSource, Period, RowsSource, Stride};
pub use hierarchy::{Hierarchy, Layout};
pub use input::InputSource;
pub use join::{Expect, Join, JoinKind};
pub use nest::Nest;
pub use nested::FlowSource;
pub use paging::{Paging, PagingKind};
pub use pivot::{Cell, Headings, Pivot, Unlisted};
pub use query::{Query, Selection};
pub use rejects::{RejectLimit, Rejects};
pub use schema::{Rest, Schema};
pub use source::{FileSource, Source};
pub use step::{Step, StepKind};
pub use table::{Empty, ObjectSource, SqlSource};
pub use target::{History, Missing, Mode, Target, Unmapped};
pub use union::{MissingColumn, Union};
pub use unnest::Unnest;
pub use unpivot::{Unpivot, UnpivotSet, Vacant};
pub use validate::Validate;

use self::source::Sources;
use self::transforms::Transforms;
use crate::datastore::{Configuration, Datastores};
pub use crate::name::Entries;
use crate::read::{JsonSchema, Read, Reader, mapping, read_file};
use crate::yaml::Node;
use crate::{Diagnostic, Document, Name, Project, Text, Type};

/// What could be read of a flow file. A part that is `None` has a mistake that was already reported.
#[derive(Debug, Clone)]
pub struct Flow {
    pub name: Name,
    pub variables: Entries<Option<Variable>>,
    pub datastores: Datastores,
    pub configurations: Entries<Option<Configuration>>,
    pub sources: Entries<Option<Source>>,
    pub steps: Vec<Step>,
    pub target: Option<Target>,
    pub rejects: Option<Rejects>,
}

/// Reads as much as it can, and finds all independent mistakes that need no look at the data or the expressions.
pub fn parse_flow(document: Arc<Document>, project: &Project) -> (Option<Flow>, Vec<Diagnostic>) {
    read_file(&document, "flow", project)
}

mapping! {
    /// A flow reads its sources, passes their rows through steps, and loads one target.
    #[derive(Debug)]
    struct FlowKeys {
        /// The flow's name.
        flow: Name,
        /// Typed values, used as `$NAME` in an expression and as `${NAME}` in a path.
        variables: Entries<Option<Variable>>,
        /// Databases, lakes and services, by the name that a `datastore` key may give.
        datastores: Datastores,
        /// Other settings for the datastores, by the name that `--configuration` may give.
        configurations: Entries<Option<Configuration>>,
        /// Where the rows come from, by name.
        sources: Sources => or_default(),
        /// Any `abap` steps, then any others, then exactly one `target`.
        transforms: Transforms => required(),
        /// Where refused rows go. Without it, the first one fails the run.
        rejects: Option<Rejects> => kept(),
    }
}

impl Read for Flow {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let FlowKeys { flow, variables, datastores, configurations, sources, transforms, rejects } =
            FlowKeys::read(node, reader)?;
        let Transforms { steps, target } = transforms;
        Some(Self { name: flow, variables, datastores, configurations, sources: sources.0, steps, target, rejects })
    }

    fn schema() -> JsonSchema {
        FlowKeys::schema()
    }
}

mapping! {
    /// A typed value that `--set NAME=VALUE` can change.
    #[derive(Debug, Clone)]
    pub struct Variable {
        /// The variable's type.
        pub ty: Type => named("type"),
        /// The value it has unless the run sets another.
        pub default: Option<Text>,
    }
}
