//! The `deduplicate` step.

use thalweg_dsl::Text;
use thalweg_dsl::flow::Deduplicate;

use crate::bind::Binder;
use crate::compile::{Checked, Compiler, all, both};
use crate::expression::Expression;
use crate::plan::Relation;
use crate::typing::comparable;

pub fn plan(compiler: &mut Compiler, deduplicate: &Deduplicate) -> Checked<Relation> {
    let (input, step) = (compiler.read(&deduplicate.from)?, compiler.step);
    let mut binder = Binder::new(compiler, &input.fields);
    let mut values = |texts: &[Text]| -> Checked<Vec<Expression>> {
        Ok(all(texts.iter().map(|text| comparable(&[binder.column(text)?])))?.concat())
    };
    let bound = both(values(&deduplicate.key), values(&deduplicate.latest_by));
    let plan = binder.prepare(&input.plan);
    let plan = compiler.report(bound).map_or_else(|| plan.clone(), |(key, by)| plan.latest(step, key, by));
    Ok(Relation { plan, ..input })
}
