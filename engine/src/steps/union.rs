//! The `union` step.

use indexmap::IndexMap;
use thalweg_dsl::flow::{MissingColumn, Union};
use thalweg_dsl::{Code, Diagnostic, Name, Type, fold, nearest};

use crate::bind::cast_advice;
use crate::compile::{Checked, Compiler, Mistakes, all};
use crate::expression::Expression;
use crate::expression::convert::common_type;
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
        let ty = shared_type(stack.iter().zip(&union.from).filter_map(|(slot, input)| Some((input, (*slot)?))))?;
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

/// The type that holds the values of all these columns. Each comes with the name at which a clash is shown.
pub fn shared_type<'a>(columns: impl IntoIterator<Item = (&'a Name, &'a Slot)>) -> Checked<Type> {
    let columns: Vec<_> = columns.into_iter().collect();
    let sound = columns.first().filter(|_| !columns.iter().any(|(_, slot)| slot.is_broken()));
    let (first_place, first) = sound.ok_or_else(Mistakes::reported)?;
    columns.iter().try_fold(first.ty().clone(), |ty, (place, slot)| {
        let shared = if ty == *slot.ty() { Some(ty.clone()) } else { common_type(&ty, slot.ty()) };
        shared.ok_or_else(|| {
            let message = format!("`{}` is {} here, which does not mix with {ty}", slot.name(), slot.ty());
            Diagnostic::error(Code::TypeMismatch, &place.span, message)
                .related(&first_place.span, format!("here `{}` is {}", first.name(), first.ty()))
                .help(format!("in a `query` step, {}", cast_advice(slot.name(), slot.ty(), &ty)))
                .into()
        })
    })
}
