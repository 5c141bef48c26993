//! From a source's rows to the latest change of each key.

use std::hash::Hasher;
use std::sync::Arc;

use arrow::array::{Array, Int64Array, RecordBatch};
use arrow::row::{RowConverter, SortField};
use datafusion::logical_expr::Operator as Comparison;
use thalweg_connectors::{Hint, Refusal, Source};
use thalweg_dsl::Type;
use twox_hash::XxHash64;

use super::capture::{Capture, Method};
use super::faults::{Fault, Faults, Lenient};
use super::feed::Delivered;
use crate::expression::{Expression, Kernel};
use crate::operators::scan::{Scan, hints};
use crate::plan::lanes::{self, Exec};
use crate::plan::{Demand, Operator, Plan, Slot, Slots};
use crate::run::Run;
use crate::steps::pushdown;
use crate::{Error, Result};

#[derive(Default)]
pub struct Reading {
    /// In place of all of the source: its new files.
    pub source: Option<Arc<dyn Source>>,
    pub delivered: Option<Arc<Delivered>>,
    /// On the key alone, so that a row which fails one has never passed it.
    pub conditions: Vec<Expression>,
    /// The least value of the first `order` column that is read, besides NULL and empty text.
    pub low: Option<Expression>,
    pub faults: Arc<Faults>,
}

impl Capture {
    /// The source's columns, with the hidden `deletes` and `fault`.
    pub fn read(self: &Arc<Self>, reading: &Reading) -> Plan {
        let (step, hidden, place) = (self.step, &self.hidden, Slot::hidden(Type::BigInt));
        let (mut plan, deletes) = (self.scan(reading, &place), Expression::column(&hidden.deletes));
        if reading.delivered.is_some() {
            plan = plan.filter(step, &deletes.is_null().not());
        } else {
            if let Some(ignores) = self.flag.as_ref().and_then(|flag| flag.ignores.as_ref()) {
                plan = plan.filter(step, &ignores.not());
            }
            let deletes = self.flag.as_ref().map_or(Expression::boolean(false), |flag| flag.deletes.clone());
            plan = plan.compute(step, vec![(hidden.deletes.clone(), deletes)]);
        }
        plan = plan.then(Screen { capture: self.clone(), faults: reading.faults.clone() }, []);
        plan = self.conditions(reading).iter().fold(plan, |plan, condition| plan.filter(step, condition));
        let may_repeat = match self.method {
            Method::Log(_) => true,
            Method::Window => !self.has_primary_key(),
            Method::Snapshot => false,
            Method::Feed(..) => reading.delivered.is_some(),
        };
        if may_repeat {
            plan = plan.latest(step, columns(&self.key), columns(&self.order));
        }
        reading.delivered.iter().fold(plan, |plan, delivered| plan.filter(step, &delivered.still_holds(&place)))
    }

    fn scan(&self, reading: &Reading, place: &Slot) -> Plan {
        let (step, fault) = (self.step, self.hidden.fault.clone());
        let Some(whole) = self.scanned() else {
            return self.rows.compute(step, vec![(fault, Expression::null(&Type::Int))]);
        };
        let (mut slots, mut hints) = (self.columns.clone(), Vec::new());
        let source = match (&reading.delivered, &self.method) {
            (Some(delivered), _) => {
                slots.extend([self.hidden.deletes.clone(), place.clone()]);
                delivered.clone()
            }
            (None, Method::Feed(..)) => whole.clone(),
            (None, _) => {
                hints.extend(reading.conditions.iter().filter_map(|condition| hints::of(condition, &slots)));
                let low = reading.low.as_ref().filter(|low| !may_be_blank(&low.ty));
                let low = low.and_then(|low| hints::of(&self.from(low), &slots));
                hints.extend(low.map(|hint| Hint { nulls: true, ..hint }));
                self.told(reading.source.as_ref().unwrap_or(whole), &self.conditions(reading))
            }
        };
        let source = Arc::new(Lenient::new(source, &self.source.shown, hints, &reading.faults));
        slots.push(fault);
        Scan { step, source, slots, extractions: Vec::new() }.plan()
    }

    /// A source with at least the rows that meet the conditions.
    pub fn told(&self, source: &Arc<dyn Source>, conditions: &[Expression]) -> Arc<dyn Source> {
        pushdown::told(source, self.opened.as_ref().and_then(|opened| opened.table.as_ref()), &self.columns, conditions)
    }

    fn conditions(&self, reading: &Reading) -> Vec<Expression> {
        reading.conditions.iter().cloned().chain(reading.low.as_ref().map(|low| self.window(low))).collect()
    }

    fn from(&self, low: &Expression) -> Expression {
        Expression::column(&self.order[0]).compare(Comparison::GtEq, low)
    }

    /// A row without a change time may have changed at any time.
    pub fn window(&self, low: &Expression) -> Expression {
        match self.is_always_timed() {
            true => self.from(low),
            false => Expression::any(&[self.from(low), lacks_time(&Expression::column(&self.order[0]))]),
        }
    }

    fn is_always_timed(&self) -> bool {
        let mut own = self.scanned().into_iter().flat_map(|source| source.columns());
        !may_be_blank(self.order[0].ty()) && own.any(|column| column.not_null && column.name == self.order[0].name())
    }

    /// Whether a key may have several rows, of which those without an order are still read once newer ones have left the window.
    pub fn rereads_oldest(&self) -> bool {
        matches!(self.method, Method::Window) && !self.has_primary_key() && !self.is_always_timed()
    }

    /// A number that changes with any of these values. It is stored, so it must be the same in every process.
    pub fn digest(&self, values: &[Slot]) -> Expression {
        let kernel = Kernel::new("digest", |arguments| {
            let values = (0..arguments.count()).map(|at| arguments.array(at)).collect::<Result<Vec<_>, _>>()?;
            let fields = values.iter().map(|values| SortField::new(values.data_type().clone())).collect();
            let rows = RowConverter::new(fields)?.convert_columns(&values)?;
            let hash = |row: arrow::row::Row| {
                let mut hasher = XxHash64::default();
                hasher.write(row.data());
                hasher.finish().cast_signed()
            };
            Ok(Arc::new(Int64Array::from_iter_values(rows.iter().map(hash))))
        });
        // An unreadable value is NULL too.
        let is_whole = Expression::column(&self.hidden.fault).is_null();
        kernel.apply([columns(values), vec![is_whole]].concat(), Type::BigInt)
    }
}

fn may_be_blank(ty: &Type) -> bool {
    matches!(ty, Type::Text | Type::Varchar(_) | Type::Char(_))
}

/// Whether a change time is NULL or empty text.
pub fn lacks_time(time: &Expression) -> Expression {
    if !may_be_blank(&time.ty) {
        return time.is_null();
    }
    Expression::any(&[time.is_null(), time.compare(Comparison::Eq, &Expression::text("").typed(time.ty.clone()))])
}

pub fn columns(slots: &[Slot]) -> Vec<Expression> {
    slots.iter().map(Expression::column).collect()
}

/// Refuses the rows that do not tell their key, their place in the order, or what they do.
#[derive(Debug, Clone)]
struct Screen {
    capture: Arc<Capture>,
    faults: Arc<Faults>,
}

impl Operator for Screen {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted.iter().chain(self.capture.essential()).chain([&self.capture.hidden.fault]).cloned().collect()
    }

    fn build(&self, inputs: Vec<Exec>, _: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (screen, run, schema) = (self.clone(), run.clone(), inputs[0].schema());
        let (key, fault) = (Slot::positions(&self.capture.key, &schema)?, self.capture.hidden.fault.position(&schema)?);
        Ok(lanes::map("Screen", inputs[0].clone(), schema, move |batch| {
            let is_whole = batch.column(fault).null_count() == batch.num_rows();
            match is_whole && key.iter().all(|column| batch.column(*column).null_count() == 0) {
                true => Ok(batch),
                false => screen.refuse(&batch, &key, fault, &run),
            }
        }))
    }
}

impl Screen {
    fn refuse(&self, batch: &RecordBatch, key: &[usize], fault: usize, run: &Run) -> Result<RecordBatch> {
        let capture = &self.capture;
        let is_grave = |fault: &Fault| {
            fault.column.as_ref().is_none_or(|name| capture.essential().any(|slot| slot.name() == name))
        };
        let (mut refusals, mut unreadable) = (Vec::new(), None);
        for row in 0..batch.num_rows() {
            let mut faults = self.faults.of(batch.column(fault), row);
            faults.sort_by_key(|fault| !is_grave(fault));
            if faults.first().is_some_and(is_grave) {
                unreadable.get_or_insert_with(|| faults[0].clone());
                refusals.extend(faults.into_iter().map(|fault| fault.refusal(capture, batch, row)));
            } else if let Some(column) = key.iter().copied().find(|column| batch.column(*column).is_null(row)) {
                let reason = "the value is NULL, and `changes` needs it to know the row".to_owned();
                refusals.push(Refusal { row, column: Some(column), value: None, reason, place: None });
            }
        }
        let rest = run.refuse_values(capture.step, batch, refusals)?;
        let Some(Fault { value, reason, place, .. }) =
            unreadable.filter(|_| matches!(capture.method, Method::Snapshot))
        else {
            return Ok(rest);
        };
        let place = place.map(|(file, line)| format!("{file}:{line}: ")).unwrap_or_default();
        Err(capture.unknown_key(run, &format!("{place}`{}`: {reason}", value.unwrap_or_default())))
    }
}

impl Capture {
    pub fn unknown_key(&self, run: &Run, refusal: &str) -> Error {
        let cause = "a refused row does not tell its key, so any row that seems deleted might be its own; mend it";
        self.failed(run, format!("{cause}\n{refusal}"))
    }

    pub fn failed(&self, run: &Run, cause: impl Into<String>) -> Error {
        Error::Failed { what: format!("cannot tell the changes of `{}`", run.name(self.step)), cause: cause.into() }
    }
}
