//! Other settings for the same datastores, such as those of production.

use super::{Datastore, Datastores, TYPE};
use crate::read::{JsonSchema, Read, Reader, json_schema, mapping, read_entries};
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Name, same_name};

mapping! {
    /// Settings that `--configuration NAME` puts in place of the usual ones.
    #[derive(Debug, Clone)]
    pub struct Configuration {
        /// For datastores of this file, the keys that differ. With another `type`, all keys.
        overrides: Overrides => named("datastores"),
    }
}

impl Configuration {
    /// The datastores that it changes, each with all of its settings.
    pub fn datastores(&self) -> &Datastores {
        &self.overrides.0
    }
}

#[derive(Debug, Clone)]
struct Overrides(Datastores);

impl Read for Overrides {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let each =
            |name: &Name, changes: &Node, reader: &mut Reader| Some((name.clone(), changed(name, changes, reader)));
        read_entries(node, reader, each).map(|entries| Self(Datastores(entries)))
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "object", "additionalProperties": {"type": "object"}})
    }

    fn absent() -> Option<Self> {
        Some(Self(Datastores::default()))
    }
}

fn changed(name: &Name, changes: &Node, reader: &mut Reader) -> Option<Datastore> {
    let Some((_, usual)) = reader.datastores.iter().find(|(known, _)| same_name(known, name)).cloned() else {
        let error = Diagnostic::error(
            Code::UnknownDatastore,
            &name.span,
            format!("this file has no datastore `{}`", name.value),
        );
        let error = error.suggest(name, reader.datastores.iter().map(|(known, _)| known.as_str()));
        return reader.refuse(error);
    };
    let given = reader.mapping(changes, "the keys that differ, such as `{path: live.db}`")?;
    let same_type = changes.get(TYPE).is_none() || same_name(changes.spot(TYPE).text(), usual.spot(TYPE).text());
    let kept = usual.entries().iter().filter(|(key, _)| same_type && changes.get(key).is_none());
    let content = Content::Mapping(given.iter().chain(kept).cloned().collect());
    Datastore::read(&Node { span: changes.span.clone(), content }, reader)
}
