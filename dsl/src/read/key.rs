//! The keys of a mapping whose form is fixed.

use serde_json::{Map, Value};

use super::{JsonSchema, Read, Reader, Role, json_schema};
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Name, Span, nearest};

/// How one field of a [`mapping!`](super::mapping) is written.
pub(crate) struct Key<T> {
    name: &'static str,
    role: Role,
    absent: Absent<T>,
    may_be_empty: bool,
    kept: bool,
}

enum Absent<T> {
    Refused,
    Value(T),
    /// Follows from what was read before. The span is the mapping's.
    Derived(fn(&mut Reader, &Span) -> Option<T>),
}

impl<T: Read> Key<T> {
    pub fn new(name: &'static str) -> Self {
        let absent = T::absent().map_or(Absent::Refused, Absent::Value);
        Self { name, role: Role::Value, absent, may_be_empty: true, kept: false }
    }

    /// The key is not spelled like the field.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Each `Text` in the value is an expression.
    pub fn expression(self) -> Self {
        Self { role: Role::Expression, ..self }
    }

    /// Each `Text` in the value is an expression that is never a constant, and mostly a column.
    pub fn column(self) -> Self {
        Self { role: Role::Column, ..self }
    }

    pub fn or_default(self) -> Self
    where
        T: Default,
    {
        Self { absent: Absent::Value(T::default()), ..self }
    }

    /// A list or mapping that, if it is given, has an entry.
    pub fn not_empty(self) -> Self {
        Self { may_be_empty: false, ..self }
    }

    /// A list or mapping that must be given and have an entry.
    pub fn required(self) -> Self {
        Self { absent: Absent::Refused, ..self.not_empty() }
    }

    /// An `Option` that is `None` after a mistake, which then does not spoil the mapping.
    pub fn kept(self) -> Self {
        Self { kept: true, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn read(self, keys: &Keys, help: &str, reader: &mut Reader) -> Option<T> {
        let Some((_, node)) = keys.given.iter().find(|(name, _)| *name == self.name) else {
            return match self.absent {
                Absent::Value(value) => Some(value),
                // The unknown key was most likely meant as this one.
                _ if !keys.sound => None,
                Absent::Derived(derive) => derive(reader, &keys.span),
                Absent::Refused if keys.has_unknown => None,
                Absent::Refused => {
                    let error = Diagnostic::error(Code::MissingKey, &keys.span, format!("`{}` is missing", self.name));
                    reader.refuse(error.help(format!("add `{}`.{help}", self.name)))
                }
            };
        };
        let is_empty = match &node.content {
            Content::List(items) => items.is_empty(),
            Content::Mapping(entries) => entries.is_empty(),
            _ => false,
        };
        if is_empty && !self.may_be_empty {
            let message = format!("`{}` needs at least one entry", self.name);
            return reader.refuse(Diagnostic::error(Code::BadValue, &node.span, message));
        }
        reader.role = self.role;
        T::read(node, reader).or_else(|| T::flawed().filter(|_| self.kept))
    }
}

impl Key<Name> {
    /// A step's `from`, which defaults to the step before, or to the only source.
    pub fn input(self) -> Self {
        Self { absent: Absent::Derived(|reader, step| reader.default_input(step)), ..self }
    }
}

/// The values that a mapping gives for the keys it may have.
pub(crate) struct Keys<'n> {
    given: Vec<(&'static str, &'n Node)>,
    span: Span,
    has_unknown: bool,
    /// False if a list or mapping under an unknown key was lost. What relies on that would seem mistaken too.
    sound: bool,
}

impl<'n> Keys<'n> {
    /// Reports unknown keys. One that is a slip for a missing key is read as that, so that its value is checked too.
    pub fn of(node: &'n Node, known: &[&'static str], reader: &mut Reader) -> Option<Self> {
        let Content::Mapping(entries) = &node.content else {
            return reader.expected(
                node,
                &format!("a mapping with keys such as `{}`", known[..known.len().min(3)].join("`, `")),
            );
        };
        let mut keys = Self { given: Vec::new(), span: node.head(), has_unknown: false, sound: true };
        for (key, value) in entries.iter() {
            if let Some(name) = known.iter().find(|name| **name == key.value) {
                keys.given.push((name, value));
                continue;
            }
            let mut error = Diagnostic::error(Code::UnknownKey, &key.span, format!("unknown key `{}`", key.value));
            error = match key.split_once(':') {
                Some((name, rest)) if known.contains(&name) => error.help(format!("add a space: `{name}: {rest}`")),
                _ if key.contains('\u{a0}') => {
                    error.help("it holds a no-break space, as pasted text often does: retype it")
                }
                _ if matches!(value.content, Content::Empty) && follows_comma(&key.span) => {
                    error.help("if it is part of the value before the comma, put that value in quotes")
                }
                _ if known.len() == 1 => error.help(format!("`{}` takes no other key beside it", known.concat())),
                _ => error.suggest(key, known.iter().copied()),
            };
            reader.report(error);
            match nearest(key, known.iter().copied()).filter(|near| node.get(near).is_none()) {
                Some(near) => keys.given.push((near, value)),
                None => {
                    keys.has_unknown = true;
                    keys.sound &= !matches!(value.content, Content::List(_) | Content::Mapping(_));
                }
            }
        }
        Some(keys)
    }

    pub fn sound<T>(&self, value: T) -> Option<T> {
        self.sound.then_some(value)
    }
}

fn follows_comma(span: &Span) -> bool {
    span.at(0..span.range.start).text().trim_end().ends_with(',')
}

/// The JSON Schema of a mapping, key by key.
#[derive(Default)]
pub(crate) struct Properties {
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl Properties {
    pub fn add<T: Read>(&mut self, key: &Key<T>, help: &str) {
        let mut schema = T::schema();
        schema.insert("description".into(), help.trim().into());
        self.properties.insert(key.name.into(), schema.into());
        if matches!(key.absent, Absent::Refused) {
            self.required.push(key.name);
        }
    }

    pub fn finish(self, about: &str, has_scalar_form: bool) -> JsonSchema {
        json_schema!({
            "description": about.trim(),
            "type": if has_scalar_form { vec!["object", "string"] } else { vec!["object"] },
            "properties": self.properties,
            "required": self.required,
            "additionalProperties": false,
        })
    }
}
