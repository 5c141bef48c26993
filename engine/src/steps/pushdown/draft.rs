//! From a plan to an extraction. Operators join one SELECT for as long as that gives the same rows.

use std::sync::Arc;

use datafusion::logical_expr::Operator;
use thalweg_connectors::datastore::extraction::{Extraction, Form, Input, Join, JoinKind, Operation, Term, Unable};
use thalweg_dsl::Type;

use super::Pushed;
use super::term::Terms;
use crate::compile::Compiler;
use crate::expression::Expression;
use crate::operators::aggregate::Aggregate;
use crate::operators::compute::Compute;
use crate::operators::count::Count;
use crate::operators::filter::Filter;
use crate::operators::join::matcher::Pairing;
use crate::operators::join::{Partners, Sided};
use crate::operators::scan::Scan;
use crate::plan::{Plan, Slot};
use crate::run::StepId;

pub enum Obstacle {
    /// A source's rows are not simply those of an object, so the engine does the work.
    NoTable,
    Unable(Unable),
}

impl From<Unable> for Obstacle {
    fn from(unable: Unable) -> Self {
        Self::Unable(unable)
    }
}

pub struct Draft {
    /// Its columns are chosen last.
    extraction: Extraction,
    terms: Terms,
    /// The source that the rows start from, and the steps that they have passed.
    pub source: StepId,
    pub steps: Vec<StepId>,
}

impl Draft {
    pub fn of(compiler: &Compiler, plan: &Plan) -> Result<Self, Obstacle> {
        if let Some(Pushed(plan)) = plan.operator() {
            return Self::of(compiler, plan);
        }
        if let Some(scan) = plan.operator() {
            return Self::of_scan(compiler, scan);
        }
        let mut draft = Self::of(compiler, plan.inputs.first().ok_or(Obstacle::NoTable)?)?;
        if let Some(count) = plan.operator::<Count>() {
            match *count {
                // What lies between a source and its count is no work of an `abap` step.
                Count::Leaving(step) if step == draft.source && plan.inputs[0].operator::<Scan>().is_none() => {
                    return Err(Obstacle::NoTable);
                }
                Count::Entering(step) => draft.steps.push(step),
                Count::Leaving(_) => {}
            }
        } else if let Some(Filter { condition, .. }) = plan.operator() {
            draft = draft.filter(condition)?;
        } else if let Some(Compute { columns, .. }) = plan.operator() {
            let computed = columns.iter().map(|(slot, value)| Ok((slot.clone(), draft.terms.value(value)?)));
            let computed = computed.collect::<Result<Vec<_>, Unable>>()?;
            draft.terms.0.extend(computed);
            // A table that is joined to itself has other columns on its second side.
            draft.terms.0.retain(|slot, _| plan.slots.contains(slot));
        } else if let Some(Sided { join, .. }) = plan.operator() {
            let kind = match (&join.partners, join.outer) {
                (Partners::All, [false, false]) => JoinKind::Inner,
                (Partners::All, [true, false]) => JoinKind::Left,
                (Partners::All, [false, true]) => JoinKind::Right,
                (Partners::All, [true, true]) => JoinKind::Full,
                (Partners::First, [false, false]) => JoinKind::Semi,
                (Partners::None, _) => JoinKind::Anti,
                (Partners::First, _) => return Err(Unable("compute `lookup`".to_owned()).into()),
                (Partners::AtMostOne(_), _) => return Err(Unable("check `expect: one`".to_owned()).into()),
            };
            draft = draft.join(kind, Self::of(compiler, &plan.inputs[1])?, &join.pairing)?;
        } else if let Some(aggregate) = plan.operator() {
            draft = draft.group(aggregate)?;
        } else if draft.steps.is_empty() {
            return Err(Obstacle::NoTable);
        } else {
            return Err(
                Unable("do what depends on the order of rows, such as a window or an `asof` join,".to_owned()).into()
            );
        }
        Ok(draft)
    }

    fn of_scan(compiler: &Compiler, scan: &Scan) -> Result<Self, Obstacle> {
        let opened = compiler
            .sources
            .iter()
            .find(|opened| opened.step == scan.step && Arc::ptr_eq(&opened.source, &scan.source));
        let object = &opened.and_then(|opened| opened.table.as_ref()).ok_or(Obstacle::NoTable)?.object;
        if scan.source.columns() != object.plain_columns() {
            return Err(Obstacle::NoTable);
        }
        let extraction = Extraction::of(object);
        let terms =
            Terms(scan.slots.iter().cloned().zip(extraction.columns.iter().map(|(_, term)| term.clone())).collect());
        let mut draft = Self { extraction, terms, source: scan.step, steps: Vec::new() };
        for taken in &scan.extractions {
            draft = taken.conditions.iter().try_fold(draft, Self::filter)?;
            if let Some((entries, pairing)) = &taken.entries {
                draft = draft.join(JoinKind::Semi, Self::of(compiler, entries)?, pairing)?;
            }
            draft.steps.push(taken.step);
        }
        Ok(draft)
    }

    pub fn giving(self, slots: &[Slot]) -> Result<Extraction, Unable> {
        let column = |slot: &Slot| Ok((slot.name().to_owned(), self.terms.value(&Expression::column(slot))?));
        Ok(Extraction { columns: slots.iter().map(column).collect::<Result<_, Unable>>()?, ..self.extraction })
    }

    /// As that input of another SELECT, with its columns as they are known there.
    fn as_input(extraction: Extraction, terms: Terms, input: usize) -> (Extraction, Terms) {
        let outside =
            terms.0.iter().enumerate().map(|(at, (slot, term))| (slot.clone(), Term::column(input, at, &term.ty)));
        let outside = Terms(outside.collect());
        let columns = terms.0.into_iter().map(|(slot, term)| (slot.name().to_owned(), term)).collect();
        (Extraction { columns, ..extraction }, outside)
    }

    fn nested_if(self, is_needed: bool) -> Self {
        if !is_needed {
            return self;
        }
        let (inner, terms) = Self::as_input(self.extraction, self.terms, 0);
        let from = Input::Extraction(Box::new(inner));
        let extraction =
            Extraction { from, joins: Vec::new(), conditions: Vec::new(), group_by: None, columns: Vec::new() };
        Self { extraction, terms, ..self }
    }

    fn ungrouped(self) -> Self {
        let is_grouped = self.extraction.group_by.is_some();
        self.nested_if(is_grouped)
    }

    fn filter(self, condition: &Expression) -> Result<Self, Unable> {
        let mut draft = self.ungrouped();
        for part in condition.conjuncts() {
            let (test, before) = (draft.terms.condition(&part)?, &mut draft.extraction.conditions);
            before.push(if part.can_fail() { guarded(before, test) } else { test });
        }
        Ok(draft)
    }

    fn join(mut self, kind: JoinKind, right: Self, pairing: &Pairing) -> Result<Self, Unable> {
        // Where the left row is missing, all that was computed from it is NULL, and no condition on it applies.
        let nests_left = matches!(kind, JoinKind::Right | JoinKind::Full);
        let (mut own, mut keys) = (right.terms, Vec::new());
        for [left, right] in &pairing.keys {
            let left = if nests_left { self.terms.as_column(left)? } else { left.clone() };
            keys.push(left.compare(Operator::Eq, &own.as_column(right)?));
        }
        let mut draft = self.nested_if(nests_left).ungrouped();
        let input = draft.extraction.joins.len() + 1;
        if kind == JoinKind::Full && keys.is_empty() {
            return Err(Unable("do a full join without an equality".to_owned()));
        }
        let (extraction, columns) = Self::as_input(right.extraction, own, input);
        let both = Terms(draft.terms.0.clone().into_iter().chain(columns.0).collect());
        let mut on = Vec::new();
        for (at, part) in keys.iter().chain(&pairing.rest).enumerate() {
            let test = both.condition(part)?;
            on.push(if at >= keys.len() && part.can_fail() { guarded(&on, test) } else { test });
        }
        draft.extraction.joins.push(Join { kind, input: extraction, on });
        if !matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            draft.terms = both;
        }
        Ok(draft)
    }

    fn group(self, Aggregate { keys, measures, .. }: &Aggregate) -> Result<Self, Unable> {
        let mut draft = self.ungrouped();
        let keys = keys
            .iter()
            .map(|(slot, key)| Ok((slot.clone(), draft.terms.value(key)?)))
            .collect::<Result<Vec<_>, Unable>>()?;
        let measures =
            measures.iter().map(|(slot, measure)| Ok((slot.clone(), draft.terms.measure(measure, slot.ty())?)));
        let terms = Terms(keys.iter().cloned().map(Ok).chain(measures).collect::<Result<_, Unable>>()?);
        draft.extraction.group_by = Some(keys.into_iter().map(|(_, key)| key).collect());
        Ok(Self { terms, ..draft })
    }
}

/// A database tests conditions in any order, but one that can fail must see only the rows that passed those before it.
fn guarded(before: &[Term], test: Term) -> Term {
    let covers = |at: &usize| match &before[*at].form {
        Form::Apply(Operation::Case, parts) => {
            matches!(&parts[..], [Term { form: Form::Apply(Operation::And, guards), .. }, _, Term { form: Form::Value(None), .. }] if before[..*at].ends_with(guards))
        }
        _ => false,
    };
    // One that was guarded here stands for its own guards too.
    let before = &before[(0..before.len()).rfind(covers).unwrap_or(0)..];
    if before.is_empty() {
        return test;
    }
    let passed = Term::apply(Operation::And, before.to_vec(), Type::Boolean);
    Term::apply(Operation::Case, vec![passed, test, Term { ty: Type::Boolean, form: Form::Value(None) }], Type::Boolean)
}
