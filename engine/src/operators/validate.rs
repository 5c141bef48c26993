//! Finds every rule that each row breaks.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, StringViewArray};
use arrow::compute::filter_record_batch;
use thalweg_connectors::Refusal;
use thalweg_connectors::value::text_at;

use crate::Result;
use crate::expression::logic::holds;
use crate::expression::{Evaluator, Expression};
use crate::plan::lanes::{self, Exec};
use crate::plan::{self, Demand, Operator, Plan, Slot, Slots, Spread};
use crate::run::{Run, StepId};

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub condition: Expression,
}

#[derive(Debug)]
pub struct Validate {
    step: StepId,
    rules: Vec<Rule>,
    errors: Option<Slot>,
}

impl Plan {
    /// Refuses the rows that break a rule, unless there is a column for their `errors`.
    pub fn validate(&self, step: StepId, rules: Vec<Rule>, errors: Option<Slot>) -> Plan {
        self.then(Validate { step, rules, errors: errors.clone() }, errors)
    }
}

impl Validate {
    fn matters(&self, wanted: &Slots) -> bool {
        self.errors.as_ref().is_none_or(|errors| wanted.contains(errors))
    }
}

impl Operator for Validate {
    fn reads(&self, wanted: &Slots) -> Slots {
        wanted | &Expression::slots_of(self.rules.iter().filter(|_| self.matters(wanted)).map(|rule| &rule.condition))
    }

    fn minds_order(&self, reader_does: bool) -> bool {
        reader_does
    }

    fn spread(&self) -> Spread {
        Spread::Rows
    }

    fn build(&self, inputs: Vec<Exec>, demand: &Demand, run: &Arc<Run>) -> Result<Exec> {
        let (input, step, run) = (inputs[0].clone(), self.step, run.clone());
        if !self.matters(&demand.slots) {
            return Ok(input);
        }
        let check = |rule: &Rule| {
            let read = Slot::positions(&rule.condition.slots(), &input.schema())?;
            let column = if let [only] = read[..] { Some(only) } else { None };
            Ok(Check {
                name: rule.name.clone(),
                column,
                evaluator: Evaluator::new([&rule.condition], &input.schema())?,
            })
        };
        let checks = self.rules.iter().map(check).collect::<Result<Vec<_>>>()?;
        let (schema, refuses) = (plan::extended(&input.schema(), &self.errors), self.errors.is_none());
        Ok(lanes::map("Validate", input, schema.clone(), move |batch| {
            let mut broken = BTreeMap::new();
            checks.iter().try_for_each(|check| check.apply(&batch, &mut broken))?;
            if refuses {
                let refusals = broken.iter().map(|(row, breaches)| refusal(&batch, *row, breaches)).collect();
                return run.refuse_values(step, &batch, refusals);
            }
            let names =
                |breaches: &Vec<Breach>| breaches.iter().map(|(check, _)| &*check.name).collect::<Vec<_>>().join(", ");
            let errors: StringViewArray = (0..batch.num_rows()).map(|row| broken.get(&row).map(names)).collect();
            lanes::batch(&schema, [batch.columns(), &[Arc::new(errors)]].concat(), batch.num_rows())
        }))
    }
}

struct Check {
    name: String,
    /// The column that the rule is about, if it reads just one.
    column: Option<usize>,
    evaluator: Evaluator,
}

/// A broken rule, with the reason if it could not even be computed.
type Breach<'a> = (&'a Check, Option<String>);

impl Check {
    fn apply<'a>(&'a self, batch: &RecordBatch, broken: &mut BTreeMap<usize, Vec<Breach<'a>>>) -> Result<()> {
        let (mut batch, mut rows) = (batch.clone(), Vec::from_iter(0..batch.num_rows()));
        let verdict = loop {
            let mut failures = match self.evaluator.attempt(&batch) {
                Ok(verdict) => break verdict,
                Err(failures) => failures,
            };
            let mut computable = vec![true; rows.len()];
            failures.retain(|failure| std::mem::take(&mut computable[failure.row]));
            for failure in failures {
                broken.entry(rows[failure.row]).or_default().push((self, Some(failure.reason)));
            }
            rows = rows.into_iter().zip(&computable).filter(|(_, kept)| **kept).map(|(row, _)| row).collect();
            batch = filter_record_batch(&batch, &BooleanArray::from(computable))?;
        };
        (!&holds(&verdict[0])).set_indices().for_each(|row| broken.entry(rows[row]).or_default().push((self, None)));
        Ok(())
    }
}

fn refusal(batch: &RecordBatch, row: usize, breaches: &[Breach]) -> Refusal {
    let shown = |(check, failure): &Breach| match failure {
        Some(reason) => format!("`{}` ({reason})", check.name),
        None => format!("`{}`", check.name),
    };
    let names: Vec<String> = breaches.iter().map(shown).collect();
    let reason = format!("it breaks the rule{} {}", if names.len() > 1 { "s" } else { "" }, names.join(", "));
    let column = breaches.iter().map(|(check, _)| check.column).reduce(|a, b| a.filter(|_| a == b)).flatten();
    Refusal { row, column, value: column.and_then(|column| text_at(batch.column(column), row)), reason, place: None }
}
