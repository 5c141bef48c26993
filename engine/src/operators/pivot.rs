//! Spreads the rows of each key over the columns of one row. Keys keep the order in which they first appear.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat, take_arrays};
use arrow::datatypes::{Int32Type, SchemaRef};
use datafusion::execution::memory_pool::MemoryReservation;
use futures::TryStreamExt;
use thalweg_connectors::Refusal;

use super::NONE;
use super::groups::Groups;
use super::join::matcher::{indices, pick};
use super::pile::Pile;
use crate::Result;
use crate::plan::lanes::{self, Exec};
use crate::plan::order::{self, BATCH_ROWS, UNIT_ROWS, pieces};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots};
use crate::run::{Run, StepId};

#[derive(Debug, Clone)]
pub struct Pivot {
    pub step: StepId,
    pub key: Vec<Slot>,
    /// Holds each row's position in `labels`.
    pub heading: Slot,
    pub labels: Vec<String>,
    pub spreads: Vec<Spread>,
    pub repeats: Repeats,
    /// An estimate of the input's.
    pub rows: u64,
}

/// One column of values, and the columns that it is spread over: one for each label.
#[derive(Debug, Clone)]
pub struct Spread {
    pub value: Slot,
    /// For the cells without a row.
    pub default: Option<ArrayRef>,
    pub columns: Vec<Slot>,
}

/// Which of the rows for one cell fills it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    Refuse,
    First,
    Last,
}

impl Plan {
    pub fn pivot(&self, pivot: Pivot) -> Plan {
        let slots = pivot.key.iter().chain(pivot.spreads.iter().flat_map(|spread| &spread.columns)).cloned().collect();
        let rows = self.rows.div_ceil(pivot.labels.len() as u64);
        Plan::new(pivot, vec![self.clone()], slots, rows)
    }
}

impl Operator for Pivot {
    fn reads(&self, wanted: &Slots) -> Slots {
        let values = self.wanted_spreads(wanted).map(|spread| &spread.value);
        self.key.iter().chain([&self.heading]).chain(values).cloned().collect()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let pivot = Self { spreads: self.wanted_spreads(&demand.slots).cloned().collect(), ..self.clone() };
        let schema = plan::schema(pivot.key.iter().chain(pivot.spreads.iter().flat_map(|spread| &spread.columns)));
        let run = run.clone();
        Ok(order::after_all("Pivot", &inputs[0], schema.clone(), move |input, _| {
            let table = pivot.clone().fill(input, schema.clone(), run.clone());
            async move {
                let table = Arc::new(table.await?);
                Ok(pieces(0..table.cells.len() / table.width, UNIT_ROWS).map(move |unit| {
                    let table = table.clone();
                    pieces(unit, BATCH_ROWS).map(move |rows| table.batch(rows))
                }))
            }
        }))
    }
}

impl Pivot {
    fn wanted_spreads<'a>(&'a self, wanted: &'a Slots) -> impl Iterator<Item = &'a Spread> {
        self.spreads.iter().filter(|spread| spread.columns.iter().any(|column| wanted.contains(column)))
    }

    async fn fill(self, input: Exec, schema: SchemaRef, run: Arc<Run>) -> Result<Table> {
        let memory = run.memory.claim(&format!("the cells of `{}`", run.name(self.step)));
        let (key, heading) = (Slot::positions(&self.key, &input.schema())?, self.heading.position(&input.schema())?);
        let mut groups = Groups::new(&self.key, &memory);
        let mut values = Pile::new(self.spreads.iter().map(|spread| &spread.value), &input.schema(), self.rows)?;
        let (width, mut cells, mut batches) = (self.labels.len(), Vec::new(), order::batches(&input, &run.context));
        while let Some(batch) = batches.try_next().await? {
            let (mut numbers, mut refusals) = (Vec::new(), Vec::new());
            groups.number(batch.project(&key)?.columns(), batch.num_rows(), &mut numbers)?;
            memory.try_grow((groups.count() * width - cells.len()) * size_of::<u32>())?;
            cells.resize(groups.count() * width, NONE);
            let columns = batch.column(heading).as_primitive::<Int32Type>().values();
            for (row, (group, column)) in numbers.iter().zip(columns).enumerate() {
                let cell = &mut cells[*group as usize * width + *column as usize];
                match (*cell, self.repeats) {
                    (NONE, _) | (_, Repeats::Last) => *cell = (values.rows() + row) as u32,
                    (_, Repeats::First) => {}
                    (_, Repeats::Refuse) => refusals.push(repeated(row, &self.labels[*column as usize])),
                }
            }
            // The heading's position would mean nothing to the reader of a refused row.
            let shown: Vec<usize> = (0..batch.num_columns()).filter(|column| *column != heading).collect();
            run.refuse(self.step, &batch.project(&shown)?, refusals, |_| Some(self.heading.name().to_owned()))?;
            values.push(&batch, &memory)?;
        }
        let values = values.whole()?;
        let with_default = |(values, spread): (&ArrayRef, &Spread)| match &spread.default {
            Some(default) => Ok((concat(&[values, default])?, values.len() as u32)),
            None => Ok((values.clone(), NONE)),
        };
        let values = values.columns().iter().zip(&self.spreads).map(with_default).collect::<Result<_>>()?;
        Ok(Table { schema, keys: groups.keys(&memory)?, width, cells, values, _memory: memory })
    }
}

fn repeated(row: usize, label: &str) -> Refusal {
    let reason = "an earlier row has the same key and name; say how to combine them, as in `aggregate: sum`".to_owned();
    Refusal { row, column: None, value: Some(label.to_owned()), reason, place: None }
}

struct Table {
    schema: SchemaRef,
    keys: Vec<ArrayRef>,
    width: usize,
    /// Key by key, the row that fills each cell.
    cells: Vec<u32>,
    /// Each with the row that fills the cells that have none.
    values: Vec<(ArrayRef, u32)>,
    _memory: MemoryReservation,
}

impl Table {
    fn batch(&self, rows: Range<usize>) -> Result<RecordBatch> {
        // A slice would count as all the keys to whoever holds it.
        let mut columns =
            take_arrays(&self.keys, &UInt32Array::from_iter_values(rows.start as u32..rows.end as u32), None)?;
        for (values, default) in &self.values {
            for column in 0..self.width {
                let cells = rows.clone().map(|row| self.cells[row * self.width + column]);
                let cells: Vec<u32> = cells.map(|cell| if cell == NONE { *default } else { cell }).collect();
                columns.push(pick(values, &indices(&cells))?);
            }
        }
        lanes::batch(&self.schema, columns, rows.len())
    }
}
