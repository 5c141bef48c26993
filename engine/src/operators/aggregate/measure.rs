//! One call of an aggregate function.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::functions_aggregate::{count::count_udaf, sum::sum_udaf};
use datafusion::logical_expr::AggregateUDF;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::cast;
use thalweg_connectors::types::to_arrow;

use crate::Result;
use crate::expression::Expression;
use crate::operators::sort::SortKey;
use crate::plan::{Slot, Slots};

/// Aggregates that give another result when their rows come in another order.
const ORDER_MATTERS: [&str; 4] = ["array_agg", "first_value", "last_value", "string_agg"];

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

    /// Whether its result is as large as its input.
    pub fn keeps_all_values(&self) -> bool {
        matches!(self.function.name(), "array_agg" | "string_agg")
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
