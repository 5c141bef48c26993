//! Takes a nested column apart into its leaves, each with Parquet's levels.
//!
//! A leaf has a slot for each of its values, and one wherever a NULL or an empty list ends the way to it.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field};
use parquet::errors::Result;

/// One of each for every slot.
#[derive(Default, Clone)]
pub struct Levels {
    /// How many of the lists around it go on from the slot before.
    pub repetition: Vec<u16>,
    /// How many of the optional and repeated steps on the way to it are there.
    pub definition: Vec<u16>,
}

/// Stands for the row of a slot whose way has ended.
const ENDED: u32 = u32::MAX;

/// The slots at one step of the way. A slot's definition level is set when its way ends.
#[derive(Default, Clone)]
struct Slots {
    levels: Levels,
    /// In the array of this step.
    rows: Vec<u32>,
}

/// How far down a step is.
#[derive(Default, Clone, Copy)]
struct Depth {
    repetition: u16,
    definition: u16,
}

/// In the order of the schema: a value or NULL for each slot, and the levels.
pub fn leaves(field: &Field, array: &ArrayRef) -> Result<Vec<(ArrayRef, Levels)>> {
    let levels = Levels { repetition: vec![0; array.len()], definition: vec![0; array.len()] };
    let (slots, mut leaves) = (Slots { levels, rows: (0..array.len() as u32).collect() }, Vec::new());
    descend(field, array, Cow::Owned(slots), Depth::default(), &mut leaves)?;
    Ok(leaves)
}

fn descend(
    field: &Field,
    array: &dyn Array,
    mut slots: Cow<Slots>,
    mut depth: Depth,
    leaves: &mut Vec<(ArrayRef, Levels)>,
) -> Result<()> {
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        let Slots { levels, rows } = slots.to_mut();
        for (row, definition) in rows.iter_mut().zip(&mut levels.definition) {
            if *row != ENDED && nulls.is_null(*row as usize) {
                (*row, *definition) = (ENDED, depth.definition);
            }
        }
    }
    depth.definition += u16::from(field.is_nullable());
    let (item, offsets, items): (_, _, &dyn Array) = match array.data_type() {
        DataType::List(item) => (item, array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
        DataType::Map(entry, _) => (entry, array.as_map().offsets(), array.as_map().entries()),
        DataType::Struct(fields) => {
            let mut parts = fields.iter().zip(array.as_struct().columns());
            return parts.try_for_each(|(field, part)| descend(field, part, Cow::Borrowed(&*slots), depth, leaves));
        }
        _ => {
            leaves.push(slots.into_owned().leaf(array, depth)?);
            return Ok(());
        }
    };
    let below = Depth { repetition: depth.repetition + 1, definition: depth.definition + 1 };
    descend(item, items, Cow::Owned(slots.of_items(offsets, depth)), below, leaves)
}

impl Slots {
    /// A slot for each item of the lists, and one for each list without any.
    fn of_items(&self, offsets: &[i32], depth: Depth) -> Self {
        let (Levels { repetition, definition }, mut items) = (&self.levels, Self::default());
        for ((&row, &repetition), &definition) in self.rows.iter().zip(repetition).zip(definition) {
            let (rows, definition) = match row {
                ENDED => (0..0, definition),
                _ => (offsets[row as usize] as u32..offsets[row as usize + 1] as u32, depth.definition),
            };
            if rows.is_empty() {
                items.rows.push(ENDED);
            }
            items.rows.extend(rows);
            items.levels.repetition.push(repetition);
            items.levels.repetition.resize(items.rows.len(), depth.repetition + 1);
            items.levels.definition.resize(items.rows.len(), definition);
        }
        items
    }

    fn leaf(self, array: &dyn Array, depth: Depth) -> Result<(ArrayRef, Levels)> {
        let Self { mut levels, rows } = self;
        for (row, definition) in rows.iter().zip(&mut levels.definition) {
            *definition = if *row == ENDED { *definition } else { depth.definition };
        }
        // The rows ascend, so these have no gap.
        if let (Some(&first), Some(&last), false) = (rows.first(), rows.last(), rows.contains(&ENDED))
            && (last - first) as usize == rows.len() - 1
        {
            return Ok((array.slice(first as usize, rows.len()), levels));
        }
        let rows: UInt32Array = rows.into_iter().map(|row| (row != ENDED).then_some(row)).collect();
        Ok((take(array, &rows, None)?, levels))
    }
}
