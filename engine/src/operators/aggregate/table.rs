//! Groups in memory: their keys, and an accumulator for each measure.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

use super::Measure;
use super::accumulator::{self, Accumulator};
use crate::Result;
use crate::expression::Expression;
use crate::operators::groups::Groups;
use crate::plan::{self, Slot, lanes};

/// Measures as DataFusion takes them.
pub struct Calls {
    pub functions: Vec<Arc<AggregateFunctionExpr>>,
    pub filters: Vec<Option<Arc<dyn PhysicalExpr>>>,
}

impl Calls {
    pub fn new(measures: &[&(Slot, Measure)], input: &SchemaRef) -> Result<Self> {
        let filter = |measure: &Measure| measure.filter.as_ref().map(|filter| filter.physical(input)).transpose();
        Ok(Self {
            functions: measures.iter().map(|(slot, measure)| measure.physical(slot, input)).collect::<Result<_>>()?,
            filters: measures.iter().map(|(_, measure)| filter(measure)).collect::<Result<_>>()?,
        })
    }
}

/// What the tables of one grouping have in common.
pub struct Shape {
    slots: Vec<Slot>,
    keys: Vec<Arc<dyn PhysicalExpr>>,
    calls: Calls,
    pub results: SchemaRef,
}

impl Shape {
    pub fn new(keys: &[(Slot, Expression)], calls: Calls, input: &Schema) -> Result<Self> {
        let slots: Vec<Slot> = keys.iter().map(|(slot, _)| slot.clone()).collect();
        let results =
            calls.functions.iter().map(|function| Arc::new(function.field().as_ref().clone().with_nullable(true)));
        let results = Schema::new(Vec::from_iter(plan::schema(&slots).fields().iter().cloned().chain(results)));
        Ok(Self {
            keys: keys.iter().map(|(_, key)| key.physical(input)).collect::<Result<_>>()?,
            results: Arc::new(results),
            calls,
            slots,
        })
    }

    pub fn keys_of(&self, batch: &RecordBatch, content: Content) -> Result<Vec<ArrayRef>> {
        match content {
            Content::Rows => evaluate(&self.keys, batch),
            Content::States => Ok(batch.columns()[..self.keys.len()].to_vec()),
        }
    }
}

/// What a batch holds.
#[derive(Clone, Copy)]
pub enum Content {
    /// Rows of the input.
    Rows,
    /// What [`Table::states`] gave.
    States,
}

pub struct Table {
    shape: Arc<Shape>,
    groups: Groups,
    accumulators: Vec<Box<dyn Accumulator>>,
    memory: MemoryReservation,
}

impl Table {
    pub fn new(shape: Arc<Shape>, memory: &MemoryReservation) -> Result<Self> {
        let accumulators = shape.calls.functions.iter().map(accumulator::of).collect::<Result<_>>()?;
        Ok(Self { groups: Groups::new(&shape.slots, memory), accumulators, memory: memory.new_empty(), shape })
    }

    /// Leaves an empty table behind.
    pub fn take(&mut self) -> Result<Self> {
        let empty = Self::new(self.shape.clone(), &self.memory)?;
        Ok(std::mem::replace(self, empty))
    }

    pub fn groups(&self) -> usize {
        self.groups.count()
    }

    pub fn bytes(&self) -> usize {
        self.groups.bytes() + self.accumulator_bytes()
    }

    pub fn accumulator_bytes(&self) -> usize {
        self.memory.size()
    }

    pub fn add(&mut self, batch: &RecordBatch, content: Content) -> Result<()> {
        let (Shape { calls, slots, .. }, mut numbers) = (&*self.shape, Vec::new());
        self.groups.number(&self.shape.keys_of(batch, content)?, batch.num_rows(), &mut numbers)?;
        let (groups, count) = (Vec::from_iter(numbers.iter().map(|number| *number as usize)), self.groups.count());
        for (nth, accumulator) in self.accumulators.iter_mut().enumerate() {
            match content {
                Content::Rows => {
                    let arguments = evaluate(&calls.functions[nth].expressions(), batch)?;
                    let filter = evaluate(calls.filters[nth].as_slice(), batch)?;
                    accumulator.add(&arguments, &groups, filter.first().map(AsArray::as_boolean), count)?;
                }
                Content::States => {
                    accumulator.merge(batch.column(slots.len() + nth).as_struct().columns(), &groups, count)?;
                }
            }
        }
        Ok(self.memory.try_resize(self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum())?)
    }

    /// The keys, and then a struct for each accumulator, by which it goes on in another table. There must be a group.
    pub fn states(self) -> Result<RecordBatch> {
        let (count, mut columns) = (self.groups(), self.groups.keys(&self.memory)?);
        for accumulator in self.accumulators {
            columns.push(Arc::new(StructArray::from(unnamed(accumulator.states(count)?)?)));
        }
        unnamed(columns)
    }

    pub fn results(self) -> Result<RecordBatch> {
        if self.groups() == 0 {
            return Ok(RecordBatch::new_empty(self.shape.results.clone()));
        }
        let (count, mut columns) = (self.groups(), self.groups.keys(&self.memory)?);
        for accumulator in self.accumulators {
            columns.push(accumulator.results(count)?);
        }
        lanes::batch(&self.shape.results, columns, count)
    }
}

fn unnamed(columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|column| ("", column, true)))?)
}

fn evaluate(values: &[Arc<dyn PhysicalExpr>], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
    values.iter().map(|value| Ok(value.evaluate(batch)?.into_array(batch.num_rows())?)).collect()
}
