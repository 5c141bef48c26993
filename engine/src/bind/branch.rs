//! Aggregates and windows in a branch. They are computed before it is known which rows take it, so a failure in their
//! input travels with their value, and is raised only where that is used.

use std::rc::Rc;

use arrow::datatypes::DataType;
use datafusion::functions_aggregate::min_max::min_udaf;
use datafusion::sql::sqlparser::ast::Expr;
use thalweg_dsl::{Span, Type};

use super::{Binder, Operand, Sql};
use crate::compile::{Checked, all};
use crate::expression::Expression;
use crate::operators::aggregate::Measure;
use crate::operators::window::{Function, Window};
use crate::plan::Slot;

/// The functions whose later arguments only some rows reach.
pub const CHOOSING: [&str; 6] = ["decode", "ifthenelse", "coalesce", "nvl", "ifnull", "nvl2"];

impl Binder<'_, '_> {
    /// If `is_branch`, only some rows reach what `bind` binds.
    pub(super) fn branch_if<T>(&mut self, is_branch: bool, bind: impl FnOnce(&mut Self) -> T) -> T {
        let around = self.in_branch;
        self.in_branch |= is_branch;
        let bound = bind(self);
        self.in_branch = around;
        bound
    }

    /// Every row reaches the first, and only some the others.
    pub(super) fn bind_in_turn(&mut self, sql: &Rc<Sql>, expressions: Vec<&Expr>) -> Checked<Vec<Operand>> {
        let bind = |(position, expression)| self.branch_if(position > 0, |binder| binder.bind(sql, expression));
        all(expressions.into_iter().enumerate().map(bind))
    }

    /// Takes the value of the aggregate that `bind` binds.
    pub(super) fn add_aggregate(&mut self, bind: impl FnOnce(&mut Self) -> Checked<Expression>) -> Checked<Expression> {
        let (known, value) = (self.measures.as_ref().map_or(0, Vec::len), bind(self)?);
        let Some(measures) = self.measures.as_mut().filter(|_| self.in_branch) else { return Ok(value) };
        let risky = spare(measures[known..].iter_mut().flat_map(|(_, measure)| arguments(measure)));
        let Some(witness) = Expression::failure_of(&risky).map(least) else { return Ok(value) };
        let failure = Slot::derived("failure", Type::Text, &witness.slots());
        measures.push((failure.clone(), witness));
        Ok(value.unless(&Expression::column(&failure)))
    }

    /// In a branch, a key that fails counts as NULL for the other rows.
    pub(super) fn add_window(&mut self, window: &Window, mut function: Function, ty: Type, span: &Span) -> Expression {
        if !self.in_branch {
            return self.attach_window(window, function, ty, span);
        }
        let mut window = window.clone();
        let mut keys = spare(window.inputs());
        let witness = match &mut function {
            Function::Pick { value, counts, nth, from_end, frame } => {
                keys.extend(spare(frame.inputs()));
                // `ignore nulls` must not pass over a failure.
                if counts.can_fail() {
                    *counts = counts.or_null().or_else(&[Expression::boolean(true)]);
                }
                let (counts, nth, from_end, frame) = (counts.clone(), *nth, *from_end, frame.clone());
                Expression::failure_of(&spare([value])).map(|value| Function::Pick {
                    value,
                    counts,
                    nth,
                    from_end,
                    frame,
                })
            }
            Function::Measure(measure, frame) => {
                keys.extend(spare(frame.inputs()));
                let failure = Expression::failure_of(&spare(arguments(measure)));
                failure.map(|failure| Function::Measure(least(failure), frame.clone()))
            }
            _ => None,
        };
        let mut value = self.attach_window(&window, function, ty, span);
        if let Some(witness) = witness {
            value = value.unless(&self.attach_window(&window, witness, Type::Text, span));
        }
        value.after(&keys)
    }
}

fn arguments(measure: &mut Measure) -> impl Iterator<Item = &mut Expression> {
    measure.arguments.iter_mut().map(|(argument, _)| argument).chain(&mut measure.filter)
}

/// Makes the inputs NULL where they fail, and gives those that can as they were.
fn spare<'a>(inputs: impl IntoIterator<Item = &'a mut Expression>) -> Vec<Expression> {
    let risky = inputs.into_iter().filter(|input| input.can_fail());
    let mut risky: Vec<Expression> = risky.map(|input| std::mem::replace(input, input.or_null())).collect();
    risky.dedup();
    risky
}

/// The same one of several failures, whatever the number of lanes.
fn least(failure: Expression) -> Measure {
    Measure { function: min_udaf(), arguments: vec![(failure, DataType::Utf8View)], ..Measure::rows() }
}
