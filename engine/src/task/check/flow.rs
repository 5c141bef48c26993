//! Checks a flow as a step. What only the earlier steps can bring about is left to the flow's own run.

use std::sync::Arc;

use thalweg_dsl::task::Call;
use thalweg_dsl::{Code, Column, Diagnostic, Severity};

use super::Checker;
use super::script::words;
use crate::assemble::compile;
use crate::compile::{Compiler, Learned, Purpose, deferred};
use crate::flow::{Made, MadePlace};
use crate::task::scope::Scope;
use crate::{Error, Flow, Options};

/// The mistakes that may go away when a source has other types than were foreseen.
const OF_TYPES: [Code; 7] = [
    Code::TypeMismatch,
    Code::NeedsCast,
    Code::BadArgument,
    Code::BadValue,
    Code::BadTarget,
    Code::AlwaysFails,
    Code::NotInSource,
];

impl Checker<'_> {
    pub(super) fn flow(&mut self, call: &Call, scope: &Scope) {
        let read = self.library.flow(&self.task.project, call);
        let Some((mut flow, options)) = self.report(read.and_then(|flow| scope.call(&flow, call, self.options))) else {
            return;
        };
        self.variables
            .extend(flow.syntax.iter().flat_map(|syntax| &syntax.variables).map(|(name, _)| name.value.clone()));
        flow.caller.iter_mut().for_each(|caller| caller.made = self.made.clone());
        let columns = match compile(&flow, &options, &Learned::default(), Purpose::Check) {
            Ok(compiled) => {
                self.places.iter_mut().for_each(|places| places.extend(crate::assemble::handed::places(&compiled)));
                self.diagnostics
                    .extend(compiled.warnings.into_iter().filter(|warning| warning.code != Code::CheckedLater));
                Some(compiled.load.rows.slots().map(|slot| Column::new(slot.name(), slot.ty().clone())).collect())
            }
            Err(Error::Mistakes(found)) => {
                let is_guessed = found.iter().any(|diagnostic| diagnostic.code == Code::CheckedLater);
                let is_sure = |found: &Diagnostic| {
                    !is_guessed || !OF_TYPES.contains(&found.code) || flow.diagnostics.contains(found)
                };
                let found: Vec<_> = found.into_iter().filter(is_sure).map(|found| self.unless_early(found)).collect();
                let is_sound = found.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
                self.diagnostics.extend(found.into_iter().filter(|found| is_sound || found.code != Code::CheckedLater));
                None
            }
            // A database that cannot be reached now may yet be made, or its failure be caught.
            Err(failure)
                if !failure.is_mistake() && (self.will_run || !self.made.is_empty() || !self.created.is_empty()) =>
            {
                self.diagnostics.push(Diagnostic { message: failure.to_string(), ..deferred(&call.file.span) });
                None
            }
            Err(failure) => {
                self.failure.get_or_insert(failure);
                None
            }
        };
        self.places.take_if(|_| columns.is_none());
        let place = target_of(&flow, &options);
        match &mut self.calls {
            Some(calls) if calls.iter().all(|(known, _)| known.file != flow.file) => calls.push((flow, options)),
            _ => drop(flow),
        }
        Arc::make_mut(&mut self.made).extend(place.map(|place| Made { place, columns }));
    }

    /// The mistake, or a warning if an earlier step will have mended it.
    fn unless_early(&self, found: Diagnostic) -> Diagnostic {
        let is_made = |word: String| {
            self.created.contains(&word)
                || self.made.iter().any(|made| matches!(&made.place, MadePlace::Table { object, .. } if words(object).last() == Some(word.clone())))
        };
        match found.code {
            Code::NoValue => deferred(&found.span),
            Code::UnknownObject if words(found.span.text()).any(is_made) => deferred(&found.span),
            _ => found,
        }
    }
}

fn target_of(flow: &Flow, options: &Options) -> Option<MadePlace> {
    let syntax = flow.syntax.as_ref()?;
    let target = syntax.target.as_ref()?;
    if let Some((datastore, object)) = target.datastore.as_ref().zip(target.object.as_ref()) {
        return target
            .create
            .then(|| MadePlace::Table { datastore: datastore.value.clone(), object: object.value.clone() });
    }
    let learned = Learned::default();
    let mut compiler = Compiler::new(flow, options, &learned, Purpose::Check);
    compiler.declare(&syntax.variables);
    compiler.location(target.file.as_ref()?).ok()?.as_deref().map(MadePlace::file)
}
