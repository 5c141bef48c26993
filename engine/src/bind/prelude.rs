//! Operators that must run before an expression can be computed, such as the join behind a `lookup`.

use thalweg_dsl::Span;

use crate::expression::Expression;
use crate::plan::{Plan, Slot, Slots};

type Attach = Box<dyn FnOnce(&Plan, Vec<Expression>) -> Plan>;

/// It keeps every row, and their order.
pub struct Prelude {
    pub reach: Reach,
    pub span: Span,
    /// The columns that it adds, which the expression reads.
    pub outputs: Vec<Slot>,
    pub inputs: Vec<Expression>,
    /// Gets the inputs in terms of the plan, which may have been grouped since.
    pub attach: Attach,
}

/// What a prelude looks at besides the row itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    OtherTable,
    /// The same, for only the rows that use its values. It gets a last input that is true for those.
    OtherTableIfUsed,
    RowsBefore,
    Window,
}

/// Each comes after those that it reads.
#[derive(Default)]
pub struct Preludes(pub Vec<Prelude>);

impl Preludes {
    /// Those without which these columns cannot be had.
    pub fn behind(&self, mut needed: Slots) -> impl Iterator<Item = &Prelude> {
        self.0.iter().rev().filter(move |prelude| {
            let is_needed = prelude.outputs.iter().any(|output| needed.contains(output));
            needed.extend(Expression::slots_of(prelude.inputs.iter().filter(|_| is_needed)));
            is_needed
        })
    }

    /// Takes out those [`Self::behind`] the columns.
    pub fn split_off(&mut self, needed: Slots) -> Self {
        let chosen: Slots = self.behind(needed).map(|prelude| prelude.outputs[0].clone()).collect();
        Self(self.0.extract_if(.., |prelude| chosen.contains(&prelude.outputs[0])).collect())
    }

    pub fn reaching(&self, reach: Reach) -> impl Iterator<Item = &Prelude> {
        self.0.iter().filter(move |prelude| prelude.reach == reach)
    }

    /// The first whose values depend on which other rows there are.
    pub fn across_rows(&self) -> Option<&Prelude> {
        self.0.iter().find(|prelude| !matches!(prelude.reach, Reach::OtherTable | Reach::OtherTableIfUsed))
    }

    pub fn outputs(&self) -> Slots {
        self.0.iter().flat_map(|prelude| &prelude.outputs).cloned().collect()
    }

    pub fn inputs(&mut self) -> impl Iterator<Item = &mut Expression> {
        self.0.iter_mut().flat_map(|prelude| &mut prelude.inputs)
    }

    /// `users` must hold every expression that reads their columns, the preludes' own inputs too.
    pub fn attach(self, plan: &Plan, users: &[Expression]) -> Plan {
        self.0.into_iter().fold(plan.clone(), |plan, Prelude { reach, outputs, mut inputs, attach, .. }| {
            if reach == Reach::OtherTableIfUsed {
                let outputs = Slots::from_iter(outputs);
                let ways = Vec::from_iter(users.iter().filter_map(|user| user.reaching(&outputs, &plan.slots)));
                inputs.push(Expression::any(&ways));
            }
            attach(&plan, inputs)
        })
    }
}
