//! Tells a service the conditions of `abap` steps. They also stay in the scan, since a service may ignore them.

use thalweg_connectors::datastore::extraction::{Form, Selection, Term, Unable};
use thalweg_dsl::Type;

use super::term::Terms;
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
    let terms = terms_of(scan);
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
        let terms = terms_of(self);
        let parts = self.conditions().flat_map(|condition| condition.conjuncts());
        let conditions: Vec<Term> = parts.filter_map(|part| terms.condition(&part).ok()).collect();
        Self { source: self.source.thinned(&conditions).unwrap_or_else(|| self.source.clone()), ..self.clone() }
    }
}

fn terms_of(scan: &Scan) -> Terms {
    let column = |(position, slot): (usize, &Slot)| (slot.clone(), Term::column(0, position, slot.ty()));
    Terms(scan.slots.iter().enumerate().map(column).collect())
}
