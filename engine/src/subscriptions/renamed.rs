//! Lets subscriptions outlast the renames that `sync` follows.

use std::collections::HashSet;

use thalweg_dsl::{flow as syntax, same_name};

use crate::changes::store::{Folder, Owner, Renames};
use crate::datastore::Endpoint;
use crate::{Flow, Project, Result};

/// An object's new name, or that of one of its columns.
#[derive(Debug, Clone)]
pub struct Renamed {
    /// `None` for a file, whose `object` is the name of its source.
    pub datastore: Option<String>,
    pub object: String,
    pub column: Option<String>,
    pub new: String,
}

/// From now on the subscriptions of these flows, as they were, take the new names for the old. Both stay valid, so it
/// does not matter whether the flows are then repaired.
pub fn renamed(project: &Project, flows: &[(Flow, Vec<Renamed>)]) -> Result<()> {
    let mut done = HashSet::new();
    for (flow, renames) in flows {
        // Two flows may be written alike, and a swap that is noted twice is none.
        if let Some(syntax) = flow.syntax.as_ref().filter(|syntax| done.insert(Owner::written(syntax))) {
            note(project, syntax, renames)?;
        }
    }
    Ok(())
}

fn note(project: &Project, syntax: &syntax::Flow, renames: &[Renamed]) -> Result<()> {
    let written = Owner::written(syntax);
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
        let mut followed = Renames::default();
        for Renamed { datastore, object, column, new } in renames {
            let is = |end: &Endpoint| {
                let is_there = datastore
                    .as_ref()
                    .is_some_and(|name| end.shown.split_once('.').is_some_and(|(own, _)| same_name(own, name)));
                is_there && end.names.contains(object)
            };
            let is_source = is(&record.source) || datastore.is_none() && has_changes(object);
            let sides = [(is_source, &mut record.source.names, &mut followed.read)];
            let is_target = is(&record.target);
            for (_, names, columns) in sides
                .into_iter()
                .chain([(is_target, &mut record.target.names, &mut followed.written)])
                .filter(|side| side.0)
            {
                match column {
                    Some(old) => columns.push((old.clone(), new.clone())),
                    None => names.push(new.clone()),
                }
            }
        }
        record.renames.push(followed);
        folder.write(&record)?;
    }
    Ok(())
}
