//! The databases, lakes and services that flows name. Each kind has a file here, and a line in [`KINDS`].

mod configuration;
mod delta;
mod odata;
mod odbc;
mod postgres;
mod rest;
mod sqlite;
mod web;

pub use configuration::Configuration;
pub use delta::Delta;
pub use odata::{Odata, Paging};
pub use odbc::Odbc;
pub use postgres::Postgres;
pub use rest::Rest;
pub use sqlite::Sqlite;
pub use web::{Service, Web};

use crate::name::Entries;
use crate::read::{JsonSchema, Kind, Read, Reader, json_schema, kind, with_first_key};
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Text};

const TYPE: &str = "type";

#[derive(Debug, Clone)]
pub enum Settings {
    Delta(Delta),
    Odata(Box<Service<Odata>>),
    Odbc(Box<Odbc>),
    Postgres(Postgres),
    Rest(Box<Service<Rest>>),
    Sqlite(Sqlite),
}

/// The key of a kind is the word after `type`, which is no field of its mapping. A setting that may hold `${...}` is a
/// [`Text`].
const KINDS: &[Kind<Settings>] = &[
    kind!(["delta"], Delta, Settings::Delta),
    kind!(["odata"], Service<Odata>, |service| Settings::Odata(Box::new(service))),
    kind!(["rest"], Service<Rest>, |service| Settings::Rest(Box::new(service))),
    kind!(["odbc"], Odbc, |odbc| Settings::Odbc(Box::new(odbc))),
    kind!(["postgres"], Postgres, Settings::Postgres),
    kind!(["sqlite"], Sqlite, Settings::Sqlite),
];

#[derive(Debug, Clone)]
pub struct Datastore {
    /// The word after `type`.
    pub kind: &'static str,
    pub settings: Settings,
    /// The settings that hold a `${...}`.
    pub templates: Vec<Text>,
}

/// The datastores of one file. One that is `None` has a mistake that was already reported.
#[derive(Debug, Clone, Default)]
pub struct Datastores(pub Entries<Option<Datastore>>);

impl Read for Datastore {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let entries = reader.mapping(node, "a datastore, such as `{type: sqlite, path: local.db}`")?;
        let words = || KINDS.iter().map(Kind::first_key);
        let Some((_, word)) = node.get(TYPE) else {
            let error = Diagnostic::error(Code::MissingKey, &node.head(), "this datastore has no `type`");
            return reader.refuse(error.suggest("", words()));
        };
        let name = reader.scalar(word, "a type of datastore")?;
        let Some(kind) = KINDS.iter().find(|kind| kind.first_key().eq_ignore_ascii_case(name)) else {
            let error = Diagnostic::error(Code::BadValue, &word.span, format!("unknown type of datastore `{name}`"));
            return reader.refuse(error.suggest(name, words()));
        };
        let others = entries.iter().filter(|(key, _)| key.value != TYPE).cloned().collect();
        let settings = (kind.read)(&Node { span: node.span.clone(), content: Content::Mapping(others) }, reader)?;
        Some(Self { kind: kind.first_key(), settings, templates: templates(node) })
    }

    fn schema() -> JsonSchema {
        let of_kind = |kind: &Kind<Settings>| {
            let schema = with_first_key((kind.schema)(), TYPE, "The kind of datastore.");
            json_schema!({"if": {"properties": {TYPE: {"const": kind.first_key()}}}, "then": schema})
        };
        json_schema!({
            "type": "object",
            "required": [TYPE],
            "properties": {TYPE: {"enum": Kind::first_keys(KINDS), "description": "The kind of datastore."}},
            "allOf": KINDS.iter().map(of_kind).collect::<Vec<_>>(),
        })
    }
}

fn templates(node: &Node) -> Vec<Text> {
    match &node.content {
        Content::Scalar(text, _) if text.contains("${") => {
            vec![Text { value: text.to_string(), span: node.span.clone() }]
        }
        Content::List(items) => items.iter().flat_map(templates).collect(),
        _ => node.entries().iter().flat_map(|(_, value)| templates(value)).collect(),
    }
}

impl Read for Datastores {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.datastores = node.entries().to_vec();
        let own: Entries<Option<Datastore>> = Read::read(node, reader)?;
        for (name, _) in &own {
            let shared = &reader.project.datastores.0;
            if let Some((first, _)) = shared.iter().find(|(other, _)| crate::same_name(other, name)) {
                let message = format!("the project has a datastore `{}`", first.value);
                let error = Diagnostic::error(Code::RepeatedName, &name.span, message);
                reader.report(error.related(&first.span, "first named here").help("remove one, or rename it"));
            }
        }
        Some(Self(own))
    }

    fn schema() -> JsonSchema {
        Entries::<Datastore>::schema()
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}
