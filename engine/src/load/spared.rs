//! The keys of rejected rows, whose old rows stay although the input lacks them.
//!
//! A row can be refused at any step, long before its key is computed. So the key is traced back through the plan, and
//! computed from whatever columns the refused row has by then.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{concat, take_record_batch};
use parking_lot::Mutex;
use thalweg_connectors::Refusal;

use super::cannot_load;
use crate::expression::{Evaluator, Expression};
use crate::plan::{Plan, Slot, weight};
use crate::run::Sparing;
use crate::steps::target::Loading;
use crate::{Error, RefusedRow, Result};

pub struct Spared {
    /// The key, in terms of the columns at each point of the plan where it is known.
    forms: Vec<Vec<Expression>>,
    keys: Mutex<Vec<Vec<ArrayRef>>>,
    shown: Arc<str>,
}

impl Spared {
    /// For a load that deletes or closes what its input lacks.
    pub fn of(loading: &Loading) -> Option<Self> {
        let merge = loading.merge.as_ref().filter(|merge| merge.ends_missing && !merge.key.is_empty())?;
        let key = merge.key.iter().map(|column| Expression::column(&loading.written[merge.written_at(*column)]));
        let (mut forms, mut open): (Vec<Vec<Expression>>, Vec<(&Plan, Vec<_>)>) =
            (Vec::new(), vec![(&loading.rows.plan, key.collect())]);
        while let Some((plan, key)) = open.pop() {
            for (nth, input) in plan.inputs.iter().enumerate() {
                let before = |part: &Expression| plan.operator.origin(part.as_column()?, nth);
                let key: Vec<Expression> = key.iter().map(|value| value.replace(&before)).collect();
                open.extend(key.iter().all(|value| input.has(value)).then_some((input, key)));
            }
            forms.extend((!forms.contains(&key)).then_some(key));
        }
        Some(Self { forms, keys: Mutex::default(), shown: loading.place.shown.as_str().into() })
    }

    fn unknown_key(&self, refused: &RefusedRow) -> Error {
        let cause = "a refused row does not tell its key, so any row that the input lacks might be its own; mend it";
        cannot_load(&self.shown, format!("{cause}\n{refused}"))
    }
}

impl Sparing for Spared {
    fn add(&self, batch: &RecordBatch, refusals: &[Refusal], refused: &RefusedRow) -> Result<()> {
        let row = take_record_batch(batch, &UInt32Array::from(vec![refusals[0].row as u32]))?;
        let key = self.forms.iter().find_map(|form| {
            let read = Slot::positions(&Expression::slots_of(form), row.schema_ref()).ok()?;
            let spoils = |unread: &Refusal| unread.place.is_some() && unread.column.is_none_or(|at| read.contains(&at));
            let key = Evaluator::new(form, row.schema_ref()).ok()?.attempt(&row).ok()?;
            (!refusals.iter().any(spoils) && key.iter().all(|value| value.is_valid(0))).then_some(key)
        });
        let key = key.ok_or_else(|| self.unknown_key(refused))?;
        self.keys.lock().push(key.iter().map(weight::compact).collect());
        Ok(())
    }

    fn keys(&self) -> Result<Option<Vec<ArrayRef>>> {
        let keys = std::mem::take(&mut *self.keys.lock());
        let Some(first) = keys.first() else { return Ok(None) };
        let column = |at: usize| concat(&keys.iter().map(|key| &*key[at]).collect::<Vec<_>>());
        Ok(Some((0..first.len()).map(column).collect::<Result<_, _>>()?))
    }
}
