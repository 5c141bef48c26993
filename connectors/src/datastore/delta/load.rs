//! A load: new files, and one commit that lists them in place of old ones.

use std::mem;
use std::ops::Bound;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::{SortOptions, sort_limit};
use chrono::Utc;
use deltalake_core::kernel::{self, Action, Snapshot, StructType};
use parking_lot::Mutex;
use thalweg_dsl::Column;
use thalweg_dsl::flow::Mode;

use super::commit::{Commit, Operation};
use super::log::{DataFile, Log};
use super::screen::{Rules, Screen};
use super::{compact, features, read, schema};
use crate::datastore::{Object, TableSettings};
use crate::file::{Additions, Filing, Turn};
use crate::{Editor, Encoder, Hint, Load, Request, Result, Rows, Table, Transaction, Units, types};

#[derive(Debug)]
pub struct DeltaTable {
    log: Log,
    object: Object,
    mode: Mode,
    /// If the table was missing.
    new_schema: Option<StructType>,
}

/// How rows become a table's files.
pub struct Layout {
    pub columns: Vec<Column>,
    pub partition_by: Vec<Column>,
    pub filing: Filing,
    rules: Arc<Rules>,
}

impl DeltaTable {
    pub fn new(log: Log, TableSettings { object, create, mode, .. }: TableSettings) -> Result<Self> {
        let new_schema = create.then(|| schema::of_new_table(log.name(), &object)).transpose()?;
        let table = Self { log, object, mode, new_schema };
        table.new_schema.iter().try_for_each(|schema| table.layout(schema, &table.object.partition_by()).map(drop))?;
        Ok(table)
    }

    /// In the order of the flow's columns, which must still be the table's.
    fn layout(&self, schema: &StructType, partition_by: &[String]) -> Result<Layout> {
        let (table, known, moved) = (self.log.name(), &self.object.columns, || self.log.moved());
        let fields = known.iter().map(|column| schema.field(&column.name).cloned().ok_or_else(moved));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let columns = fields.iter().map(|field| schema::column(table, field)).collect::<Result<Vec<_>>>()?;
        let is_alike =
            columns.iter().zip(known).all(|(live, known)| types::to_arrow(&live.ty) == types::to_arrow(&known.ty));
        if !is_alike || schema.fields().count() != known.len() {
            return Err(moved());
        }
        let position = |name: &String| columns.iter().position(|column| column.name == *name).ok_or_else(moved);
        let positions = partition_by.iter().map(position).collect::<Result<Vec<_>>>()?;
        Ok(Layout {
            filing: Filing::new(table, &columns, positions.clone())?,
            partition_by: positions.iter().map(|&at| columns[at].clone()).collect(),
            rules: Arc::new(Rules { table: table.clone(), fields, partition_by: positions }),
            columns,
        })
    }
}

impl Table for DeltaTable {
    fn begin(&self, waiting: &dyn Fn()) -> Result<Box<dyn Transaction>> {
        let (log, turn) = (self.log.clone(), self.log.shelf.take_turn(waiting)?);
        let base = log.latest()?;
        let (layout, old, actions) = match (&base, &self.new_schema) {
            (Some(base), _) => {
                features::check_writing(log.name(), base, self.mode)?;
                (self.layout(&base.schema(), base.metadata().partition_columns())?, log.files(base)?, Vec::new())
            }
            (None, Some(new)) => (
                self.layout(new, &self.object.partition_by())?,
                Vec::new(),
                schema::creation(log.name(), &self.object, new)?,
            ),
            (None, None) => return Err(log.moved()),
        };
        let operation = if self.mode == Mode::Append { Operation::Append } else { Operation::Merge };
        let (kept, additions) = (Vec::new(), Mutex::new(None));
        Ok(Box::new(DeltaLoad { log, base, layout, operation, old, kept, removes: false, actions, additions, turn }))
    }
}

struct DeltaLoad {
    log: Log,
    /// `None` if this load makes the table.
    base: Option<Snapshot>,
    layout: Layout,
    operation: Operation,
    /// The files whose rows may change, and the others.
    old: Vec<DataFile>,
    kept: Vec<DataFile>,
    removes: bool,
    actions: Vec<Action>,
    /// Begun with the first encoder, and dropped before the turn ends.
    additions: Mutex<Option<Additions>>,
    turn: Option<Turn>,
}

impl Load for DeltaLoad {
    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        let mut begun = self.additions.lock();
        let additions = begun.take().map_or_else(|| self.layout.filing.begin(&self.log.shelf), Ok)?;
        let encoder = Some(begun.insert(additions).encoder()?);
        Ok(Box::new(Screen { rules: self.layout.rules.clone(), encoder }))
    }

    fn can_carry(&self) -> bool {
        true
    }

    fn checkpoint(&mut self, subscription: &str) -> Result<Option<u64>> {
        let Some(base) = &self.base else { return Ok(None) };
        Ok(self.log.carried(base.version(), application(subscription))?.map(i64::cast_unsigned))
    }

    fn carry(&mut self, subscription: &str, checkpoint: u64) -> Result<()> {
        // Without a time, the entry never expires.
        let (app_id, version) = (application(subscription), checkpoint.cast_signed());
        self.actions.push(Action::Txn(kernel::Transaction { app_id, version, last_updated: None }));
        Ok(())
    }

    fn is_known_empty(&mut self) -> Result<bool> {
        Ok(self.old.is_empty())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.commit_with_notes().map(drop)
    }

    fn commit_with_notes(mut self: Box<Self>) -> Result<Vec<String>> {
        let Self { log, base, layout, operation, old, kept, removes, actions, additions, turn } = &mut *self;
        let removed = old.iter().filter(|_| *removes).collect();
        let mut commit =
            Commit { log, base: base.as_ref(), operation: *operation, removed, actions: mem::take(actions) };
        if let Some(additions) = additions.get_mut() {
            // New rows follow the old, even if the clock says otherwise.
            let times = old.iter().chain(&*kept).map(|file| file.entry.modification_time().saturating_add(1));
            commit.add(additions, &layout.partition_by, times.fold(Utc::now().timestamp_millis(), i64::max))?;
        }
        turn.iter_mut().try_for_each(Turn::sync_names).map_err(|cause| log.shelf.failed("write", "", cause))?;
        let added = commit
            .actions
            .iter()
            .filter_map(|action| if let Action::Add(add) = action { Some(add.path.clone()) } else { None });
        let added = added.collect();
        if let (Some(version), Some(base)) = (commit.publish(additions.get_mut().as_mut_slice())?, base) {
            let others = kept.len() + if *removes { 0 } else { old.len() };
            return Ok(compact::tidy(log, base, layout, version, &added, others));
        }
        Ok(Vec::new())
    }
}

impl Transaction for DeltaLoad {
    fn rows(&mut self, request: &Request, _: Option<&Rows>) -> Result<Units> {
        read::units(&self.log, &self.old, &self.layout.columns, request)
    }

    fn clear(&mut self) -> Result<u64> {
        (self.operation, self.removes) = (Operation::Overwrite, true);
        read::count_rows(&self.log, &Vec::from_iter(&self.old))
    }

    fn editor(&mut self) -> Option<&mut dyn Editor> {
        None
    }

    fn confine(&mut self, hints: &[Hint], keys: Option<&Rows>) {
        let keys = keys.iter().flat_map(|keys| keys.columns.iter().zip(keys.batch.columns()));
        let hints: Vec<Hint> =
            keys.filter_map(|(&column, values)| span(column, values)).chain(hints.to_vec()).collect();
        let columns = &self.layout.columns;
        self.kept.extend(self.old.extract_if(.., |file| file.is_ruled_out(columns, &hints)));
    }

    fn rewrite(&mut self) -> Result<()> {
        self.removes = true;
        self.base.iter().try_for_each(|base| features::check_rewriting(self.log.name(), base))
    }

    fn screen(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(Screen { rules: self.layout.rules.clone(), encoder: None }))
    }
}

fn application(subscription: &str) -> String {
    format!("thalweg:{subscription}")
}

/// From the least of some values to the greatest.
fn span(column: usize, values: &ArrayRef) -> Option<Hint> {
    let first = |descending| {
        let sorted = sort_limit(values, Some(SortOptions { descending, nulls_first: false }), Some(1)).ok();
        sorted.filter(|value| !value.is_empty()).map(Bound::Included)
    };
    Some(Hint { column, low: first(false)?, high: first(true)?, nulls: values.null_count() > 0 })
}
