//! Functions over whole arrays, and how they tell which rows they failed on.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, Literal};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use thalweg_connectors::value::Converted;
use thalweg_dsl::Type;

use super::{Expression, Operation};

type Body = dyn Fn(&Arguments) -> Result<ArrayRef> + Send + Sync;

/// Two kernels of one name, with equal arguments and result types, must compute the same.
#[derive(Clone)]
pub struct Kernel {
    pub name: Arc<str>,
    pub can_fail: bool,
    /// Gives another value each time.
    pub volatile: bool,
    pub body: Arc<Body>,
}

impl Kernel {
    /// `body` gives one value for each row, whatever they hold.
    pub fn new(name: &str, body: impl Fn(&Arguments) -> Result<ArrayRef> + Send + Sync + 'static) -> Self {
        Self { name: name.into(), can_fail: false, volatile: false, body: Arc::new(body) }
    }

    /// `body` may fail, best with [`Faults`].
    pub fn fallible(name: &str, body: impl Fn(&Arguments) -> Result<ArrayRef> + Send + Sync + 'static) -> Self {
        Self { can_fail: true, ..Self::new(name, body) }
    }

    pub fn apply(self, arguments: impl Into<Vec<Expression>>, returns: Type) -> Expression {
        Expression::apply(Operation::Kernel(self), arguments.into(), returns)
    }

    pub(super) fn physical(&self, arguments: Vec<Arc<dyn PhysicalExpr>>, returns: DataType) -> Arc<dyn PhysicalExpr> {
        Arc::new(KernelExpr { kernel: self.clone(), arguments, returns })
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && (!self.volatile || Arc::ptr_eq(&self.body, &other.body))
    }
}

/// A kernel's arguments for one batch. Each is computed when it is asked for, so ask once.
pub struct Arguments<'a> {
    expressions: &'a [Arc<dyn PhysicalExpr>],
    batch: &'a RecordBatch,
}

impl Arguments<'_> {
    pub fn rows(&self) -> usize {
        self.batch.num_rows()
    }

    pub fn count(&self) -> usize {
        self.expressions.len()
    }

    /// An array, or one value for all rows.
    pub fn value(&self, index: usize) -> Result<ColumnarValue> {
        self.expressions[index].evaluate(self.batch)
    }

    pub fn array(&self, index: usize) -> Result<ArrayRef> {
        self.value(index)?.into_array(self.rows())
    }

    /// Computes the argument for the chosen rows alone. What the others hold is unspecified.
    pub fn array_for(&self, index: usize, chosen: &BooleanArray) -> Result<ArrayRef> {
        self.value_for(index, chosen)?.into_array(self.rows())
    }

    /// As [`Self::array_for`], or one value for all rows.
    pub fn value_for(&self, index: usize, chosen: &BooleanArray) -> Result<ColumnarValue> {
        let expression = &self.expressions[index];
        if expression.is::<Column>() || expression.is::<Literal>() {
            return self.value(index);
        }
        let (expression, batch) = self.narrowed(index)?;
        expression.evaluate_selection(&batch, chosen)
    }

    /// The argument with only the columns that it reads, so that choosing rows does not copy the others.
    pub(super) fn narrowed(&self, index: usize) -> Result<(Arc<dyn PhysicalExpr>, RecordBatch)> {
        let read: Vec<usize> = collect_columns(&self.expressions[index]).iter().map(Column::index).collect();
        let batch = self.batch.project(&read)?;
        Ok((reassign_expr_columns(self.expressions[index].clone(), batch.schema_ref())?, batch))
    }
}

/// The rows on which a kernel failed.
#[derive(Debug, thiserror::Error)]
#[error("{}", .failed.first().map_or("", |fault| &fault.reason))]
pub struct Faults {
    /// How many rows the kernel saw. Under a `case` they are fewer than the batch has.
    pub(super) rows: usize,
    pub(super) failed: Vec<RowFault>,
}

#[derive(Debug, Clone)]
pub(super) struct RowFault {
    pub row: usize,
    pub value: Option<String>,
    pub reason: String,
}

impl Faults {
    pub fn new(rows: usize) -> Self {
        Self { rows, failed: Vec::new() }
    }

    pub fn push(&mut self, row: usize, value: Option<String>, reason: impl fmt::Display) {
        self.failed.push(RowFault { row, value, reason: reason.to_string() });
    }

    /// The values, unless a row failed.
    pub fn or(self, values: ArrayRef) -> Result<ArrayRef> {
        if self.failed.is_empty() { Ok(values) } else { Err(DataFusionError::External(Box::new(self))) }
    }

    pub fn check(converted: Converted) -> Result<ArrayRef> {
        let mut faults = Self::new(converted.values.len());
        converted.faults.into_iter().for_each(|fault| faults.push(fault.row, fault.value, fault.reason));
        faults.or(converted.values)
    }
}

#[derive(Clone)]
struct KernelExpr {
    kernel: Kernel,
    arguments: Vec<Arc<dyn PhysicalExpr>>,
    returns: DataType,
}

impl PhysicalExpr for KernelExpr {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        if batch.num_rows() == 0 {
            return Ok(arrow::array::new_empty_array(&self.returns).into());
        }
        Ok(super::floats::plain_nans((self.kernel.body)(&Arguments { expressions: &self.arguments, batch })?).into())
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        self.arguments.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, arguments: Vec<Arc<dyn PhysicalExpr>>) -> Result<Arc<dyn PhysicalExpr>> {
        Ok(Arc::new(Self { arguments, ..Self::clone(&self) }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }

    fn is_volatile_node(&self) -> bool {
        self.kernel.volatile
    }
}

impl fmt::Display for KernelExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kernel.name)
    }
}

impl fmt::Debug for KernelExpr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(&self.kernel.name).field(&self.arguments).finish()
    }
}

impl PartialEq for KernelExpr {
    fn eq(&self, other: &Self) -> bool {
        self.kernel == other.kernel && self.returns == other.returns && self.arguments == other.arguments
    }
}

impl Eq for KernelExpr {}

impl Hash for KernelExpr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.kernel.name, &self.arguments).hash(state);
    }
}
