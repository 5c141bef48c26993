//! Keeps the first of equal rows, in order.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;

use super::keys::{Encoder, KeyTable};
use crate::Result;
use crate::plan::lanes::Exec;
use crate::plan::{Demand, Operator, Plan, Slot, Slots, order};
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
        let schema = inputs[0].schema();
        let (encoder, run) = (Arc::new(Encoder::new(&schema, &Slot::positions(&self.key, &schema)?)?), run.clone());
        Ok(order::in_sequence("Distinct", &inputs[0], schema, move || {
            let (encoder, memory, mut seen) = (encoder.clone(), run.reserve("distinct"), KeyTable::new());
            Ok(move |batch: RecordBatch| {
                let (keys, mut firsts) = (encoder.encode(&batch)?, vec![false; batch.num_rows()]);
                let rows: Vec<_> = (0..batch.num_rows() as u32).map(|row| keys.hashed(row)).collect();
                seen.visit(&keys, &rows, |row, mut entry| {
                    if entry.kept().is_none() {
                        firsts[row as usize] = true;
                        entry.keep(&[]);
                    }
                });
                memory.try_resize(seen.bytes())?;
                Ok(filter_record_batch(&batch, &BooleanArray::from(firsts))?)
            })
        }))
    }
}
