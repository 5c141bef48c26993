//! Conditions, with SQL's NULL logic. A part that is not reached is not computed, so it cannot fail.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{and_kleene, interleave, is_null, or_kleene};
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr_common::datum::apply_cmp;
use thalweg_dsl::Type;

use super::{Expression, Form, Kernel, Operation};
use crate::slot::Slots;

/// The rows for which a condition is true rather than false or NULL.
pub fn holds(condition: &dyn Array) -> BooleanBuffer {
    let condition = condition.as_boolean();
    condition.nulls().map_or_else(|| condition.values().clone(), |known| known.inner() & condition.values())
}

/// Whether the first argument equals any of the others.
pub(super) fn one_of() -> Kernel {
    Kernel::new("one_of", |arguments| {
        let (values, mut any) =
            (ColumnarValue::Array(arguments.array(0)?), BooleanBuffer::new_unset(arguments.rows()).into());
        for other in 1..arguments.count() {
            let equal = apply_cmp(Operator::Eq, &values, &arguments.value(other)?)?.into_array(arguments.rows())?;
            any = or_kleene(&any, equal.as_boolean())?;
        }
        Ok(Arc::new(any))
    })
}

impl Expression {
    /// Both sides must have one type.
    pub fn compare(&self, operator: Operator, other: &Self) -> Self {
        Self::apply(Operation::Binary(operator), vec![self.clone(), other.clone()], Type::Boolean)
    }

    pub fn not(&self) -> Self {
        Self::apply(Operation::Not, vec![self.clone()], Type::Boolean)
    }

    pub fn not_if(&self, negated: bool) -> Self {
        if negated { self.not() } else { self.clone() }
    }

    /// For an equality between values of two sets of columns, its operator and the value of each.
    pub fn sides(&self, one: &Slots, other: &Slots) -> Option<(Operator, [Self; 2])> {
        self.between(one, other).filter(|(operator, _)| matches!(operator, Operator::Eq | Operator::IsNotDistinctFrom))
    }

    /// The same for `<`, `<=`, `>` and `>=`. The operator is the one with the value of `one` on its left.
    pub fn inequality(&self, one: &Slots, other: &Slots) -> Option<(Operator, [Self; 2])> {
        use Operator::{Gt, GtEq, Lt, LtEq};
        self.between(one, other).filter(|(operator, _)| matches!(operator, Lt | LtEq | Gt | GtEq))
    }

    fn between(&self, one: &Slots, other: &Slots) -> Option<(Operator, [Self; 2])> {
        let Form::Apply(Operation::Binary(operator), sides) = self.form() else { return None };
        let is_of =
            |value: &Self, slots| Some(value.slots()).is_some_and(|own| !own.is_empty() && own.is_subset(slots));
        let ways = [(&sides[0], *operator, &sides[1]), (&sides[1], operator.swap()?, &sides[0])];
        let (a, operator, b) = ways.into_iter().find(|(a, _, b)| is_of(a, one) && is_of(b, other))?;
        Some((operator, [a.clone(), b.clone()]))
    }

    pub fn is_null(&self) -> Self {
        Self::apply(Operation::IsNull, vec![self.clone()], Type::Boolean)
    }

    pub fn is_true(&self) -> Self {
        self.compare(Operator::IsNotDistinctFrom, &Self::boolean(true))
    }

    /// `constants` must have its type.
    pub fn is_in(&self, constants: &[Self]) -> Self {
        match constants {
            [only] => self.compare(Operator::Eq, only),
            _ => Self::apply(Operation::In, [std::slice::from_ref(self), constants].concat(), Type::Boolean),
        }
    }

    pub fn all(conditions: &[Self]) -> Self {
        Self::connect(Operator::And, conditions)
    }

    pub fn any(conditions: &[Self]) -> Self {
        Self::connect(Operator::Or, conditions)
    }

    /// A balanced tree, so that a thousand conditions are not a thousand deep.
    fn connect(operator: Operator, conditions: &[Self]) -> Self {
        let (left, right) = match conditions {
            [] => return Self::boolean(operator == Operator::And),
            [only] => return only.clone(),
            _ => conditions.split_at(conditions.len() / 2),
        };
        let (left, right) = (Self::connect(operator, left), Self::connect(operator, right));
        if !right.can_fail() {
            return left.compare(operator, &right);
        }
        let kernel = Kernel::new(&operator.to_string(), move |arguments| {
            let left = arguments.array(0)?;
            let left = left.as_boolean();
            let settled = if operator == Operator::And { holds(&arrow::compute::not(left)?) } else { holds(left) };
            let right = arguments.array_for(1, &BooleanArray::from(!&settled))?;
            let connect = if operator == Operator::And { and_kleene } else { or_kleene };
            Ok(Arc::new(connect(left, right.as_boolean())?))
        });
        kernel.apply([left, right], Type::Boolean)
    }

    /// The conditions that must all be true for it to be true, from left to right.
    pub fn conjuncts(&self) -> Vec<Self> {
        match self.form() {
            Form::Apply(Operation::Binary(Operator::And), parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            Form::Apply(Operation::Kernel(kernel), parts) if *kernel.name == Operator::And.to_string() => {
                parts.iter().flat_map(Self::conjuncts).collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// The result of the first true condition. Results must have the type of `default`.
    pub fn case(branches: impl IntoIterator<Item = (Self, Self)>, default: Self) -> Self {
        let mut arguments: Vec<Self> = branches.into_iter().flat_map(<[Self; 2]>::from).collect();
        if arguments.is_empty() {
            return default;
        }
        let ty = default.ty.clone();
        arguments.push(default);
        Self::apply(Operation::Case, arguments, ty)
    }

    /// The first value that is not NULL. All must have the type of `self`.
    pub fn or_else(&self, others: &[Self]) -> Self {
        let kernel = Kernel::new("coalesce", |arguments| {
            let mut values = arguments.array(0)?;
            for next in 1..arguments.count() {
                if values.null_count() > 0 {
                    let missing = is_null(&values)?;
                    let (other, mask) = match arguments.value_for(next, &missing)? {
                        ColumnarValue::Array(other) => (other, usize::MAX),
                        ColumnarValue::Scalar(other) => (other.to_array()?, 0),
                    };
                    let place = |(row, is_missing)| if is_missing { (1, row & mask) } else { (0, row) };
                    let places: Vec<(usize, usize)> = missing.values().iter().enumerate().map(place).collect();
                    values = interleave(&[&*values, &*other], &places)?;
                }
            }
            Ok(values)
        });
        kernel.apply([std::slice::from_ref(self), others].concat(), self.ty.clone())
    }
}
