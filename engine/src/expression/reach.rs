//! For which rows a part of an expression matters.

use datafusion::logical_expr::Operator;

use super::{Expression, Form, Operation};
use crate::slot::Slots;

impl Expression {
    /// True at least for the rows whose value depends on the `wanted` columns. It never fails, and reads only the
    /// `known` ones. `None` if there are no such rows.
    pub fn reaching(&self, wanted: &Slots, known: &Slots) -> Option<Self> {
        if let Some(slot) = self.as_column() {
            return wanted.contains(slot).then(|| Self::boolean(true));
        }
        let way = |(nth, argument): (usize, &Self)| {
            let (within, mut conditions) = (argument.reaching(wanted, known)?, self.way_to(nth));
            conditions.retain(|condition| !condition.is_volatile() && condition.slots().is_subset(known));
            conditions.push(within);
            Some(Self::all(&conditions))
        };
        let ways: Vec<Self> = self.arguments().iter().enumerate().filter_map(way).collect();
        (!ways.is_empty()).then(|| Self::any(&ways))
    }

    /// What holds wherever its `nth` argument is computed.
    fn way_to(&self, nth: usize) -> Vec<Self> {
        let (earlier, holds) = (self.arguments()[..nth].iter(), |condition: &Self| condition.or_null().is_true());
        let is = |operator: Operator| match self.form() {
            Form::Apply(Operation::Binary(own), _) => *own == operator,
            _ => self.kernel_name() == Some(operator.to_string().as_str()),
        };
        if matches!(self.form(), Form::Apply(Operation::Case, _)) {
            earlier.enumerate().step_by(2).map(|(at, condition)| holds(condition).not_if(at + 1 != nth)).collect()
        } else if is(Operator::And) {
            earlier.flat_map(Self::conjuncts).map(|condition| holds(&condition.not()).not()).collect()
        } else if is(Operator::Or) {
            earlier.map(|condition| holds(condition).not()).collect()
        } else if self.kernel_name() == Some("coalesce") {
            earlier.map(|value| value.or_null().is_null()).collect()
        } else {
            Vec::new()
        }
    }
}
