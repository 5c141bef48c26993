//! Compiles a whole flow, and says whether it can run.

use std::sync::Arc;

use thalweg_connectors::datastore::Object;
use thalweg_dsl::{Code, Diagnostic, Severity, Text, same_name};

use super::{Assembled, Surroundings};
use crate::bind::with_deep_stack;
use crate::changes::Replication;
use crate::compile::{Compiler, Known, Learned, Opened, Purpose};
use crate::datastore::Catalog;
use crate::plan::Relation;
use crate::run::{RejectSettings, StepInfo};
use crate::steps::target::Loading;
use crate::{Flow, Options, Result};

pub struct Compiled {
    pub steps: Vec<StepInfo>,
    pub sources: Vec<Opened>,
    pub load: Loading,
    /// For a source with `changes`. The load's rows are still those of a full load.
    pub replication: Option<Arc<Replication>>,
    pub rejects: Option<RejectSettings>,
    pub warnings: Vec<Diagnostic>,
    /// Objects that were used for the first time, which a run saves.
    pub imports: Vec<(Catalog, Object)>,
    /// Their values as text.
    pub variables: Vec<(String, Option<String>)>,
    pub surroundings: Surroundings,
    known: Vec<Known>,
}

impl Compiled {
    pub fn rows_of(&self, name: &str) -> Result<&Relation> {
        let found = self.known.iter().find(|known| same_name(&known.name, name));
        found.and_then(|known| known.rows.as_ref()).ok_or_else(|| {
            let span = Text::detached("--step", name).span;
            let unknown = Diagnostic::error(Code::UnknownInput, &span, format!("the flow has no step `{name}`"));
            unknown.suggest(name, self.known.iter().map(|known| known.name.as_str())).into()
        })
    }
}

impl Flow {
    /// Finds every mistake that the local files can reveal, and gives the warnings if there is none.
    pub fn check(&self, options: &Options) -> Result<Vec<Diagnostic>> {
        let compiled = compile(self, options, &Learned::default(), Purpose::Check);
        let mut warnings = compiled.map_err(|error| options.mask.error(error))?.warnings;
        options.mask.diagnostics(&mut warnings);
        Ok(warnings)
    }
}

pub fn compile(flow: &Flow, options: &Options, learned: &Learned, purpose: Purpose) -> Result<Compiled> {
    let mut compiler = Compiler::new(flow, options, learned, purpose);
    let parts = flow.syntax.as_ref().and_then(|syntax| with_deep_stack(|| compiler.assemble(syntax)));
    let variables = compiler.variables_as_text();
    let surroundings = compiler.surroundings();
    let Compiler { steps, sources, failure, known, imports, mut diagnostics, .. } = compiler;
    let source_names = || steps.iter().filter(|step| step.is_source()).map(|step| step.name.as_str());
    for name in flow.fixtures.iter().map(|fixture| &fixture.source) {
        if !source_names().any(|source| same_name(source, name)) {
            let unknown =
                Diagnostic::error(Code::UnknownInput, &name.span, format!("the flow has no source `{}`", name.value));
            diagnostics.push(unknown.suggest(name, source_names()));
        }
    }
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span.document.name.clone(), diagnostic.span.range.start));
    diagnostics.dedup();
    let sound = diagnostics.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
    match (parts, failure) {
        (_, Some(failure)) if sound => Err(failure),
        (Some(Assembled { load, replication, rejects }), _) if sound => {
            let compiled = Compiled {
                steps,
                sources,
                load,
                replication,
                rejects,
                warnings: diagnostics,
                imports,
                variables,
                surroundings,
                known,
            };
            super::handed::settle(flow, &compiled, options, learned).map(|()| compiled)
        }
        _ => Err(learned.blame(diagnostics)),
    }
}
