//! Takes the schemas of a datastore's objects into the catalog.

use std::sync::Arc;

use serde::Serialize;
use thalweg_connectors::datastore::{Datastore, Object, Offered, Pattern};
use thalweg_dsl::{Code, Diagnostic, Name, Severity, Text, same_name};

use crate::compile::{Compiler, Learned, Purpose};
use crate::datastore::{Catalog, describe_query};
use crate::{Error, Flow, Options, Project, Result};

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Import {
    pub datastore: String,
    /// In name order.
    pub objects: Vec<ImportedObject>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ImportedObject {
    pub name: String,
    pub outcome: ImportOutcome,
    /// Why it failed.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ImportOutcome {
    New,
    Changed,
    Unchanged,
    /// The catalog keeps what it had.
    Failed,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Services {
    pub services: Vec<Offered>,
    /// Why a list of the server's could not be read.
    pub unread: Vec<String>,
}

impl Project {
    /// Imports the objects that match, and describes the catalog's queries anew. Removes nothing.
    pub fn import(&self, options: &Options, datastore: &str, pattern: &str) -> Result<Import> {
        let (name, store, catalog) = self.declaring(datastore).open_datastore(options, datastore)?;
        let wanted = Pattern::new(pattern);
        let mut described = store.describe_all(&wanted)?;
        for query in catalog.objects(|stem| stem.starts_with("query-") && wanted.matches(stem))? {
            let sql = query.definition.filter(|sql| Catalog::query_name(sql) == query.name);
            described.extend(sql.map(|sql| (query.name, describe_query(&*store, &sql))));
        }
        if described.is_empty() && pattern != "*" {
            let message = format!("no object of `{}` matches `{pattern}`", name.value);
            let none = Diagnostic::error(Code::UnknownObject, &Text::detached("PATTERN", pattern).span, message);
            return Err(none.suggest(pattern, store.list(&Pattern::all())?.iter().map(String::as_str)).into());
        }
        described.sort_by(|(a, _), (b, _)| a.cmp(b));
        let objects = described.into_iter().map(|(name, object)| match object {
            Ok(object) => Ok(ImportedObject { name, outcome: take_in(&catalog, &object)?, error: None }),
            Err(error) => Ok(ImportedObject { name, outcome: ImportOutcome::Failed, error: Some(error.to_string()) }),
        });
        Ok(Import { datastore: name.value, objects: objects.collect::<Result<_>>()? })
    }

    /// The services that match, of those that the datastore's server lists. It fails only if no list can be read.
    pub fn services(&self, options: &Options, datastore: &str, pattern: &str) -> Result<Services> {
        let Some(lists) = self.declaring(datastore).open_datastore(options, datastore)?.1.services() else {
            let span = Text::detached("DATASTORE", datastore).span;
            return Err(Diagnostic::error(Code::BadValue, &span, "only an `odata` datastore lists services").into());
        };
        let (read, mut unread): (Vec<_>, Vec<_>) = lists.into_iter().partition(|list| list.is_ok());
        if read.is_empty() && !unread.is_empty() {
            unread.remove(0)?;
        }
        let wanted = Pattern::new(pattern);
        Ok(Services {
            services: read.into_iter().flatten().flatten().filter(|service| wanted.matches(&service.name)).collect(),
            unread: unread.into_iter().filter_map(|list| list.err()).map(|error| error.to_string()).collect(),
        })
    }

    /// The project alone or, for a datastore that it lacks, the first flow that declares one of that name.
    pub(crate) fn declaring(&self, datastore: &str) -> Flow {
        let has =
            |among: &thalweg_dsl::datastore::Datastores| among.0.iter().any(|(name, _)| same_name(name, datastore));
        let files = if has(&self.settings.datastores) { Vec::new() } else { self.files_of_kind("flow") };
        let mut flows = files.into_iter().filter_map(|file| self.flow(&file).ok());
        flows.find(|flow| flow.syntax.as_ref().is_some_and(|syntax| has(&syntax.datastores))).unwrap_or_else(|| Flow {
            project: self.clone(),
            diagnostics: self.diagnostics.clone(),
            ..Flow::default()
        })
    }
}

impl Flow {
    /// One that it or its project declares, with all settings filled in.
    pub(crate) fn open_datastore(
        &self,
        options: &Options,
        datastore: &str,
    ) -> Result<(Name, Arc<dyn Datastore>, Catalog)> {
        let learned = Learned::default();
        let mut compiler = Compiler::new(self, options, &learned, Purpose::Run);
        let name = Name { value: datastore.to_owned(), span: Text::detached("DATASTORE", datastore).span };
        self.syntax.iter().for_each(|syntax| compiler.declare(&syntax.variables));
        let connection = compiler.check_configuration().and_then(|()| compiler.connection(&name));
        // A slip in a setting's name would leave the usual value in its place.
        let is_sound = compiler.diagnostics.iter().all(|diagnostic| diagnostic.severity == Severity::Warning);
        let connection = compiler.report(connection).filter(|_| is_sound);
        let Some((name, store, catalog)) = connection.and_then(|open| Some((open.name, open.store?, open.catalog)))
        else {
            return Err(compiler.failure.unwrap_or(Error::Mistakes(compiler.diagnostics)));
        };
        Ok((name, store, catalog))
    }
}

fn take_in(catalog: &Catalog, object: &Object) -> Result<ImportOutcome> {
    let outcome = match catalog.get(&object.name) {
        Ok(Some(known)) if known == *object => return Ok(ImportOutcome::Unchanged),
        Ok(None) => ImportOutcome::New,
        Ok(Some(_)) | Err(_) => ImportOutcome::Changed,
    };
    catalog.save(object).map(|()| outcome)
}
