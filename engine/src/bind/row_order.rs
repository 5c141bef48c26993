//! Data Services' functions of the order in which rows arrive.

use datafusion::logical_expr::Operator;
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::prelude::{Prelude, Reach};
use super::{Binder, Operand};
use crate::compile::{Checked, all};
use crate::expression::Expression;
use crate::operators::previous::Recall;
use crate::plan::{Plan, Slot};

pub const NAMES: [&str; 4] = ["gen_row_num", "gen_row_num_by_group", "is_group_changed", "previous_row_value"];

impl Binder<'_, '_> {
    pub(super) fn row_order(&mut self, name: &str, arguments: &[Operand], span: &Span) -> Checked<Expression> {
        match (name, arguments) {
            ("gen_row_num", []) | ("gen_row_num_by_group", [_, ..]) => self.run_number(arguments, span),
            ("is_group_changed", [_, ..]) => {
                let first = Expression::integer(1).convert(&Type::BigInt);
                let begins = self.run_number(arguments, span)?.compare(Operator::Eq, &first);
                Ok(Expression::case([(begins, Expression::integer(1))], Expression::integer(0)))
            }
            ("previous_row_value", [only]) => Ok(self.previous(&only.value, span)),
            _ => {
                let message = format!("`{name}` does not take {} arguments", arguments.len());
                Err(Diagnostic::error(Code::BadArgument, span, message).help("see docs/sql.md").into())
            }
        }
    }

    fn run_number(&mut self, keys: &[Operand], span: &Span) -> Checked<Expression> {
        let keys = all(keys.iter().map(Operand::key))?;
        let number = Slot::derived(span.text(), Type::BigInt, &Expression::slots_of(&keys));
        self.recall(Recall::Run, keys.iter().map(Expression::or_null).collect(), vec![number.clone()], span);
        Ok(Expression::column(&number).after(&keys))
    }

    /// What can fail is computed from the previous row's columns, and so only for the rows that ask for it.
    fn previous(&mut self, value: &Expression, span: &Span) -> Expression {
        if !value.can_fail() {
            let before = value.slot(span.text());
            self.recall(Recall::Values, vec![value.clone()], vec![before.clone()], span);
            return Expression::column(&before);
        }
        let (slots, is_there) = (value.slots(), Expression::boolean(true));
        let read: Vec<Expression> = slots.iter().map(Expression::column).chain([is_there]).collect();
        let before: Vec<Slot> = read.iter().map(|value| value.slot(&value.to_string())).collect();
        let meanings: Vec<_> = slots.into_iter().zip(before.iter().map(Expression::column)).collect();
        let has_previous = Expression::column(&before[meanings.len()]);
        self.recall(Recall::Values, read, before, span);
        Expression::case([(has_previous, value.substitute(&meanings))], Expression::null(&value.ty))
    }

    fn recall(&mut self, recall: Recall, inputs: Vec<Expression>, outputs: Vec<Slot>, span: &Span) {
        let (step, added) = (self.compiler.step, outputs.clone());
        let attach = Box::new(move |rows: &Plan, values| rows.recall(step, recall, values, added));
        self.preludes.0.push(Prelude { reach: Reach::RowsBefore, span: span.clone(), outputs, inputs, attach });
    }
}
