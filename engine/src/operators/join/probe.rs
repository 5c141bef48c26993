//! The lanes of a join: each passes its batches by the held rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use thalweg_connectors::Refusal;

use super::bands::Bands;
use super::matcher::{Held, Layout, Matcher, Matches, Pairs, known};
use super::{Join, Partners, Turned};
use crate::Result;
use crate::operators::NONE;
use crate::plan::Slots;
use crate::plan::lanes::{self, Exec, Once};
use crate::plan::order::{self, BATCH_ROWS, Turn};
use crate::run::Run;

pub(super) fn build(turned: &Turned, inputs: Vec<Exec>, wanted: &Slots, run: &Arc<Run>) -> Result<Exec> {
    let Turned { join, holds_left } = turned.clone();
    let [passing, held] = [0, 1].map(|input| inputs[input].schema());
    let enough = match join.partners {
        Partners::All => usize::MAX,
        Partners::AtMostOne(_) => 2,
        Partners::First | Partners::None => 1,
    };
    let matcher = Matcher::new(&join.pairing, enough, &passing, &held)?;
    let layout = Layout::new(wanted, &passing, &held)?;
    let (schema, lanes, run, probe) = (layout.schema.clone(), run.lanes, run.clone(), Once::new());
    let setup = Arc::new(Setup { join, holds_left, matcher, layout, passing, run });
    Ok(lanes::operator("Join", inputs, schema, lanes, move |lane| {
        let probe = probe.get(|| Probe::new(setup.clone(), lane.inputs[1].clone()));
        let passing = lane.input(0)?;
        let joined = probe.map_ok(|probe| {
            let last = probe.clone();
            let joined = passing.map(move |batch| probe.clone().pass(batch?).map(stream::iter)).try_flatten();
            joined.chain(stream::once(async { lanes::paced(last.leftovers()) }).flatten())
        });
        Ok(joined.try_flatten_stream().boxed())
    }))
}

struct Setup {
    join: Join,
    holds_left: bool,
    matcher: Matcher,
    layout: Layout,
    passing: SchemaRef,
    run: Arc<Run>,
}

struct Probe {
    setup: Arc<Setup>,
    held: Held,
    bands: Option<Bands>,
    /// Which held rows found a partner. Empty where that does not matter.
    paired: Vec<AtomicBool>,
    lanes_at_work: AtomicUsize,
}

impl Probe {
    async fn new(setup: Arc<Setup>, input: Exec) -> Result<Self> {
        let Setup { join, run, holds_left, passing, .. } = &*setup;
        let keys = join.pairing.keys_of(1);
        let held =
            Held::new(order::batches(&input, &run.context), input.schema(), keys, run.clone(), join.step).await?;
        let tracked = if join.outer[1] || *holds_left { held.rows.num_rows() } else { 0 };
        let paired = (0..tracked).map(|_| AtomicBool::new(false)).collect();
        let bands = Bands::new(&join.pairing, passing, &held)?;
        Ok(Self { held, bands, paired, lanes_at_work: AtomicUsize::new(run.lanes), setup })
    }

    /// At least one batch, and as many as it takes to keep each small.
    fn pass(self: Arc<Self>, batch: RecordBatch) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let turn = Turn::of(&batch);
        let (batch, keys) = self.setup.matcher.keys.evaluate(batch, &self.setup.run, self.setup.join.step)?;
        let firsts = self.held.index.find(&keys, batch.num_rows())?;
        let found = self.bands.as_ref().map(|bands| bands.find(&batch, &firsts)).transpose()?.flatten();
        let mut next = Some(0);
        Ok(std::iter::from_fn(move || {
            let (start, Setup { matcher, layout, .. }) = (next.take()?, &*self.setup);
            let settle = |matches: Matches| {
                next = Some(matches.rows.end).filter(|end| *end < batch.num_rows());
                self.settle(&batch, matches)
            };
            let given = match self.bands.as_ref().zip(found.as_ref()) {
                Some((bands, found)) => matcher
                    .matches_among(&batch, &self.held, start, |row, rows| bands.rows(found[row].clone(), rows))
                    .and_then(settle),
                None if start == 0 && matcher.takes_firsts(&self.held, &firsts) => Ok(self.settle_firsts(&firsts)),
                None => matcher.matches(&batch, &self.held, &firsts, start).and_then(settle),
            };
            Some(given.and_then(|given| Ok(turn.mark(layout.gather(&batch, &self.held.rows, &given)?))))
        }))
    }

    /// The rows that the join gives where each row has one partner or [`NONE`].
    fn settle_firsts(&self, firsts: &[u32]) -> Pairs {
        let Join { partners, outer, .. } = &self.setup.join;
        let staying = match (outer[0], partners) {
            (false, Partners::None) => BooleanBuffer::new_unset(firsts.len()),
            (true, Partners::None) => !&known(firsts),
            (false, _) => known(firsts),
            (true, _) => BooleanBuffer::new_set(firsts.len()),
        };
        let given = if staying.count_set_bits() == firsts.len() {
            Pairs { passing: (0..firsts.len() as u32).collect(), held: firsts.to_vec() }
        } else {
            let passing = Vec::from_iter(staying.set_indices_u32());
            Pairs { held: passing.iter().map(|row| firsts[*row as usize]).collect(), passing }
        };
        self.account(&given, firsts.len() - given.held.len());
        given
    }

    /// The rows that the join gives for these matches.
    fn settle(&self, batch: &RecordBatch, Matches { rows, pairs, mut refusals }: Matches) -> Result<Pairs> {
        let Setup { join, run, .. } = &*self.setup;
        let failed: Vec<usize> = refusals.iter().map(|refusal| refusal.row).collect();
        let (mut given, mut dropped) = (Pairs::default(), 0);
        let mut next = 0;
        for row in rows.filter(|row| failed.binary_search(row).is_err()) {
            let count = pairs.passing[next..].iter().take_while(|passing| **passing as usize == row).count();
            let partners = &pairs.held[next..next + count];
            next += count;
            match (&join.partners, partners) {
                (_, []) if join.outer[0] => given.push(row as u32, NONE),
                (_, []) | (Partners::None, _) => dropped += 1,
                (Partners::AtMostOne(input), [_, _, ..]) => refusals.push(several_partners(row, input)),
                (Partners::First, [first, ..]) => given.push(row as u32, *first),
                _ => partners.iter().for_each(|partner| given.push(row as u32, *partner)),
            }
        }
        self.account(&given, dropped);
        run.refuse_values(join.step, batch, refusals)?;
        Ok(given)
    }

    fn account(&self, given: &Pairs, dropped: usize) {
        let Setup { join, run, holds_left, .. } = &*self.setup;
        if !self.paired.is_empty() {
            let unmarked = given.held.iter().filter_map(|row| self.paired.get(*row as usize));
            unmarked.filter(|flag| !flag.load(Ordering::Relaxed)).for_each(|flag| flag.store(true, Ordering::Relaxed));
        }
        // The rows that count as filtered are those of the step's own input.
        run.tally(join.step).filtered.add(if *holds_left { 0 } else { dropped });
    }

    /// For the lane that ends last, the held rows without a partner, if they stay.
    fn leftovers(self: Arc<Self>) -> impl Iterator<Item = Result<RecordBatch>> {
        let mut unpaired: Vec<u32> = Vec::new();
        if self.lanes_at_work.fetch_sub(1, Ordering::AcqRel) == 1 {
            unpaired
                .extend((0..).zip(&self.paired).filter(|(_, flag)| !flag.load(Ordering::Relaxed)).map(|(row, _)| row));
        }
        if !self.setup.join.outer[1] {
            self.setup.run.tally(self.setup.join.step).filtered.add(std::mem::take(&mut unpaired).len());
        }
        let nothing = RecordBatch::new_empty(self.setup.passing.clone());
        (0..unpaired.len()).step_by(BATCH_ROWS).map(move |start| {
            let held = unpaired[start..unpaired.len().min(start + BATCH_ROWS)].to_vec();
            let pairs = Pairs { passing: vec![NONE; held.len()], held };
            Ok(Turn::last().mark(self.setup.layout.gather(&nothing, &self.held.rows, &pairs)?))
        })
    }
}

pub fn several_partners(row: usize, input: &str) -> Refusal {
    let reason = format!("it matches more than one row of `{input}`; narrow the condition, or deduplicate `{input}`");
    Refusal { row, column: None, value: None, reason, place: None }
}
