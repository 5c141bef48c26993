//! The first or the last value of each group, of any type, without an accumulator for each group.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_null_array};
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType;

use super::accumulator::Accumulator;
use crate::Result;
use crate::plan::order::UNIT_ROWS;
use crate::plan::weight;

/// The place of the NULL that stands for no value.
const UNSET: (u32, u32) = (0, 0);

pub struct Picked {
    last: bool,
    /// For each group, a chunk and a row in it.
    places: Vec<(u32, u32)>,
    chunks: Vec<ArrayRef>,
    /// In all chunks.
    rows: usize,
    chunk_bytes: usize,
}

impl Picked {
    pub fn new(last: bool, ty: &DataType) -> Self {
        Self { last, places: Vec::new(), chunks: vec![new_null_array(ty, 1)], rows: 0, chunk_bytes: 0 }
    }

    fn values(&self) -> Result<ArrayRef> {
        let places = Vec::from_iter(self.places.iter().map(|(chunk, row)| (*chunk as usize, *row as usize)));
        Ok(interleave(&Vec::from_iter(self.chunks.iter().map(AsRef::as_ref)), &places)?)
    }

    fn keep(&mut self, values: &ArrayRef) {
        let values = weight::compact(values);
        self.rows += values.len();
        self.chunk_bytes += values.get_array_memory_size();
        self.chunks.push(values);
    }

    /// Lets go of the values that later ones have replaced.
    fn sweep(&mut self) -> Result<()> {
        let values = self.values()?;
        self.chunks.truncate(1);
        (self.rows, self.chunk_bytes) = (0, 0);
        self.keep(&values);
        let set = self.places.iter_mut().enumerate().filter(|(_, place)| **place != UNSET);
        set.for_each(|(group, place)| *place = (1, group as u32));
        Ok(())
    }
}

impl Accumulator for Picked {
    fn add(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        chosen: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.places.resize(count, UNSET);
        let (chunk, mut rows) = (self.chunks.len() as u32, Vec::new());
        let is_chosen = |row: &usize| chosen.is_none_or(|chosen| chosen.is_valid(*row) && chosen.value(*row));
        for row in (0..groups.len()).filter(is_chosen) {
            match &mut self.places[groups[row]] {
                place if *place != UNSET && !self.last => {}
                (own, at) if *own == chunk => rows[*at as usize] = row as u32,
                place => {
                    *place = (chunk, rows.len() as u32);
                    rows.push(row as u32);
                }
            }
        }
        if !rows.is_empty() {
            self.keep(&take(&values[0], &UInt32Array::from(rows), None)?);
        }
        if self.rows > 2 * count + UNIT_ROWS / 8 { self.sweep() } else { Ok(()) }
    }

    fn merge(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.add(states, groups, Some(states[1].as_boolean()), count)
    }

    fn states(self: Box<Self>, _: usize) -> Result<Vec<ArrayRef>> {
        let set: BooleanArray = self.places.iter().map(|place| Some(*place != UNSET)).collect();
        Ok(vec![self.values()?, Arc::new(set)])
    }

    fn results(self: Box<Self>, _: usize) -> Result<ArrayRef> {
        self.values()
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.places[..]) + self.chunk_bytes
    }
}
