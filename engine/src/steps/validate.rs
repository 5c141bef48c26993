//! The `validate` step.

use thalweg_dsl::Type;
use thalweg_dsl::flow::Validate;

use super::columns::Names;
use crate::bind::Binder;
use crate::compile::{Checked, Compiler, all};
use crate::expression::Expression;
use crate::operators::validate::Rule;
use crate::plan::{Field, Relation, Slot};

pub fn plan(compiler: &mut Compiler, validate: &Validate) -> Checked<Relation> {
    let Relation { plan, mut fields } = compiler.read(&validate.from)?;
    let mut binder = Binder::new(compiler, &fields);
    let rules = all(validate.rules.iter().map(|(name, condition)| {
        Ok(Rule { name: name.value.clone(), condition: binder.text(condition)?.condition()? })
    }));
    let plan = binder.prepare(&plan);
    let rules = compiler.report(rules).unwrap_or_default();
    let mut errors = None;
    if let Some(name) = &validate.errors_column {
        Names::beside(fields.iter().map(|field| &field.slot)).chosen(name)?;
        let read = Expression::slots_of(rules.iter().map(|rule| &rule.condition));
        fields.push(Field::new(errors.insert(Slot::derived(name, Type::Text, &read)).clone()));
    }
    Ok(Relation { plan: plan.validate(compiler.step, rules, errors), fields })
}
