//! Sorts. Rows with equal keys keep their order, so the result is the same on any number of lanes.

mod keys;
mod runs;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::compute::SortOptions;
use arrow::datatypes::Schema;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

pub use runs::{sorted, sorted_on_disk};

use crate::Result;
use crate::expression::Expression;
use crate::plan::lanes::{self, Exec};
use crate::plan::{Demand, Operator, Plan, Slots, order};
use crate::run::{Run, StepId};

#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    pub value: Expression,
    pub options: SortOptions,
}

impl SortKey {
    pub fn physical(&self, schema: &Schema) -> Result<PhysicalSortExpr> {
        Ok(PhysicalSortExpr::new(self.value.physical(schema)?, self.options))
    }
}

#[derive(Debug)]
pub struct Sort {
    step: StepId,
    keys: Vec<SortKey>,
    /// A limit follows, which takes only this many rows.
    first: Option<usize>,
}

impl Plan {
    pub fn sort(&self, step: StepId, mut keys: Vec<SortKey>, first: Option<usize>) -> Plan {
        let (plan, position) = self.materialize(step, keys.iter_mut().map(|key| &mut key.value)).numbered();
        keys.push(SortKey { value: Expression::column(&position), options: SortOptions::default() });
        plan.then(Sort { step, keys, first }, [])
    }
}

impl Operator for Sort {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &Expression::slots_of(self.keys.iter().map(|key| &key.value))
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let schema = inputs[0].schema();
        // DataFusion's sort can keep just the first rows.
        let Some(first) = self.first.filter(|first| *first <= order::UNIT_ROWS) else {
            let key = |key: &SortKey| key.value.as_column().map(|slot| Ok((slot.position(&schema)?, key.options)));
            let keys = self.keys.iter().filter_map(key).collect::<Result<_>>()?;
            return Ok(sorted(&inputs[0], keys, run));
        };
        let keys = self.keys.iter().map(|key| key.physical(&schema)).collect::<Result<Vec<_>>>()?;
        let Some(keys) = LexOrdering::new(keys) else { return Ok(inputs[0].clone()) };
        let (step, seen, counted) = (self.step, AtomicUsize::new(0), run.clone());
        let input = lanes::map("CountSurplus", inputs[0].clone(), schema, move |batch| {
            let room = first.saturating_sub(seen.fetch_add(batch.num_rows(), Relaxed));
            counted.tally(step).filtered.add(batch.num_rows().saturating_sub(room));
            Ok(batch)
        });
        let sorted = SortExec::new(keys.clone(), input).with_preserve_partitioning(true).with_fetch(self.first);
        let merged = SortPreservingMergeExec::new(keys, Arc::new(sorted)).with_fetch(self.first);
        Ok(order::deal(Arc::new(merged), run.lanes))
    }
}
