//! For the check of a task: a flow's sources as the earlier steps will have left them.

use std::path::Path;
use std::sync::Arc;

use thalweg_connectors::datastore::Datastore;
use thalweg_connectors::file;
use thalweg_dsl::flow::{FileSource, ObjectSource, Rest, Source};
use thalweg_dsl::{Column, Type, same_name};

use super::{Checked, Compiler, Opened, Purpose, Unopened, deferred};
use crate::flow::{Made, MadePlace, plain};

impl Compiler<'_> {
    /// For the check of a task: a source as it will be when its step runs, if looking at it now would mislead.
    pub fn foresee(&mut self, source: &Source) -> Option<Checked<Opened>> {
        self.flow.caller.as_ref().filter(|_| self.purpose == Purpose::Check)?;
        match source {
            Source::File(files) => self.foresee_files(files),
            Source::Object(read) => self.foresee_table(read),
            _ => None,
        }
    }

    fn made(&self) -> impl Iterator<Item = &Made> {
        self.flow.caller.iter().flat_map(|caller| caller.made.iter().rev())
    }

    fn foresee_files(&mut self, files: &FileSource) -> Option<Checked<Opened>> {
        let (span, location) = (&files.file.span, self.location(&files.file).ok()??);
        let (path, is_pattern) = (plain(&location), location.contains(['*', '?', '[', '{']));
        let pattern = is_pattern.then(|| globset::Glob::new(&path.to_string_lossy()).ok()).flatten();
        let pattern = pattern.map(|glob| glob.compile_matcher());
        let overlaps = |made: &Path| {
            made.starts_with(&path)
                || path.starts_with(made)
                || pattern.as_ref().is_some_and(|glob| glob.is_match(made))
        };
        let made = self.made().find_map(|made| match &made.place {
            MadePlace::File(file) if overlaps(file) => Some(made.columns.as_ref().filter(|_| *file == path)),
            _ => None,
        });
        // What a check read from a pipe would be lost to the run.
        let is_pipe = location == "-"
            || self.flow.project.root.join(&path).metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
        let written = if is_pipe { None } else { made? };

        let mut columns: Vec<Column> = files.schema.columns.iter().map(|column| column.value.clone()).collect();
        if files.schema.rest != Rest::Skip {
            let has_names =
                ["csv", "parquet", "arrow"].iter().any(|kind| path.extension().is_some_and(|own| own == *kind));
            let Some(written) = written.filter(|_| has_names && files.format.header != Some(false)) else {
                return Some(Err(deferred(span).into()));
            };
            let is_declared = |name: &str| files.schema.columns.iter().any(|column| same_name(&column.name, name));
            columns.extend(written.iter().filter(|column| !is_declared(&column.name)).cloned());
            self.warn(deferred(span));
        }
        let added = [(&files.file_column, Type::Text), (&files.line_column, Type::BigInt)];
        columns.extend(added.into_iter().filter_map(|(name, ty)| Some(Column::new(name.as_ref()?.as_str(), ty))));
        Some(Ok(Opened::new(self.step, file::shown(&location), Arc::new(Unopened(columns)))))
    }

    fn foresee_table(&mut self, read: &ObjectSource) -> Option<Checked<Opened>> {
        let is_read = |made: &&Made| {
            matches!(&made.place, MadePlace::Table { datastore, object }
                if same_name(datastore, &read.datastore) && same_name(object, &read.object))
        };
        let columns = self.made().find(is_read)?.columns.clone();
        let connection = self.connection(&read.datastore).ok()?;
        let is_there = |store: &Arc<dyn Datastore>| !matches!(store.describe(&read.object), Ok(None));
        let is_imported = connection.catalog.find(&read.object).is_ok_and(|known| known.is_some());
        if is_imported || connection.store.as_ref().is_some_and(is_there) {
            return None;
        }
        self.warn(deferred(&read.object.span));
        let opened = |columns| Opened::new(self.step, connection.shown(&read.object), Arc::new(Unopened(columns)));
        Some(columns.map(opened).ok_or_else(super::Mistakes::reported))
    }
}
