//! Optional values, lists, and mappings whose keys the user names.

use std::collections::HashMap;

use super::{JsonSchema, Read, Reader, json_schema};
use crate::name::Entries;
use crate::yaml::{Content, Node};
use crate::{Code, Diagnostic, Name, Spanned, fold};

impl<T: Read> Read for Option<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        T::read(node, reader).map(Some)
    }

    fn schema() -> JsonSchema {
        T::schema()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }

    fn flawed() -> Option<Self> {
        Some(None)
    }
}

impl<T: Read> Read for Spanned<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        Some(Spanned { value: T::read(node, reader)?, span: node.head() })
    }

    fn schema() -> JsonSchema {
        T::schema()
    }
}

/// One item alone stands for a list of it.
impl<T: Read> Read for Vec<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let items = match &node.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(node),
        };
        read_all(items, reader, T::read)
    }

    fn schema() -> JsonSchema {
        json_schema!({"anyOf": [{"type": "array", "items": T::schema()}, T::schema()]})
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

/// The names must differ by more than letter case.
impl<T: Read> Read for Entries<T> {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let mut seen = HashMap::new();
        let entries = read_entries(node, reader, |name, value, reader| {
            let value = T::read(value, reader).or_else(T::flawed);
            let Some(first) = seen.insert(fold(name), name.span.clone()) else {
                return Some(Some((name.clone(), value?)));
            };
            let error = Diagnostic::error(Code::RepeatedName, &name.span, format!("`{}` is named twice", name.value));
            reader.report(error.related(&first, "first named here").help("names match whatever their letter case"));
            Some(None)
        })?;
        Some(entries.into_iter().flatten().collect())
    }

    fn schema() -> JsonSchema {
        json_schema!({"type": "object", "additionalProperties": T::schema()})
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

pub(crate) fn read_entries<T>(
    node: &Node,
    reader: &mut Reader,
    mut read: impl FnMut(&Name, &Node, &mut Reader) -> Option<T>,
) -> Option<Vec<T>> {
    let entries = reader.mapping(node, "a mapping of names")?;
    read_all(entries, reader, |(name, value), reader| {
        if name.trim().is_empty() {
            return reader.refuse(Diagnostic::error(Code::BadValue, &name.span, "a name cannot be empty"));
        }
        read(name, value, reader)
    })
}

/// Goes on past a flawed item, so that the mistakes of the later ones are reported too.
fn read_all<I, T>(
    items: &[I],
    reader: &mut Reader,
    mut read: impl FnMut(&I, &mut Reader) -> Option<T>,
) -> Option<Vec<T>> {
    let role = reader.role;
    let read_one = |item| {
        reader.role = role;
        read(item, reader)
    };
    items.iter().map(read_one).collect::<Vec<_>>().into_iter().collect()
}
