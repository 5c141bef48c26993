//! Compiles some of a flow's steps again, as another machine has compiled them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_dsl::Text;

use crate::bind::with_deep_stack;
use crate::compile::{Compiler, Learned, Purpose};
use crate::expression::Expression;
use crate::plan::Plan;
use crate::run::StepInfo;
use crate::steps::target::Loading;
use crate::typing::{Value, typed_constant};
use crate::{Error, Flow, Options, Result};

/// What bears on a plan, besides the flow's text and its sources.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    now: DateTime<Utc>,
    pub variables: Vec<Spelled>,
    pub outputs: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spelled {
    pub name: String,
    pub ty: String,
    pub value: Option<String>,
}

pub struct Part {
    pub steps: Vec<StepInfo>,
    /// Of the last step.
    pub plan: Plan,
    pub load: Option<Loading>,
}

impl Compiler<'_> {
    pub(super) fn surroundings(&self) -> Surroundings {
        let variables = self.variables.iter().filter_map(|(name, value)| {
            let Value::Set(value) = value else { return None };
            Some(Spelled { name: name.clone(), ty: value.ty.to_string(), value: value.spelling() })
        });
        Surroundings { now: self.now, variables: variables.collect(), outputs: self.outputs.clone() }
    }
}

impl Spelled {
    fn value(&self) -> Option<Expression> {
        let (ty, span) = (self.ty.parse().ok()?, Text::detached("", "").span);
        self.value.as_ref().map_or(Some(Expression::null(&ty)), |text| typed_constant(text, &ty, &span).ok())
    }
}

/// The flow need have no target.
pub fn compile_part(flow: &Flow, surroundings: &Surroundings, learned: &Learned) -> Result<Part> {
    let options = Options::default();
    let variable = |variable: &Spelled| (variable.name.clone(), variable.value().map_or(Value::Broken, Value::Set));
    let mut compiler = Compiler {
        now: surroundings.now,
        variables: surroundings.variables.iter().map(variable).collect(),
        outputs: surroundings.outputs.clone(),
        ..Compiler::new(flow, &options, learned, Purpose::Run)
    };
    let load = flow.syntax.as_ref().and_then(|syntax| with_deep_stack(|| compiler.assemble(syntax)));
    let Compiler { steps, known, failure, diagnostics, .. } = compiler;
    // A source that could not be opened may have left its columns in its place.
    let is_sound = diagnostics.iter().all(|diagnostic| diagnostic.severity == thalweg_dsl::Severity::Warning);
    match (failure, known.into_iter().nth(steps.len().saturating_sub(1)).and_then(|last| last.rows)) {
        (Some(failure), _) => Err(failure),
        (None, Some(rows)) if is_sound => {
            Ok(Part { steps, plan: rows.plan, load: load.map(|assembled| assembled.load) })
        }
        _ => Err(Error::Mistakes(diagnostics)),
    }
}
