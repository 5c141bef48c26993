//! A plan together with the names under which users see its columns.

use thalweg_dsl::{Code, Diagnostic, Name, Span, same_name};

use super::{Plan, Slot};
use crate::expression::Expression;
use crate::mistakes::{Checked, Mistakes};
use crate::run::StepId;
use crate::slot::trace::{Choice, Form, Note};

#[derive(Debug, Clone)]
pub struct Relation {
    pub plan: Plan,
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone)]
pub struct Field {
    /// The input's name or alias, which may qualify the column.
    pub input: Option<String>,
    pub slot: Slot,
    /// Set where `using` made one column of two: this one then answers only to its qualified name.
    pub merged: bool,
}

impl Field {
    pub fn new(slot: Slot) -> Self {
        Self { input: None, slot, merged: false }
    }

    pub fn belongs_to(&self, input: &str) -> bool {
        self.input.as_deref().is_some_and(|own| same_name(own, input))
    }

    /// The one field that a name means.
    pub fn find<'a>(fields: &'a [Field], input: Option<&str>, name: &str, span: &Span) -> Checked<&'a Field> {
        Ok(Self::resolve(fields, input, name, span)?.mentioned(fields, span, Form::Sql))
    }

    fn mentioned(&self, among: &[Field], span: &Span, form: Form) -> &Self {
        self.slot.note(|column| {
            let position = among.iter().position(|field| std::ptr::eq(field, self)).unwrap_or_default();
            Note::Mention { column, span: span.clone(), form, choice: Choice { input: self.input.clone(), position } }
        });
        self
    }

    fn resolve<'a>(fields: &'a [Field], input: Option<&str>, name: &str, span: &Span) -> Checked<&'a Field> {
        let visible = || fields.iter().filter(|field| input.map_or(!field.merged, |input| field.belongs_to(input)));
        let found: Vec<&Field> = visible().filter(|field| same_name(field.slot.name(), name)).collect();
        let mistake = match (&found[..], input) {
            ([field], _) if field.slot.is_broken() => return Err(Mistakes::reported()),
            ([field], _) => return Ok(field),
            ([], Some(input)) if visible().next().is_none() => Self::unknown_input(fields, input, span),
            ([], _) => Diagnostic::error(Code::UnknownColumn, span, format!("there is no column `{name}`"))
                .suggest(name, visible().map(|field| field.slot.name())),
            ([first, second, ..], _) => {
                let help = match (&first.input, &second.input) {
                    (Some(one), Some(other)) if one != other => format!("write `{one}.{name}` or `{other}.{name}`"),
                    _ => format!("rename `{}` or `{}` where it is made", first.slot.name(), second.slot.name()),
                };
                Diagnostic::error(Code::AmbiguousName, span, format!("`{name}` could be two columns")).help(help)
            }
        };
        Err(mistake.into())
    }

    pub fn unknown_input(fields: &[Field], input: &str, span: &Span) -> Diagnostic {
        let mut inputs: Vec<&str> = fields.iter().filter_map(|field| field.input.as_deref()).collect();
        inputs.dedup();
        Diagnostic::error(Code::UnknownInput, span, format!("`{input}` is not an input here")).suggest(input, inputs)
    }
}

impl Relation {
    pub fn new(plan: Plan, slots: impl IntoIterator<Item = Slot>) -> Self {
        Self { plan, fields: slots.into_iter().map(Field::new).collect() }
    }

    /// The columns that `*` selects.
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.fields.iter().filter(|field| !field.merged).map(|field| &field.slot)
    }

    pub fn column(&self, name: &Name) -> Checked<&Slot> {
        Ok(&Field::resolve(&self.fields, None, name, &name.span)?.mentioned(&self.fields, &name.span, Form::Name).slot)
    }

    /// Lets `input` qualify each column.
    pub fn named(mut self, input: &str) -> Self {
        self.fields.iter_mut().for_each(|field| field.input = Some(input.to_owned()));
        self
    }

    /// The same rows in columns that `other` does not have, so that the two can be joined.
    pub fn apart_from(mut self, other: &Plan, step: StepId) -> Self {
        if self.plan.slots.is_disjoint(&other.slots) {
            return self;
        }
        let copy = |field: &mut Field| {
            let value = Expression::column(&field.slot);
            field.slot = value.slot(field.slot.name());
            (field.slot.clone(), value)
        };
        let copies: Vec<_> = self.fields.iter_mut().filter(|field| !field.slot.is_broken()).map(copy).collect();
        self.plan = self.plan.project(step, copies);
        self
    }
}
