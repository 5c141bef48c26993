//! Computes expressions on batches, and finds the rows on which they fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, StringViewArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use datafusion::error::DataFusionError;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::utils::scatter;
use thalweg_connectors::Refusal;
use thalweg_dsl::Type;

use super::kernel::RowFault;
use super::{Arguments, Expression, Faults, Kernel};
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

    /// The column that a refusal by the `nth` expression names.
    pub fn name(&self, nth: usize) -> Option<&str> {
        self.expressions[nth].0.as_deref()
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
    /// NULL where it fails. This is for an operator that computes it for all rows, while only some may need it:
    /// [`Self::after`] makes it fail for those.
    pub fn or_null(&self) -> Self {
        if !self.can_fail() {
            return self.clone();
        }
        Kernel::new("or_null", |arguments| Ok(outcomes(arguments, 0)?.0)).apply([self.clone()], self.ty.clone())
    }

    /// Text that says why one of these fails, or else NULL. `None` if there are none.
    pub fn failure_of(risky: &[Self]) -> Option<Self> {
        let kernel = Kernel::new("failure_of", |arguments| {
            let mut reasons = BTreeMap::new();
            for index in 0..arguments.count() {
                for RowFault { row, value, reason } in outcomes(arguments, index)?.1 {
                    let value = value.map_or_else(|| "a row".to_owned(), |value| format!("`{value}`"));
                    reasons.insert(row, format!("among the rows that an aggregate or window reads, {value}: {reason}"));
                }
            }
            if reasons.is_empty() {
                return Ok(Arc::new(StringViewArray::new_null(arguments.rows())));
            }
            Ok(Arc::new((0..arguments.rows()).map(|row| reasons.get(&row)).collect::<StringViewArray>()))
        });
        (!risky.is_empty()).then(|| kernel.apply(risky, Type::Text))
    }

    /// Fails where `failure`, which stems from [`Self::failure_of`], is not NULL.
    pub fn unless(&self, failure: &Self) -> Self {
        let kernel = Kernel::fallible("unless", |arguments| {
            let (reasons, mut faults) = (arguments.array(1)?, Faults::new(arguments.rows()));
            for (row, reason) in reasons.as_string_view().iter().enumerate() {
                reason.into_iter().for_each(|reason| faults.push(row, None, reason));
            }
            faults.or(reasons).and_then(|_| arguments.array(0))
        });
        kernel.apply([self.clone(), failure.clone()], self.ty.clone())
    }

    /// Fails where one of `others` does.
    pub fn after(&self, others: &[Self]) -> Self {
        let risky: Vec<Self> = others.iter().filter(|other| other.can_fail()).cloned().collect();
        if risky.is_empty() {
            return self.clone();
        }
        let kernel = Kernel::new("after", |arguments| {
            (1..arguments.count()).try_for_each(|other| arguments.value(other).map(drop))?;
            arguments.array(0)
        });
        kernel.apply([std::slice::from_ref(self), &risky].concat(), self.ty.clone())
    }

    /// The value of an expression that reads no column.
    pub fn value(&self) -> Result<ArrayRef> {
        let schema = Arc::new(Schema::empty());
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        compute(&self.physical(&schema)?, &RecordBatch::try_new_with_options(schema, Vec::new(), &one_row)?)
            .map_err(|error| Error::Failed { what: format!("cannot compute {self}"), cause: reason(&error) })
    }
}

/// An argument's values, with NULL for the rows on which it fails, and those rows.
fn outcomes(arguments: &Arguments, index: usize) -> Result<(ArrayRef, Vec<RowFault>), DataFusionError> {
    let (expression, batch) = arguments.narrowed(index)?;
    let (mut sound, mut failed) = (vec![true; batch.num_rows()], Vec::new());
    loop {
        let chosen = BooleanArray::from(sound.clone());
        let rest = filter_record_batch(&batch, &chosen)?;
        match compute(&expression, &rest) {
            Ok(values) => return Ok((scatter(&chosen, &values)?, failed)),
            Err(error) => {
                let rows: Vec<usize> = chosen.values().set_indices().collect();
                for fault in locate(&expression, &rest, &error) {
                    sound[rows[fault.row]] = false;
                    failed.push(RowFault { row: rows[fault.row], ..fault });
                }
            }
        }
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
