//! Tells what a flow will do, from its plan.

use crate::assemble::{Compiled, compile};
use crate::cluster::placements;
use crate::compile::{Learned, Purpose};
use crate::operators::scan::Scan;
use crate::run::StepId;
use crate::{Explanation, Flow, Options, Result, SourceExplanation, StepExplanation};

impl Flow {
    /// Checks the flow, and tells what it would do.
    pub fn explain(&self, options: &Options) -> Result<Explanation> {
        let compiled = compile(self, options, &Learned::default(), Purpose::Check);
        let compiled = compiled.map_err(|error| options.mask.error(error))?;
        let cluster = options.cluster.is_some().then(|| placements(self, &compiled, options));
        Ok(options.mask.explanation(Explanation { cluster, ..self.explanation(&compiled) }))
    }

    pub(crate) fn explanation(&self, compiled: &Compiled) -> Explanation {
        let name = |step: &StepId| compiled.steps[step.0].name.clone();
        let load = &compiled.load;
        let changes = |step: StepId| {
            let capture = &compiled.replication.as_ref()?.capture;
            (capture.step == step).then(|| capture.settings.by.value.to_string())
        };
        let mut sources = Vec::new();
        for (plan, demand) in load.rows.plan.demands(load.rows.slots().cloned().collect()) {
            let Some(scan) = plan.operator::<Scan>() else { continue };
            let opened = compiled.sources.iter().find(|opened| opened.step == scan.step);
            sources.push(SourceExplanation {
                name: name(&scan.step),
                location: opened.map(|opened| opened.shown.clone()).unwrap_or_default(),
                columns: scan
                    .columns(&demand.slots)
                    .iter()
                    .filter(|column| !scan.slots[**column].is_hidden())
                    .map(|column| scan.slots[*column].name().to_owned())
                    .collect(),
                changes: changes(scan.step),
                conditions: scan.conditions().map(ToString::to_string).collect(),
                statement: scan.thinned().source.statement(&scan.columns(&demand.slots)),
            });
        }
        for opened in compiled.sources.iter().filter(|opened| opened.table.is_some()) {
            let (name, location) = (name(&opened.step), opened.shown.clone());
            if sources.iter().all(|source| source.name != name) {
                sources.push(SourceExplanation {
                    name,
                    location,
                    columns: Vec::new(),
                    conditions: Vec::new(),
                    statement: None,
                    changes: None,
                });
            }
        }
        sources.sort_by_key(|source| compiled.steps.iter().position(|step| step.name == source.name));
        let steps = compiled.steps.iter().filter(|step| !step.is_source() || !step.inputs.is_empty()).map(|step| {
            StepExplanation { name: step.name.clone(), kind: step.kind, inputs: step.inputs.iter().map(name).collect() }
        });
        Explanation {
            flow: self.name().to_owned(),
            sources,
            steps: steps.collect(),
            target: load.place.shown.clone(),
            mode: load.mode.to_string(),
            key: load.merge.iter().flat_map(|merge| &merge.key).map(|at| load.mapping[*at].name.clone()).collect(),
            scope: load.merge.as_ref().and_then(|merge| merge.scope.as_ref()).map(ToString::to_string),
            columns: load.mapping.clone(),
            unused: load.unused.clone(),
            cluster: None,
        }
    }
}
