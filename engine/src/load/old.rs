//! The target's old rows, read on all lanes.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use thalweg_connectors::{Block, Error as ConnectorError, Hint, Request, Rows, Size, Source, Transaction, Unit, Units};
use thalweg_dsl::Column;

use super::Loader;
use crate::Result;
use crate::operators::scan::{Scan, hints};
use crate::plan::Slot;
use crate::plan::lanes::Exec;
use crate::steps::target::Merge;

/// Which old rows are needed.
pub enum Needed {
    All,
    InScope,
    WithKeys(Rows),
}

impl Merge {
    pub(super) fn scope_hints(&self) -> Vec<Hint> {
        let conditions = self.scope.iter().flat_map(|scope| scope.conjuncts());
        conditions.filter_map(|part| hints::of(&part, &self.old)).collect()
    }
}

impl Loader {
    /// At least the needed rows, in these ascending columns.
    pub(super) fn old_rows(
        &self,
        merge: &Merge,
        transaction: &mut dyn Transaction,
        columns: Vec<usize>,
        needed: Needed,
    ) -> Result<Exec> {
        let slots: Vec<Slot> = columns.iter().map(|column| merge.old[*column].clone()).collect();
        let hints = if matches!(needed, Needed::InScope) { merge.scope_hints() } else { Vec::new() };
        let request = Request { columns, hints };
        let units = transaction.rows(&request, if let Needed::WithKeys(keys) = &needed { Some(keys) } else { None })?;
        let source = Old {
            shown: self.loading.place.shown.as_str().into(),
            columns: slots.iter().map(|slot| Column::new(slot.name(), slot.ty().clone())).collect(),
            units: Mutex::new(Some(units)),
        };
        let scan =
            Scan { step: self.loading.step, source: Arc::new(source), slots: slots.clone(), extractions: Vec::new() };
        scan.plan().build(slots.into_iter().collect(), &self.run.apart()?)
    }
}

/// A reading that has begun, as a source.
struct Old {
    shown: Arc<str>,
    columns: Vec<Column>,
    units: Mutex<Option<Units>>,
}

impl fmt::Debug for Old {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Source for Old {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn size(&self) -> Size {
        Size::default()
    }

    fn read(&self, _: &Request) -> thalweg_connectors::Result<Units> {
        let known = Arc::new((self.shown.clone(), self.columns.clone()));
        let units = self.units.lock().take().into_iter().flatten().map(move |unit| {
            let known = known.clone();
            Ok(Box::new(unit?.map(move |block| whole(block?, &known.0, &known.1))) as Unit)
        });
        Ok(Box::new(units))
    }
}

/// An old row that cannot be read can neither be compared nor kept.
fn whole(block: Block, shown: &Arc<str>, columns: &[Column]) -> thalweg_connectors::Result<Block> {
    let Some(refusal) = block.refused.first() else { return Ok(block) };
    let place = refusal.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
    let column = refusal.column.map(|at| format!(" in the column `{}`", columns[at].name)).unwrap_or_default();
    let value = refusal.value.as_deref().unwrap_or("NULL");
    let cause = format!("{place}`{value}`{column}: {}; mend that row, or the column's type", refusal.reason);
    Err(ConnectorError::Failed { action: "read the old rows of", object: shown.clone(), cause })
}
