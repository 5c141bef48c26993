//! The keys of `for_all_entries`, for a source that asks its service for just those.

use std::sync::Arc;

use arrow::array::RecordBatch;
use thalweg_connectors::Rows;
use thalweg_connectors::value::{Rounding, convert};

use super::Scan;
use crate::Result;
use crate::expression::{Evaluator, Expression, Form, Operation};
use crate::run::{Run, StepId};

impl Scan {
    /// For the first `for_all_entries`: each column that must equal a value of the entries, and that value.
    pub fn entry_keys(&self) -> Option<Vec<(usize, &Expression)>> {
        let (_, pairing) = self.extractions.iter().find_map(|extraction| extraction.entries.as_ref())?;
        let position = |key: &Expression| {
            let column = match key.form() {
                Form::Apply(Operation::Kernel(kernel), _) if &*kernel.name == "convert" && !key.ty.is_float() => {
                    key.arguments().first()?
                }
                _ => key,
            };
            self.slots.iter().position(|slot| Some(slot) == column.as_column())
        };
        let mut keys: Vec<_> = pairing.keys.iter().filter_map(|[own, held]| Some((position(own)?, held))).collect();
        keys.sort_by_key(|(position, _)| *position);
        keys.dedup_by_key(|(position, _)| *position);
        Some(keys)
    }

    /// A value that its column cannot hold becomes NULL, which equals nothing either.
    pub(super) fn entries(&self, held: &RecordBatch, run: &Arc<Run>, step: StepId) -> Result<Rows> {
        let (columns, keys): (Vec<usize>, Vec<&Expression>) = self.entry_keys().into_iter().flatten().unzip();
        let (_, values) = Evaluator::new(keys, &held.schema())?.evaluate(held.clone(), run, step)?;
        let own = columns.iter().map(|position| &self.source.columns()[*position]).zip(&values);
        let own = own.map(|(column, values)| (&column.name, convert(values, &column.ty, Rounding::Refuse).values));
        Ok(Rows { batch: RecordBatch::try_from_iter(own)?, columns })
    }
}
