//! `count(distinct x)` with one table for all groups. DataFusion keeps one for each, of 40 KB for a text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array, ListArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat, filter, take};
use arrow::datatypes::{Field, Int32Type};

use super::accumulator::Accumulator;
use crate::Result;
use crate::operators::groups::Lists;
use crate::operators::keys::{Numbering, first_rows};
use crate::plan::weight;

#[derive(Default)]
pub struct DistinctCount {
    /// Of a group and a value.
    pairs: Numbering,
    /// For each pair.
    groups: Vec<u32>,
    values: Vec<ArrayRef>,
    value_bytes: usize,
}

impl DistinctCount {
    fn enter(&mut self, groups: ArrayRef, values: ArrayRef) -> Result<()> {
        let (known, mut numbers) = (self.pairs.count() as u32, Vec::new());
        self.pairs.number(&[groups.clone(), values.clone()], values.len(), &mut numbers)?;
        let (new, groups) = (first_rows(&numbers, known), groups.as_primitive::<Int32Type>());
        if !new.is_empty() || self.values.is_empty() {
            self.groups.extend(new.values().iter().map(|row| groups.value(*row as usize) as u32));
            let new = weight::compact(&take(&values, &new, None)?);
            self.value_bytes += new.get_array_memory_size();
            self.values.push(new);
        }
        Ok(())
    }
}

impl Accumulator for DistinctCount {
    fn add(&mut self, values: &[ArrayRef], groups: &[usize], chosen: Option<&BooleanArray>, _: usize) -> Result<()> {
        let mut columns: [ArrayRef; 2] =
            [Arc::new(Int32Array::from_iter_values(groups.iter().map(|group| *group as i32))), values[0].clone()];
        if let Some(chosen) = chosen {
            columns = [filter(&columns[0], chosen)?, filter(&columns[1], chosen)?];
        }
        if let Some(known) = columns[1].logical_nulls().map(|known| BooleanArray::from(known.into_inner())) {
            columns = [filter(&columns[0], &known)?, filter(&columns[1], &known)?];
        }
        let [groups, values] = columns;
        self.enter(groups, values)
    }

    fn merge(&mut self, states: &[ArrayRef], groups: &[usize], _: usize) -> Result<()> {
        let lists = states[0].as_list::<i32>();
        let repeated = |(group, length): (&usize, usize)| std::iter::repeat_n(*group as i32, length);
        let groups = Int32Array::from_iter_values(groups.iter().zip(lists.offsets().lengths()).flat_map(repeated));
        let values = lists.values().slice(lists.offsets()[0] as usize, groups.len());
        self.enter(Arc::new(groups), values)
    }

    fn states(self: Box<Self>, count: usize) -> Result<Vec<ArrayRef>> {
        drop(self.pairs);
        let Lists { starts, members } = Lists::new(count, self.groups.iter().copied().zip(0..self.groups.len() as u32));
        let values = concat(&Vec::from_iter(self.values.iter().map(AsRef::as_ref)))?;
        let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        let offsets = OffsetBuffer::new(starts.into_iter().map(u32::cast_signed).collect());
        Ok(vec![Arc::new(ListArray::try_new(item, offsets, take(&values, &UInt32Array::from(members), None)?, None)?)])
    }

    fn results(self: Box<Self>, count: usize) -> Result<ArrayRef> {
        let mut counts = vec![0; count];
        self.groups.iter().for_each(|group| counts[*group as usize] += 1);
        Ok(Arc::new(Int64Array::from(counts)))
    }

    fn bytes(&self) -> usize {
        self.pairs.bytes() + size_of_val(&self.groups[..]) + self.value_bytes
    }
}
