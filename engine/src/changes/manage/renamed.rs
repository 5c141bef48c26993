//! Lets subscriptions outlast the renames that `sync` follows.

use thalweg_dsl::same_name;

use crate::changes::store::{Endpoint, Folder, Owner};
use crate::{Flow, Options, Project, Result};

/// An object's new name, or that of one of its columns.
#[derive(Debug, Clone)]
pub struct Renamed {
    /// `None` for a file, whose `object` is the name of its source.
    pub datastore: Option<String>,
    pub object: String,
    pub column: Option<String>,
    pub new: String,
}

/// From now on the flow's subscriptions take the new names for the old. Both stay valid, so it does not matter whether
/// the flow is then repaired.
pub fn renamed(project: &Project, before: &Flow, renames: &[Renamed]) -> Result<()> {
    let Some(syntax) = &before.syntax else { return Ok(()) };
    let written = Owner::of(before, syntax, &Options::default()).written;
    let has_changes = |name: &str| {
        syntax
            .sources
            .iter()
            .any(|(own, source)| same_name(own, name) && source.as_ref().is_some_and(|it| it.changes().is_some()))
    };
    for (folder, _) in Folder::all(&project.root, "")?.into_iter().filter(|(_, record)| record.owner.written == written)
    {
        let _turn = folder.take_turn(|| Ok(()))?;
        let Some(mut record) = folder.read()? else { continue };
        for Renamed { datastore, object, column, new } in renames {
            let is = |end: &Endpoint| {
                let is_there = datastore
                    .as_ref()
                    .is_some_and(|name| end.shown.split_once('.').is_some_and(|(own, _)| same_name(own, name)));
                is_there && end.names.contains(object)
            };
            let is_source = is(&record.source) || datastore.is_none() && has_changes(object);
            let sides = [(is_source, &mut record.source.names, &mut record.renames.read)];
            let is_target = is(&record.target);
            for (_, names, columns) in sides
                .into_iter()
                .chain([(is_target, &mut record.target.names, &mut record.renames.written)])
                .filter(|side| side.0)
            {
                match column {
                    Some(old) => columns.push((old.clone(), new.clone())),
                    None => names.push(new.clone()),
                }
            }
        }
        folder.write(&record)?;
    }
    Ok(())
}
