//! Groups rows, with DataFusion's hash aggregation.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::functions_aggregate::{count::count_udaf, sum::sum_udaf};
use datafusion::logical_expr::{AggregateUDF, Operator as Comparison};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::cast;
use datafusion::physical_expr::{Partitioning, PhysicalExpr};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use thalweg_connectors::Refusal;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::Type;

use super::sort::{self, SortKey};
use super::window::Window;
use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread, order};
use crate::run::{Run, StepId};

/// Aggregates that give another result when their rows come in another order.
const ORDER_MATTERS: [&str; 4] = ["array_agg", "first_value", "last_value", "string_agg"];

/// One call of an aggregate function.
#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    pub function: Arc<AggregateUDF>,
    /// Each with the Arrow type in which the function takes it.
    pub arguments: Vec<(Expression, DataType)>,
    pub distinct: bool,
    pub filter: Option<Expression>,
    pub order: Vec<SortKey>,
}

impl Measure {
    /// `count(*)`
    pub fn rows() -> Self {
        let arguments = vec![(Expression::integer(1), DataType::Int32)];
        Self { function: count_udaf(), arguments, distinct: false, filter: None, order: Vec::new() }
    }

    /// The measure that gives the same from this one's `results` for finer groups, if there is one.
    pub fn combining(&self, results: &Slot) -> Option<Self> {
        let function = match self.function.name() {
            _ if self.distinct => return None,
            "count" | "sum" => sum_udaf(),
            "min" | "max" | "bool_and" | "bool_or" => self.function.clone(),
            _ => return None,
        };
        Some(Self { function, arguments: vec![(Expression::column(results), to_arrow(results.ty()))], ..Self::rows() })
    }

    /// Its result, where NULL stands for no rows.
    pub fn or_empty(&self, result: Expression) -> Expression {
        match self.function.name() {
            "count" => result.or_else(&[Expression::integer(0).convert(&result.ty)]),
            _ => result,
        }
    }

    pub fn minds_order(&self) -> bool {
        ORDER_MATTERS.contains(&self.function.name())
    }

    pub fn inputs(&mut self) -> impl Iterator<Item = &mut Expression> {
        let arguments = self.arguments.iter_mut().map(|(argument, _)| argument);
        arguments.chain(&mut self.filter).chain(self.order.iter_mut().map(|key| &mut key.value))
    }

    pub fn slots(&self) -> Slots {
        Expression::slots_of(self.clone().inputs().map(|input| &*input))
    }

    fn physical_arguments(&self, schema: &Schema) -> Result<Vec<Arc<dyn PhysicalExpr>>> {
        let typed = |(value, ty): &(Expression, DataType)| match value.as_constant() {
            Some(constant) => {
                Expression::constant(arrow::compute::cast(constant, ty)?, value.ty.clone()).physical(schema)
            }
            None => Ok(cast(value.physical(schema)?, schema, ty.clone())?),
        };
        self.arguments.iter().map(typed).collect()
    }

    pub fn physical(&self, slot: &Slot, schema: &SchemaRef) -> Result<Arc<AggregateFunctionExpr>> {
        let builder = AggregateExprBuilder::new(self.function.clone(), self.physical_arguments(schema)?);
        Ok(Arc::new(builder.schema(schema.clone()).alias(slot.key()).with_distinct(self.distinct).build()?))
    }
}

#[derive(Debug)]
pub struct Aggregate {
    step: StepId,
    pub keys: Vec<(Slot, Expression)>,
    pub measures: Vec<(Slot, Measure)>,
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
        Plan::new(Aggregate { step, keys, measures }, vec![input], slots, rows)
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
        let second = |measures| Spread::Twice(Some(Arc::new(Self { step: self.step, keys, measures })));
        measures.collect::<Option<_>>().map_or(Spread::Whole, second)
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (input, schema) = (inputs[0].clone(), inputs[0].schema());
        let mut measures: Vec<_> = self.wanted_measures(&demand.slots).collect();
        // DataFusion needs a key or a measure.
        let rows = (Slot::derived("rows", Type::BigInt, []), Measure::rows());
        measures.extend((self.keys.is_empty() && measures.is_empty()).then_some(&rows));
        let keys =
            self.keys.iter().map(|(slot, key)| Ok((key.physical(&schema)?, slot.key()))).collect::<Result<_>>()?;
        let keys = PhysicalGroupBy::new_single(keys);
        let functions =
            measures.iter().map(|(slot, measure)| measure.physical(slot, &schema)).collect::<Result<Vec<_>>>()?;
        let filters = measures
            .iter()
            .map(|(_, measure)| measure.filter.as_ref().map(|filter| filter.physical(&schema)).transpose());
        let filters = filters.collect::<Result<Vec<_>>>()?;
        let stage = |mode, keys, functions, input| {
            AggregateExec::try_new(mode, keys, functions, filters.clone(), input, schema.clone())
        };

        let in_order = measures.iter().any(|(_, measure)| measure.minds_order());
        let grouped = if in_order || run.lanes == 1 {
            stage(AggregateMode::Single, keys, functions, order::gather(input))?
        } else {
            let partial = Arc::new(stage(AggregateMode::Partial, keys.clone(), functions, input)?);
            let functions = partial.aggr_expr().to_vec();
            if self.keys.is_empty() {
                stage(AggregateMode::Final, keys.as_final(), functions, Arc::new(CoalescePartitionsExec::new(partial)))?
            } else {
                let by_key = Partitioning::Hash(partial.output_group_expr(), run.lanes);
                let input = Arc::new(RepartitionExec::try_new(partial, by_key)?);
                stage(AggregateMode::FinalPartitioned, keys.as_final(), functions, input)?
            }
        };
        let mut grouped = order::deal(Arc::new(grouped), run.lanes);
        if demand.steady && !self.keys.is_empty() {
            let keys = (0..self.keys.len()).map(|column| (column, SortOptions::default().nulls_last()));
            grouped = sort::sorted(&grouped, keys.collect(), run);
        }
        let slots =
            self.keys.iter().map(|(slot, _)| slot).chain(measures.iter().map(|(slot, _)| slot)).cloned().collect();
        Ok(adopt(grouped, slots, self.step, run))
    }
}

/// Turns the last columns of one of DataFusion's operators into these slots, whatever Arrow types it chose.
fn adopt(input: Exec, slots: Vec<Slot>, step: StepId, run: &Arc<Run>) -> Exec {
    let own = input.schema().fields().len() - slots.len();
    let schema = plan::extended(&Schema::new(input.schema().fields()[..own].to_vec()), &slots);
    let run = run.clone();
    lanes::map("Adopt", input, schema.clone(), move |batch| {
        let (mut columns, mut refusals) = (batch.columns().to_vec(), Vec::new());
        for (column, slot) in (own..).zip(&slots) {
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
