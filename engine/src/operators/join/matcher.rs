//! Pairs passing rows with the rows of an input that is held in memory.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat, concat_batches, take};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::Operator;
use futures::TryStreamExt;
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::{Refusal, widest};

use super::index::KeyIndex;
use crate::expression::logic::holds;
use crate::expression::{Evaluator, Expression};
use crate::operators::NONE;
use crate::plan::lanes::{self, Batches};
use crate::plan::order::BATCH_ROWS;
use crate::plan::{self, Plan, Slot, Slots, weight};
use crate::run::{Run, StepId};
use crate::{Error, Result};

/// A join's condition, split for hashing.
#[derive(Debug, Clone, Default)]
pub struct Pairing {
    /// Each of a passing row, then of a held row.
    pub keys: Vec<[Expression; 2]>,
    /// What a pair with equal keys must meet too.
    pub rest: Vec<Expression>,
}

impl Pairing {
    pub fn add(&mut self, condition: &Expression, passing: &Plan, held: &Plan) {
        if let Some((operator, [a, b])) = condition.sides(&passing.slots, &held.slots)
            && let Ok(stand_in) = ScalarValue::new_default(&to_arrow(&a.ty)).and_then(|value| value.to_array())
        {
            // An earlier condition on one side alone may be there to keep its key from failing.
            let guarded = |key: &Expression, side: &Plan| {
                let guards: Vec<Expression> = self.rest.iter().filter(|guard| side.has(guard)).cloned().collect();
                if guards.is_empty() || !key.can_fail() {
                    return key.clone();
                }
                Expression::case([(Expression::all(&guards), key.clone())], Expression::null(&key.ty))
            };
            let mut keys = [guarded(&a, passing), guarded(&b, held)];
            if operator == Operator::IsNotDistinctFrom {
                self.keys.push(keys.each_ref().map(Expression::is_null));
                keys = keys.map(|key| key.or_else(&[Expression::constant(stand_in.clone(), key.ty.clone())]));
            }
            self.keys.push(keys);
        } else {
            self.rest.push(condition.clone());
        }
    }

    pub fn slots(&self) -> Slots {
        Expression::slots_of(self.keys.iter().flatten().chain(&self.rest))
    }

    /// Those of the passing rows, or of the held ones.
    pub fn keys_of(&self, side: usize) -> Vec<Expression> {
        self.keys.iter().map(|keys| keys[side].clone()).collect()
    }

    pub fn swapped(&self) -> Self {
        Self { keys: self.keys.iter().map(|[a, b]| [b.clone(), a.clone()]).collect(), rest: self.rest.clone() }
    }
}

/// All rows of an input, found by their keys.
pub struct Held {
    pub rows: RecordBatch,
    pub index: KeyIndex,
    pub memory: MemoryReservation,
}

impl Held {
    pub async fn new(
        mut batches: Batches,
        schema: SchemaRef,
        keys: Vec<Expression>,
        run: Arc<Run>,
        step: StepId,
    ) -> Result<Self> {
        let memory = run.memory.claim(&format!("the join in `{}`", run.name(step)));
        let evaluator = Evaluator::new(&keys, &schema)?;
        let mut rows = Vec::new();
        let mut key_parts: Vec<Vec<ArrayRef>> =
            keys.iter().map(|key| vec![arrow::array::new_empty_array(&to_arrow(&key.ty))]).collect();
        while let Some(batch) = batches.try_next().await? {
            let (batch, keys) = evaluator.evaluate(batch, &run, step)?;
            memory.try_grow(weight::bytes(&batch))?;
            key_parts.iter_mut().zip(keys).for_each(|(parts, key)| parts.push(key));
            rows.push(batch);
        }
        let rows = concat_batches(&schema, &std::mem::take(&mut rows))?;
        if rows.num_rows() >= NONE as usize {
            return Err(Error::OutOfMemory(format!("a join holds at most {NONE} rows")));
        }
        let whole = |(key, parts): (&Expression, Vec<ArrayRef>)| match key.as_column() {
            Some(slot) => Ok(rows.column(slot.position(&schema)?).clone()),
            None => Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
        };
        let keys = keys.iter().zip(key_parts).map(whole).collect::<Result<Vec<_>>>()?;
        let index = KeyIndex::new(&keys, rows.num_rows())?;
        memory.try_grow(index.bytes())?;
        Ok(Self { rows, index, memory })
    }
}

/// Where each of some columns is in a pair of rows.
#[derive(Debug, Clone)]
pub struct Layout {
    pub schema: SchemaRef,
    columns: Vec<Side>,
}

#[derive(Debug, Clone, Copy)]
enum Side {
    Passing(usize),
    Held(usize),
}

impl Layout {
    pub fn new(slots: &Slots, passing: &Schema, held: &Schema) -> Result<Self> {
        let side = |slot: &Slot| match passing.column_with_name(&slot.key()) {
            Some((position, _)) => Ok(Side::Passing(position)),
            None => slot.position(held).map(Side::Held),
        };
        Ok(Self { schema: plan::schema(slots), columns: slots.iter().map(side).collect::<Result<_>>()? })
    }

    /// The pairs as rows. A side that is [`NONE`] gives NULLs.
    pub fn gather(&self, passing: &RecordBatch, held: &RecordBatch, pairs: &Pairs) -> Result<RecordBatch> {
        let rows = pairs.passing.len();
        let start = pairs.passing.first().map_or(0, |row| *row as usize);
        // Where each passing row has one partner, its columns are not copied.
        let counted = (0..rows as u32).map(|nth| nth.wrapping_add(start as u32));
        let unbroken = pairs.passing.iter().zip(counted).fold(0, |odd, (row, wanted)| odd | (row ^ wanted)) == 0;
        let passing_rows = (!unbroken || start == NONE as usize).then(|| indices(&pairs.passing));
        let held_rows = LazyCell::new(|| indices(&pairs.held));
        let column = |side: &Side| match (*side, &passing_rows) {
            (Side::Passing(column), None) => Ok(passing.column(column).slice(start, rows)),
            (Side::Passing(column), Some(rows)) => pick(passing.column(column), rows),
            (Side::Held(column), _) if held.num_rows() == 0 => {
                Ok(new_null_array(held.column(column).data_type(), rows))
            }
            (Side::Held(column), _) => pick(held.column(column), &held_rows),
        };
        lanes::batch(&self.schema, self.columns.iter().map(column).collect::<Result<_>>()?, rows)
    }
}

/// [`NONE`] becomes NULL.
pub fn indices(rows: &[u32]) -> UInt32Array {
    if !rows.contains(&NONE) {
        return rows.to_vec().into();
    }
    UInt32Array::new(rows.iter().map(|row| if *row == NONE { 0 } else { *row }).collect(), Some(known(rows).into()))
}

/// Which of these are not [`NONE`].
pub fn known(rows: &[u32]) -> BooleanBuffer {
    let mut words = vec![0u64; rows.len().div_ceil(64)];
    widest(
        #[inline(always)]
        || {
            for (word, rows) in words.iter_mut().zip(rows.chunks(64)) {
                *word = rows.iter().enumerate().fold(0, |word, (at, row)| word | u64::from(*row != NONE) << at).to_le();
            }
        },
    );
    BooleanBuffer::new(words.into(), 0, rows.len())
}

pub fn pick(values: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), rows.len()));
    }
    Ok(take(values, rows, None)?)
}

/// Row numbers, side by side, by ascending passing row.
#[derive(Debug, Default)]
pub struct Pairs {
    pub passing: Vec<u32>,
    pub held: Vec<u32>,
}

impl Pairs {
    pub fn push(&mut self, passing: u32, held: u32) {
        self.passing.push(passing);
        self.held.push(held);
    }

    /// `keep` gets a pair's position and its passing row.
    pub fn retain(&mut self, mut keep: impl FnMut(usize, u32) -> bool) {
        let mut kept = 0;
        for pair in 0..self.passing.len() {
            (self.passing[kept], self.held[kept]) = (self.passing[pair], self.held[pair]);
            kept += usize::from(keep(pair, self.passing[pair]));
        }
        self.passing.truncate(kept);
        self.held.truncate(kept);
    }
}

/// The matches of a run of passing rows.
pub struct Matches {
    pub rows: Range<usize>,
    pub pairs: Pairs,
    /// Passing rows for which the condition failed. They have no pairs.
    pub refusals: Vec<Refusal>,
}

#[derive(Debug, Clone)]
pub struct Matcher {
    pub keys: Evaluator,
    rest: Option<(Layout, Evaluator)>,
    /// More partners than this tell the reader nothing new.
    enough: usize,
}

impl Matcher {
    pub fn new(pairing: &Pairing, enough: usize, passing: &Schema, held: &Schema) -> Result<Self> {
        let keys = Evaluator::new(pairing.keys.iter().map(|[key, _]| key), passing)?;
        if pairing.rest.is_empty() {
            return Ok(Self { keys, rest: None, enough });
        }
        let condition = Expression::all(&pairing.rest);
        let layout = Layout::new(&condition.slots(), passing, held)?;
        let evaluator = Evaluator::new([&condition], &layout.schema)?;
        Ok(Self { keys, rest: Some((layout, evaluator)), enough: usize::MAX })
    }

    /// Whether the first held row with each row's key is the only partner that counts.
    pub fn takes_firsts(&self, held: &Held, firsts: &[u32]) -> bool {
        self.rest.is_none() && (self.enough == 1 || !held.index.repeats_any(firsts))
    }

    /// Matches the rows from `start` on, until there is about a batch of pairs. `firsts` is from [`KeyIndex::find`].
    pub fn matches(&self, passing: &RecordBatch, held: &Held, firsts: &[u32], start: usize) -> Result<Matches> {
        self.matches_among(passing, held, start, |row, rows| {
            rows.extend(held.index.chain(firsts[row]).take(self.enough))
        })
    }

    /// As [`Self::matches`], where `candidates` appends the held rows that a row may match, in their order.
    pub fn matches_among(
        &self,
        passing: &RecordBatch,
        held: &Held,
        start: usize,
        candidates: impl Fn(usize, &mut Vec<u32>),
    ) -> Result<Matches> {
        let room = passing.num_rows() - start;
        let mut pairs = Pairs { passing: Vec::with_capacity(room), held: Vec::with_capacity(room) };
        let mut end = start;
        while end < passing.num_rows() && pairs.held.len() < room.max(BATCH_ROWS) {
            candidates(end, &mut pairs.held);
            pairs.passing.resize(pairs.held.len(), end as u32);
            end += 1;
        }
        let mut refusals: Vec<Refusal> = Vec::new();
        while let Some((layout, rest)) = &self.rest {
            match rest.attempt(&layout.gather(passing, &held.rows, &pairs)?) {
                Ok(verdict) => {
                    let met = holds(verdict[0].as_boolean());
                    pairs.retain(|pair, _| met.value(pair));
                    break;
                }
                Err(of_pairs) => {
                    let of_row =
                        |pair: Refusal| Refusal { row: pairs.passing[pair.row] as usize, column: None, ..pair };
                    refusals.extend(of_pairs.into_iter().map(of_row));
                    refusals.sort_by_key(|refusal| refusal.row);
                    pairs.retain(|_, row| {
                        refusals.binary_search_by_key(&(row as usize), |refusal| refusal.row).is_err()
                    });
                }
            }
        }
        Ok(Matches { rows: start..end, pairs, refusals })
    }
}
