//! A subquery's rows for all outer rows at once, with the condition that says whose they are.

use datafusion::logical_expr::Operator;
use thalweg_dsl::Type;
use thalweg_dsl::flow::JoinKind;

use crate::bind::select::Bound;
use crate::expression::Expression;
use crate::operators::aggregate::Measure;
use crate::operators::join::{Join, Partners};
use crate::operators::window::{Frame, Function, Window};
use crate::plan::{Plan, Slot, Slots};
use crate::run::StepId;

/// What the outer row needs to know of its rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Wants {
    Any,
    /// The one that `limit` leaves.
    First,
    /// Also how many they are.
    Counted,
}

pub struct Table {
    pub step: StepId,
    pub plan: Plan,
    /// Between its columns and the parameters.
    pub link: Vec<Expression>,
    /// The parameters, with their values in the outer rows.
    pub outer: Vec<(Slot, Expression)>,
    /// Where rows are grouped or counted, the columns that are equal in those of one outer row.
    pub per: Vec<Slot>,
    /// Whether it matters which of several rows is the first.
    pub in_order: bool,
}

impl Table {
    /// In the cheapest of three ways. If the subquery reads the outer row only to filter, that filter is the link, and
    /// equalities in it can be further group keys. Anything else is computed for each distinct set of outer values.
    ///
    /// With `is_used`, only for the rows in which that is true. If there are none, it sees no rows of its own.
    pub(super) fn of(
        mut bound: Bound,
        rows: &Plan,
        outer: &[(Slot, Expression)],
        is_used: Option<Expression>,
        wants: Wants,
    ) -> Self {
        let step = bound.step;
        let table =
            |plan, link, per| Self { step, plan, link, outer: Vec::new(), per, in_order: wants == Wants::First };
        let asking = is_used.map(|is_used| {
            let used = is_used.slot("");
            let values = rows.project(step, [outer, &[(used.clone(), is_used)]].concat());
            values.distinct(step, values.slots.clone()).filter(step, &Expression::column(&used))
        });
        if let Some(gate) = asking.clone().map(|asking| table(asking, Vec::new(), Vec::new())) {
            for input in &mut bound.inputs {
                let open = super::mark();
                *input = gate.mark(input, &[], open.clone()).filter(step, &Expression::column(&open).is_true());
            }
        }
        if outer.is_empty() {
            return table(bound.plan(&[]), Vec::new(), Vec::new());
        }
        let parameters: Slots = outer.iter().map(|(slot, _)| slot.clone()).collect();
        let is_local = |value: &Expression| value.slots().is_disjoint(&parameters);
        let (all_parts, added) = (bound.filter.parts.clone(), bound.filter.preludes.outputs());
        let mut link: Vec<Expression> = bound.filter.parts.extract_if(.., |part| !is_local(part)).collect();
        link.sort_by_key(Expression::can_fail);
        // Rows that no outer row asks for are computed too, so nothing may fail on them.
        let harmless = |value: &mut Expression| is_local(value) && !value.can_fail();
        let separable = asking.is_none()
            && Expression::slots_of(&link).is_disjoint(&added)
            && bound.filter.inputs().all(harmless)
            && bound.grouping.iter_mut().all(|grouping| grouping.inputs().all(harmless))
            && bound.after_grouping().all(harmless);

        let row_wise = bound.grouping.is_none() && bound.first_of.is_empty() && wants != Wants::Counted;
        if separable && row_wise && (bound.limit.is_none() || wants == Wants::First && bound.limit == Some(0..1)) {
            (bound.limit, bound.distinct) = (None, false);
            return table(bound.plan(&[]), link, Vec::new());
        }
        let own: Slots = bound.inputs.iter().flat_map(|input| &input.slots).cloned().collect();
        let as_key = |part: &Expression| match part.sides(&own, &parameters)? {
            (operator, [inner, value]) if !inner.can_fail() && bound.inputs.iter().any(|input| input.has(&inner)) => {
                Some((operator, inner, value))
            }
            _ => None,
        };
        if let Some(keys) = link.iter().map(as_key).collect::<Option<Vec<_>>>().filter(|_| separable) {
            let (mut per, mut link) = (Vec::new(), Vec::new());
            for (operator, inner, value) in keys {
                let slot = inner.slot("");
                for input in bound.inputs.iter_mut().filter(|input| input.has(&inner)) {
                    *input = input.compute(step, vec![(slot.clone(), inner.clone())]);
                }
                link.push(Expression::column(&slot).compare(operator, &value));
                per.push(slot);
            }
            return table(bound.plan(&per), link, per);
        }

        bound.filter.parts = all_parts;
        bound
            .inputs
            .push(asking.unwrap_or_else(|| rows.project(step, outer.to_vec()).distinct(step, parameters.clone())));
        let plan = bound.plan(&Vec::from_iter(parameters.iter().cloned()));
        let copies = Vec::from_iter(parameters.iter().map(Expression::column).map(|value| (value.slot(""), value)));
        let same = |(copy, value): &(Slot, _)| Expression::column(copy).compare(Operator::IsNotDistinctFrom, value);
        let (link, per) = (copies.iter().map(same).collect(), copies.iter().map(|(copy, _)| copy.clone()).collect());
        table(plan.compute(step, copies), link, per)
    }

    /// Adds a column with one value.
    pub(super) fn constant(&mut self, value: Expression) -> Expression {
        let slot = value.slot("");
        self.plan = self.plan.compute(self.step, vec![(slot.clone(), value)]);
        Expression::column(&slot)
    }

    /// Adds a column with the number of rows that the same outer rows have.
    pub(super) fn count(&mut self) -> Expression {
        let window = Window { partition: self.per.iter().map(Expression::column).collect(), order: Vec::new() };
        let slot = Slot::derived("rows", Type::BigInt, []);
        let count = Function::Measure(Measure::rows(), Frame::WHOLE);
        self.plan = self.plan.window(self.step, window, slot.clone(), count);
        Expression::column(&slot)
    }

    /// Adds `found`, which is true where one of a row's own rows meets the conditions.
    pub(super) fn mark(&self, rows: &Plan, conditions: &[Expression], found: Slot) -> Plan {
        self.fetch(rows, conditions, vec![(found, Expression::boolean(true))])
    }

    /// Adds the `taken` values of the first of a row's own rows that meets the conditions, or else NULLs.
    pub fn fetch(&self, rows: &Plan, conditions: &[Expression], mut taken: Vec<(Slot, Expression)>) -> Plan {
        // The table may share columns with the rows, so the join gets copies.
        let (condition, mut meanings) = (Expression::all(&[&self.link, conditions].concat()), self.outer.clone());
        for slot in condition.slots().into_iter().filter(|slot| self.outer.iter().all(|(outer, _)| outer != slot)) {
            let copy = Expression::column(&slot).slot(slot.name());
            meanings.push((slot.clone(), Expression::column(&copy)));
            taken.push((copy, Expression::column(&slot)));
        }
        let join =
            Join { partners: Partners::First, picks_by_order: self.in_order, ..Join::new(self.step, JoinKind::Left) };
        join.of(rows, &self.plan.project(self.step, taken), &condition.substitute(&meanings))
    }
}
