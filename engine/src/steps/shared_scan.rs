//! One scan for a source that several steps read, although each `abap` step was planned with a scan of its own.
//!
//! Their conditions become ordinary filters after it. A bad value is still refused only if a reader needs it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use thalweg_connectors::{Block, Hint, Refusal, Request, Size, Source, Unit, Units};
use thalweg_dsl::Column;
use thalweg_dsl::flow::JoinKind;

use crate::compile::Opened;
use crate::expression::logic::holds;
use crate::expression::{Evaluator, Expression, floats};
use crate::operators::count::Count;
use crate::operators::join::Join;
use crate::operators::scan::{Extraction, Scan, hints};
use crate::plan::{self, Node, Plan, Slot, Slots, lanes};
use crate::run::StepId;

/// The same rows, from a plan that scans each source once. A datastore is still asked by each step for its own rows.
pub fn share_scans(rows: &Plan, wanted: Slots, sources: &mut [Opened]) -> Plan {
    let demands = rows.demands(wanted);
    let mut scans: BTreeMap<usize, Vec<(&Scan, Slots)>> = BTreeMap::new();
    let mut counted = Vec::new();
    for (plan, demand) in &demands {
        if let Some(scan) = plan.operator::<Scan>() {
            scans.entry(scan.step.0).or_default().push((scan, plan.operator.reads(&demand.slots)));
        } else if let Some(Count::Leaving(step)) = plan.operator::<Count>() {
            counted.push(*step);
        }
    }
    let mut shared = BTreeMap::new();
    for opened in sources.iter_mut().filter(|opened| opened.table.is_none()) {
        if let Some(one) = scans.get(&opened.step.0).filter(|scans| scans.len() > 1).and_then(|scans| one_scan(scans)) {
            opened.is_shared = true;
            shared.insert(opened.step.0, one);
        }
    }
    let mut branches = Branches { counted, taken: Vec::new(), leaving: HashMap::new() };
    let mut swapped: HashMap<*const Node, Plan> = HashMap::new();
    for (plan, _) in &demands {
        let now = |input: &Plan| swapped.get(&input.address()).unwrap_or(input).clone();
        let inputs: Vec<Plan> = plan.inputs.iter().map(now).collect();
        if let Some((scan, one)) = plan.operator::<Scan>().and_then(|scan| Some((scan, shared.get(&scan.step.0)?))) {
            swapped.insert(plan.address(), branches.follow(one, scan, inputs));
        } else if plan.inputs.iter().any(|input| swapped.contains_key(&input.address())) {
            swapped.insert(plan.address(), plan.rebuilt(plan.operator.clone(), inputs));
        }
    }
    swapped.remove(&rows.address()).unwrap_or_else(|| rows.clone())
}

/// Gives the columns of all these scans. Each comes with those that it reads.
fn one_scan(scans: &[(&Scan, Slots)]) -> Option<Plan> {
    // A step with `client` may have added that column for itself.
    let (widest, _) = scans.iter().max_by_key(|(scan, _)| scan.slots.len())?;
    let added = scans.iter().flat_map(|(scan, _)| &scan.slots).filter(|slot| !widest.slots.contains(slot));
    let alias = |slot: &Slot| {
        Some((slot.clone(), Expression::column(widest.slots.iter().find(|own| own.name() == slot.name())?)))
    };
    let aliases: Vec<(Slot, Expression)> = added.map(alias).collect::<Option<_>>()?;
    let reader = |(scan, reads): &(&Scan, Slots)| {
        let steady = scan.conditions().filter(|condition| !condition.is_volatile());
        Reader {
            reads: reads.iter().flat_map(|slot| Expression::column(slot).substitute(&aliases).slots()).collect(),
            conditions: steady
                .flat_map(Expression::conjuncts)
                .map(|part| part.substitute(&aliases).or_null())
                .collect(),
        }
    };
    let (step, slots) = (widest.step, widest.slots.clone());
    let readers: Arc<[Reader]> = scans.iter().map(reader).collect();
    let of_any = |slot| Expression::any(&Vec::from_iter(readers.iter().map(|reader| reader.condition_on(slot))));
    let hints = slots.iter().filter_map(|slot| hints::of(&of_any(slot), &slots)).collect();
    let source = Arc::new(Shared { source: widest.source.clone(), slots: slots.clone(), readers, hints });
    Some(Scan { step, source, slots, extractions: Vec::new() }.plan().compute(step, aliases))
}

/// The operators after the shared scans. An `abap` step that several others read gets them once.
struct Branches {
    /// The steps whose rows the plan counts already as they leave.
    counted: Vec<StepId>,
    /// Each with its input, and what it takes from that.
    taken: Vec<(*const Node, Extraction, Plan)>,
    leaving: HashMap<*const Node, Plan>,
}

impl Branches {
    /// The rows that `scan` would give. `entries` are its inputs.
    fn follow(&mut self, shared: &Plan, scan: &Scan, entries: Vec<Plan>) -> Plan {
        let (mut plan, mut step, mut entries) = (shared.clone(), scan.step, entries.into_iter());
        for extraction in &scan.extractions {
            if !self.counted.contains(&step) {
                plan = self.leaving.entry(plan.address()).or_insert_with(|| plan.count(Count::Leaving(step))).clone();
            }
            plan = self.take(&plan, extraction, extraction.entries.as_ref().and_then(|_| entries.next()));
            step = extraction.step;
        }
        only(&plan, step, &scan.slots)
    }

    fn take(&mut self, input: &Plan, extraction: &Extraction, entries: Option<Plan>) -> Plan {
        let step = extraction.step;
        let held = |own: &Extraction| own.entries.as_ref().map(|(rows, _)| rows.address());
        let is_same = |own: &Extraction| {
            own.step == step && own.conditions == extraction.conditions && held(own) == held(extraction)
        };
        if let Some((.., plan)) = self.taken.iter().find(|(from, own, _)| *from == input.address() && is_same(own)) {
            return plan.clone();
        }
        let entering = input.count(Count::Entering(step));
        let mut plan = extraction.conditions.iter().fold(entering, |plan, condition| plan.filter(step, condition));
        if let Some((entries, (_, pairing))) = entries.zip(extraction.entries.as_ref()) {
            let join = Join { pairing: pairing.clone(), ..Join::new(step, JoinKind::Semi) };
            // A later step with the same entries must not take this one's partners for its own.
            plan = only(&join.of(&plan, &entries, &Expression::boolean(true)), step, &input.slots);
        }
        self.taken.push((input.address(), extraction.clone(), plan.clone()));
        plan
    }
}

fn only<'a>(plan: &Plan, step: StepId, slots: impl IntoIterator<Item = &'a Slot>) -> Plan {
    plan.project(step, slots.into_iter().map(|slot| (slot.clone(), Expression::column(slot))).collect())
}

/// Passes a bad value on as NULL where each reader drops its row or does without its column.
#[derive(Debug)]
struct Shared {
    source: Arc<dyn Source>,
    slots: Vec<Slot>,
    readers: Arc<[Reader]>,
    /// What holds for every row that any of them wants.
    hints: Vec<Hint>,
}

#[derive(Debug)]
struct Reader {
    reads: Slots,
    conditions: Vec<Expression>,
}

impl Reader {
    fn condition_on(&self, slot: &Slot) -> Expression {
        let own = self.conditions.iter().filter(|condition| condition.slots().iter().eq([slot]));
        Expression::all(&Vec::from_iter(own.cloned()))
    }
}

impl Source for Shared {
    fn columns(&self) -> &[Column] {
        self.source.columns()
    }

    fn size(&self) -> Size {
        self.source.size()
    }

    fn read(&self, request: &Request) -> thalweg_connectors::Result<Units> {
        let slots: Arc<[Slot]> = request.columns.iter().map(|column| self.slots[*column].clone()).collect();
        let readers = self.readers.clone();
        let excusing = move |blocks: Unit| {
            let (slots, readers) = (slots.clone(), readers.clone());
            Box::new(blocks.map(move |block| block.map(|block| excused(block, &slots, &readers)))) as Unit
        };
        let request = Request { hints: [&request.hints[..], &self.hints].concat(), columns: request.columns.clone() };
        Ok(Box::new(self.source.read(&request)?.map(move |unit| unit.map(&excusing))))
    }
}

/// `slots` are the block's columns.
fn excused(block: Block, slots: &[Slot], readers: &[Reader]) -> Block {
    if block.refused.is_empty() {
        return block;
    }
    let (schema, columns) = (plan::schema(slots), block.batch.columns().iter().cloned().map(floats::plain_nans));
    let Ok(batch) = lanes::batch(&schema, columns.collect(), block.batch.num_rows()) else { return block };
    let verdict = |condition: &Expression| {
        let passes = Evaluator::new([condition], &schema).ok()?.attempt(&batch).ok()?;
        Some((condition.slots(), holds(&passes[0])))
    };
    let verdicts: Vec<Vec<_>> =
        readers.iter().map(|reader| reader.conditions.iter().filter_map(verdict).collect()).collect();
    let is_needed = |of_row: &&[Refusal]| {
        let spoils = |read: &Slots| of_row.iter().any(|bad| bad.column.is_none_or(|at| read.contains(&slots[at])));
        readers.iter().zip(&verdicts).any(|(reader, verdicts)| {
            spoils(&reader.reads) && verdicts.iter().all(|(read, passes)| spoils(read) || passes.value(of_row[0].row))
        })
    };
    let refused = block.refused.chunk_by(|a, b| a.row == b.row).filter(is_needed).flatten().cloned().collect();
    Block { refused, ..block }
}
