//! The comparison of a `history`, in which a key has many old rows.

use std::cmp::Ordering;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef, Scalar, UInt32Array, make_comparator};
use arrow::compute::kernels::cmp;
use arrow::compute::{SortOptions, concat, take};
use thalweg_connectors::value::text_at;

use super::{Comparison, Fate, Pairs, Patch, Verdict};
use crate::Result;
use crate::expression::logic::holds;
use crate::load::cannot_load;
use crate::load::input::{Input, describe_key};
use crate::steps::target::Versions;

impl Comparison {
    pub(super) fn judge_versions(
        &self,
        versions: &Versions,
        pairs: &Pairs,
        mut missing: Vec<u32>,
        input: &Input,
    ) -> Result<Verdict> {
        let (from, to) = (self.column(pairs.old, versions.from), self.column(pairs.old, versions.to));
        let is_closed = holds(&cmp::lt(to, &Scalar::new(&versions.open_end))?);
        let at = pairs.new.values(versions.from)?;
        let [against_from, against_to] = [from, to].map(|old| make_comparator(&at, old, SortOptions::default()));
        let (against_from, against_to) = (against_from?, against_to?);
        let others: Vec<usize> =
            self.merge.updated.iter().filter(|at| !versions.compare.contains(at)).copied().collect();
        let (tracked, untracked) = (self.differences(pairs, &versions.compare)?, self.differences(pairs, &others)?);

        // Each ended row has its end's position in `ends` below.
        let (mut overwritten, mut ended, mut reopened) = (Vec::new(), Vec::new(), Vec::new());
        for (nth, &partner) in pairs.partners.iter().enumerate() {
            let (row, deletes) = (pairs.rows.value(nth), pairs.new.deletes(nth));
            let start = against_from(nth, row as usize);
            if is_closed.value(row as usize) {
                let may_reopen =
                    || self.earlier.as_ref().is_none_or(|earlier| earlier.fate(partner as usize) == Fate::Reopened);
                let fate = match against_to(nth, row as usize) {
                    Ordering::Less if !deletes => Fate::Overlaps,
                    Ordering::Equal if !deletes && start.is_eq() && may_reopen() => {
                        overwritten.push(nth);
                        reopened.push((row, at.len() + 1));
                        Fate::Reopened
                    }
                    _ => Fate::Unknown,
                };
                self.fates[partner as usize].fetch_max(fate as u8, Relaxed);
                continue;
            }
            let fate = if start.is_lt() {
                Fate::TooEarly
            } else if deletes {
                Fate::Deleted
            } else if tracked.value(nth) && start.is_gt() {
                Fate::NewVersion
            } else if tracked.value(nth) || untracked.value(nth) {
                Fate::Updated
            } else {
                Fate::Unchanged
            };
            match fate {
                Fate::Updated => overwritten.push(nth),
                Fate::Deleted | Fate::NewVersion => ended.push((row, nth)),
                _ => {}
            }
            self.settle(partner, fate, input)?;
        }

        missing.retain(|row| !is_closed.value(*row as usize));
        let against_start = make_comparator(&versions.missing_at, from, SortOptions::default())?;
        if let Some(&row) = missing.iter().find(|row| against_start(0, **row as usize).is_lt()) {
            let keys: Vec<ArrayRef> = self.merge.key.iter().map(|at| self.column(pairs.old, *at).clone()).collect();
            let key = describe_key(&self.merge, &keys, row as usize);
            let [start, end] =
                [text_at(from, row as usize), text_at(&versions.missing_at, 0)].map(Option::unwrap_or_default);
            let cause = format!("the input lacks {key}, whose version starts at {start} and cannot be closed at {end}");
            return Err(cannot_load(&self.shown, cause + "; load the periods in their order"));
        }
        self.missing.fetch_add(missing.len() as u64, Relaxed);
        ended.extend(missing.into_iter().map(|row| (row, at.len())));
        self.reopened.fetch_add(reopened.len() as u64, Relaxed);
        ended.extend(reopened);
        ended.sort_unstable();

        let ends = concat(&[&at, &versions.missing_at, &versions.open_end].map(|values| &**values))?;
        let pick = |values: &dyn Array, position: &dyn Fn(usize) -> usize| {
            take(values, &UInt32Array::from_iter_values(ended.iter().map(|(_, end)| position(*end) as u32)), None)
        };
        let mut columns = vec![(versions.to, pick(&ends, &|end| end)?)];
        if let Some((current, flags)) = &versions.current {
            columns.push((*current, pick(flags, &|end| usize::from(end > at.len()))?));
        }
        let ending = Patch { rows: ended.iter().map(|(row, _)| *row).collect(), columns };
        Ok(Verdict { deleted: Vec::new(), patches: [self.overwrite(pairs, &overwritten, input)?, ending] })
    }
}
