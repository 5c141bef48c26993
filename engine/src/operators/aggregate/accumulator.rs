//! What a table keeps of one measure for all of its groups.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use super::distinct::DistinctCount;
use super::moments::Pairs;
use super::picked::Picked;
use crate::Result;

/// `groups` has a number below `count` for each row.
pub trait Accumulator: Send {
    fn add(&mut self, values: &[ArrayRef], groups: &[usize], chosen: Option<&BooleanArray>, count: usize)
    -> Result<()>;

    /// Goes on with another's [`Self::states`], whose rows came later.
    fn merge(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()>;

    /// What another needs to go on, with a row for each group.
    fn states(self: Box<Self>, count: usize) -> Result<Vec<ArrayRef>>;

    fn results(self: Box<Self>, count: usize) -> Result<ArrayRef>;

    fn bytes(&self) -> usize;
}

pub fn of(function: &Arc<AggregateFunctionExpr>) -> Result<Box<dyn Accumulator>> {
    if let Some(pairs) = Pairs::named(function.fun().name()) {
        return Ok(Box::new(pairs));
    }
    Ok(match function.fun().name() {
        "count" if function.is_distinct() => Box::new(DistinctCount::default()),
        name @ ("first_value" | "last_value") => {
            Box::new(Picked::new(name == "last_value", function.field().data_type()))
        }
        _ if function.groups_accumulator_supported() => Box::new(function.create_groups_accumulator()?),
        _ => {
            let function = function.clone();
            let adapter = GroupsAccumulatorAdapter::new(move || function.create_accumulator());
            Box::new(Box::new(adapter) as Box<dyn GroupsAccumulator>)
        }
    })
}

impl Accumulator for Box<dyn GroupsAccumulator> {
    fn add(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        chosen: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        Ok(self.update_batch(values, groups, chosen, count)?)
    }

    fn merge(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        Ok(self.merge_batch(states, groups, count)?)
    }

    fn states(mut self: Box<Self>, _: usize) -> Result<Vec<ArrayRef>> {
        Ok(self.state(EmitTo::All)?)
    }

    fn results(mut self: Box<Self>, _: usize) -> Result<ArrayRef> {
        Ok(self.evaluate(EmitTo::All)?)
    }

    fn bytes(&self) -> usize {
        self.size()
    }
}
