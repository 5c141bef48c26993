//! The renames that a flow's subscriptions must follow.

use super::renames::Subject;
use crate::Flow;
use crate::subscriptions::Renamed;
use crate::sync::outline::Outline;

/// `None` if it has no subscription, or nothing was renamed.
pub fn of(outline: &Outline, subjects: &[Subject]) -> Option<(Flow, Vec<Renamed>)> {
    outline.sources().find(|(_, source)| source.changes().is_some())?;
    let own = subjects.iter().filter(|it| it.catalog.is_some() || outline.places().any(|place| *place == it.place));
    let renames = own.flat_map(|subject| {
        let columns = subject.columns.iter().map(|(old, new)| (Some(old.clone()), new));
        columns.chain(subject.is_renamed().then_some((None, &subject.live.name))).map(|(column, new)| Renamed {
            datastore: subject.catalog.as_ref().map(|_| subject.group.clone()),
            object: subject.before.name.clone(),
            column,
            new: new.clone(),
        })
    });
    Some((outline.flow.clone(), renames.collect::<Vec<_>>())).filter(|(_, renames)| !renames.is_empty())
}
