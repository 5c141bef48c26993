//! Finds the object that a flow names. A check asks the catalog first; a run holds the live object against it.

use thalweg_connectors::datastore::{Datastore, Object, Pattern};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Text};

use super::{Checked, Compiler, Mistakes, Purpose};
use crate::datastore::{Catalog, Connection, Drift, Found, describe_query};
use crate::slot::trace::Note;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub enum Wanted<'a> {
    Object(&'a Name),
    Query(&'a Text),
}

impl Wanted<'_> {
    fn name(&self) -> String {
        match self {
            Self::Object(name) => name.value.clone(),
            Self::Query(sql) => Catalog::query_name(&sql.value),
        }
    }

    fn span(&self) -> &Span {
        match self {
            Self::Object(name) => &name.span,
            Self::Query(sql) => &sql.span,
        }
    }

    fn describe(&self, store: &dyn Datastore) -> thalweg_connectors::Result<Option<Object>> {
        match self {
            Self::Object(name) => store.describe(name),
            Self::Query(sql) => describe_query(store, &sql.value).map(Some),
        }
    }
}

impl Compiler<'_> {
    /// An object that must exist.
    pub fn object(&mut self, connection: &Connection, wanted: Wanted) -> Checked<Found> {
        if let Some(found) = self.object_if_any(connection, wanted)? {
            return Ok(found);
        }
        let (name, span) = (wanted.name(), wanted.span());
        if let Some(known) = self.in_catalog(connection.catalog.find(&name), span)? {
            return Err(connection.drifted(&known.name, &["it is gone".to_owned()], span).into());
        }
        let Some(store) = &connection.store else {
            let message = format!("`{name}` is not in the catalog, and its datastore's settings lack a value");
            let help = format!("set each `${{...}}` in them, and run `thalweg import {}`", connection.name.value);
            return Err(Diagnostic::error(Code::NoValue, span, message).help(help).into());
        };
        let names = self.ask(store.list(&Pattern::all()), Code::UnknownObject, span)?;
        let message = format!("the datastore `{}` has no object `{name}`", connection.name.value);
        let unknown = Diagnostic::error(Code::UnknownObject, span, message);
        Err(unknown.suggest(&name, names.iter().map(String::as_str)).into())
    }

    /// An object that the catalog lacks is imported, in memory until a run saves it.
    pub fn object_if_any(&mut self, connection: &Connection, wanted: Wanted) -> Checked<Option<Found>> {
        let (span, trace) = (wanted.span(), self.trace.clone());
        let found = |(object, drift): (Object, Drift)| {
            if let Some(trace) = &trace {
                trace.note(Note::Uses {
                    datastore: connection.name.value.clone(),
                    object: object.clone().into(),
                    span: span.clone(),
                });
            }
            Some(Found { connection: connection.clone(), object, drift, span: span.clone() })
        };
        if self.purpose == Purpose::Check
            && let Some(known) = self.in_catalog(connection.catalog.find(&wanted.name()), span)?
        {
            return Ok(found((known, Drift::default())));
        }
        let Some(store) = &connection.store else { return Ok(None) };
        let Some(live) = self.ask(wanted.describe(&**store), Code::UnknownObject, span)? else { return Ok(None) };
        Ok(match self.in_catalog(connection.catalog.get(&live.name), span)? {
            Some(known) => found(Drift::between(known, live)),
            None => {
                self.imports.push((connection.catalog.clone(), live.clone()));
                found((live, Drift::default()))
            }
        })
    }

    fn in_catalog(&mut self, answer: Result<Option<Object>>, span: &Span) -> Checked<Option<Object>> {
        answer.map_err(|error| {
            match error {
                Error::Connector(cause) if cause.is_mistake() => {
                    return Diagnostic::error(Code::Drift, span, cause.to_string()).into();
                }
                error => self.failure.get_or_insert(error),
            };
            Mistakes::reported()
        })
    }
}
