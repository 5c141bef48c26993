//! Hash joins. One input is held in memory while the other passes by on all lanes, and keeps its order.

pub mod asof;
mod bands;
pub mod index;
pub mod matcher;
mod probe;
mod sorted;

use std::sync::Arc;

use thalweg_dsl::flow::JoinKind;

use super::dealt::Depth;
use super::divide::{self, Divisible};
use super::shares::Nulls;
use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::Exec;
use crate::plan::{Demand, Operator, Plan, Slots, Spread};
use crate::run::{Run, StepId};
use matcher::Pairing;

/// What becomes of a left row by how many partners it has.
#[derive(Debug, Clone, PartialEq)]
pub enum Partners {
    /// One row for each.
    All,
    /// One row, with the first.
    First,
    /// Refused if it has two. Holds the right input's name.
    AtMostOne(String),
    /// Dropped if it has any.
    None,
}

#[derive(Debug, Clone)]
pub struct Join {
    pub step: StepId,
    pub partners: Partners,
    /// Whether rows without a partner stay, of the left and of the right input.
    pub outer: [bool; 2],
    pub pairing: Pairing,
    /// Whether it matters which partner is the first.
    pub picks_by_order: bool,
}

impl Join {
    /// `asof` has an operator of its own, and counts as `left` here.
    pub fn new(step: StepId, kind: JoinKind) -> Self {
        let (partners, outer) = match kind {
            JoinKind::Inner => (Partners::All, [false, false]),
            JoinKind::Left | JoinKind::Asof => (Partners::All, [true, false]),
            JoinKind::Right => (Partners::All, [false, true]),
            JoinKind::Full => (Partners::All, [true, true]),
            JoinKind::Semi => (Partners::First, [false, false]),
            JoinKind::Anti => (Partners::None, [true, false]),
        };
        Self { step, partners, outer, pairing: Pairing::default(), picks_by_order: false }
    }

    /// The two must share no column.
    pub fn of(mut self, left: &Plan, right: &Plan, condition: &Expression) -> Plan {
        let mut right = right.clone();
        for part in condition.conjuncts().iter().filter(|part| **part != Expression::boolean(true)) {
            if right.has(part) && !self.outer[1] && !part.can_fail() {
                right = right.filter(self.step, part);
            } else {
                self.pairing.add(part, left, &right);
            }
        }
        self.plan(left, &right)
    }

    fn plan(self, left: &Plan, right: &Plan) -> Plan {
        let rows = if self.partners == Partners::All { left.rows.max(right.rows) } else { left.rows };
        let holds_left = self.partners == Partners::All
            && left.rows.saturating_mul(2) < right.rows
            && !self.pairing.rest.iter().any(Expression::can_fail);
        Plan::new(Sided { join: self, holds_left }, vec![left.clone(), right.clone()], &left.slots | &right.slots, rows)
    }
}

#[derive(Debug)]
pub struct Sided {
    pub join: Join,
    /// The right input is held, unless the left is much smaller.
    holds_left: bool,
}

impl Operator for Sided {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &self.join.pairing.slots()
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does || self.join.picks_by_order
    }

    fn absorb(&self, plan: &Plan, step: StepId, condition: &Expression) -> Option<Plan> {
        let (mut join, [left, right]) = (self.join.clone(), &plan.inputs[..]) else { return None };
        let plain = join.partners == Partners::All;
        if condition.can_fail() {
            None
        } else if left.has(condition) && !join.outer[1] {
            Some(join.plan(&left.filter(step, condition), right))
        } else if right.has(condition) && plain && !join.outer[0] {
            Some(join.plan(left, &right.filter(step, condition)))
        } else if plain
            && join.outer == [false, false]
            && (join.pairing.keys.is_empty() || condition.sides(&left.slots, &right.slots).is_some())
        {
            join.pairing.add(condition, left, right);
            Some(join.plan(left, right))
        } else {
            None
        }
    }

    fn spread(&self) -> Spread {
        // Only all rows together show which of the held ones have no partner.
        if self.holds_left || self.join.outer[1] { Spread::Whole } else { Spread::Rows }
    }

    fn build(&self, mut inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let mut join = self.join.clone();
        if self.holds_left {
            inputs.reverse();
            join.outer.reverse();
            join.pairing = join.pairing.swapped();
        }
        Turned { join, holds_left: self.holds_left }.build_at(Depth::default(), inputs, &demand.slots, run)
    }
}

/// A join whose first input passes and whose second is held.
#[derive(Clone)]
struct Turned {
    join: Join,
    holds_left: bool,
}

impl Divisible for Turned {
    const NULLS: Nulls = Nulls::MatchNothing;

    fn step(&self) -> StepId {
        self.join.step
    }

    fn keys(&self, input: usize) -> Vec<Expression> {
        self.join.pairing.keys_of(input)
    }

    fn build_at(&self, depth: Depth, inputs: Vec<Exec>, wanted: &Slots, run: &Arc<Run>) -> Result<Exec> {
        Ok(divide::if_too_large(self, depth, inputs, wanted, run, probe::build))
    }
}
