//! Computes expressions on batches, and finds the rows on which they fail.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use datafusion::error::DataFusionError;
use datafusion::physical_expr::PhysicalExpr;
use thalweg_connectors::Refusal;

use super::kernel::RowFault;
use super::{Expression, Faults};
use crate::plan::lanes;
use crate::run::{Run, StepId};
use crate::{Error, Result};

/// Expressions that are computed together.
#[derive(Debug, Clone)]
pub struct Evaluator {
    /// Each with the column that a refusal names.
    expressions: Vec<(Option<String>, Arc<dyn PhysicalExpr>)>,
}

impl Evaluator {
    pub fn new<'a>(expressions: impl IntoIterator<Item = &'a Expression>, schema: &Schema) -> Result<Self> {
        Self::named(expressions.into_iter().map(|expression| (None, expression)), schema)
    }

    pub fn named<'a>(
        expressions: impl IntoIterator<Item = (Option<&'a str>, &'a Expression)>,
        schema: &Schema,
    ) -> Result<Self> {
        let prepare =
            |(name, value): (Option<&str>, &Expression)| Ok((name.map(str::to_owned), value.physical(schema)?));
        Ok(Self { expressions: expressions.into_iter().map(prepare).collect::<Result<_>>()? })
    }

    /// The rows that were not refused, and the expressions' values for them.
    pub fn evaluate(&self, mut batch: RecordBatch, run: &Run, step: StepId) -> Result<(RecordBatch, Vec<ArrayRef>)> {
        loop {
            match self.attempt(&batch) {
                Ok(values) => return Ok((batch, values)),
                Err(refusals) => {
                    let column = |refusal: &Refusal| self.expressions[refusal.column?].0.clone();
                    batch = run.refuse(step, &batch, refusals, column)?;
                }
            }
        }
    }

    /// The values, or else at least one row that fails. A refusal's `column` counts the expressions.
    pub fn attempt(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>, Vec<Refusal>> {
        let (mut values, mut refusals) = (Vec::with_capacity(self.expressions.len()), Vec::new());
        for (index, (_, expression)) in self.expressions.iter().enumerate() {
            match compute(expression, batch) {
                Ok(array) => values.push(array),
                Err(error) => refusals.extend(locate(expression, batch, &error).into_iter().map(
                    |RowFault { row, value, reason }| Refusal { row, column: Some(index), value, reason, place: None },
                )),
            }
        }
        if refusals.is_empty() { Ok(values) } else { Err(refusals) }
    }
}

impl Expression {
    /// The value of an expression that reads no column.
    pub fn value(&self) -> Result<ArrayRef> {
        let schema = Arc::new(Schema::empty());
        compute(&self.physical(&schema)?, &lanes::batch(&schema, Vec::new(), 1)?)
            .map_err(|error| Error::Failed { what: format!("cannot compute {self}"), cause: reason(&error) })
    }
}

fn compute(expression: &Arc<dyn PhysicalExpr>, batch: &RecordBatch) -> Result<ArrayRef, DataFusionError> {
    if batch.num_rows() == 0 {
        return Ok(arrow::array::new_empty_array(&expression.data_type(batch.schema_ref())?));
    }
    expression.evaluate(batch)?.into_array(batch.num_rows())
}

/// Our kernels name their rows. For others, and for one that saw only some rows, halving the batch finds them.
fn locate(expression: &Arc<dyn PhysicalExpr>, batch: &RecordBatch, error: &DataFusionError) -> Vec<RowFault> {
    let rows = batch.num_rows();
    if let Some(faults) = faults(error).filter(|faults| faults.rows == rows) {
        return faults.failed.clone();
    }
    let mut found = Vec::new();
    if rows > 1 {
        for (start, length) in [(0, rows / 2), (rows / 2, rows - rows / 2)] {
            let half = batch.slice(start, length);
            if let Err(error) = compute(expression, &half) {
                let faults = locate(expression, &half, &error);
                found.extend(faults.into_iter().map(|fault| RowFault { row: start + fault.row, ..fault }));
            }
        }
    }
    if found.is_empty() {
        found.push(RowFault { row: 0, value: None, reason: reason(error) });
    }
    found
}

fn faults(error: &DataFusionError) -> Option<&Faults> {
    if let DataFusionError::External(cause) = error.find_root() { cause.downcast_ref() } else { None }
}

fn reason(error: &DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::External(cause) => cause.to_string(),
        other => other.message().split(DataFusionError::BACK_TRACE_SEP).next().unwrap_or_default().to_owned(),
    }
}
