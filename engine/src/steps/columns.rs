//! Choosing and naming columns, for the steps that reshape rows.

use std::collections::HashSet;

use thalweg_dsl::{Code, Diagnostic, Name, Span, Type, fold};

use crate::compile::{Checked, Mistakes, all};
use crate::expression::convert::common_type;
use crate::plan::{Relation, Slot, Slots};
use crate::typing::cast_advice;

/// The columns of these names, none of them twice.
pub fn listed<'a>(input: &Relation, names: impl IntoIterator<Item = &'a Name>) -> Checked<Vec<Slot>> {
    let mut seen = Slots::new();
    all(names.into_iter().map(|name| {
        let slot = input.column(name)?;
        if seen.insert(slot.clone()) {
            return Ok(slot.clone());
        }
        Err(Diagnostic::error(Code::RepeatedName, &name.span, format!("`{}` is listed twice", name.value)).into())
    }))
}

/// All columns but these, in their order.
pub fn others<'a>(input: &Relation, taken: impl IntoIterator<Item = &'a Slot>) -> Vec<Slot> {
    let taken: Slots = taken.into_iter().cloned().collect();
    input.slots().filter(|slot| !taken.contains(slot)).cloned().collect()
}

/// A column that rows can be grouped by.
pub fn groupable(slot: &Slot, spot: &Span) -> Checked<()> {
    if !slot.ty().is_nested() {
        return Ok(());
    }
    let message = format!("rows cannot be grouped by `{}`, which is {}", slot.name(), slot.ty());
    Err(Diagnostic::error(Code::TypeMismatch, spot, message).help("give a `key` of plain columns").into())
}

/// The names of a step's columns, as they are given out.
pub struct Names(HashSet<String>);

impl Names {
    pub fn beside<'a>(kept: impl IntoIterator<Item = &'a Slot>) -> Self {
        Self(kept.into_iter().map(|slot| fold(slot.name())).collect())
    }

    pub fn claim(&mut self, name: &str, spot: &Span, help: &str) -> Checked<()> {
        if self.0.insert(fold(name)) {
            return Ok(());
        }
        Err(Diagnostic::error(Code::RepeatedName, spot, format!("two columns would be named `{name}`"))
            .help(help)
            .into())
    }

    /// A name that the user chose.
    pub fn chosen(&mut self, name: &Name) -> Checked<()> {
        self.claim(name, &name.span, "choose another name")
    }
}

/// The type that holds the values of all these columns. Each comes with the spot at which a clash is shown.
pub fn shared_type<'a>(columns: impl IntoIterator<Item = (&'a Span, &'a Slot)>) -> Checked<Type> {
    let columns: Vec<_> = columns.into_iter().collect();
    let sound = columns.first().filter(|_| !columns.iter().any(|(_, slot)| slot.is_broken()));
    let (first_place, first) = sound.ok_or_else(Mistakes::reported)?;
    columns.iter().try_fold(first.ty().clone(), |ty, (place, slot)| {
        let shared = if ty == *slot.ty() { Some(ty.clone()) } else { common_type(&ty, slot.ty()) };
        shared.ok_or_else(|| {
            let message = format!("`{}` is {} here, which does not mix with {ty}", slot.name(), slot.ty());
            Diagnostic::error(Code::TypeMismatch, place, message)
                .related(first_place, format!("here `{}` is {}", first.name(), first.ty()))
                .help(format!("in a `query` step, {}", cast_advice(slot.name(), slot.ty(), &ty)))
                .into()
        })
    })
}
