//! The rows of a keyed load, held in memory and found by their keys.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, new_empty_array};
use arrow::compute::{concat, concat_batches, interleave};
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use thalweg_connectors::value::text_at;
use thalweg_connectors::{Editor, Refusal, Transaction};

use super::divided::keep;
use super::{Encoding, Loader};
use crate::operators::NONE;
use crate::operators::join::index::{INDEX_BYTES, KeyIndex};
use crate::plan::lanes::Exec;
use crate::plan::order::Collector;
use crate::plan::{self, Slot, Store, lanes, weight};
use crate::run::{OnRefusal, Run, StepId};
use crate::steps::target::Merge;
use crate::{Error, Result};

pub struct Input {
    merge: Arc<Merge>,
    /// The written columns. With changes, their tag and [`Merge::deletes`] follow.
    pub schema: SchemaRef,
    pub chunks: Vec<RecordBatch>,
    /// The number of each chunk's first row, and last the count of all.
    pub starts: Vec<usize>,
    pub keys: Vec<ArrayRef>,
    pub index: KeyIndex,
    _memory: MemoryReservation,
}

impl Loader {
    /// Reads the flow's rows. Those that the target cannot hold, and all those of a repeated key, are refused.
    /// If memory gets tight and there is a place to `spill`, all rows go there instead.
    pub(super) fn input(
        &self,
        merge: &Arc<Merge>,
        transaction: &mut dyn Transaction,
        mut spill: Option<&mut Option<(Store, SchemaRef)>>,
    ) -> Result<Input> {
        let (run, step) = (&self.run, self.loading.step);
        let slots: Vec<&Slot> = self.loading.written.iter().chain(&self.loading.tag).chain(&merge.deletes).collect();
        let (rows, schema) = (self.flow_rows(merge.deletes.as_ref())?, plan::schema(slots.iter().copied()));
        // Without rejects, a file that is rewritten finds such rows in time, as it encodes them.
        let screens = transaction.editor().is_some() || !matches!(run.on_refusal, OnRefusal::Fail);
        let (memory, mut chunks, transaction) = (self.reserve(), Vec::new(), RefCell::new(transaction));
        let mut hold = |rows: &Exec, screens: bool| {
            let positions = Slot::positions(slots.iter().copied(), &rows.schema())?;
            let holding = || {
                let screen =
                    screens.then(|| transaction.borrow().screen()).transpose()?.map(|encoder| self.encoding(encoder));
                let (positions, schema, run) = (positions.clone(), schema.clone(), run.clone());
                Ok(Holding { positions, schema, screen, batches: Vec::new(), run, step })
            };
            self.collect(rows, holding).try_for_each(|chunk| {
                let chunk = respelled(merge, chunk?, transaction.borrow_mut().editor())?;
                let bytes = chunk.get_array_memory_size() + INDEX_BYTES * chunk.num_rows();
                chunks.push(chunk);
                memory.grow(bytes);
                match &mut spill {
                    Some(spill) if spill.is_some() || run.memory.is_tight(memory.size()) => {
                        let (spilled, _) =
                            spill.get_or_insert_with(|| (Store::new(run.memory.clone()), schema.clone()));
                        memory.free();
                        chunks.drain(..).try_for_each(|chunk| keep(spilled, chunk))
                    }
                    // Fails past the limit.
                    _ => Ok(memory.try_grow(0)?),
                }
            })
        };
        hold(&rows, screens)?;
        // Which keys are deleted is known only now. Such a row has nothing but its key.
        self.deletes()?.map_or(Ok(()), |deletes| hold(&deletes, false))?;
        drop(memory);
        self.index(merge, schema, chunks)
    }

    pub(super) fn index(&self, merge: &Arc<Merge>, schema: SchemaRef, chunks: Vec<RecordBatch>) -> Result<Input> {
        let memory = self.reserve();
        memory.try_grow(chunks.iter().map(weight::bytes).sum())?;
        Input::new(merge.clone(), schema, chunks, memory)?.without_repeats(&self.run, self.loading.step)
    }

    fn reserve(&self) -> MemoryReservation {
        self.run.memory.claim(&format!("the keyed load in `{}`", self.run.name(self.loading.step)))
    }
}

impl Input {
    fn new(merge: Arc<Merge>, schema: SchemaRef, chunks: Vec<RecordBatch>, memory: MemoryReservation) -> Result<Self> {
        let mut starts = vec![0];
        chunks.iter().for_each(|chunk| starts.push(starts[starts.len() - 1] + chunk.num_rows()));
        let rows = starts[chunks.len()];
        if rows >= NONE as usize {
            return Err(Error::OutOfMemory(format!("a keyed load holds at most {NONE} rows")));
        }
        let whole = |column: &usize| {
            let at = merge.written_at(*column);
            let none = new_empty_array(schema.field(at).data_type());
            concat(&chunks.iter().map(|chunk| &**chunk.column(at)).chain([&*none]).collect::<Vec<_>>())
        };
        let keys = merge.key.iter().map(whole).collect::<Result<Vec<_>, _>>()?;
        let index = KeyIndex::new(&merge.comparable_keys(&keys), rows)?;
        memory.try_grow(index.bytes())?;
        Ok(Self { merge, schema, chunks, starts, keys, index, _memory: memory })
    }

    /// No row of a repeated key is the right one, so none is loaded.
    fn without_repeats(self, run: &Run, step: StepId) -> Result<Self> {
        let followed = (0..self.rows() as u32).filter(|row| self.index.after(*row) != NONE);
        let mut repeated: Vec<u32> = followed.flat_map(|row| [row, self.index.after(row)]).collect();
        if repeated.is_empty() {
            return Ok(self);
        }
        repeated.sort_unstable();
        repeated.dedup();
        let reason = |row: u32| {
            let key = describe_key(&self.merge, &self.keys, row as usize);
            format!("another row has the key {key} too; keep one with a `deduplicate` step")
        };
        let chunks = self.refuse(&repeated, reason, run, step)?;
        Self::new(self.merge, self.schema, chunks, self._memory)
    }

    /// Refuses these ascending rows, and gives the chunks without them.
    pub fn refuse(
        &self,
        rows: &[u32],
        reason: impl Fn(u32) -> String,
        run: &Run,
        step: StepId,
    ) -> Result<Vec<RecordBatch>> {
        let of_chunk = |(chunk, bounds): (&RecordBatch, &[usize])| {
            let [first, end] = [bounds[0], bounds[1]].map(|bound| rows.partition_point(|row| (*row as usize) < bound));
            let refusal = |&row: &u32| Refusal {
                row: row as usize - bounds[0],
                column: None,
                value: None,
                reason: reason(row),
                place: None,
            };
            run.refuse_values(step, chunk, rows[first..end].iter().map(refusal).collect())
        };
        self.chunks.iter().zip(self.starts.windows(2)).map(of_chunk).collect()
    }

    pub fn rows(&self) -> usize {
        self.starts[self.chunks.len()]
    }

    /// Finds rows among the chunks, once for all their columns.
    pub fn pick(&self, rows: impl Iterator<Item = u32>) -> Picked<'_> {
        let mut chunk = 0;
        let place = |row: u32| {
            let row = row as usize;
            if !(self.starts[chunk]..self.starts[chunk + 1]).contains(&row) {
                chunk = self.starts.partition_point(|start| *start <= row) - 1;
            }
            (chunk, row - self.starts[chunk])
        };
        let mut places: Vec<(usize, usize)> = rows.map(place).collect();
        // Rows that come in their old order lie in one or two chunks, and only those are looked at.
        let first = places.iter().map(|(chunk, _)| *chunk).min().unwrap_or_default();
        let end = places.iter().map(|(chunk, _)| chunk + 1).max().unwrap_or_default();
        places.iter_mut().for_each(|(chunk, _)| *chunk -= first);
        let is_run = places.windows(2).all(|pair| pair[1] == (pair[0].0, pair[0].1 + 1));
        Picked { input: self, chunks: &self.chunks[first..end], places, is_run }
    }

    /// Whether each row of a chunk deletes its key.
    pub fn deletes<'a>(&self, chunk: &'a RecordBatch) -> Option<&'a arrow::array::BooleanArray> {
        self.merge.deletes.as_ref().and(chunk.columns().last()).map(AsArray::as_boolean)
    }
}

/// The rows as the target would give them back.
fn respelled(merge: &Merge, chunk: RecordBatch, editor: Option<&mut dyn Editor>) -> Result<RecordBatch> {
    let Some(editor) = editor else { return Ok(chunk) };
    let mut columns = chunk.columns().to_vec();
    for (column, values) in merge.written.iter().zip(&mut columns) {
        *values = editor.respell(*column, values)?;
    }
    lanes::batch(chunk.schema_ref(), columns, chunk.num_rows())
}

/// Some rows of the input.
pub struct Picked<'a> {
    input: &'a Input,
    chunks: &'a [RecordBatch],
    places: Vec<(usize, usize)>,
    is_run: bool,
}

impl Picked<'_> {
    /// Their values for a column of the target.
    pub fn values(&self, column: usize) -> Result<ArrayRef> {
        let at = self.input.merge.written_at(column);
        Ok(match self.places.first() {
            None => new_empty_array(self.input.schema.field(at).data_type()),
            Some(&(_, row)) if self.is_run => self.chunks[0].column(at).slice(row, self.places.len()),
            Some(_) => {
                interleave(&self.chunks.iter().map(|chunk| &**chunk.column(at)).collect::<Vec<_>>(), &self.places)?
            }
        })
    }

    pub fn deletes(&self, nth: usize) -> bool {
        let (chunk, row) = self.places[nth];
        self.input.deletes(&self.chunks[chunk]).is_some_and(|deletes| deletes.value(row))
    }
}

/// `id = 7, region = EU`
pub fn describe_key(merge: &Merge, keys: &[ArrayRef], row: usize) -> String {
    let part = |(column, values): (&usize, &ArrayRef)| {
        format!("{} = {}", merge.old[*column].name(), text_at(values, row).as_deref().unwrap_or("NULL"))
    };
    format!("`{}`", merge.key.iter().zip(keys).map(part).collect::<Vec<_>>().join(", "))
}

struct Holding {
    positions: Vec<usize>,
    schema: SchemaRef,
    screen: Option<Encoding>,
    batches: Vec<RecordBatch>,
    run: Arc<Run>,
    step: StepId,
}

impl Collector for Holding {
    type Part = RecordBatch;

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let mut batch =
            lanes::batch(&self.schema, batch.project(&self.positions)?.columns().to_vec(), batch.num_rows())?;
        if let Some(screen) = &mut self.screen {
            batch = screen.write_or_refuse(&batch, &self.run, self.step)?;
        }
        self.batches.push(batch);
        Ok(())
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        if let Some(screen) = &mut self.screen {
            drop(screen.encoder.finish()?);
        }
        let chunk = concat_batches(&self.schema, &std::mem::take(&mut self.batches))?;
        lanes::batch(&self.schema, chunk.columns().iter().map(weight::compact).collect(), chunk.num_rows())
    }
}
