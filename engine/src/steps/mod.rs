//! What each kind of source and step means, as a plan.

mod abap;
mod call;
mod columns;
mod deduplicate;
mod generated;
mod hierarchy;
mod input;
mod join;
mod nest;
mod pivot;
pub mod pushdown;
mod query;
mod ranges;
pub mod rename;
mod shared_scan;
pub mod source;
pub mod table;
pub mod target;
mod union;
mod unnest;
mod unpivot;
mod validate;

use thalweg_dsl::flow::{Step, StepKind};

pub use shared_scan::share_scans;

use crate::compile::{Checked, Compiler, Mistakes};
use crate::plan::Relation;

pub fn plan(compiler: &mut Compiler, step: &Step) -> Checked<Relation> {
    match step.kind.as_ref().ok_or_else(Mistakes::reported)? {
        StepKind::Union(union) => union::plan(compiler, union),
        StepKind::Deduplicate(deduplicate) => deduplicate::plan(compiler, deduplicate),
        StepKind::Validate(validate) => validate::plan(compiler, validate),
        StepKind::Unpivot(unpivot) => unpivot::plan(compiler, unpivot),
        StepKind::Pivot(pivot) => pivot::plan(compiler, pivot),
        StepKind::Hierarchy(hierarchy) => hierarchy::plan(compiler, hierarchy),
        StepKind::Unnest(unnest) => unnest::plan(compiler, unnest),
        StepKind::Call(call) => call::plan(compiler, call),
        StepKind::Nest(nest) => nest::plan(compiler, nest),
        StepKind::Abap(abap) => abap::plan(compiler, abap),
        StepKind::Query(query) => query::plan(compiler, query),
        StepKind::Sql(sql) => crate::bind::statement(compiler, sql),
    }
}
