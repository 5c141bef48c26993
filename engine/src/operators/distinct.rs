//! Keeps the first of equal rows, in order.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::physical_plan::aggregates::group_values::new_group_values;
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use crate::Result;
use crate::plan::lanes::Exec;
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, order};
use crate::run::Run;

#[derive(Debug)]
struct Distinct {
    key: Slots,
}

impl Plan {
    pub fn distinct(&self, key: Slots) -> Plan {
        self.then(Distinct { key }, [])
    }
}

impl Operator for Distinct {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &self.key
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (key, key_schema) = (Slot::positions(&self.key, &inputs[0].schema())?, plan::schema(&self.key));
        let run = run.clone();
        Ok(order::in_sequence("Distinct", &inputs[0], inputs[0].schema(), move || {
            let mut seen = new_group_values(key_schema.clone(), &GroupOrdering::None)?;
            let (key, memory, mut groups) = (key.clone(), run.reserve("distinct"), Vec::new());
            Ok(move |batch: RecordBatch| {
                let known = seen.len();
                seen.intern(batch.project(&key)?.columns(), &mut groups)?;
                memory.try_resize(seen.size())?;
                let mut unseen = vec![true; seen.len() - known];
                let is_first =
                    |group: &usize| group.checked_sub(known).is_some_and(|new| std::mem::take(&mut unseen[new]));
                Ok(filter_record_batch(&batch, &BooleanArray::from(groups.iter().map(is_first).collect::<Vec<_>>()))?)
            })
        }))
    }
}
