//! Tells a service the conditions of `abap` steps. They also stay in the scan, since a service may ignore them.

use std::sync::Arc;

use thalweg_connectors::Source;
use thalweg_connectors::datastore::extraction::{Extraction, Form, Selection, Term, Unable};
use thalweg_dsl::Type;

use super::term::Terms;
use crate::datastore::Found;
use crate::expression::Expression;
use crate::operators::compute::Compute;
use crate::operators::count::Count;
use crate::operators::filter::Filter;
use crate::operators::scan::Scan;
use crate::plan::{Plan, Slot};

/// The same rows from a narrower scan, or `None` if the step adds nothing that the service needs to know.
/// While the conditions are `open`, nothing can be said against them.
pub fn narrowed(plan: &Plan, open: bool) -> Result<Option<Plan>, Unable> {
    if plan.operator::<Compute>().is_some() {
        return Ok(narrowed(&plan.inputs[0], open)?.map(|input| plan.over(input)));
    }
    let Some(scan) = plan.operator::<Scan>() else {
        return match () {
            () if plan.operator::<Count>().is_some() => Ok(None),
            () if plan.operator::<Filter>().is_some() => Err(Unable("filter by a computed column".to_owned())),
            () => Err(Unable("join or group rows".to_owned())),
        };
    };
    let terms = terms_of(&scan.slots);
    let conditions = match open {
        true => vec![Term { ty: Type::Boolean, form: Form::Value(None) }],
        false => scan.conditions().map(|condition| terms.condition(condition)).collect::<Result<_, _>>()?,
    };
    let entries = match scan.entry_keys() {
        Some(keys) if keys.is_empty() => {
            return Err(Unable("find entries by anything but a column's value".to_owned()));
        }
        keys => keys.into_iter().flatten().map(|(position, _)| position).collect(),
    };
    let source = scan.source.narrowed(&Selection { conditions, entries }).transpose()?;
    Ok(source.map(|source| Scan { source, ..scan.clone() }.plan()))
}

impl Scan {
    /// With a source that was told those of its conditions that can be told. They stay here too.
    pub fn thinned(&self) -> Self {
        let terms = terms_of(&self.slots);
        let parts = self.conditions().flat_map(|condition| condition.conjuncts());
        let conditions: Vec<Term> = parts.filter_map(|part| terms.condition(&part).ok()).collect();
        Self { source: self.source.thinned(&conditions).unwrap_or_else(|| self.source.clone()), ..self.clone() }
    }
}

/// A source of the same columns, which was told as many of the conditions as it can test.
pub fn told(
    source: &Arc<dyn Source>,
    table: Option<&Found>,
    slots: &[Slot],
    conditions: &[Expression],
) -> Arc<dyn Source> {
    let (terms, parts) = (terms_of(slots), conditions.iter().flat_map(Expression::conjuncts));
    let all: Vec<Term> = parts.filter_map(|part| terms.condition(&part).ok()).collect();
    let extractor = table.and_then(|table| Some((table.connection.planner.as_ref()?.extractor()?, &table.object)));
    let tell = |conditions: Vec<Term>| match extractor {
        _ if conditions.is_empty() => None,
        Some((extractor, object)) => extractor.extract(&Extraction { conditions, ..Extraction::of(object) }).ok(),
        None => source
            .thinned(&conditions)
            .or_else(|| source.narrowed(&Selection { conditions, entries: Vec::new() })?.ok()),
    };
    let some = || tell(all.iter().filter(|term| tell(vec![(*term).clone()]).is_some()).cloned().collect());
    tell(all.clone()).or_else(some).unwrap_or_else(|| source.clone())
}

fn terms_of(slots: &[Slot]) -> Terms {
    let column = |(position, slot): (usize, &Slot)| (slot.clone(), Term::column(0, position, slot.ty()));
    Terms(slots.iter().enumerate().map(column).collect())
}
