//! The `nest` step.

use thalweg_dsl::flow::Nest;
use thalweg_dsl::{Code, Column, Diagnostic, Type};

use super::columns::{Names, groupable, listed, others};
use super::query::count;
use crate::compile::{Checked, Compiler, Mistakes, all, both};
use crate::operators::nest;
use crate::plan::{Relation, Slot};

pub fn plan(compiler: &mut Compiler, nest: &Nest) -> Checked<Relation> {
    let size = nest.size.as_ref().map(|text| match count(compiler, text)? {
        0 => Err(Diagnostic::error(Code::BadValue, &text.span, "a list needs room for at least one item").into()),
        size => Ok(size),
    });
    let size = size.and_then(|size| compiler.report(size));
    let input = compiler.read(&nest.from)?;
    let (key, mut fields) = both(listed(&input, &nest.key), listed(&input, &nest.columns))?;
    let grouped = all(key.iter().zip(&nest.key).map(|(slot, name)| groupable(slot, &name.span)));
    both(grouped, Names::beside(&key).chosen(&nest.into))?;
    if fields.is_empty() {
        fields = others(&input, &key);
    }
    if fields.is_empty() {
        return Err(Diagnostic::error(Code::BadValue, &nest.into.span, "`key` leaves no column to put in here").into());
    }
    if fields.iter().any(Slot::is_broken) {
        return Err(Mistakes::reported());
    }
    let mut names = Names::beside([]);
    all(fields.iter().map(|field| names.claim(field.name(), &nest.into.span, "rename one in a `query` step")))?;

    let item = Type::Struct(fields.iter().map(|field| Column::new(field.name(), field.ty().clone())).collect());
    let list = Slot::derived(&nest.into, Type::List(Box::new(item)), &fields);
    let slots: Vec<Slot> = key.iter().chain([&list]).cloned().collect();
    Ok(Relation::new(
        input.plan.nest(nest::Nest { step: compiler.step, key, fields, list, size, rows: input.plan.rows }),
        slots,
    ))
}
