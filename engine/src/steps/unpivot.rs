//! The `unpivot` step.

use thalweg_dsl::flow::{Unpivot, UnpivotSet, Vacant};
use thalweg_dsl::{Code, Diagnostic, Name, Type};

use super::columns::{Names, listed, others, shared_type};
use crate::compile::{Checked, Compiler, all, both};
use crate::expression::Expression;
use crate::plan::{Relation, Slot};
use crate::slot::trace::Form;

pub fn plan(compiler: &mut Compiler, unpivot: &Unpivot) -> Checked<Relation> {
    let input = compiler.read(&unpivot.from)?;
    let sets = if unpivot.sets.is_empty() { vec![only_set(unpivot, &input)?] } else { unpivot.sets.clone() };
    let turned = all(sets.iter().map(|set| listed(&input, &set.columns)))?;
    let kept = others(&input, turned.iter().flatten());

    let mut names = Names::beside(&kept);
    let new = unpivot.sequence.iter().chain(sets.iter().flat_map(|set| set.name.iter().chain([&set.value])));
    let named = all(new.map(|name| names.claim(name, &name.span, "choose others with `name` and `value`")));
    let types = sets.iter().zip(&turned);
    let types = all(types.map(|(set, slots)| shared_type(set.columns.iter().map(|name| &name.span).zip(slots))));
    let (types, _) = both(types, named)?;

    let count = turned.first().map_or(0, Vec::len);
    let (mut outputs, mut filled) = (Vec::new(), Vec::new());
    if let Some(name) = &unpivot.sequence {
        outputs.push((Slot::derived(name, Type::Int, []), (1..=count as i64).map(Expression::integer).collect()));
    }
    for ((set, slots), ty) in sets.iter().zip(&turned).zip(types) {
        if let Some(name) = &set.name {
            slots.iter().for_each(|slot| slot.mention(&name.span, Form::Label));
            let labels = slots.iter().map(|slot| Expression::text(slot.name()));
            outputs.push((Slot::derived(name, Type::Text, []), labels.collect()));
        }
        let values = slots.iter().map(|slot| Expression::column(slot).convert(&ty)).collect();
        let value = Slot::derived(&set.value, ty, slots);
        filled.push(Expression::column(&value).is_null().not());
        outputs.push((value, values));
    }
    let slots: Vec<Slot> = kept.into_iter().chain(outputs.iter().map(|(slot, _)| slot.clone())).collect();
    let mut plan = input.plan.unpivot(compiler.step, count, outputs);
    if unpivot.nulls == Vacant::Drop {
        plan = plan.filter(compiler.step, &Expression::any(&filled));
    }
    Ok(Relation::new(plan, slots))
}

/// What `columns` or `except` stands for.
fn only_set(unpivot: &Unpivot, input: &Relation) -> Checked<UnpivotSet> {
    let span = &unpivot.except.iter().flatten().chain(&unpivot.columns).next().unwrap_or(&unpivot.from).span;
    let implied = |name: &str| Name { value: name.to_owned(), span: span.clone() };
    let columns: Vec<Name> = match &unpivot.except {
        Some(except) => others(input, &listed(input, except)?).iter().map(|slot| implied(slot.name())).collect(),
        None => unpivot.columns.clone(),
    };
    if columns.is_empty() {
        return Err(Diagnostic::error(Code::BadValue, span, "`except` leaves no column to turn into rows").into());
    }
    let name = Some(unpivot.name.clone().unwrap_or_else(|| implied("name")));
    Ok(UnpivotSet { columns, name, value: unpivot.value.clone().unwrap_or_else(|| implied("value")) })
}
