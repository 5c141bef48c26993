//! Where each source and step would run, for `explain`.

use super::cut;
use super::portable::Portable;
use crate::assemble::Compiled;
use crate::operators::count::Count;
use crate::operators::join::Sided;
use crate::operators::scan::Scan;
use crate::plan::Spread;
use crate::run::StepId;
use crate::{Flow, Options, Placement, RunsOn};

pub fn placements(flow: &Flow, compiled: &Compiled, options: &Options) -> Vec<Placement> {
    let portable = Portable::find(flow, compiled, options);
    let mut places = vec![(RunsOn::Client, None); compiled.steps.len()];
    for cut in cut::find(compiled, &portable) {
        if !matches!(cut.plan.operator::<Count>(), Some(Count::Entering(_))) || cut.step == compiled.load.step {
            let detail = cut.second_phase.is_some().then_some("the client combines the results of the shares");
            let is_first = places[cut.step.0].0 == RunsOn::Client;
            places[cut.step.0] = (RunsOn::Both, detail.or(places[cut.step.0].1.filter(|_| !is_first)));
        }
        if cut.plan.address() == compiled.load.rows.plan.address() && cut.second_phase.is_none() {
            let detail = if cut.packs { "the client joins the encoded parts" } else { "the client encodes the rows" };
            places[cut.step.0].1 = Some(detail);
        }
        for node in cut.plan.nodes() {
            let mut done = |step: StepId| places[step.0] = (RunsOn::Executors, None);
            if let Some(Count::Leaving(step)) = node.operator::<Count>() {
                done(*step);
            }
            if let Some(scan) = node.operator::<Scan>() {
                done(scan.step);
                scan.extractions.iter().rev().skip(1).for_each(|extraction| done(extraction.step));
            }
        }
    }
    let nodes = compiled.load.rows.plan.nodes();
    let placed = compiled.steps.iter().enumerate().map(|(at, step)| {
        let (runs_on, detail) = places[at];
        let late_input = || {
            let input = step.inputs.iter().find(|input| places[input.0].0 != RunsOn::Executors)?;
            Some(format!("it reads `{}`", compiled.steps[input.0].name))
        };
        let tracks_held_rows = nodes.iter().any(|node| {
            let is_own = node.operator::<Sided>().is_some_and(|sided| sided.join.step == StepId(at));
            is_own && matches!(node.operator.spread(), Spread::Whole)
        });
        let own = match tracks_held_rows {
            true => "its join keeps or counts the held rows that no share matches",
            false => "it needs all rows in one place, or an input that cannot be read again for each share",
        };
        let detail = detail.or(portable.why_not(StepId(at))).map(str::to_owned).or_else(late_input);
        let detail = detail.or_else(|| (runs_on != RunsOn::Executors).then(|| own.to_owned()));
        Placement { name: step.name.clone(), runs_on, detail }
    });
    placed.collect()
}
