//! Packs rows into lists of structs. Keys keep the order in which they first appear, and items their own.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, RecordBatch, StructArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take_arrays;
use arrow::datatypes::{Field, Fields, SchemaRef};
use datafusion::execution::memory_pool::MemoryReservation;
use futures::{StreamExt, TryStreamExt, stream};
use thalweg_connectors::types::to_arrow;

use super::groups::{Groups, Lists};
use super::pile::Pile;
use crate::Result;
use crate::plan::lanes::{self, Batches, Exec};
use crate::plan::order::{self, BATCH_ROWS, Turn, UNIT_ROWS, pieces};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots};
use crate::run::{Run, StepId};

#[derive(Debug, Clone)]
pub struct Nest {
    pub step: StepId,
    pub key: Vec<Slot>,
    pub fields: Vec<Slot>,
    pub list: Slot,
    /// The most items in a list.
    pub size: Option<usize>,
    /// An estimate of the input's.
    pub rows: u64,
}

impl Plan {
    pub fn nest(&self, nest: Nest) -> Plan {
        let slots = nest.key.iter().chain([&nest.list]).cloned().collect();
        Plan::new(nest, vec![self.clone()], slots, self.rows)
    }
}

impl Operator for Nest {
    fn reads(&self, wanted: &Slots) -> Slots {
        self.key.iter().chain(self.fields.iter().filter(|_| wanted.contains(&self.list))).cloned().collect()
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let wanted = demand.slots.contains(&self.list);
        let schema = plan::schema(self.key.iter().chain(wanted.then_some(&self.list)));
        let packer = Arc::new(Packer {
            key: self.key.clone(),
            fields: if wanted { self.fields.clone() } else { Vec::new() },
            size: self.size.unwrap_or(usize::MAX),
            rows: self.rows,
            schema: schema.clone(),
            memory: run.memory.claim(&format!("the lists of `{}`", run.name(self.step))),
        });
        if self.key.is_empty() {
            return Ok(lanes::operator("Batch", inputs, schema, run.lanes, move |lane| match lane.index {
                0 => packer.clone().by_size(&lane.inputs[0], order::batches(&lane.inputs[0], &lane.context)),
                _ => Ok(stream::empty().boxed()),
            }));
        }
        Ok(order::after_all("Nest", &inputs[0], schema, move |input, context| {
            packer.clone().by_key(input.schema(), order::batches(&input, &context))
        }))
    }
}

struct Packer {
    key: Vec<Slot>,
    /// Empty if nothing reads the lists.
    fields: Vec<Slot>,
    size: usize,
    rows: u64,
    schema: SchemaRef,
    memory: MemoryReservation,
}

/// One list to be: its key's number, and where its items are among all.
type Pack = (u32, Range<usize>);

impl Packer {
    /// Without a key, lists are given as they fill.
    fn by_size(self: Arc<Self>, input: &Exec, batches: Batches) -> Result<Batches> {
        let unit = self.size.max(UNIT_ROWS / self.size * self.size);
        let pile = Pile::new(&self.fields, &input.schema(), self.rows.min(unit as u64))?;
        let state = (self.clone(), batches.fuse(), pile, None::<RecordBatch>, 0);
        Ok(stream::try_unfold(state, move |(packer, mut batches, mut pile, mut rest, number)| async move {
            while pile.rows() < unit {
                let Some(batch) = (if rest.is_some() { rest.take() } else { batches.try_next().await? }) else { break };
                let taken = batch.num_rows().min(unit - pile.rows());
                pile.push(&batch.slice(0, taken), &packer.memory)?;
                rest = (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            }
            let items = pile.whole()?;
            packer.memory.free();
            let lengths = pieces(0..items.num_rows(), packer.size).map(|list| list.len()).collect();
            let batch = Turn::new(number).mark(packer.pack(Vec::new(), items.columns().to_vec(), lengths)?);
            Ok((items.num_rows() > 0).then_some((batch, (packer, batches, pile, rest, number + 1))))
        })
        .boxed())
    }

    async fn by_key(
        self: Arc<Self>,
        input: SchemaRef,
        mut batches: Batches,
    ) -> Result<impl Iterator<Item = impl Iterator<Item = Result<RecordBatch>>>> {
        let (key, mut groups) = (Slot::positions(&self.key, &input)?, Groups::new(&self.key, &self.memory));
        let (mut pile, mut numbers) = (Pile::new(&self.fields, &input, self.rows)?, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            pile.push(&batch, &self.memory)?;
            groups.number(batch.project(&key)?.columns(), batch.num_rows(), &mut numbers)?;
        }
        let lists = Lists::new(groups.count(), numbers.iter().copied().zip(0..numbers.len() as u32));
        let packs = |group| pieces(lists.range(group), self.size).map(move |items| (group, items));
        let packs: Vec<Pack> = (0..groups.count() as u32).flat_map(packs).collect();
        self.memory.try_grow(lists.bytes() + size_of_val(&packs[..]))?;
        let held = Arc::new((groups.keys(&self.memory)?, pile.whole()?, UInt32Array::from(lists.members)));
        let items = |(_, items): &Pack| items.len();
        Ok(order::gathered(packs, UNIT_ROWS, items).map(move |unit| {
            let (packer, held) = (self.clone(), held.clone());
            order::gathered(unit, BATCH_ROWS, items).map(move |packs| {
                let (keys, rows, members) = &*held;
                let keys = take_arrays(keys, &UInt32Array::from_iter_values(packs.iter().map(|pack| pack.0)), None)?;
                let lengths: Vec<usize> = packs.iter().map(items).collect();
                let members = members.slice(packs[0].1.start, lengths.iter().sum());
                packer.pack(keys, take_arrays(rows.columns(), &members, None)?, lengths)
            })
        }))
    }

    fn pack(&self, mut columns: Vec<ArrayRef>, items: Vec<ArrayRef>, lengths: Vec<usize>) -> Result<RecordBatch> {
        let rows = lengths.len();
        if !self.fields.is_empty() {
            let fields: Fields =
                self.fields.iter().map(|slot| Field::new(slot.name(), to_arrow(slot.ty()), true)).collect();
            let items = StructArray::try_new(fields, items, None)?;
            let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            columns.push(Arc::new(ListArray::try_new(
                item,
                OffsetBuffer::from_lengths(lengths),
                Arc::new(items),
                None,
            )?));
        }
        lanes::batch(&self.schema, columns, rows)
    }
}
