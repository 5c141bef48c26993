//! Opens a flow's sources.

use std::sync::Arc;

use thalweg_connectors::Error as ConnectorError;
use thalweg_connectors::file::{self, FileSource, SourceSettings};
use thalweg_dsl::flow::{self as syntax, Rest};
use thalweg_dsl::{Code, Column, Diagnostic, Name, Type};

use super::table;
use crate::compile::{Checked, Compiler, Mistakes, Opened, Purpose, Unopened, Wanted};
use crate::operators::scan::Scan;
use crate::plan::{Relation, Slot};

/// `nest` gives the rows of a flow that is a source.
pub fn open(
    compiler: &mut Compiler,
    name: &Name,
    source: Option<&syntax::Source>,
    nest: impl FnOnce(&mut Compiler, &syntax::FlowSource) -> Checked<Relation>,
) -> Checked<Relation> {
    let source = source.ok_or_else(Mistakes::reported)?;
    let opened = match source {
        _ if let Some(foreseen) = compiler.foresee(source) => foreseen?,
        syntax::Source::Rows(rows) => super::generated::rows(compiler, rows)?,
        syntax::Source::Dates(dates) => super::generated::dates(compiler, dates)?,
        syntax::Source::Input(input) => super::input::open(compiler, input)?,
        syntax::Source::File(files) => open_files(compiler, files)?,
        syntax::Source::Object(read) => {
            table::open(compiler, &read.datastore, Wanted::Object(&read.object), Some(read))?
        }
        syntax::Source::Sql(read) => table::open(compiler, &read.datastore, Wanted::Query(&read.sql), None)?,
        syntax::Source::Flow(nested) => return nest(compiler, nested),
    };
    let native = opened.table.iter().flat_map(|found| &found.object.columns);
    let numbers: Vec<&str> = native.filter(|column| column.is_number_as_text()).map(|column| &*column.name).collect();
    let slot = |column: &Column| {
        Slot::of_source(name, &column.name, column.ty.clone(), numbers.contains(&&*column.name))
            .traced(name, compiler.trace.as_ref())
    };
    let slots: Vec<Slot> = opened.source.columns().iter().map(slot).collect();
    let scan =
        Scan { step: compiler.step, source: opened.source.clone(), slots: slots.clone(), extractions: Vec::new() };
    compiler.sources.push(Opened { may_be_empty: source.may_be_empty(), ..opened });
    Ok(Relation::new(scan.plan(), slots))
}

fn open_files(compiler: &mut Compiler, files: &syntax::FileSource) -> Checked<Opened> {
    let (step, span, checking) = (compiler.step, &files.file.span, compiler.purpose == Purpose::Check);
    let mut columns: Vec<Column> = files.schema.columns.iter().map(|column| column.value.clone()).collect();
    if let Some(trace) = &compiler.trace {
        let source = &compiler.steps[step.0].name;
        columns.iter_mut().for_each(|column| column.name = trace.name_in_file(source, &column.name).to_owned());
    }
    let [file_column, line_column] =
        [&files.file_column, &files.line_column].map(|name| name.as_ref().map(|name| name.value.clone()));
    // With its columns declared, a source that cannot be looked at does not keep the steps from being checked.
    let added = [(&file_column, Type::Text), (&line_column, Type::BigInt)]
        .map(|(name, ty)| Some(Column::new(name.as_ref()?, ty)));
    let declared = Unopened(columns.iter().cloned().chain(added.into_iter().flatten()).collect());
    let unopened = (files.schema.rest == Rest::Skip)
        .then(|| Opened::new(step, file::shown(&files.file.value), Arc::new(declared)));

    let location = match compiler.location(&files.file) {
        Ok(Some(location)) if !checking || file::is_local(&location) || unopened.is_none() => location,
        Ok(_) => {
            let unknown = Diagnostic::error(
                Code::NoValue,
                span,
                "the columns are inferred from the file, but its path lacks a value",
            );
            return unopened.ok_or_else(|| unknown.help("give its variables a value, or declare a `schema`").into());
        }
        Err(mistakes) => {
            compiler.report::<()>(Err(mistakes));
            return unopened.ok_or_else(Mistakes::reported);
        }
    };
    let shown = file::shown(&location);
    let settings = SourceSettings {
        root: compiler.flow.project.root.clone(),
        location,
        format: files.format.clone(),
        columns,
        rest: files.schema.rest.clone(),
        skip: compiler.outputs.clone(),
        widened: compiler.learned.widened(step),
        file_column,
        line_column,
        pipes: compiler.learned.pipes.clone(),
    };
    // A trace follows the declared columns, also those that the files have lost.
    let verifies = checking && compiler.trace.is_none();
    let opened = FileSource::open(settings.clone())
        .and_then(|source| if verifies { source.verify().map(|()| source) } else { Ok(source) });
    let is_log = files.changes.as_ref().is_some_and(|changes| changes.by.value == syntax::Capture::Flag);
    match opened.map(Arc::new) {
        Ok(source) => {
            Ok(Opened { settings: Some(settings), files: Some(source.clone()), ..Opened::new(step, shown, source) })
        }
        // The files of a log may be taken away once they are read.
        Err(ConnectorError::NoFiles { .. }) if is_log && !checking && unopened.is_some() => {
            unopened.map(|unopened| Opened { shown, ..unopened }).ok_or_else(Mistakes::reported)
        }
        Err(error @ ConnectorError::NoFiles { .. }) if checking && unopened.is_some() => {
            compiler.warn(Diagnostic::warning(Code::UnreadableSource, span, error.to_string()));
            unopened.ok_or_else(Mistakes::reported)
        }
        Err(error) => {
            compiler.fail(error, Code::UnreadableSource, span);
            unopened.ok_or_else(Mistakes::reported)
        }
    }
}
