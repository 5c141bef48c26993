//! The bounds within which a condition keeps one column, by which a source can skip rows unread.

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use arrow::array::{ArrayRef, make_comparator};
use arrow::compute::SortOptions;
use datafusion::logical_expr::Operator;
use thalweg_connectors::Hint;

use crate::expression::{Expression, Form, Operation};
use crate::plan::Slot;

type Bounds = [Bound<ArrayRef>; 2];

pub fn of(condition: &Expression, slots: &[Slot]) -> Option<Hint> {
    let read = Vec::from_iter(condition.slots());
    let ([slot], false) = (&read[..], condition.can_fail()) else { return None };
    let column = slots.iter().position(|own| own == slot)?;
    let on_null = condition.replace(&|part| part.as_column().map(|_| Expression::null(slot.ty()))).value().ok()?;
    let [low, high] = bounds(condition)?;
    Some(Hint { column, low, high, nulls: crate::expression::logic::holds(&on_null).value(0) })
}

/// Bounds on the values other than NULL for which the condition can be true.
fn bounds(condition: &Expression) -> Option<Bounds> {
    let Form::Apply(operation, parts) = condition.form() else { return None };
    let point = |value: &Expression| value.as_constant().filter(|value| value.is_valid(0)).cloned();
    match (operation, &parts[..]) {
        (Operation::Binary(Operator::And), [a, b]) => match (bounds(a), bounds(b)) {
            (Some([low, high]), Some([other_low, other_high])) => Some(
                [[low, other_low], [high, other_high]].map(|[one, other]| if one == Unbounded { other } else { one }),
            ),
            (one, other) => one.or(other),
        },
        (Operation::Binary(Operator::Or), [a, b]) => hull(bounds(a)?, bounds(b)?),
        (Operation::Binary(operator), [a, b]) => {
            let (operator, value) =
                if is_column(a) { (*operator, b) } else { (operator.swap().filter(|_| is_column(b))?, a) };
            let value = point(value)?;
            match operator {
                Operator::Eq => Some([Included(value.clone()), Included(value)]),
                Operator::Gt => Some([Excluded(value), Unbounded]),
                Operator::GtEq => Some([Included(value), Unbounded]),
                Operator::Lt => Some([Unbounded, Excluded(value)]),
                Operator::LtEq => Some([Unbounded, Included(value)]),
                _ => None,
            }
        }
        (Operation::In, [column, values @ ..]) if is_column(column) => {
            let mut points = values.iter().filter_map(point).map(|value| [Included(value.clone()), Included(value)]);
            let first = points.next()?;
            points.try_fold(first, hull)
        }
        _ => None,
    }
}

/// The column itself wherever it is not NULL, as in the `coalesce` that `ranges` put around it.
fn is_column(value: &Expression) -> bool {
    match value.form() {
        Form::Apply(Operation::Kernel(kernel), parts) if &*kernel.name == "coalesce" => is_column(&parts[0]),
        form => matches!(form, Form::Column(_)),
    }
}

fn hull([low, high]: Bounds, [other_low, other_high]: Bounds) -> Option<Bounds> {
    let outer = |one: Bound<ArrayRef>, other: Bound<ArrayRef>, wins: Ordering| match (one, other) {
        (Included(one) | Excluded(one), Included(other) | Excluded(other)) => {
            let order = make_comparator(&one, &other, SortOptions::default()).ok()?(0, 0);
            Some(Included(if order == wins { one } else { other }))
        }
        _ => Some(Unbounded),
    };
    Some([outer(low, other_low, Ordering::Less)?, outer(high, other_high, Ordering::Greater)?])
}
