//! The `join` clause of `query` and `abap` steps.

use thalweg_dsl::Name;
use thalweg_dsl::flow as syntax;

use crate::bind::{Joining, Term};
use crate::compile::{self, Checked, Compiler, both};
use crate::plan::Relation;

/// Joins each input to the result so far. `read` gives an input's rows.
pub fn all<'c>(
    compiler: &mut Compiler<'c>,
    from: Checked<Relation>,
    joins: &[syntax::Join],
    mut read: impl FnMut(&mut Compiler<'c>, &Name) -> Checked<Relation>,
) -> Checked<Relation> {
    let inputs = compile::all(joins.iter().map(|join| read(compiler, &join.input)));
    let (from, inputs) = both(from, inputs)?;
    joins.iter().zip(inputs).try_fold(from, |left, (join, right)| {
        let name = join.alias.as_ref().unwrap_or(&join.input);
        let on = join.on.as_ref().and_then(|on| compiler.report(Term::parse(on)));
        let expect_one = join.expect.as_ref().map(|_| join.input.value.clone());
        Joining { kind: join.kind, name, on, using: &join.using, expect_one }.plan(compiler, left, right.named(name))
    })
}
