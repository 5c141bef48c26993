//! Opens the datastores that a flow names, under the run's configuration.

use std::collections::HashMap;

use thalweg_connectors::datastore::{self as connector, Context};
use thalweg_dsl::datastore::{self as syntax, Configuration, Datastores};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Text, same_name};

use super::{Checked, Compiler, Mistakes, all};
use crate::datastore::{Catalog, Connection};

impl<'a> Compiler<'a> {
    /// Opens a datastore, once, without connecting.
    pub fn connection(&mut self, name: &Name) -> Checked<Connection> {
        let (declared, datastore) = self.declared_datastore(name)?;
        if let Some(opened) = self.connections.iter().find(|opened| opened.name.span == declared.span) {
            return Ok(opened.clone());
        }
        let root = self.flow.project.root.clone();
        let catalog = Catalog::new(&self.flow.project, declared);
        let store = match self.values_in(&datastore.templates)? {
            Some(values) => {
                let context = Context { name: declared.as_str().into(), root, values };
                Some(self.ask(connector::open(&datastore.settings, &context), Code::BadValue, &declared.span)?)
            }
            None => None,
        };
        let blank = Context { name: declared.as_str().into(), root: Default::default(), values: Default::default() };
        let planner = store.clone().or_else(|| connector::open(&datastore.settings, &blank).ok());
        let connection =
            Connection { name: declared.clone(), store, planner, catalog, _scope: self.learned.scope.clone() };
        self.connections.push(connection.clone());
        Ok(connection)
    }

    /// A connector's answer. Its error is a mistake at `span` if the flow is at fault, and else the run's failure.
    pub fn ask<T>(&mut self, answer: thalweg_connectors::Result<T>, code: Code, span: &Span) -> Checked<T> {
        answer.map_err(|error| {
            self.fail(error, code, span);
            Mistakes::reported()
        })
    }

    /// A slip in `--configuration` must not run a flow against the usual datastores.
    pub fn check_configuration(&self) -> Checked<()> {
        let Some(chosen) = &self.options.configuration else { return Ok(()) };
        let names = || self.configurations().map(|(name, _)| name.as_str());
        if names().any(|name| same_name(name, chosen)) {
            return Ok(());
        }
        let span = Text::detached("--configuration", chosen).span;
        let unknown = Diagnostic::error(Code::UnknownDatastore, &span, format!("there is no configuration `{chosen}`"));
        Err(unknown.help("declare it under `configurations`").suggest(chosen, names()).into())
    }

    fn configurations(&self) -> impl Iterator<Item = &'a (Name, Option<Configuration>)> + use<'a> {
        let flow = self.flow;
        flow.syntax.iter().flat_map(|syntax| &syntax.configurations).chain(&flow.project.settings.configurations)
    }

    fn declared_datastore(&self, name: &Name) -> Checked<(&'a Name, &'a syntax::Datastore)> {
        // With a configuration in doubt, nothing is opened.
        self.check_configuration().map_err(|_| Mistakes::reported())?;
        let flow = self.flow;
        let usual = || flow.syntax.iter().map(|syntax| &syntax.datastores).chain([&flow.project.settings.datastores]);
        let find = |among: &'a Datastores| among.0.iter().find(|(known, _)| same_name(known, name));
        let Some((declared, datastore)) = usual().find_map(find) else {
            let message = format!("there is no datastore `{}`", name.value);
            let unknown = Diagnostic::error(Code::UnknownDatastore, &name.span, message)
                .help(format!("declare it: `datastores: {{{}: {{type: sqlite, path: local.db}}}}`", name.value));
            let names = usual().flat_map(|among| &among.0).map(|(name, _)| name.as_str());
            return Err(unknown.suggest(name, names).into());
        };
        let chosen = self.options.configuration.as_deref().unwrap_or_default();
        let mut datastore = datastore;
        for (_, configuration) in self.configurations().filter(|(name, _)| same_name(name, chosen)) {
            let changed = find(configuration.as_ref().ok_or_else(Mistakes::reported)?.datastores());
            datastore = changed.map_or(datastore, |(_, changed)| changed);
        }
        Ok((declared, datastore.as_ref().ok_or_else(Mistakes::reported)?))
    }

    /// What each `${...}` stands for, unless a check lacks one of them.
    fn values_in(&self, templates: &[Text]) -> Checked<Option<HashMap<String, String>>> {
        let value = |template: &Text, start: usize| {
            let end = template.value[start..].find('}').map_or(template.value.len(), |end| start + end + 1);
            let written = Text { value: template.value[start..end].to_owned(), span: template.span_of(start..end) };
            Ok(self.location(&written)?.map(|value| (template.value[start + 2..end - 1].to_owned(), value)))
        };
        let values = templates
            .iter()
            .flat_map(|template| template.value.match_indices("${").map(|(start, _)| value(template, start)));
        Ok(all(values)?.into_iter().collect())
    }
}
