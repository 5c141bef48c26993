//! What is noted of one step.

use serde::{Deserialize, Serialize};
use thalweg_dsl::Text;
use thalweg_dsl::task::script::Statement;
use thalweg_dsl::task::{Items, Step, StepKind};

use crate::expression::Expression;
use crate::task::scope::{Caught, Scope};
use crate::typing::{Value, typed_constant};
use crate::{Options, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Done,
    /// Whether the condition of an `if` held.
    Chose(bool),
    /// The turn that a loop is in, from 0.
    Turn(usize),
    /// What `for_each` goes through, and its type.
    Items(Vec<Option<String>>, String),
    /// In place of items that hold a secret: a short digest, which tells whether they come out the same again.
    SecretItems(String),
    Caught(Caught),
    /// Where a script goes on.
    Script(Spot),
    /// The last of the calls that a script had sent by there may or may not have taken effect.
    Sending(Spot),
    /// A flow's commit has begun, and carries this number under this name. Without one, the number is the target's own.
    Committing {
        name: Option<String>,
        number: u64,
    },
}

/// A place in a script.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spot {
    /// Counting all statements, each before those within it.
    pub statement: usize,
    /// How many calls of `sql` that must not be repeated it has made.
    pub sent: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    pub stage: Stage,
    /// Tells whether the step at this path is still the same.
    pub(super) shape: String,
    /// The variables that were assigned by then.
    values: Vec<(String, Option<String>)>,
    /// Those of them that held a secret.
    withheld: Vec<String>,
}

impl Note {
    pub(super) fn new(step: &Step, stage: Stage, scope: Option<&Scope>) -> Self {
        let (mut values, mut withheld) = (Vec::new(), Vec::new());
        let is_secret = |name: &str, text: &str| scope.is_some_and(|scope| scope.mask.is_secret(name, text));
        for (name, value) in scope.into_iter().flat_map(Scope::assigned) {
            match value {
                Value::Set(value)
                    if !value.ty.is_text() || !value.spelling().is_some_and(|text| is_secret(name, &text)) =>
                {
                    values.push((name.clone(), value.spelling()));
                }
                _ => withheld.push(name.clone()),
            }
        }
        Self { shape: shape(step, &stage), stage, values, withheld }
    }

    /// Gives the variables the values that they had. One that held a secret has only what the call gives it anew.
    pub fn restore(&self, scope: &mut Scope, options: &Options) -> Result<()> {
        let given = |name: &str| options.variables.iter().rfind(|(given, _)| thalweg_dsl::same_name(given, name));
        let kept = self.values.iter().map(|(name, value)| (name, Some(value.as_ref())));
        let withheld = self.withheld.iter().map(|name| (name, given(name).map(|(_, value)| Some(value))));
        for (name, value) in kept.chain(withheld) {
            let Some(ty) = scope.get(name).and_then(Value::ty) else { continue };
            let value = match value {
                Some(Some(text)) => Value::Set(typed_constant(text, ty, &Text::detached(name, text).span)?),
                Some(None) => Value::Set(Expression::null(ty)),
                // It had a value, so it must neither pass for NULL nor give way to a flow's default.
                None => Value::Unknown(ty.clone()),
            };
            scope.assign(name, value);
        }
        Ok(())
    }
}

/// Too short to tell the items by.
pub fn digest(items: &[Option<String>]) -> String {
    blake3::hash(serde_json::json!(items).to_string().as_bytes()).to_hex()[..6].to_owned()
}

pub fn statements_of(step: &Step) -> &[Statement] {
    if let StepKind::Script(script) = &step.kind { &script.statements } else { &[] }
}

/// A step that is done must be the same throughout, or have the same name. An open one may have changed within.
pub(super) fn shape(step: &Step, stage: &Stage) -> String {
    if let Stage::Script(spot) | Stage::Sending(spot) = stage {
        // What lies before the spot, and the size of each block that begins there.
        let part = |statement: &Statement| match statement {
            Statement::Assign { variable, value } => format!("{}={}", variable.value, value.value),
            Statement::Call(call) => call.value.clone(),
            Statement::If { branches, otherwise } => {
                let parts = branches.iter().map(|(condition, body)| format!("{}:{}", condition.value, body.len()));
                parts.chain([otherwise.len().to_string()]).collect()
            }
            Statement::While { condition, body } => format!("{}*{}", condition.value, body.len()),
        };
        let before = statements_of(step).iter().flat_map(Statement::walk).take(spot.statement);
        let words = before.map(|statement| String::from_iter(part(statement).split_whitespace()));
        return blake3::hash(words.collect::<Vec<_>>().join(";").as_bytes()).to_hex()[..16].to_owned();
    }
    if !matches!(stage, Stage::Done | Stage::Committing { .. }) {
        return step.kind.keyword().to_owned();
    }
    let mut hash = blake3::Hasher::new();
    for step in step.walk().take(if step.name.is_some() { 1 } else { usize::MAX }) {
        let text: String = match (&step.name, &step.kind) {
            (Some(name), _) | (_, StepKind::Sync(name)) => name.value.clone(),
            (_, StepKind::Flow(call) | StepKind::Workflow(call)) => {
                let set: String =
                    call.set.iter().map(|(name, text)| format!(";{}={}", name.value, text.value)).collect();
                format!("{}{set}", call.file.value)
            }
            (_, StepKind::Script(script)) => script.text.value.clone(),
            (_, StepKind::If { condition, .. } | StepKind::While { condition, .. }) => condition.value.clone(),
            (_, StepKind::ForEach { items: Items::Expression(list), .. }) => list.value.clone(),
            (_, StepKind::ForEach { items: Items::Values(values), .. }) => {
                values.iter().map(|text| format!("{};", text.value)).collect()
            }
            _ => String::new(),
        };
        hash.update(step.kind.keyword().as_bytes()).update(String::from_iter(text.split_whitespace()).as_bytes());
    }
    hash.finalize().to_hex()[..16].to_owned()
}
