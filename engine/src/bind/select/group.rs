//! `group by`: its keys, and what may be used after it.

use std::collections::BTreeMap;

use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::outputs::{Output, by_position};
use super::{Bound, Select};
use crate::bind::prelude::{Preludes, Reach};
use crate::bind::{Binder, Operand, Term};
use crate::compile::{Checked, all};
use crate::expression::Expression;
use crate::operators::aggregate::Measure;
use crate::plan::{Plan, Slot, Slots};
use crate::run::StepId;

#[derive(Default)]
pub enum GroupBy {
    #[default]
    Listed,
    /// By whatever is selected and holds no aggregate.
    All,
    /// Once for each of these choices from the listed keys.
    Sets(Vec<Vec<usize>>),
}

/// A call of `grouping`: one bit for each of its arguments, set in the rows that are not grouped by it.
pub struct Marker {
    pub slot: Slot,
    pub arguments: Vec<Operand>,
}

pub struct Grouping {
    pub preludes: Preludes,
    pub keys: Vec<(Slot, Expression)>,
    pub measures: Vec<(Slot, Measure)>,
    /// For each set, whether it has each key.
    pub sets: Vec<Vec<bool>>,
    /// With the positions of their keys.
    markers: Vec<(Slot, Vec<usize>)>,
}

impl Binder<'_, '_> {
    /// If the query groups, rewrites what comes after in terms of the keys and measures.
    pub(super) fn group(&mut self, select: &Select, outputs: &[Output], bound: &mut Bound) {
        let has_aggregates = self.measures.as_ref().is_some_and(|measures| !measures.is_empty());
        let asked = !select.group_by.is_empty() || !matches!(select.grouping, GroupBy::Listed);
        if !(asked || has_aggregates || select.having.is_some() || !self.markers.is_empty()) {
            return;
        }
        let uses = std::mem::take(&mut self.uses);
        bound.grouping = self.reported(|binder| binder.grouping(select, outputs));
        let Some(Grouping { keys, measures, markers, .. }) = &bound.grouping else { return };

        let keys = keys.clone();
        let mut available = self.preludes.outputs();
        available.extend(keys.iter().map(|(slot, _)| slot.clone()));
        available.extend(measures.iter().map(|(slot, _)| slot.clone()));
        available.extend(markers.iter().map(|(slot, _)| slot.clone()));
        available.extend(self.compiler.scope.parameters().into_iter().map(|parameter| parameter.slot));
        let as_key = |part: &Expression| {
            let key = keys.iter().find(|(_, key)| key == part).filter(|_| part.as_constant().is_none());
            key.map(|(slot, _)| Expression::column(slot))
        };
        let mut ungrouped = Slots::new();
        for value in bound.after_grouping().chain(self.preludes.inputs()) {
            *value = value.in_terms_of(&as_key, &available);
            ungrouped.extend(value.slots().difference(&available).cloned());
        }
        if !select.flawed {
            self.compiler.report(not_grouped(&ungrouped, &uses, bound));
        }
    }

    fn grouping(&mut self, select: &Select, outputs: &[Output]) -> Checked<Grouping> {
        let key = |term: &Term| {
            let key = by_position(&term.sql, &term.ast, outputs).unwrap_or_else(|| Ok(self.term(term)?.value))?;
            if self.reads_aggregate(key.slots()) {
                let error = Diagnostic::error(Code::NotGrouped, &term.span(), "rows cannot be grouped by an aggregate");
                return Err(error.into());
            }
            Ok(key)
        };
        let mut listed = all(select.group_by.iter().map(key))?;
        if matches!(select.grouping, GroupBy::All) {
            listed = all(outputs.iter().map(Output::value))?;
            listed.retain(|key| {
                let in_window = self.preludes.behind(key.slots()).any(|prelude| prelude.reach == Reach::Window);
                key.as_constant().is_none() && !in_window && !self.reads_aggregate(key.slots())
            });
        }
        let mut keys: Vec<(Slot, Expression)> = Vec::new();
        for key in &listed {
            if keys.iter().all(|(_, known)| known != key) {
                keys.push((key.slot(key.as_column().map_or(&key.to_string(), Slot::name)), key.clone()));
            }
        }
        let has_keys = |set: &Vec<usize>| keys.iter().map(|(_, key)| set.iter().any(|n| listed[*n] == *key)).collect();
        let sets = match &select.grouping {
            GroupBy::Sets(sets) => sets.iter().map(has_keys).collect(),
            _ => vec![vec![true; keys.len()]],
        };
        let position = |argument: &Operand| {
            let error = || Diagnostic::error(Code::NotGrouped, &argument.span, "the rows are not grouped by this");
            Ok(keys.iter().position(|(_, key)| *key == argument.value).ok_or_else(error)?)
        };
        let marker = |marker: &Marker| Ok((marker.slot.clone(), all(marker.arguments.iter().map(position))?));
        let markers = all(self.markers.iter().map(marker))?;

        let measures = self.measures.take().unwrap_or_default();
        let mut read = Expression::slots_of(&listed);
        read.extend(measures.iter().flat_map(|(_, measure)| measure.slots()));
        self.forbid_windows(read.clone(), "`group by` or in an aggregate");
        Ok(Grouping { preludes: self.preludes.split_off(read), keys, measures, sets, markers })
    }

    /// Whether these columns can be had only after grouping.
    pub(in crate::bind) fn reads_aggregate(&self, mut read: Slots) -> bool {
        read.extend(Expression::slots_of(self.preludes.behind(read.clone()).flat_map(|prelude| &prelude.inputs)));
        let measures = self.measures.iter().flatten().map(|(slot, _)| slot);
        measures.chain(self.markers.iter().map(|marker| &marker.slot)).any(|slot| read.contains(slot))
    }
}

fn not_grouped(ungrouped: &Slots, uses: &[(Slot, Span)], bound: &Bound) -> Checked<Vec<()>> {
    let anywhere = bound.columns.iter().find_map(|column| Some(&column.value.as_ref()?.span));
    let first_uses: BTreeMap<&Slot, &Span> = uses.iter().rev().map(|(slot, span)| (slot, span)).collect();
    let mut spots: Vec<(&Span, &str)> =
        ungrouped.iter().filter_map(|slot| Some((first_uses.get(slot).copied().or(anywhere)?, slot.name()))).collect();
    spots.dedup_by_key(|(span, _)| span.range.clone());
    all(spots.into_iter().map(|(span, name)| {
        let error = Diagnostic::error(Code::NotGrouped, span, format!("`{name}` has many values in a group"));
        Err(error.help(format!("add it to `group_by`, or aggregate it, as in `max({name})`")).into())
    }))
}

impl Grouping {
    pub fn inputs(&mut self) -> impl Iterator<Item = &mut Expression> {
        let of_measures = self.measures.iter_mut().flat_map(|(_, measure)| measure.inputs());
        self.keys.iter_mut().map(|(_, key)| key).chain(of_measures).chain(self.preludes.inputs())
    }

    /// Groups by `per` too. `users` are as for [`Preludes::attach`].
    pub fn plan(mut self, step: StepId, input: &Plan, per: &[Slot], users: &[Expression]) -> Plan {
        let input = std::mem::take(&mut self.preludes).attach(input, users);
        // Once for all sets, so that a row is refused only once.
        let mut input = input.materialize(step, self.inputs().filter(|input| input.as_constant().is_none()));
        let Self { mut keys, mut measures, sets, markers, .. } = self;
        keys.extend(per.iter().map(|slot| (slot.clone(), Expression::column(slot))));
        // Where they can be, the sets are totalled from the finest groups, so that the rows are read only once.
        let combining = measures.iter().map(|(slot, measure)| Some((slot.clone(), measure.combining(slot)?)));
        let mut totals = Vec::new();
        if let Some(combining) = combining.collect::<Option<_>>().filter(|_| sets.len() > 1) {
            let total = |(slot, measure): &(Slot, Measure)| (slot.clone(), measure.or_empty(Expression::column(slot)));
            totals.extend(measures.iter().map(total));
            input = input.aggregate(step, keys.clone(), std::mem::replace(&mut measures, combining));
            keys.iter_mut().for_each(|(slot, key)| *key = Expression::column(slot));
        }
        let group = |set: &Vec<bool>| {
            let has = |key: usize| set.get(key) != Some(&false);
            let (chosen, others): (Vec<_>, Vec<_>) = keys.iter().enumerate().partition(|(key, _)| has(*key));
            let mut constants: Vec<_> =
                others.into_iter().map(|(_, (slot, _))| (slot.clone(), Expression::null(slot.ty()))).collect();
            for (slot, arguments) in &markers {
                let bits = arguments.iter().fold(0, |bits, key| bits << 1 | i64::from(!has(*key)));
                constants.push((slot.clone(), Expression::integer(bits).convert(&Type::BigInt)));
            }
            let chosen = chosen.into_iter().map(|(_, key)| key.clone()).collect();
            input.aggregate(step, chosen, measures.clone()).compute(step, [constants, totals.clone()].concat())
        };
        let mut grouped: Vec<Plan> = sets.iter().map(group).collect();
        if grouped.len() == 1 {
            return grouped.remove(0);
        }
        let slots: Vec<Slot> = grouped[0].slots.iter().cloned().collect();
        let values = |plan| (plan, slots.iter().map(Expression::column).collect());
        Plan::union(step, &slots, grouped.into_iter().map(values).collect())
    }
}
