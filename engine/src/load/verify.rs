//! Runs the comparison of a `mirror`, and reports what it would do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, Scalar};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::cmp;
use thalweg_connectors::datastore::Destination;
use thalweg_connectors::value::text_at;
use thalweg_dsl::{Code, Diagnostic, Text, same_name};
use tokio::sync::watch;

use super::Loader;
use super::compare::{Comparison, Fate, Verdict};
use super::input::Input;
use super::merge::Merging;
use super::old::Needed;
use crate::expression::logic::holds;
use crate::plan::order::Collector;
use crate::run::Run;
use crate::steps::target::{Loading, Merge};
use crate::{DifferentValue, Error, Event, KeyList, KeyedRow, Options, Result, Verification, VerifySettings};

pub async fn verify(
    loading: &Loading,
    run: &Arc<Run>,
    options: &Options,
    settings: &VerifySettings,
) -> Result<Verification> {
    let unable =
        |cause: &str| Error::Failed { what: format!("cannot verify {}", loading.place.shown), cause: cause.into() };
    let (Some(Destination::Table(table)), Some(merge)) = (loading.place.destination.clone(), &loading.merge) else {
        return Err(unable("it only takes rows, and gives none back"));
    };
    if loading.place.created.is_some() {
        return Err(unable("it does not exist yet; run the flow"));
    }
    // Of a history, only the open versions count.
    let open = merge.versions.as_ref().map(|versions| (versions.to, versions.open_end.clone()));
    let updated = compared(merge, &settings.ignore)?;
    let merge = Arc::new(Merge { updated, ends_missing: true, versions: None, surrogate: None, ..Merge::clone(merge) });
    let loading = Loading { merge: Some(merge.clone()), ..loading.clone() };
    let ((caller, _waits), examples) = (watch::channel(()), settings.examples);
    let loader =
        Loader { loading, run: run.clone(), options: options.clone(), guarded: Vec::new(), caller, replicating: None };
    loader.spare();
    let compare = move || {
        let waiting = || loader.options.tell(Event::Waiting { target: loader.loading.place.shown.clone() });
        let mut transaction = table.begin(&waiting)?;
        let input = Arc::new(loader.input(&merge, &mut *transaction, None)?);
        let spared = loader.spared(&merge, transaction.editor())?;
        let mut columns = merge.compared();
        columns.extend(open.as_ref().map(|(to, _)| *to));
        columns.sort_unstable();
        let merging = Merging { loader: &loader, merge: &merge, input: Some(input.clone()), spared };
        let audit = Arc::new(Audit {
            comparison: Comparison::new(&merging, columns.clone(), None)?,
            met: (0..input.rows()).map(|_| AtomicBool::new(false)).collect(),
            input,
            open,
            examples,
        });
        let old = loader.old_rows(&merge, &mut *transaction, columns, Needed::InScope)?;
        let mut all = Verification::default();
        for part in loader.collect(&old, || Ok(Auditing(audit.clone(), Verification::default()))) {
            let Verification { extra, different, .. } = part?;
            for (list, more) in [(&mut all.extra, extra), (&mut all.different, different)] {
                list.add(more.count as usize, more.rows, examples);
            }
        }
        Ok(audit.finish(all))
    };
    tokio::task::spawn_blocking(compare).await?
}

fn compared(merge: &Merge, ignored: &[String]) -> Result<Vec<usize>> {
    if let Some(name) = ignored.iter().find(|name| !merge.old.iter().any(|slot| same_name(slot.name(), name))) {
        let (span, message) = (Text::detached("--ignore", name).span, format!("the target has no column `{name}`"));
        return Err(Error::Mistakes(vec![Diagnostic::error(Code::UnknownColumn, &span, message)]));
    }
    let counts = |at: &usize| !ignored.iter().any(|name| same_name(merge.old[*at].name(), name));
    Ok(merge.updated.iter().copied().filter(counts).collect())
}

struct Audit {
    comparison: Arc<Comparison>,
    input: Arc<Input>,
    /// For each input row, whether an old row had its key.
    met: Vec<AtomicBool>,
    /// The column with a version's end, and the open end.
    open: Option<(usize, ArrayRef)>,
    examples: usize,
}

impl Audit {
    fn judge(&self, mut old: RecordBatch, found: &mut Verification) -> Result<()> {
        let mut counts = self.comparison.in_scope(&old)?;
        if let Some((to, open_end)) = &self.open {
            counts &= &!&holds(&cmp::lt(self.comparison.column(&old, *to), &Scalar::new(open_end))?);
        }
        // A load would stop at a key that the target has twice.
        let keys = self.keys(&old);
        let partners = self.input.index.find(&self.comparison.merge.comparable_keys(&keys), old.num_rows())?;
        let is_repeat = |row: usize| {
            counts.value(row) && self.met.get(partners[row] as usize).is_some_and(|met| met.swap(true, Relaxed))
        };
        let repeats = BooleanBuffer::collect_bool(old.num_rows(), is_repeat);
        found.extra.add(repeats.count_set_bits(), repeats.set_indices().map(|row| self.row(&keys, row)), self.examples);
        old = filter_record_batch(&old, &BooleanArray::from(&counts & &!&repeats))?;

        let (keys, Verdict { deleted, patches: [patch, _] }) = (self.keys(&old), self.comparison.judge(&old)?);
        found.extra.add(deleted.len(), deleted.iter().map(|row| self.row(&keys, *row as usize)), self.examples);
        let different = patch.rows.iter().enumerate().map(|(nth, row)| {
            let value = |(column, new): &(usize, ArrayRef)| {
                let (source, target) =
                    (text_at(new, nth), text_at(self.comparison.column(&old, *column), *row as usize));
                (source != target).then(|| (self.name(*column), DifferentValue { source, target }))
            };
            KeyedRow { columns: patch.columns.iter().filter_map(value).collect(), ..self.row(&keys, *row as usize) }
        });
        found.different.add(patch.rows.len(), different, self.examples);
        Ok(())
    }

    fn finish(&self, mut all: Verification) -> Verification {
        let with_fate = |fate| (0..self.input.rows()).filter(move |row| self.comparison.fate(*row) == fate);
        let missing = with_fate(Fate::Unknown).map(|row| self.row(&self.input.keys, row));
        all.missing.add(with_fate(Fate::Unknown).count(), missing, self.examples);
        Verification { rows_equal: with_fate(Fate::Unchanged).count() as u64, ..all }
    }

    fn keys(&self, old: &RecordBatch) -> Vec<ArrayRef> {
        self.comparison.merge.key.iter().map(|column| self.comparison.column(old, *column).clone()).collect()
    }

    fn row(&self, keys: &[ArrayRef], row: usize) -> KeyedRow {
        let part = |(column, values): (&usize, &ArrayRef)| (self.name(*column), text_at(values, row));
        KeyedRow { key: self.comparison.merge.key.iter().zip(keys).map(part).collect(), columns: Default::default() }
    }

    fn name(&self, column: usize) -> String {
        self.comparison.merge.old[column].name().to_owned()
    }
}

impl KeyList {
    fn add(&mut self, count: usize, rows: impl IntoIterator<Item = KeyedRow>, most: usize) {
        self.count += count as u64;
        self.rows.extend(rows.into_iter().take(most - self.rows.len()));
    }
}

struct Auditing(Arc<Audit>, Verification);

impl Collector for Auditing {
    type Part = Verification;

    fn push(&mut self, old: RecordBatch) -> Result<()> {
        self.0.judge(old, &mut self.1)
    }

    fn finish(&mut self) -> Result<Verification> {
        Ok(std::mem::take(&mut self.1))
    }
}
