//! Rows that are known before the run.

use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::{StreamExt, stream};

use crate::Result;
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, order};
use crate::run::Run;

#[derive(Debug)]
struct Values {
    columns: Vec<(Slot, ArrayRef)>,
    rows: usize,
}

impl Plan {
    pub fn values(columns: Vec<(Slot, ArrayRef)>, rows: usize) -> Plan {
        let slots = columns.iter().map(|(slot, _)| slot.clone()).collect();
        Plan::new(Values { columns, rows }, Vec::new(), slots, rows as u64)
    }
}

impl Operator for Values {
    fn reads(&self, _: &Slots) -> Slots {
        Slots::new()
    }

    fn build(&self, _: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let schema = plan::schema(self.columns.iter().map(|(slot, _)| slot));
        let batch = lanes::batch(&schema, self.columns.iter().map(|(_, values)| values.clone()).collect(), self.rows)?;
        let one_lane =
            lanes::operator("Values", Vec::new(), schema, 1, move |_| Ok(stream::iter([Ok(batch.clone())]).boxed()));
        Ok(order::deal(one_lane, run.lanes))
    }
}
