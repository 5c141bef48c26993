//! A target in files.

use std::sync::Arc;

use thalweg_connectors::datastore::{Destination, ObjectColumn};
use thalweg_connectors::file::{self, FileTable, FileTarget, TargetSettings};
use thalweg_connectors::types::to_arrow;
use thalweg_connectors::value::common_type;
use thalweg_dsl::flow::{self as syntax, Rest};
use thalweg_dsl::{Code, Column, Spanned, Text, Type, same_name};

use super::Place;
use super::columns::{Given, Layout, declared};
use crate::SourceColumn;
use crate::compile::{Checked, Compiler, Purpose, all};
use crate::datastore::Endpoint;
use crate::plan::Slot;

pub struct File<'a> {
    pub target: &'a syntax::Target,
    pub path: &'a Text,
    /// `None` in a check that lacks a value.
    pub location: Option<String>,
}

impl File<'_> {
    /// Whether old rows stay in it, and so are read.
    fn is_merged(&self) -> bool {
        self.target.mode().is_keyed() || self.target.scope.is_some()
    }

    pub fn layout(&self, compiler: &mut Compiler, given: &Given) -> Checked<Layout> {
        let columns = match &self.target.schema {
            Some(schema) => declared(schema),
            None if self.is_merged() => self.united(compiler, given.own_columns(self.target)?)?,
            None => given.own_columns(self.target)?,
        };
        Ok(Layout { columns, ..Layout::default() })
    }

    /// The old rows keep their values although this run's input may be inferred as other types than the last one's.
    fn united(
        &self,
        compiler: &mut Compiler,
        mut own: Vec<Spanned<ObjectColumn>>,
    ) -> Checked<Vec<Spanned<ObjectColumn>>> {
        let mut columns = Vec::new();
        if self.location.as_ref().is_some_and(|location| compiler.purpose == Purpose::Run || file::is_local(location)) {
            let settings = self.settings(compiler, &own, Vec::new());
            let stored = FileTable::new(settings, &[]).and_then(|table| table.stored_columns());
            for Column { name, ty, .. } in compiler.ask(stored, Code::BadTarget, &self.path.span)? {
                let new = own.iter().position(|new| same_name(&new.name, &name)).map(|at| own.remove(at).value.ty);
                let ty = match new {
                    Some(new) if to_arrow(&new) == to_arrow(&ty) && !ty.is_text() => new,
                    Some(new) if new.digits().is_some() && ty.digits().is_some() => common_type(&ty, &new),
                    _ => ty,
                };
                columns.push(Spanned { value: ObjectColumn::new(name, ty, ""), span: self.path.span.clone() });
            }
        }
        columns.extend(own);
        for wider in compiler.learned.widened(compiler.step) {
            columns
                .iter_mut()
                .filter(|column| column.name == wider.name)
                .for_each(|column| column.value.ty = wider.ty.clone());
        }
        Ok(columns)
    }

    pub fn open(&self, compiler: &mut Compiler, layout: &Layout, written: &[(usize, Slot)]) -> Checked<Place> {
        let partition_by = all(self.target.partition_by.iter().map(|name| layout.position(name)))?;
        let settings = self.settings(compiler, &layout.columns, partition_by);
        let shown = file::shown(&settings.location);
        let endpoint = Endpoint::at(&file::resolved(&compiler.flow.project.root, &shown), shown.clone());
        let mut place = Place { shown, endpoint, destination: None, created: None };
        // A check that lacks a variable may not know the file's type.
        if self.location.is_none() && !self.path.value.rsplit('}').next().is_some_and(|end| end.contains('.')) {
            return Ok(place);
        }
        let destination = if self.is_merged() {
            let is_guessed = |slot: &Slot| {
                self.target.schema.is_none()
                    && !matches!(slot.ty(), Type::SmallInt | Type::Int | Type::Real | Type::Binary | Type::Interval)
                    && !slot.ty().is_text()
                    && slot.lineage().iter().any(|origin| is_inferred(compiler, origin))
            };
            let inferred: Vec<usize> = written.iter().filter(|(_, slot)| is_guessed(slot)).map(|(at, _)| *at).collect();
            FileTable::new(settings, &inferred).map(|table| Destination::Table(Arc::new(table)))
        } else {
            FileTarget::new(settings).map(|target| Destination::Stream(Arc::new(target)))
        };
        place.destination = Some(compiler.ask(destination, Code::BadTarget, &self.path.span)?);
        Ok(place)
    }

    fn settings(
        &self,
        compiler: &Compiler,
        columns: &[Spanned<ObjectColumn>],
        partition_by: Vec<usize>,
    ) -> TargetSettings {
        TargetSettings {
            root: compiler.flow.project.root.clone(),
            location: self.location.clone().unwrap_or_else(|| self.path.value.clone()),
            format: self.target.format.clone(),
            columns: columns.iter().map(|column| column.plain()).collect(),
            partition_by,
            mode: self.target.mode(),
        }
    }
}

fn is_inferred(compiler: &Compiler, origin: &SourceColumn) -> bool {
    // A nested flow's sources have its name before theirs.
    let sources = compiler.sources.iter().filter(|opened| compiler.steps[opened.step.0].name.ends_with(&origin.source));
    sources.filter_map(|opened| opened.settings.as_ref()).any(|settings| {
        settings.rest == Rest::Infer && !settings.columns.iter().any(|declared| declared.name == origin.column)
    })
}
