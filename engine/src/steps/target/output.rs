//! A target that hands its rows to the embedding program.

use thalweg_dsl::Column;
use thalweg_dsl::flow::{self as syntax};

use super::Loading;
use super::columns::{Given, Layout, declared};
use crate::compile::{Checked, Compiler, Mistakes};
use crate::plan::Relation;

pub fn plan(compiler: &mut Compiler, target: &syntax::Target, input: Relation) -> Checked<Loading> {
    let name = target.output.as_ref().ok_or_else(Mistakes::reported)?;
    let given = Given::bind(compiler, target, &input);
    let columns = target.schema.as_ref().map_or_else(|| given.own_columns(target), |schema| Ok(declared(schema)))?;
    let layout = Layout { columns, ..Layout::default() };
    super::load(compiler, target, given, &layout, |compiler, written, _| {
        let columns: Vec<Column> = written.iter().map(|(position, _)| layout.columns[*position].plain()).collect();
        let place = super::outlet::open(compiler, name, &columns);
        Ok(if compiler.flow.rehearsal.is_some() { place.untouched() } else { place })
    })
}
