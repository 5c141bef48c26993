//! Groups rows.

mod accumulator;
mod distinct;
mod grouping;
mod measure;
mod moments;
mod picked;
mod table;

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::logical_expr::Operator as Comparison;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use thalweg_connectors::Refusal;
use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::Type;

pub use measure::Measure;

use super::dealt::Depth;
use super::divide::Divisible;
use super::latest::Latest;
use super::sort;
use super::window::Window;
use crate::Result;
use crate::expression::{Expression, floats};
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread, order};
use crate::run::{Run, StepId};
use grouping::{Grouping, Way};
use table::{Calls, Shape};

#[derive(Debug)]
pub struct Aggregate {
    step: StepId,
    pub keys: Vec<(Slot, Expression)>,
    pub measures: Vec<(Slot, Measure)>,
    /// Whether the input is thought to be more than one unit.
    is_large: bool,
}

impl Plan {
    /// Gives the keys' and the measures' columns. The measures that have an order must have the same.
    pub fn aggregate(
        &self,
        step: StepId,
        mut keys: Vec<(Slot, Expression)>,
        mut measures: Vec<(Slot, Measure)>,
    ) -> Plan {
        let of_measures =
            measures.iter_mut().flat_map(|(_, measure)| measure.inputs()).filter(|input| input.as_constant().is_none());
        let mut input = self.materialize(step, keys.iter_mut().map(|(_, key)| key).chain(of_measures));
        if let Some((_, ordered)) = measures.iter().find(|(_, measure)| !measure.order.is_empty()) {
            input = input.sort(step, ordered.order.clone(), None);
        }
        // DataFusion's own `distinct` loses the order, and most of its functions lack it.
        for (_, measure) in
            measures.iter_mut().filter(|(_, measure)| measure.distinct && measure.function.name() != "count")
        {
            let told_apart = measure.arguments.iter().map(|(argument, _)| argument).chain(&measure.filter);
            let partition = keys.iter().map(|(_, key)| key).chain(told_apart).cloned().collect();
            let (numbered, number) = input.numbered_within(step, Window { partition, order: Vec::new() });
            let is_first = number.compare(Comparison::Eq, &Expression::integer(1).convert(&Type::BigInt));
            let mut counts = Expression::all(&Vec::from_iter(measure.filter.take().into_iter().chain([is_first])));
            input = numbered.materialize(step, [&mut counts]);
            (measure.distinct, measure.filter) = (false, Some(counts));
        }
        let slots = keys.iter().map(|(slot, _)| slot).chain(measures.iter().map(|(slot, _)| slot)).cloned().collect();
        let rows = if keys.is_empty() { 1 } else { self.rows / 4 };
        let is_large = self.rows > order::UNIT_ROWS as u64;
        Plan::new(Aggregate { step, keys, measures, is_large }, vec![input], slots, rows)
    }
}

impl Aggregate {
    fn wanted_measures<'a>(&'a self, wanted: &'a Slots) -> impl Iterator<Item = &'a (Slot, Measure)> {
        self.measures.iter().filter(|(slot, _)| wanted.contains(slot))
    }
}

impl Operator for Aggregate {
    fn reads(&self, wanted: &Slots) -> Slots {
        let of_keys = Expression::slots_of(self.keys.iter().map(|(_, key)| key));
        of_keys.into_iter().chain(self.wanted_measures(wanted).flat_map(|(_, measure)| measure.slots())).collect()
    }

    fn minds_order(&self, _: bool) -> bool {
        self.measures.iter().any(|(_, measure)| measure.minds_order())
    }

    fn spread(&self) -> Spread {
        let keys = self.keys.iter().map(|(slot, _)| (slot.clone(), Expression::column(slot))).collect();
        let measures = self.measures.iter().map(|(slot, measure)| Some((slot.clone(), measure.combining(slot)?)));
        let second = |measures| Spread::Twice(Some(Arc::new(Self { keys, measures, ..*self })));
        measures.collect::<Option<_>>().map_or(Spread::Whole, second)
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let mut input = inputs[0].clone();
        let mut measures: Vec<_> = self.wanted_measures(&demand.slots).collect();
        // DataFusion needs a key or a measure.
        let rows = (Slot::derived("rows", Type::BigInt, []), Measure::rows());
        measures.extend((self.keys.is_empty() && measures.is_empty()).then_some(&rows));
        let once;
        // DataFusion would finish the one set of values on one lane, and in memory.
        if let ([], [(slot, only @ Measure { distinct: true, filter: None, .. })]) = (&self.keys[..], &measures[..]) {
            input =
                Latest::first(self.step, only.slots()).build_at(Depth::default(), vec![input], &only.slots(), run)?;
            once = (slot.clone(), Measure { distinct: false, ..only.clone() });
            measures = vec![&once];
        }
        let schema = input.schema();
        let calls = Calls::new(&measures, &schema)?;
        let way = if self.is_large && measures.iter().any(|(_, measure)| measure.keeps_all_values()) {
            Way::DealFirst
        } else if measures.iter().any(|(_, measure)| measure.minds_order()) {
            Way::OneLane
        } else {
            Way::EachLane
        };
        let mut grouped = match self.keys.is_empty() {
            true => order::deal(total(input, calls, way)?, run.lanes),
            false => Grouping::new(Shape::new(&self.keys, calls, &schema)?, self.step, run).of(input, way),
        };
        if demand.steady && !self.keys.is_empty() {
            let keys = (0..self.keys.len()).map(|column| (column, SortOptions::default().nulls_last()));
            grouped = sort::sorted(&grouped, keys.collect(), run);
        }
        let slots =
            self.keys.iter().map(|(slot, _)| slot).chain(measures.iter().map(|(slot, _)| slot)).cloned().collect();
        Ok(adopt(grouped, slots, self.step, run))
    }
}

/// The one row for all rows, by DataFusion's operator.
fn total(input: Exec, Calls { functions, filters }: Calls, way: Way) -> Result<Exec> {
    let schema = input.schema();
    let stage = |mode, input| -> Result<Exec> {
        let (keys, schema) = (PhysicalGroupBy::new_single(Vec::new()), schema.clone());
        Ok(Arc::new(AggregateExec::try_new(mode, keys, functions.clone(), filters.clone(), input, schema)?))
    };
    if way != Way::EachLane {
        return stage(AggregateMode::Single, order::gather(input));
    }
    stage(AggregateMode::Final, Arc::new(CoalescePartitionsExec::new(stage(AggregateMode::Partial, input)?)))
}

/// Turns the columns into these slots, whatever Arrow types DataFusion's accumulators chose.
fn adopt(input: Exec, slots: Vec<Slot>, step: StepId, run: &Arc<Run>) -> Exec {
    let (schema, run) = (plan::schema(&slots), run.clone());
    lanes::map("Adopt", input, schema.clone(), move |batch| {
        let (mut columns, mut refusals) =
            (Vec::from_iter(batch.columns().iter().cloned().map(floats::plain_nans)), Vec::new());
        for (column, slot) in slots.iter().enumerate() {
            if columns[column].data_type() != schema.field(column).data_type() {
                let converted = convert(&columns[column], slot.ty(), Rounding::Refuse);
                columns[column] = converted.values;
                refusals.extend(converted.faults.into_iter().map(|fault| Refusal {
                    row: fault.row,
                    column: Some(column),
                    value: fault.value,
                    reason: fault.reason.to_string(),
                    place: None,
                }));
            }
        }
        run.refuse_values(step, &lanes::batch(&schema, columns, batch.num_rows())?, refusals)
    })
}
