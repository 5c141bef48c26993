//! A source's `rename`, which gives its columns the names that the rest of the flow knows.

use thalweg_dsl::flow::Source;

use super::columns::{Names, listed, others};
use crate::compile::{Checked, Compiler, all};
use crate::expression::Expression;
use crate::plan::{Relation, Slot};

pub fn apply(compiler: &Compiler, mut rows: Relation, source: Option<&Source>) -> Checked<Relation> {
    let pairs = source.map_or(&[][..], Source::renames);
    if pairs.is_empty() {
        return Ok(rows);
    }
    let columns = listed(&rows, pairs.iter().map(|(old, _)| old))?;
    let mut names = Names::beside(&others(&rows, &columns));
    all(pairs.iter().map(|(_, new)| names.chosen(new)))?;
    let mut computed = Vec::new();
    for (column, (_, new)) in columns.iter().zip(pairs) {
        let slot = Slot::derived(new, column.ty().clone(), [column]).named_here();
        rows.fields.iter_mut().filter(|field| field.slot == *column).for_each(|field| field.slot = slot.clone());
        computed.push((slot, Expression::column(column)));
    }
    Ok(Relation { plan: rows.plan.compute(compiler.step, computed), ..rows })
}
