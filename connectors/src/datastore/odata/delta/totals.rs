//! Turns additive images into whole rows, by keeping each key's totals.
//!
//! A position names the file with the totals at its token. So a batch that comes again is added to the same totals as
//! the first time, and never twice.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, RecordBatch};
use arrow::datatypes::Decimal128Type;
use foldhash::HashMap;
use thalweg_dsl::{Column, Type};

use super::images::Image;
use super::stage::Stage;
use super::{Bookmark, Tracked};
use crate::types::to_arrow;
use crate::value::{Printer, Rounding, convert};
use crate::{Block, Error, Result};

type Key = Vec<Option<String>>;
/// In units of each column's last digit.
type Amounts = Vec<Option<i128>>;

pub struct Totals {
    set: Tracked,
    columns: Vec<Column>,
    /// `None` until a row needs them.
    sums: Option<HashMap<Key, Amounts>>,
    stage: Stage,
    /// What the run starts from.
    file: Option<String>,
}

/// The type in which values of this one are added.
pub fn type_of(ty: &Type) -> Option<Type> {
    let (_, scale) = ty.digits().filter(|(precision, _)| *precision <= 38)?;
    Some(Type::Decimal { precision: 38, scale })
}

impl Totals {
    pub fn new(set: &Tracked, stage: &Stage, stored: Option<&Bookmark>) -> Result<Self> {
        let columns = set.additive.iter().map(|at| set.object.columns[*at].plain()).collect();
        let file = stored.and_then(|stored| stored.totals.clone());
        let totals = Self { set: set.clone(), columns, sums: None, stage: stage.clone(), file };
        let heading = totals.file.as_ref().and_then(|file| stage.records(file).ok()?.next()?.ok());
        match stored.is_some() && heading != Some(totals.heading()) {
            true => Err(set.lost("the totals of its `additive` columns are gone, or were kept for other columns")),
            false => Ok(totals),
        }
    }

    /// Gives each row its key's totals in the place of its amounts. `key` and `amounts` are places in the block.
    pub fn add(&mut self, block: Block, images: &[Image], key: &[usize], amounts: &[usize]) -> Result<Block> {
        let is_needed = |slot: usize| key.contains(&slot) || amounts.contains(&slot);
        if let Some(refusal) = block.refused.iter().find(|refusal| refusal.column.is_none_or(is_needed)) {
            let value = refusal.value.as_deref().unwrap_or_default();
            return Err(self.set.failure(format!("`{value}` cannot be added up: {}", refusal.reason)));
        }
        let mut sums = self.sums.take().map_or_else(|| self.load(), Ok)?;
        let (schema, mut arrays, _) = block.batch.into_parts();
        let keys: Vec<Printer> = key.iter().map(|slot| Printer::plain(&arrays[*slot])).collect();
        let wide: Vec<Type> = self.columns.iter().filter_map(|column| type_of(&column.ty)).collect();
        let given = amounts.iter().zip(&wide).map(|(slot, ty)| convert(&arrays[*slot], ty, Rounding::Refuse).values);
        let (given, mut results): (Vec<ArrayRef>, _) = (given.collect(), vec![Vec::new(); amounts.len()]);
        for (row, image) in images.iter().enumerate() {
            let key: Key = keys.iter().map(|values| values.spell(row)).collect();
            let amount =
                |values: &ArrayRef| values.is_valid(row).then(|| values.as_primitive::<Decimal128Type>().value(row));
            let mut totals: Amounts = given.iter().map(amount).collect();
            if let (Image::New | Image::Additive, Some(before)) = (image, sums.get(&key)) {
                for (total, before) in totals.iter_mut().zip(before) {
                    *total = total.zip(*before).map(|(a, b)| a.saturating_add(b)).or(*total).or(*before);
                }
            }
            results.iter_mut().zip(&totals).for_each(|(results, total)| results.push(*total));
            match image {
                Image::Before => {}
                Image::Deleted => drop(sums.remove(&key)),
                _ => drop(sums.insert(key, totals)),
            }
        }
        drop(keys);
        for (((slot, results), wide), column) in amounts.iter().zip(results).zip(&wide).zip(&self.columns) {
            let is_beyond = results.iter().flatten().any(|total| total.unsigned_abs() >= 10u128.pow(38));
            let totals: ArrayRef = Arc::new(Decimal128Array::from(results).with_data_type(to_arrow(wide)));
            let converted = convert(&totals, &column.ty, Rounding::Refuse);
            if is_beyond || !converted.faults.is_empty() {
                return Err(self.set.failure(format!("a total of `{}` is too large for {}", column.name, column.ty)));
            }
            arrays[*slot] = converted.values;
        }
        self.sums = Some(sums);
        Ok(Block { batch: RecordBatch::try_new(schema, arrays).map_err(|cause| self.set.failure(cause))?, ..block })
    }

    /// Tells the file's name. Totals that have not changed keep theirs.
    pub fn save(&self, stage: &Stage) -> Result<String> {
        if let (None, Some(file)) = (&self.sums, &self.file) {
            return Ok(file.clone());
        }
        let name = format!("{}.totals", uuid::Uuid::new_v4().simple());
        let mut writer = stage.create(&name)?;
        writer.add(&self.heading())?;
        writer.add(&self.sums.as_ref().map_or(0, HashMap::len).to_string())?;
        for entry in self.sums.iter().flatten() {
            writer.add(&serde_json::to_string(&entry).map_err(|cause| self.set.failure(cause))?)?;
        }
        writer.close().map(|()| name)
    }

    fn load(&self) -> Result<HashMap<Key, Amounts>> {
        let Some(file) = &self.file else { return Ok(HashMap::default()) };
        let damaged = || -> Error { self.set.lost("the totals of its `additive` columns are damaged") };
        let mut records = self.stage.records(file)?.skip(1);
        let count = records.next().and_then(|count| count.ok()?.parse::<usize>().ok());
        let sums = records.map(|record| serde_json::from_str::<(Key, Amounts)>(&record.ok()?).ok());
        sums.collect::<Option<HashMap<_, _>>>().filter(|sums| Some(sums.len()) == count).ok_or_else(damaged)
    }

    /// What the numbers in a file mean.
    fn heading(&self) -> String {
        let scale = |column: &Column| column.ty.digits().map_or(0, |(_, scale)| scale);
        let columns: Vec<String> =
            self.columns.iter().map(|column| format!("{} {}", column.name, scale(column))).collect();
        format!("{} keys; {}", self.set.key.len(), columns.join(", "))
    }
}
