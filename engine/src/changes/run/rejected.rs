//! Rejected changes, as the source gave them. Each run offers them again.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array, RecordBatch, StringViewArray, new_null_array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{filter_record_batch, is_null};
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::{Rounding, convert};
use thalweg_dsl::{Type, same_name};

use super::Subscribed;
use super::gather::Gathered;
use crate::Result;
use crate::changes::faults::{Fault, Faults};
use crate::changes::kept;
use crate::changes::store::{Rejected, RequestKind};
use crate::plan::{self, Plan, Slot, lanes};

impl Subscribed {
    /// The needed columns, whether the change deletes, and its faults in JSON.
    pub(super) fn attach_rejected(&self, gathered: &Gathered) -> Result<Option<Rejected>> {
        let (tracker, faults) = (gathered.tracker.clone(), gathered.reading.faults.clone());
        if tracker.rejected.is_empty() {
            return Ok(None);
        }
        let (needed, hidden) = (&self.replication.needed, &self.capture().hidden);
        let own = [&needed[..], std::slice::from_ref(&hidden.deletes)].concat();
        let (slots, fault) = ([&own[..], &[Slot::hidden(Type::Text)]].concat(), hidden.fault.clone());
        let schema = plan::schema(&slots);
        let batches = tracker.held.batches().map(move |batch| {
            let batch = batch?;
            let is_rejected = tracker.rejected.among(batch.column(tracker.tag.position(batch.schema_ref())?));
            let batch = filter_record_batch(&batch, &BooleanArray::from(is_rejected))?;
            let numbers = batch.column(fault.position(batch.schema_ref())?);
            let told: StringViewArray =
                (0..batch.num_rows()).map(|row| serde_json::to_string(&faults.of(numbers, row)).ok()).collect();
            lanes::batch(&schema, [kept::picked(&batch, &own)?.columns(), &[Arc::new(told)]].concat(), batch.num_rows())
        });
        let columns = needed.iter().map(|slot| (slot.name().to_owned(), slot.ty().to_string())).collect();
        Ok(Some((self.folder.attach_rows(&slots, Box::new(batches))?, columns)))
    }

    /// `carried` are the needed columns, and the hidden `deletes` and `fault`.
    pub(super) fn rejected_before(&self, faults: &Arc<Faults>, carried: &[Slot]) -> Option<Plan> {
        let is_void = self.kind != RequestKind::Delta || self.delivered.as_ref().is_some_and(|feed| feed.was_emptied());
        let (rows, stored) = self.old.as_ref()?.rejected.clone().filter(|_| !is_void)?;
        let followed = self.record.renames.get(self.record.current.as_ref()?.renames..self.old.as_ref()?.renames)?;
        let settings = self.capture().opened.as_ref().and_then(|opened| opened.settings.as_ref());
        let find = |wanted: &str| {
            let now = |name: &str| followed.iter().fold(name, |name, renames| renames.apply(name)).to_owned();
            stored.iter().cloned().enumerate().find(|(_, (name, _))| same_name(&now(name), wanted))
        };
        let column = |slot: &Slot| Column {
            stored: find(slot.name()),
            has_plain_notation: settings.is_none_or(|settings| settings.format.decimal.is_none_or(|mark| mark == '.')),
            slot: slot.clone(),
        };
        let columns: Arc<[Column]> = self.replication.needed.iter().map(column).collect();
        let (folder, faults, schema) = (self.folder.clone(), faults.clone(), plan::schema(carried));
        Some(kept::replay(carried.to_vec(), rows.rows, move || {
            let (columns, faults, schema) = (columns.clone(), faults.clone(), schema.clone());
            Box::new(folder.rows(&rows).map(move |batch| {
                let batch = batch?;
                lanes::batch(&schema, revived(&batch, &columns, &faults)?, batch.num_rows())
            }))
        }))
    }
}

/// A column as the flow reads it now.
struct Column {
    slot: Slot,
    /// Its position, name and type when the changes were rejected.
    stored: Option<(usize, (String, String))>,
    has_plain_notation: bool,
}

fn revived(batch: &RecordBatch, columns: &[Column], faults: &Faults) -> Result<Vec<ArrayRef>> {
    let [deletes, told] = [2, 1].map(|back| batch.column(batch.num_columns() - back));
    let read = |told: Option<&str>| serde_json::from_str::<Vec<Fault>>(told.unwrap_or_default()).unwrap_or_default();
    let old: Vec<Vec<Fault>> = told.as_string_view().iter().map(read).collect();
    let mut new = vec![Vec::new(); batch.num_rows()];
    let mut values = columns.iter().map(|column| column.values(batch, &old, &mut new)).collect::<Result<Vec<_>>>()?;
    let numbers: Int32Array = new.into_iter().map(|of_row| (!of_row.is_empty()).then(|| faults.add(of_row))).collect();
    values.extend([deletes.clone(), Arc::new(numbers)]);
    Ok(values)
}

impl Column {
    /// Adds to each row's `new` faults.
    fn values(&self, batch: &RecordBatch, old: &[Vec<Fault>], new: &mut [Vec<Fault>]) -> Result<ArrayRef> {
        let (ty, column) = (self.slot.ty(), Some(self.slot.name().to_owned()));
        let fault = |value, reason: String| Fault { column: column.clone(), value, reason, place: None };
        let Some((at, (name, stored))) = &self.stored else {
            let reason = "the flow had no such column when the change was rejected; change the row again, or reset the subscription";
            new.iter_mut().for_each(|of_row| of_row.push(fault(None, reason.to_owned())));
            return Ok(new_null_array(&to_arrow(ty), batch.num_rows()));
        };
        let read = convert(batch.column(*at), ty, Rounding::Refuse);
        read.faults.iter().for_each(|bad| new[bad.row].push(fault(bad.value.clone(), bad.reason.to_string())));

        // A value that could not be read gets another try once its column has another type.
        let unread: Vec<Option<&Fault>> =
            old.iter().map(|of_row| of_row.iter().find(|it| it.column.as_ref() == Some(name))).collect();
        if unread.iter().all(Option::is_none) {
            return Ok(read.values);
        }
        let may_try = |value: &&str| *stored != ty.to_string() && (ty.is_text() || self.is_plain(value));
        let written: StringViewArray =
            unread.iter().map(|fault| fault.and_then(|it| it.value.as_deref()).filter(may_try)).collect();
        let again = convert(&(Arc::new(written) as ArrayRef), ty, Rounding::Refuse).values;
        for (row, fault) in unread.into_iter().enumerate().filter(|(row, _)| again.is_null(*row)) {
            new[row].extend(fault.map(|fault| Fault { column: column.clone(), ..fault.clone() }));
        }
        Ok(zip(&is_null(&again)?, &read.values, &again)?)
    }

    /// Whether the value means the same in the file's notation as in the plain one. `1.200` may not.
    fn is_plain(&self, value: &str) -> bool {
        value.split_once('.').is_none_or(|(_, fraction)| self.has_plain_notation && fraction.trim().len() != 3)
    }
}
