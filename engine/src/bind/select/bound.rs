//! A query whose names and types are settled. It is planned apart from that, since a subquery's plan depends on the
//! rows for which it is asked.

use std::ops::Range;

use datafusion::logical_expr::Operator;
use thalweg_dsl::Type;
use thalweg_dsl::flow::JoinKind;

use super::group::Grouping;
use crate::bind::Operand;
use crate::bind::prelude::{Preludes, Reach};
use crate::compile::{Checked, Mistakes, all};
use crate::expression::Expression;
use crate::operators::join::Join;
use crate::operators::sort::SortKey;
use crate::operators::window::Window;
use crate::plan::{Plan, Relation, Slot, Slots};
use crate::run::StepId;

/// Its parts take effect in this order.
pub struct Bound {
    pub step: StepId,
    pub inputs: Vec<Plan>,
    pub filter: Condition,
    pub grouping: Option<Grouping>,
    pub having: Condition,
    /// Has the preludes of all that follows too.
    pub qualify: Condition,
    pub columns: Vec<Column>,
    pub distinct: bool,
    /// The keys of `distinct on`.
    pub first_of: Vec<Expression>,
    pub order: Vec<SortKey>,
    pub limit: Option<Range<usize>>,
}

#[derive(Default)]
pub struct Condition {
    pub preludes: Preludes,
    /// All must be true.
    pub parts: Vec<Expression>,
}

pub struct Column {
    pub slot: Slot,
    /// `None` after a mistake.
    pub value: Option<Operand>,
}

impl Column {
    pub fn new(name: &str, value: Option<Operand>) -> Self {
        let slot = value.as_ref().map_or_else(
            || Slot::broken(name),
            |Operand { value, .. }| {
                let own = value.as_column().filter(|own| own.name() == name && *own.ty() == value.ty);
                own.cloned().unwrap_or_else(|| value.slot(name))
            },
        );
        Self { slot, value }
    }
}

impl Bound {
    pub fn into_relation(self) -> Relation {
        let slots: Vec<Slot> = self.columns.iter().map(|column| column.slot.clone()).collect();
        Relation::new(self.plan(&[]), slots)
    }

    /// Its columns, where NULL and quoted text have yet to take a type.
    pub fn operands(&self) -> Checked<Vec<Operand>> {
        all(self.columns.iter().map(|Column { slot, value }| match value.as_ref().ok_or_else(Mistakes::reported)? {
            operand if operand.untyped => Ok(operand.clone()),
            operand => Ok(Operand::typed(Expression::column(slot), &operand.span)),
        }))
    }

    pub fn after_grouping(&mut self) -> impl Iterator<Item = &mut Expression> {
        let selected = self.columns.iter_mut().filter_map(|column| Some(&mut column.value.as_mut()?.value));
        let conditions = self.having.inputs().chain(self.qualify.inputs());
        conditions.chain(selected).chain(&mut self.first_of).chain(self.order.iter_mut().map(|key| &mut key.value))
    }

    /// All that it computes, with the parts of each condition as one.
    fn expressions(&mut self) -> Vec<Expression> {
        let mut all = Vec::new();
        for condition in [&mut self.filter, &mut self.having, &mut self.qualify] {
            all.push(Expression::all(&condition.parts));
            all.extend(condition.preludes.inputs().map(|input| input.clone()));
        }
        all.extend(self.grouping.iter_mut().flat_map(Grouping::inputs).map(|input| input.clone()));
        let selected = self.columns.iter().filter_map(|column| Some(&column.value.as_ref()?.value));
        all.extend(selected.chain(&self.first_of).chain(self.order.iter().map(|key| &key.value)).cloned());
        all
    }

    /// Whether its own clauses can, or a subquery in them.
    pub fn can_fail(&mut self) -> bool {
        let is_gated = |preludes: &Preludes| preludes.reaching(Reach::OtherTableIfUsed).next().is_some();
        self.expressions().iter().any(Expression::can_fail)
            || [&self.filter, &self.having, &self.qualify].iter().any(|condition| is_gated(&condition.preludes))
            || self.grouping.iter().any(|grouping| is_gated(&grouping.preludes))
    }

    /// Groups, `distinct` and `limit` apply among the rows that are equal in `per`.
    pub fn plan(mut self, per: &[Slot]) -> Plan {
        let (step, users) = (self.step, self.expressions());
        let mut plan = self.filter.combine(step, std::mem::take(&mut self.inputs));
        plan = std::mem::take(&mut self.filter).apply(step, &plan, &users);
        if let Some(grouping) = self.grouping.take() {
            plan = grouping.plan(step, &plan, per, &users);
        }
        plan = std::mem::take(&mut self.having).apply(step, &plan, &users);
        let sorted = self.sort_for_row_order(&mut plan, &users);
        plan = std::mem::take(&mut self.qualify).apply(step, &plan, &users);

        let computed = self.columns.into_iter().filter_map(|column| Some((column.slot, column.value?.value)));
        let mut computed: Vec<(Slot, Expression)> = computed.collect();
        for key in self.order.iter_mut().map(|key| &mut key.value).chain(&mut self.first_of) {
            if let Some((slot, _)) = computed.iter().find(|(_, value)| value == key) {
                *key = Expression::column(slot);
            }
        }
        let selected = computed.iter().map(|(slot, _)| slot).chain(per).cloned().collect();
        computed.retain(|(slot, value)| value.as_column() != Some(slot));
        plan = plan.compute(step, computed);
        if self.distinct {
            plan = plan.distinct(step, selected);
        }
        let first_rows = |plan: &Plan, keys: &[Expression], rows: &Range<usize>| {
            let partition = per.iter().map(Expression::column).chain(keys.iter().cloned()).collect();
            let (plan, number) = plan.numbered_within(step, Window { partition, order: self.order.clone() });
            let count = |rows: usize| Expression::integer(rows.try_into().unwrap_or(i64::MAX)).convert(&Type::BigInt);
            let ends = [(Operator::Gt, rows.start), (Operator::LtEq, rows.end)];
            plan.filter(step, &Expression::all(&ends.map(|(operator, end)| number.compare(operator, &count(end)))))
        };
        if !self.first_of.is_empty() {
            plan = first_rows(&plan, &self.first_of, &(0..1));
        }
        if !per.is_empty() {
            return self.limit.map_or(plan.clone(), |rows| first_rows(&plan, &[], &rows));
        }
        if !self.order.is_empty() && !sorted {
            let first = self.limit.as_ref().map(|rows| rows.end).filter(|end| (1..u32::MAX as usize).contains(end));
            plan = plan.sort(step, self.order, first);
        }
        self.limit.map_or(plan.clone(), |rows| plan.limit(step, rows))
    }

    /// Row-order functions see the rows in the order in which they leave, unless that order depends on them.
    fn sort_for_row_order(&mut self, plan: &mut Plan, users: &[Expression]) -> bool {
        let preludes = &mut self.qualify.preludes;
        let mut before = Expression::slots_of(self.order.iter().map(|key| &key.value));
        before.extend(preludes.reaching(Reach::Window).flat_map(|window| &window.outputs).cloned());
        let sorts = !self.order.is_empty()
            && preludes.reaching(Reach::RowsBefore).next().is_some()
            && preludes.behind(before.clone()).all(|prelude| prelude.reach != Reach::RowsBefore);
        if sorts {
            *plan = preludes.split_off(before).attach(plan, users).sort(self.step, self.order.clone(), None);
        }
        sorts
    }
}

impl Condition {
    pub fn inputs(&mut self) -> impl Iterator<Item = &mut Expression> {
        self.parts.iter_mut().chain(self.preludes.inputs())
    }

    /// Joins the inputs, each to one that an equality ties it to if there is one, and uses up the parts that it can.
    fn combine(&mut self, step: StepId, mut inputs: Vec<Plan>) -> Plan {
        let mut plan = inputs.remove(0);
        while !inputs.is_empty() {
            // A part that can fail may count on those before it.
            let first_risky = self.parts.iter().find(|part| part.can_fail()).cloned();
            let movable = |part: &Expression| {
                self.preludes.across_rows().is_none() && (!part.can_fail() || first_risky.as_ref() == Some(part))
            };
            let ties =
                |part: &Expression, other: &Plan| movable(part) && part.sides(&plan.slots, &other.slots).is_some();
            let next = inputs.iter().position(|other| self.parts.iter().any(|part| ties(part, other)));
            let other = inputs.remove(next.unwrap_or(0));
            let both: Slots = &plan.slots | &other.slots;
            let usable = |part: &mut Expression| {
                movable(part) && part.slots().is_subset(&both) && (!part.can_fail() || ties(part, &other))
            };
            let mut parts: Vec<Expression> = self.parts.extract_if(.., usable).collect();
            parts.sort_by_key(Expression::can_fail);
            let (own, on): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| plan.has(part));
            let left = own.iter().fold(plan, |plan, part| plan.filter(step, part));
            plan = Join::new(step, JoinKind::Inner).of(&left, &other, &Expression::all(&on));
        }
        plan
    }

    /// What needs no prelude and cannot fail comes first, so that the preludes see fewer rows.
    fn apply(self, step: StepId, plan: &Plan, users: &[Expression]) -> Plan {
        let filter = |plan: &Plan, parts: &[Expression]| match parts {
            [] => plan.clone(),
            _ => plan.filter(step, &Expression::all(parts)),
        };
        let by_row = self.preludes.across_rows().is_none();
        let (early, late): (Vec<_>, Vec<_>) =
            self.parts.into_iter().partition(|part| by_row && !part.can_fail() && plan.has(part));
        filter(&self.preludes.attach(&filter(plan, &early), users), &late)
    }
}
