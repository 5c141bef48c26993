//! Unreadable values, put off. A delete needs only its key, and a later change may replace the row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch};
use arrow::datatypes::Int32Type;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use thalweg_connectors::{Block, Error, Hint, Place, Refusal, Request, Result, Size, Source, Unit, Units};
use thalweg_dsl::{Column, Type};

use super::Capture;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    /// `None` when the row as a whole is at fault.
    pub column: Option<String>,
    pub value: Option<String>,
    pub reason: String,
    pub place: Option<(String, u64)>,
}

/// The faults of each row that has any. The row has their number in a hidden column.
#[derive(Debug, Default)]
pub struct Faults(Mutex<Vec<Vec<Fault>>>);

impl Faults {
    pub fn add(&self, of_row: Vec<Fault>) -> i32 {
        let mut all = self.0.lock();
        all.push(of_row);
        all.len() as i32 - 1
    }

    pub fn of(&self, numbers: &ArrayRef, row: usize) -> Vec<Fault> {
        let numbers = numbers.as_primitive::<Int32Type>();
        if numbers.is_valid(row) { self.0.lock()[numbers.value(row) as usize].clone() } else { Vec::new() }
    }
}

impl Fault {
    pub fn refusal(self, capture: &Capture, batch: &RecordBatch, row: usize) -> Refusal {
        let slot = capture.columns.iter().find(|slot| Some(slot.name()) == self.column.as_deref());
        let column = slot.and_then(|slot| slot.position(batch.schema_ref()).ok());
        let place = self.place.map(|(file, line)| Place { file: file.into(), line });
        Refusal { row, column, value: self.value, reason: self.reason, place }
    }
}

/// A source that refuses nothing, and has the numbers of its faults as a last column.
#[derive(Debug)]
pub struct Lenient {
    source: Arc<dyn Source>,
    shown: String,
    columns: Vec<Column>,
    hints: Vec<Hint>,
    faults: Arc<Faults>,
}

impl Lenient {
    pub fn new(source: Arc<dyn Source>, shown: &str, hints: Vec<Hint>, faults: &Arc<Faults>) -> Self {
        let columns = [source.columns(), &[Column::new("fault", Type::Int)]].concat();
        Self { source, shown: shown.to_owned(), columns, hints, faults: faults.clone() }
    }

    fn own(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().copied().filter(|column| *column < self.source.columns().len()).collect()
    }
}

impl Source for Lenient {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        self.source.size()
    }

    fn statement(&self, columns: &[usize]) -> Option<String> {
        self.source.statement(&self.own(columns))
    }

    fn check(&self) -> Result<()> {
        self.source.check()
    }

    fn read(&self, request: &Request) -> Result<Units> {
        let request = Request { columns: self.own(&request.columns), hints: self.hints.clone() };
        let names: Arc<[String]> = request.columns.iter().map(|column| self.columns[*column].name.clone()).collect();
        let units = self.source.read(&request).map_err(|error| match error {
            Error::NoFiles { .. } => Error::NoFiles { pattern: self.shown.clone() },
            error => error,
        })?;
        let faults = self.faults.clone();
        Ok(Box::new(units.map(move |unit| {
            let (names, faults) = (names.clone(), faults.clone());
            Ok(Box::new(unit?.map(move |block| put_off(block?, &names, &faults))) as Unit)
        })))
    }
}

fn put_off(block: Block, names: &[String], faults: &Faults) -> Result<Block> {
    let fault = |refusal: &Refusal| Fault {
        column: refusal.column.map(|column| names[column].clone()),
        value: refusal.value.clone(),
        reason: refusal.reason.clone(),
        place: refusal.place.as_ref().map(|place| (place.file.to_string(), place.line)),
    };
    let mut numbers = Int32Array::new_null(block.batch.num_rows());
    if !block.refused.is_empty() {
        let mut of_rows = vec![None; numbers.len()];
        for of_row in block.refused.chunk_by(|a, b| a.row == b.row) {
            of_rows[of_row[0].row] = Some(faults.add(of_row.iter().map(fault).collect()));
        }
        numbers = of_rows.into();
    }
    let columns = [block.batch.columns(), &[Arc::new(numbers)]].concat();
    with_columns(Block { refused: Vec::new(), ..block }, columns)
}

/// A scan goes by the positions of a block's columns, and not by their names.
pub fn with_columns(block: Block, columns: Vec<ArrayRef>) -> Result<Block> {
    let batch = RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|column| ("", column, true)));
    let failed = |cause: arrow::error::ArrowError| Error::Failed {
        action: "read",
        object: "changes".into(),
        cause: cause.to_string(),
    };
    Ok(Block { batch: batch.map_err(failed)?, ..block })
}
