//! The target's columns, and the values that fill them.

use thalweg_connectors::datastore::ObjectColumn;
use thalweg_dsl::flow::{self as syntax, Unmapped};
use thalweg_dsl::{Code, Column, Diagnostic, Name, Span, Spanned, Type, same_name};

use super::automap;
use super::merge::Roles;
use crate::bind::Binder;
use crate::compile::{Checked, Compiler, Mistakes, all, both};
use crate::expression::Expression;
use crate::plan::{Plan, Relation, Slot};
use crate::typing::Operand;
use crate::{Filling, MappedColumn};

/// The schema that the target owns.
#[derive(Debug, Default)]
pub struct Layout {
    pub columns: Vec<Spanned<ObjectColumn>>,
    pub primary_key: Vec<String>,
    /// How many of the last columns the catalog does not know yet. The flow leaves them alone.
    pub added: usize,
    /// A column that nothing fills is left out, where a NULL would clear what the service has.
    pub omits_unfilled: bool,
}

impl Layout {
    pub fn position(&self, name: &Name) -> Checked<usize> {
        let alike = || (0..self.columns.len()).filter(|at| same_name(&self.columns[*at].name, name));
        alike().find(|at| self.columns[*at].name == name.value).or_else(|| alike().next()).ok_or_else(|| {
            let message = format!("the target has no column `{}`", name.value);
            let unknown = Diagnostic::error(Code::UnknownColumn, &name.span, message);
            unknown.suggest(name, self.columns.iter().map(|column| &*column.name)).into()
        })
    }
}

/// The columns of a target that states its own `schema`.
pub fn declared(schema: &[Spanned<Column>]) -> Vec<Spanned<ObjectColumn>> {
    let declared = |column: &Spanned<Column>| Spanned {
        value: ObjectColumn { not_null: column.not_null, ..ObjectColumn::new(&column.name, column.ty.clone(), "") },
        span: column.span.clone(),
    };
    schema.iter().map(declared).collect()
}

/// What the flow offers the target.
pub struct Given<'a> {
    plan: Plan,
    pub inputs: Vec<Slot>,
    pub mapped: Vec<(&'a Name, Checked<Operand>)>,
    /// A history's `at`.
    at: Option<Checked<Operand>>,
}

pub struct Filled {
    pub plan: Plan,
    /// The columns that the datastore does not fill itself, by ascending position.
    pub written: Vec<(usize, Slot)>,
    /// One for each of the target's columns.
    pub mapping: Vec<MappedColumn>,
    pub unused: Vec<String>,
    /// The value of a history's `at`, if it is the same for all rows.
    pub constant_at: Option<Expression>,
}

impl<'a> Given<'a> {
    pub fn bind(compiler: &mut Compiler, target: &'a syntax::Target, input: &Relation) -> Self {
        let mut binder = Binder::new(compiler, &input.fields);
        let mapped = target.map.iter().map(|(name, value)| (name, binder.text(value))).collect();
        let at = target.history.as_ref().and_then(|history| Some(binder.text(history.at.as_ref()?)));
        Self { plan: binder.prepare(&input.plan), inputs: input.slots().cloned().collect(), mapped, at }
    }

    /// For a target that has no schema yet: the input's columns, then those that only `map` or the mode names.
    pub fn own_columns(&self, target: &syntax::Target) -> Checked<Vec<Spanned<ObjectColumn>>> {
        let column =
            |name: &str, ty, span: &Span| Spanned { value: ObjectColumn::new(name, ty, ""), span: span.clone() };
        let mut columns: Vec<Spanned<ObjectColumn>> = Vec::new();
        for slot in &self.inputs {
            if let Some(first) = columns.iter().find(|column| same_name(&column.name, slot.name())) {
                let message = format!("the target would have two columns named `{}`", first.name);
                let error = Diagnostic::error(Code::RepeatedName, &target.name.span, message);
                return Err(error.help("list the columns in the last query's `select`, or join with `using`").into());
            }
            columns.push(column(slot.name(), slot.ty().plain(), &target.name.span));
        }
        let mut set = |name: &Name, ty: Type, first: bool| match columns.iter_mut().find(|c| same_name(&c.name, name)) {
            Some(column) => column.value.ty = ty,
            None => columns.insert(if first { 0 } else { columns.len() }, column(name, ty, &name.span)),
        };
        for (name, value) in &self.mapped {
            set(name, value.as_ref().map_or(Type::Text, |operand| operand.value.ty.plain()), false);
        }
        target.surrogate_key.iter().for_each(|name| set(name, Type::BigInt, true));
        if let Some(history) = &target.history {
            let ty = match &self.at {
                Some(Ok(at)) => at.moment().map_or(Type::Timestamp, |at| at.ty),
                _ => Type::Timestamp,
            };
            set(&history.valid_from, ty.clone(), false);
            set(&history.valid_to, ty, false);
            history.current.iter().for_each(|name| set(name, Type::Boolean, false));
        }
        Ok(columns)
    }

    pub fn fill(self, compiler: &Compiler, target: &syntax::Target, layout: &Layout, roles: &Roles) -> Checked<Filled> {
        let Self { plan, inputs, mapped, mut at } = self;
        let mut chosen: Vec<Option<Checked<Operand>>> = layout.columns.iter().map(|_| None).collect();
        let placed = all(mapped.into_iter().map(|(name, value)| match layout.position(name) {
            Ok(column) if layout.columns[column].generated || roles.is_managed(column) => {
                let filler = if roles.is_managed(column) { "the load mode" } else { "the datastore" };
                let message = format!("{filler} fills `{}`, so it cannot be in `map`", name.value);
                Err(Diagnostic::error(Code::BadTarget, &name.span, message).help("remove this entry").into())
            }
            Ok(column) => {
                chosen[column] = Some(value);
                Ok(())
            }
            Err(unknown) => both(Err::<(), _>(unknown), value).map(drop),
        }));

        let known = layout.columns.len() - layout.added;
        let fill = |(position, (column, chosen)): (usize, (&Spanned<ObjectColumn>, Option<Checked<Operand>>))| {
            let by_mode = |value| (value, automap::unfilled(column, Filling::Mode));
            let (value, report) = match roles.managed_value(position, column)? {
                Some(value) => by_mode(value),
                None if roles.starts_version(position) => {
                    let at = roles.start(compiler, column, at.take().transpose()?)?;
                    automap::fill(column, Some(at), &[], Unmapped::Refuse)?
                }
                None if position >= known || column.generated => automap::fill(column, None, &[], Unmapped::Allow)?,
                None => automap::fill(column, chosen.transpose()?, &inputs, target.unmapped)?,
            };
            let is_key = roles.key.contains(&position) || roles.starts_version(position);
            if is_key && matches!(report.filling, Filling::Nothing | Filling::Default) {
                let message = format!("nothing in the flow fills the key column `{}`", column.name);
                let help = "select a column of this name, or name other columns in `key`";
                return Err(Mistakes::from(Diagnostic::error(Code::Unmapped, &column.span, message).help(help)));
            }
            let value = value.filter(|_| !layout.omits_unfilled || report.filling != Filling::Nothing);
            Ok((value.map(|value| automap::required(value, column.not_null, is_key)), report))
        };
        let filled = all(layout.columns.iter().zip(chosen).enumerate().map(fill));
        let (values, mapping): (Vec<Option<Expression>>, Vec<_>) = both(filled, placed)?.0.into_iter().unzip();
        if values.iter().all(Option::is_none) {
            let none = Diagnostic::error(Code::Unmapped, &target.name.span, "the input fills no column of the target");
            return Err(none.help("select columns with the target's names, or write a `map`").into());
        }

        let used = Expression::slots_of(values.iter().flatten());
        let unused = inputs.iter().filter(|slot| !used.contains(slot)).map(|slot| slot.name().to_owned()).collect();
        let start = (0..values.len()).find(|column| roles.starts_version(*column));
        let constant_at = start.and_then(|column| values[column].clone()).filter(|at| at.as_constant().is_some());
        let (mut written, mut computed) = (Vec::new(), Vec::new());
        for (position, value) in values.into_iter().enumerate().filter_map(|(at, value)| Some((at, value?))) {
            let slot = value.slot(&layout.columns[position].name);
            written.push((position, slot.clone()));
            computed.push((slot, value));
        }
        Ok(Filled { plan: plan.project(compiler.step, computed), written, mapping, unused, constant_at })
    }
}
