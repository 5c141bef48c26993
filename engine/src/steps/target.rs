//! The last step: the target's columns, what fills them, and the files that a run writes.

use std::sync::Arc;

use thalweg_connectors::Target;
use thalweg_connectors::file::{self, FileTarget, TargetSettings};
use thalweg_dsl::flow::{self as syntax, Mode};
use thalweg_dsl::{Code, Column, Diagnostic, Name, Spanned, Type, same_name};

use super::{automap, source};
use crate::MappedColumn;
use crate::bind::{Binder, Operand};
use crate::compile::{Checked, Compiler, Mistakes, all, both};
use crate::expression::Expression;
use crate::plan::{Relation, Slot};
use crate::run::{RejectSettings, StepId};

pub struct Loading {
    pub step: StepId,
    /// In the target's columns and types.
    pub rows: Relation,
    pub columns: Vec<Column>,
    pub target: Arc<dyn Target>,
    /// Its location, without secrets.
    pub shown: String,
    pub mode: Mode,
    pub mapping: Vec<MappedColumn>,
    /// The input's columns that fill nothing.
    pub unused: Vec<String>,
}

/// The locations that a run writes. Their mistakes are reported with the target.
pub fn outputs(compiler: &Compiler, flow: &syntax::Flow) -> Vec<String> {
    let files =
        flow.target.iter().flat_map(|target| &target.file).chain(flow.rejects.iter().map(|rejects| &rejects.file));
    files.filter_map(|file| compiler.location(file).ok()?).collect()
}

pub fn rejects(compiler: &Compiler, flow: &syntax::Flow, rejects: &syntax::Rejects) -> Checked<RejectSettings> {
    let shown = compiler.location(&rejects.file)?.unwrap_or_else(|| rejects.file.value.clone());
    let resolve = |location: &str| compiler.flow.project.root.join(location);
    let path = resolve(&shown);
    let error = |message: &str| {
        Diagnostic::error(Code::BadTarget, &rejects.file.span, message).help("name a file such as `rejects.jsonl`")
    };
    if !file::is_local(&shown) {
        return Err(error("rejects go to a local file").into());
    }
    let target = flow.target.as_ref().and_then(|target| compiler.location(target.file.as_ref()?).ok()?);
    let absolute = |path| std::path::absolute(path).ok();
    if absolute(path.clone())
        .zip(target.and_then(|target| absolute(resolve(&target))))
        .is_some_and(|(path, target)| path.starts_with(target))
    {
        return Err(error("rejects cannot go into the target").into());
    }
    Ok(RejectSettings { path, shown, max: rejects.max })
}

pub fn plan(compiler: &mut Compiler, target: &syntax::Target) -> Checked<Loading> {
    let step = compiler.step;
    let file = target.file.as_ref().filter(|_| !target.mode().is_keyed() && target.scope.is_none());
    let file = file.ok_or_else(|| crate::bind::unsupported(&target.name.span))?;
    let (input, location) = both(compiler.read(&target.from), compiler.location(file))?;
    let (rows, columns, mapping, unused) = fill(compiler, target, &input)?;
    let position = |name: &Name| {
        columns.iter().position(|column| same_name(&column.name, name)).ok_or_else(|| no_column(name, &columns))
    };
    let partition_by = all(target.partition_by.iter().map(position))?;

    let known = location.is_some();
    let location = location.unwrap_or_else(|| file.value.clone());
    let shown = file::shown(&location);
    let root = compiler.flow.project.root.clone();
    let settings = TargetSettings {
        root,
        location,
        format: target.format.clone(),
        columns: columns.clone(),
        partition_by,
        mode: target.mode(),
    };
    // A check that lacks a variable may not know the file's type, and takes it for one that holds anything.
    let opened = FileTarget::new(settings.clone()).or_else(|error| {
        match known || file.value.rsplit('}').next().is_some_and(|end| end.contains('.')) {
            true => Err(error),
            false => FileTarget::new(TargetSettings {
                location: "unknown.jsonl".to_owned(),
                format: Default::default(),
                ..settings
            }),
        }
    });
    let opened = opened.map_err(|error| {
        source::fail(compiler, error, Code::BadTarget, &file.span);
        Mistakes::reported()
    })?;
    Ok(Loading { step, rows, columns, target: Arc::new(opened), shown, mode: target.mode(), mapping, unused })
}

type Filled = (Relation, Vec<Column>, Vec<MappedColumn>, Vec<String>);

/// The rows that the target would load.
fn fill(compiler: &mut Compiler, target: &syntax::Target, input: &Relation) -> Checked<Filled> {
    let step = compiler.step;
    let mut binder = Binder::new(compiler, &input.fields);
    let mut mapped: Vec<(&Name, Checked<Operand>)> =
        target.map.iter().map(|(name, value)| (name, binder.text(value))).collect();
    let plan = binder.prepare(&input.plan);
    let inputs: Vec<&Slot> = input.slots().collect();
    let declared = target.schema.clone().map_or_else(|| own_columns(target, &inputs, &mapped), Ok)?;

    let filled = all(declared.iter().map(|column| {
        let entry = mapped.iter().position(|(name, _)| same_name(name, &column.name));
        automap::fill(column, entry.map(|entry| mapped.remove(entry).1).transpose()?, &inputs, target.unmapped)
    }));
    let columns: Vec<Column> = declared.into_iter().map(|column| column.value).collect();
    let surplus =
        all(mapped.into_iter().map(|(name, value)| both(Checked::<()>::Err(no_column(name, &columns)), value)));
    let (values, mapping): (Vec<Expression>, Vec<_>) = both(filled, surplus)?.0.into_iter().unzip();

    let used = Expression::slots_of(&values);
    let unused = inputs.iter().filter(|slot| !used.contains(slot)).map(|slot| slot.name().to_owned()).collect();
    let slots: Vec<Slot> = columns.iter().zip(&values).map(|(column, value)| value.slot(&column.name)).collect();
    let plan = plan.project(step, slots.iter().cloned().zip(values).collect());
    Ok((Relation::new(plan, slots), columns, mapping, unused))
}

/// For a target without `schema`: the input's columns, then those that only `map` names.
fn own_columns(
    target: &syntax::Target,
    inputs: &[&Slot],
    mapped: &[(&Name, Checked<Operand>)],
) -> Checked<Vec<Spanned<Column>>> {
    let mut columns: Vec<Spanned<Column>> = Vec::new();
    for slot in inputs {
        if let Some(first) = columns.iter().find(|column| same_name(&column.name, slot.name())) {
            let message = format!("the target would have two columns named `{}`", first.name);
            let error = Diagnostic::error(Code::RepeatedName, &target.name.span, message);
            return Err(error.help("list the columns in the last query's `select`, or join with `using`").into());
        }
        columns.push(Spanned { value: Column::new(slot.name(), slot.ty().plain()), span: target.name.span.clone() });
    }
    for (name, value) in mapped {
        let ty = value.as_ref().map_or(Type::Text, |operand| operand.value.ty.plain());
        match columns.iter_mut().find(|column| same_name(&column.name, name)) {
            Some(column) => column.value.ty = ty,
            None => columns.push(Spanned { value: Column::new(&name.value, ty), span: name.span.clone() }),
        }
    }
    Ok(columns)
}

fn no_column(name: &Name, columns: &[Column]) -> Mistakes {
    let unknown =
        Diagnostic::error(Code::UnknownColumn, &name.span, format!("the target has no column `{}`", name.value));
    unknown.suggest(name, columns.iter().map(|column| &*column.name)).into()
}
