//! One run's delivery from a change feed, as a source.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use arrow::array::{AsArray, BooleanArray, Int64Array};
use arrow::datatypes::{Int8Type, Int64Type};
use parking_lot::Mutex;
use thalweg_connectors::changes::{Delivery, operation};
use thalweg_connectors::{Block, Request, Result, Size, Source, Unit, Units};
use thalweg_dsl::{Column, Type};

use super::faults::with_columns;
use crate::expression::{Expression, Kernel};
use crate::plan::Slot;

const NEVER: i64 = -1;

/// Has the object's columns, and then two more: whether the row deletes its key, and its place among the changes.
/// The first is NULL in a row that only tells that the source was emptied.
pub struct Delivered {
    /// Until the run ends it.
    pub delivery: Mutex<Option<Box<dyn Delivery>>>,
    columns: Vec<Column>,
    /// The place at which the source was last emptied.
    emptied: Arc<AtomicI64>,
}

impl Delivered {
    pub fn new(delivery: Box<dyn Delivery>, columns: &[Column]) -> Self {
        let columns = [columns, &[Column::new("deletes", Type::Boolean), Column::new("place", Type::BigInt)]].concat();
        Self { delivery: Mutex::new(Some(delivery)), columns, emptied: Arc::new(AtomicI64::new(NEVER)) }
    }

    /// Once all is read.
    pub fn was_emptied(&self) -> bool {
        self.emptied.load(Relaxed) != NEVER
    }

    /// For when all is read: whether a change came after the source was last emptied.
    pub fn still_holds(&self, place: &Slot) -> Expression {
        let emptied = self.emptied.clone();
        let kernel = Kernel::new("still_holds", move |arguments| {
            let (places, emptied) = (arguments.array(0)?, emptied.load(Relaxed));
            Ok(Arc::new(BooleanArray::from_unary(places.as_primitive::<Int64Type>(), |place| place > emptied)))
        });
        kernel.apply([Expression::column(place)], Type::Boolean)
    }
}

impl fmt::Debug for Delivered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Delivered")
    }
}

impl Source for Delivered {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        Size::default()
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let own: Vec<usize> = request.columns.iter().copied().filter(|at| at + 2 < self.columns.len()).collect();
        let units = self.delivery.lock().as_mut().map(|delivery| delivery.read(&own)).transpose()?;
        let emptied = self.emptied.clone();
        Ok(Box::new((0i64..).zip(units.into_iter().flatten()).map(move |(number, unit)| {
            let (emptied, mut next) = (emptied.clone(), number << 32);
            Ok(Box::new(unit?.map(move |block| placed(block?, &mut next, &emptied))) as Unit)
        })))
    }
}

fn placed(block: Block, next: &mut i64, emptied: &AtomicI64) -> Result<Block> {
    let Some((operations, columns)) = block.batch.columns().split_last() else { return Ok(block) };
    let operations = operations.as_primitive::<Int8Type>();
    let places = Int64Array::from_iter_values((*next..).take(operations.len()));
    *next += operations.len() as i64;
    let mut deletes = BooleanArray::from_unary(operations, |operation| operation == operation::DELETE);
    if let Some(last) = operations.values().iter().rposition(|operation| *operation == operation::TRUNCATE) {
        emptied.fetch_max(places.value(last), Relaxed);
        let is_change = operations.values().iter().map(|operation| *operation != operation::TRUNCATE);
        deletes = BooleanArray::new(deletes.values().clone(), Some(is_change.collect()));
    }
    let columns = [columns, &[Arc::new(deletes), Arc::new(places)]].concat();
    with_columns(block, columns)
}
