//! The `union` step.

use indexmap::IndexMap;
use thalweg_dsl::flow::{MissingColumn, Union};
use thalweg_dsl::{Code, Diagnostic, Name, fold, nearest};

use super::columns::shared_type;
use crate::compile::{Checked, Compiler, all};
use crate::expression::Expression;
use crate::plan::{Plan, Relation, Slot};

/// One column of the result, as each input has it.
type Stack<'a> = Vec<Option<&'a Slot>>;

pub fn plan(compiler: &mut Compiler, union: &Union) -> Checked<Relation> {
    let inputs = all(union.from.iter().map(|name| compiler.read(name)))?;
    let mut stacks: IndexMap<String, Stack> = IndexMap::new();
    for (position, (input, name)) in inputs.iter().zip(&union.from).enumerate() {
        for slot in input.slots() {
            let stack = stacks.entry(fold(slot.name())).or_insert_with(|| vec![None; inputs.len()]);
            if stack[position].replace(slot).is_some() {
                let message = format!("`{}` has two columns named `{}`", name.value, slot.name());
                let twice = Diagnostic::error(Code::AmbiguousName, &name.span, message);
                return Err(twice.help("rename or drop one in a `query` step").into());
            }
        }
    }
    if union.missing == MissingColumn::Refuse {
        compiler.report(all(union.from.iter().enumerate().map(|(input, name)| complete(input, name, &stacks))));
    }
    let slots = all(stacks.values().map(|stack| {
        let present = || stack.iter().flatten().copied();
        let name = present().next().map_or("", Slot::name);
        let ty = shared_type(stack.iter().zip(&union.from).filter_map(|(slot, input)| Some((&input.span, (*slot)?))))?;
        Ok(Slot::derived(name, ty, present()))
    }))?;
    let values = |input: usize| {
        let value = |(stack, slot): (&Stack, &Slot)| match stack[input] {
            Some(own) => Expression::column(own).convert(slot.ty()),
            None => Expression::null(slot.ty()),
        };
        stacks.values().zip(&slots).map(value).collect()
    };
    let inputs = inputs.iter().enumerate().map(|(position, input)| (input.plan.clone(), values(position))).collect();
    Ok(Relation::new(Plan::union(compiler.step, &slots, inputs), slots))
}

fn complete(input: usize, name: &Name, stacks: &IndexMap<String, Stack>) -> Checked<()> {
    let lacking = stacks.values().filter(|stack| stack[input].is_none());
    let lacking: Vec<&str> =
        lacking.filter_map(|stack| stack.iter().flatten().next().map(|slot| slot.name())).collect();
    let Some(first) = lacking.first() else { return Ok(()) };
    let unpaired = stacks.values().filter(|stack| stack.contains(&None)).filter_map(|stack| stack[input]);
    let help = match nearest(first, unpaired.map(Slot::name)) {
        Some(near) => format!("if its `{near}` is the same column, rename that in a `query` step"),
        None => "write `missing: allow` to have NULL there".to_owned(),
    };
    let message = format!("`{}` lacks `{}`, which another input has", name.value, lacking.join("`, `"));
    Err(Diagnostic::error(Code::UnknownColumn, &name.span, message).help(help).into())
}
