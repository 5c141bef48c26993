//! What each kind of source and step means, as a plan.

mod abap;
mod automap;
mod deduplicate;
mod join;
mod query;
mod ranges;
pub mod source;
pub mod target;
mod union;

use thalweg_dsl::flow::{Step, StepKind};

use crate::bind::unsupported;
use crate::compile::{Checked, Compiler, Mistakes};
use crate::plan::Relation;

pub fn plan(compiler: &mut Compiler, step: &Step) -> Checked<Relation> {
    match step.kind.as_ref().ok_or_else(Mistakes::reported)? {
        StepKind::Union(union) => union::plan(compiler, union),
        StepKind::Deduplicate(deduplicate) => deduplicate::plan(compiler, deduplicate),
        StepKind::Abap(abap) => abap::plan(compiler, abap),
        StepKind::Query(query) => query::plan(compiler, query),
        StepKind::Sql(sql) => Err(unsupported(&sql.span)),
    }
}
