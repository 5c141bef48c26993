//! The `pivot` step.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array};
use arrow::compute::concat;
use thalweg_connectors::value::text_at;
use thalweg_dsl::flow::{Cell, Pivot, Unlisted};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Text, Type, quoted};

use super::columns::{Names, groupable, listed, others};
use crate::bind::{Item, Select, Term};
use crate::compile::{Checked, Compiler, Mistakes, all, both};
use crate::expression::convert::common_type;
use crate::expression::{Expression, Faults, Kernel};
use crate::operators::NONE;
use crate::operators::join::index::KeyIndex;
use crate::operators::pivot::{self, Repeats, Spread};
use crate::plan::{Relation, Slot};
use crate::typing::Operand;

pub fn plan(compiler: &mut Compiler, pivot: &Pivot) -> Checked<Relation> {
    let (input, step) = (compiler.read(&pivot.from)?, compiler.step);
    let mut values = listed(&input, pivot.value.iter().chain([&pivot.name]).chain(pivot.key.iter().flatten()))?;
    let mut key = values.split_off(pivot.value.len());
    let name = key.remove(0);
    if pivot.key.is_none() {
        key = others(&input, values.iter().chain([&name]));
    }
    let grouped = all(key.iter().chain([&name]).map(|slot| groupable(slot, &pivot.name.span)));
    let (position, _) = both(position(compiler, pivot, &name), grouped)?;

    let mut heading = position.slot(name.name());
    let mut plan = input.plan.compute(step, vec![(heading.clone(), position)]);
    if pivot.unlisted == Unlisted::Drop {
        plan = plan.filter(step, &Expression::column(&heading).is_null().not());
    }
    let repeats = match pivot.aggregate {
        None => Repeats::Refuse,
        Some(Cell::First) => Repeats::First,
        Some(Cell::Last) => Repeats::Last,
        Some(function) => {
            let rows = Relation::new(plan, key.iter().chain([&heading]).chain(&values).cloned());
            let cells = aggregate(compiler, &rows, pivot, function)?;
            key = cells.slots().cloned().collect();
            values = key.split_off(key.len() - values.len());
            heading = key.pop().ok_or_else(Mistakes::reported)?;
            plan = cells.plan;
            Repeats::First
        }
    };

    let mut names = Names::beside(&key);
    let spreads = all(values.iter().map(|value| {
        let columns = all(pivot.columns.0.iter().map(|(label, _)| {
            let label_alone = values.len() == 1;
            let column = if label_alone { label.value.clone() } else { format!("{}_{}", label.value, value.name()) };
            names.claim(&column, &label.span, "give `columns` as a mapping from each new name to its value")?;
            Ok(Slot::derived(&column, value.ty().clone(), [value]))
        }));
        let default = pivot.default.as_ref().map(|text| constant(compiler, text, value.ty())).transpose();
        let (columns, default) = both(columns, default)?;
        Ok(Spread { value: value.clone(), default, columns })
    }))?;
    let labels: Vec<String> = pivot.columns.0.iter().map(|(_, listed)| listed.value.clone()).collect();
    let cells = (0..labels.len()).flat_map(|column| spreads.iter().map(move |spread| &spread.columns[column]));
    let slots: Vec<Slot> = key.iter().chain(cells).cloned().collect();
    Ok(Relation::new(plan.pivot(pivot::Pivot { step, key, heading, labels, spreads, repeats, rows: plan.rows }), slots))
}

/// A value as it was typed, or a variable, in this type.
fn constant(compiler: &Compiler, text: &Text, ty: &Type) -> Checked<ArrayRef> {
    let value = compiler.value_or_variable(text, ty)?;
    let related = common_type(&value.ty, ty);
    related.and_then(|_| value.convert(ty).as_constant().cloned()).ok_or_else(|| {
        Diagnostic::error(Code::TypeMismatch, &text.span, format!("this is not a value of type {ty}")).into()
    })
}

/// Where each row's name is in `columns`.
fn position(compiler: &Compiler, pivot: &Pivot, name: &Slot) -> Checked<Expression> {
    let mut seen = HashSet::new();
    let listed = all(pivot.columns.0.iter().map(|(_, text)| {
        let value = constant(compiler, text, name.ty())?;
        if text_at(&value, 0).is_some_and(|spelled| !seen.insert(spelled)) {
            return Err(Diagnostic::error(Code::RepeatedName, &text.span, "this value is listed twice").into());
        }
        Ok(value)
    }))?;
    let index = concat(&listed.iter().map(AsRef::as_ref).collect::<Vec<_>>())
        .map_err(crate::Error::from)
        .and_then(|values| KeyIndex::new(&[values], listed.len()))
        .map_err(|error| Diagnostic::error(Code::TypeMismatch, &pivot.name.span, error.to_string()))?;
    let refuses = pivot.unlisted == Unlisted::Refuse;
    let kernel = Kernel::new("position_in_columns", move |arguments| {
        let (names, mut faults) = (arguments.array(0)?, Faults::new(arguments.rows()));
        let found = index.find(std::slice::from_ref(&names), names.len())?;
        for row in (0..found.len()).filter(|row| refuses && found[*row] == NONE) {
            faults.push(row, text_at(&names, row), "`columns` does not list it; add it, or write `unlisted: drop`");
        }
        faults.or(Arc::new(found.into_iter().map(|at| i32::try_from(at).ok()).collect::<Int32Array>()))
    });
    Ok(Kernel { can_fail: refuses, ..kernel }.apply([Expression::column(name)], Type::Int))
}

/// One row for each cell, in the same columns. The values are the last of `rows`.
fn aggregate(compiler: &mut Compiler, rows: &Relation, pivot: &Pivot, function: Cell) -> Checked<Relation> {
    let term = |value: String, span: &Span| Term::parse(&Text { value, span: span.clone() });
    let keys = || {
        let keys = rows.slots().take(rows.fields.len() - pivot.value.len());
        all(keys.map(|slot| term(quoted(slot.name()), &pivot.name.span)))
    };
    let measure = |name: &Name| {
        if matches!(function, Cell::Sum | Cell::Avg) {
            let value = Expression::column(rows.column(name)?);
            Operand { value, span: name.span.clone(), untyped: false }.number()?;
        }
        let term = term(format!("{function}({})", quoted(name)), &name.span)?;
        Ok(Item::Value { name: Some(name.clone()), term: Some(Box::new(term)) })
    };
    let items = keys()?.into_iter().map(|key| Ok(Item::Value { name: None, term: Some(Box::new(key)) }));
    let items = all(items.chain(pivot.value.iter().map(measure)))?;
    let cells = Select { group_by: keys()?, items, ..Select::default() }.plan(compiler, rows);
    let sound = cells.fields.len() == rows.fields.len() && !cells.slots().any(Slot::is_broken);
    sound.then_some(cells).ok_or_else(Mistakes::reported)
}
