//! A target in a datastore, which owns its schema.

use thalweg_connectors::datastore::rest::Operation;
use thalweg_connectors::datastore::{Destination, Object, ObjectColumn, ObjectKind, TableSettings};
use thalweg_dsl::flow::{self as syntax};
use thalweg_dsl::{Code, Diagnostic, Name, Spanned, same_name};

use super::columns::{Given, Layout};
use super::{Place, automap};
use crate::compile::{Checked, Compiler, Wanted, all};
use crate::datastore::{Connection, Endpoint, Found};
use crate::plan::Slot;

pub struct Table<'a> {
    target: &'a syntax::Target,
    name: &'a Name,
    connection: Connection,
    /// `None` if the load makes it.
    found: Option<Found>,
}

impl<'a> Table<'a> {
    pub fn find(
        compiler: &mut Compiler,
        target: &'a syntax::Target,
        datastore: &Name,
        name: &'a Name,
    ) -> Checked<Self> {
        let connection = compiler.connection(datastore)?;
        let found = match target.create {
            true => compiler.object_if_any(&connection, Wanted::Object(name))?,
            false => Some(compiler.object(&connection, Wanted::Object(name)).map_err(|mut mistakes| {
                for missing in mistakes.0.iter_mut().filter(|mistake| mistake.code == Code::UnknownObject) {
                    let make = "`create: true` makes a missing table";
                    missing.help =
                        Some(missing.help.as_ref().map_or(make.to_owned(), |help| format!("{help}\n{make}")));
                }
                mistakes
            })?),
        };
        Ok(Self { target, name, connection, found })
    }

    pub fn layout(&self, compiler: &mut Compiler, given: &Given) -> Checked<Layout> {
        let Some(Found { object, drift, span, .. }) = &self.found else { return self.new_layout(given) };
        if Operation::of(object).is_some_and(|operation| operation.is_get()) {
            let message = format!("{} is a GET, which takes no rows", self.connection.shown(&object.name));
            return Err(Diagnostic::error(Code::BadTarget, span, message)
                .help("use it in a source or a `call`")
                .into());
        }
        let is_needed = |column: &&ObjectColumn| {
            column.not_null && !column.fills_itself()
                || given.mapped.iter().any(|(name, _)| same_name(name, &column.name))
                || given.inputs.iter().any(|slot| automap::loose(slot.name()) == automap::loose(&column.name))
        };
        let mut changes: Vec<String> = drift.broken.iter().map(|(_, change)| change.clone()).collect();
        changes
            .extend(drift.added.iter().filter(is_needed).map(|column| format!("the column `{}` is new", column.name)));
        if drift.key_changed && self.target.mode().is_keyed() && self.target.key.is_empty() {
            changes.push("its primary key has changed".to_owned());
        }
        if !changes.is_empty() {
            return Err(self.connection.drifted(&object.name, &changes, span).into());
        }
        compiler.diagnostics.extend(drift.note(&self.connection, &object.name, span));
        let columns = object.columns.iter().chain(&drift.added);
        Ok(Layout {
            columns: columns.map(|column| Spanned { value: column.clone(), span: span.clone() }).collect(),
            primary_key: object.key.clone(),
            added: drift.added.len(),
            omits_unfilled: object.kind == ObjectKind::EntitySet,
        })
    }

    /// The primary key is the surrogate key, or else the key together with the start of a version.
    fn new_layout(&self, given: &Given) -> Checked<Layout> {
        let target = self.target;
        let mut layout = Layout { columns: given.own_columns(target)?, ..Layout::default() };
        let natural = target.key.iter().chain(target.history.iter().map(|history| &history.valid_from));
        let names: Vec<&Name> = target.surrogate_key.as_ref().map_or_else(|| natural.collect(), |name| vec![name]);
        for position in all(names.into_iter().map(|name| layout.position(name)))? {
            layout.columns[position].value.not_null = true;
            layout.primary_key.push(layout.columns[position].name.clone());
        }
        Ok(layout)
    }

    /// Gives a new table its partitions, and holds those of an old one against the flow's.
    fn partition(&self, layout: &Layout, object: &mut Object) -> Checked<()> {
        let Some(first) = self.target.partition_by.first() else { return Ok(()) };
        let positions = all(self.target.partition_by.iter().map(|name| layout.position(name)))?;
        let names: Vec<String> = positions.into_iter().map(|at| layout.columns[at].name.clone()).collect();
        let (shown, old) = (self.connection.shown(&object.name), object.partition_by());
        if self.connection.store.as_ref().is_some_and(|store| !store.has_partitions()) {
            let message = format!("`partition_by` does not apply to {shown}");
            return Err(Diagnostic::error(Code::BadTarget, &first.span, message)
                .help("it is for files and Delta tables")
                .into());
        }
        if self.found.is_some() && old != names {
            let message = format!("{shown} exists with `partition_by: [{}]`", old.join(", "));
            return Err(Diagnostic::error(Code::BadTarget, &first.span, message)
                .help("leave it out, or load a new table")
                .into());
        }
        object.set_partition_by(&names);
        Ok(())
    }

    pub fn open(
        &self,
        compiler: &mut Compiler,
        layout: &Layout,
        written: &[(usize, Slot)],
        key: &[usize],
    ) -> Checked<Place> {
        let new = || Object { name: self.name.value.clone(), key: layout.primary_key.clone(), ..Object::default() };
        let mut object = Object {
            columns: layout.columns.iter().map(|column| column.value.clone()).collect(),
            ..self.found.as_ref().map_or_else(new, |found| found.object.clone())
        };
        self.partition(layout, &mut object)?;
        let (shown, create) = (self.connection.shown(&object.name), self.found.is_none());
        let endpoint = Endpoint::of_object(&compiler.flow.project.root, &self.connection, &object, shown.clone());
        let written = written.iter().map(|(position, _)| *position).collect();
        let settings = TableSettings { object, create, written, mode: self.target.mode(), key: key.to_vec() };
        let destination = self.connection.store.as_ref().map(|store| store.target(settings)).transpose();
        let destination = compiler.ask(destination, Code::BadTarget, &self.name.span)?;

        let target = self.target;
        let reads_old = [
            ("scope", target.scope.as_ref().map(|scope| &scope.span)),
            ("surrogate_key", target.surrogate_key.as_ref().map(|name| &name.span)),
            ("history", target.history.as_ref().map(|history| &history.valid_from.span)),
        ];
        if let Some(Destination::Stream(_)) = destination
            && let Some((key, Some(span))) = reads_old.into_iter().find(|(_, span)| span.is_some())
        {
            let message = format!("`{key}` needs the target's old rows, and {shown} only takes rows");
            return Err(Diagnostic::error(Code::BadTarget, span, message).help("load a table or a file").into());
        }
        let imports = create && compiler.options.save_imports;
        Ok(Place {
            shown,
            endpoint,
            destination,
            created: imports.then(|| (self.connection.clone(), self.name.value.clone())),
        })
    }
}
