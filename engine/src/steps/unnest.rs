//! The `unnest` step.

use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, StructArray};
use arrow::datatypes::{Field, Fields};
use datafusion::sql::sqlparser::ast::Expr;
use thalweg_connectors::types::field;
use thalweg_dsl::flow::Unnest;
use thalweg_dsl::{Code, Column, Diagnostic, Type};

use super::columns::{Names, others};
use crate::bind::{Binder, Term};
use crate::compile::{Checked, Compiler, all};
use crate::expression::{Expression, Kernel};
use crate::plan::{Relation, Slot};
use crate::typing::field_at;

pub fn plan(compiler: &mut Compiler, unnest: &Unnest) -> Checked<Relation> {
    let (input, step, spot) = (compiler.read(&unnest.from)?, compiler.step, &unnest.column.span);
    let (term, mut binder) = (Term::parse(&unnest.column)?, Binder::new(compiler, &input.fields));
    let nested = binder.term(&term)?.value;
    let mut plan = binder.prepare(&input.plan);
    let mut slots = others(&input, nested.as_column());
    let mut names = Names::beside(&slots);
    let place = input.slots().position(|slot| Some(slot) == nested.as_column()).unwrap_or(slots.len());

    let (mut added, nested) = (Vec::new(), entries(nested));
    let item = match (&nested.ty, &unnest.sequence) {
        (Type::List(ty), _) => {
            let name = match (&unnest.alias, nested.as_column(), &term.ast) {
                (Some(alias), ..) => alias,
                (_, Some(slot), _) => slot.name(),
                (_, _, Expr::CompoundIdentifier(path)) => path.last().map_or("", |last| &last.value),
                _ => "item",
            };
            let item = Slot::derived(name, (**ty).clone(), &nested.slots());
            let sequence =
                unnest.sequence.as_ref().map(|name| names.chosen(name).map(|()| Slot::derived(name, Type::Int, [])));
            added.extend(sequence.transpose()?);
            plan = plan.unnest(step, nested, item.clone(), added.first().cloned(), unnest.empty);
            Expression::column(&item)
        }
        (Type::Struct(_), None) => nested,
        (ty, _) => {
            let message = format!("a list is needed here, but this is {ty}");
            return Err(Diagnostic::error(Code::TypeMismatch, spot, message).into());
        }
    };
    let columns = match (&item.ty, &unnest.alias) {
        (Type::Struct(fields), None) => all(fields.iter().enumerate().map(|(position, field)| {
            let name = format!("{}{}", unnest.prefix.as_deref().unwrap_or_default(), field.name);
            names.claim(&name, spot, "tell the fields apart with `prefix`, or keep them together with `as`")?;
            let value = field_at(&item, position, field);
            Ok((value.slot(&name), value))
        }))?,
        (_, alias) => {
            let name = alias.as_ref().map_or_else(|| item.to_string(), |alias| alias.value.clone());
            names.claim(&name, alias.as_ref().map_or(spot, |alias| &alias.span), "choose another name with `as`")?;
            vec![(item.slot(&name), item)]
        }
    };
    added.extend(columns.iter().map(|(slot, _)| slot.clone()));
    slots.splice(place..place, added);
    Ok(Relation::new(plan.compute(step, columns), slots))
}

/// A map as a list of structs. Any other value stays as it is.
fn entries(nested: Expression) -> Expression {
    let Type::Map(key, value) = &nested.ty else { return nested };
    let pair = vec![Column::new("key", (**key).clone()), Column::new("value", (**value).clone())];
    let fields: Fields = pair.iter().map(field).collect();
    let kernel = Kernel::new("entries", move |arguments| {
        let maps = arguments.array(0)?;
        let maps = maps.as_map();
        let pairs = StructArray::try_new(fields.clone(), maps.entries().columns().to_vec(), None)?;
        let item = Arc::new(Field::new_list_field(pairs.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(item, maps.offsets().clone(), Arc::new(pairs), maps.nulls().cloned())?))
    });
    kernel.apply([nested], Type::List(Box::new(Type::Struct(pair))))
}
