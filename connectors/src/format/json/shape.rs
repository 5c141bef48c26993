//! What the first values show of a column: how it nests, and what lies at its leaves.

use std::borrow::Cow;

use foldhash::HashMap;
use thalweg_dsl::{Column, Type, fold};

use super::scanner::{Flaw, Kind, Scanner};
use crate::limits::NESTING;
use crate::value::{ColumnReader, Notation, Origin, Sample, Typing, column_readers, common_type};

/// An object with more keys than this uses them as data, and is a map.
pub const MOST_FIELDS: usize = 200;

const STRINGS: u8 = Kind::String as u8 | Kind::Escaped as u8;

/// The kinds of value that leave an inferred type as it is.
pub fn kinds_of(ty: &Type) -> u8 {
    Kind::Null as u8
        | match ty {
            Type::Boolean => Kind::Boolean as u8,
            _ if ty.is_number() => Kind::Number as u8,
            _ if ty.is_text() => u8::MAX,
            _ => STRINGS,
        }
}

#[derive(Debug, Default)]
pub struct Shape<'a> {
    /// Those of `values`.
    kinds: u8,
    pub values: Vec<Cow<'a, str>>,
    /// Of its lists.
    pub item: Option<Box<Shape<'a>>>,
    /// Of its objects.
    pub fields: Option<Fields<'a>>,
}

#[derive(Debug, Default)]
pub struct Fields<'a> {
    pub list: Vec<(String, Shape<'a>)>,
    by_name: HashMap<String, usize>,
    by_folded_name: HashMap<String, usize>,
    /// For each field, where the last object that had it starts.
    last_in: Vec<usize>,
}

impl<'a> Fields<'a> {
    /// Spellings that differ only by case are one field, unless one object has both.
    pub fn entry(&mut self, name: &str, object: usize) -> &mut Shape<'a> {
        let alike = || self.by_folded_name.get(&fold(name)).filter(|index| self.last_in[**index] != object);
        let index = self.by_name.get(name).or_else(alike).copied().unwrap_or(self.list.len());
        if index == self.list.len() {
            self.by_name.insert(name.into(), index);
            self.by_folded_name.entry(fold(name)).or_insert(index);
            self.list.push((name.into(), Shape::default()));
            self.last_in.push(object);
        }
        self.last_in[index] = object;
        &mut self.list[index].1
    }

    pub fn get(&self, name: &str) -> Option<&Shape<'a>> {
        let index = self.by_name.get(name).or_else(|| self.by_folded_name.get(&fold(name)))?;
        Some(&self.list[*index].1)
    }

    /// Takes in the object at which the scanner stands.
    pub fn add(&mut self, scanner: &mut Scanner<'a>, depth: usize) -> Result<(), Flaw> {
        let start = scanner.at;
        while scanner.next_item(scanner.at == start, b'}')? {
            let key = scanner.key()?;
            self.entry(&scanner.content(key)?, start).add(scanner, depth + 1)?;
        }
        Ok(())
    }

    pub fn types(&self, typing: &Typing, notation: &Notation) -> Vec<(String, Option<Type>)> {
        self.list.iter().map(|(name, shape)| (name.clone(), shape.ty(typing, notation))).collect()
    }
}

impl<'a> Shape<'a> {
    /// Takes in the next value.
    pub fn add(&mut self, scanner: &mut Scanner<'a>, depth: usize) -> Result<(), Flaw> {
        match scanner.peek() {
            b'{' if depth < NESTING => self.fields.get_or_insert_default().add(scanner, depth)?,
            b'[' if depth < NESTING => {
                let (start, item) = (scanner.at, self.item.get_or_insert_default());
                while scanner.next_item(scanner.at == start, b']')? {
                    item.add(scanner, depth + 1)?;
                }
            }
            _ => {
                let value @ (kind, _) = scanner.value(depth)?;
                if kind != Kind::Null {
                    self.kinds |= kind as u8;
                    self.values.extend(scanner.content(value));
                }
            }
        }
        Ok(())
    }

    /// Nothing if it has held only NULL. Values of mixed kinds are kept as text.
    fn ty(&self, typing: &Typing, notation: &Notation) -> Option<Type> {
        Some(match (self.kinds, &self.item, &self.fields) {
            (0, None, None) => return None,
            (0, Some(item), None) => Type::List(Box::new(item.ty(typing, notation).unwrap_or(Type::Text))),
            (0, None, Some(fields)) => object_type(fields.types(typing, notation)),
            (kinds, None, None) if self.values.iter().all(|value| !value.trim().is_empty()) => {
                let ty = self.reader(typing.clone(), notation).ty().clone();
                if kinds & !kinds_of(&ty) == 0 { ty } else { Type::Text }
            }
            _ => Type::Text,
        })
    }

    /// Reads values that are written like these.
    pub fn reader(&self, typing: Typing, notation: &Notation) -> ColumnReader {
        let sample = Sample { typing, values: self.values.iter().map(AsRef::as_ref).collect() };
        column_readers(&[sample], notation, Origin::Typed).swap_remove(0)
    }
}

pub fn object_type(fields: Vec<(String, Option<Type>)>) -> Type {
    if fields.is_empty() || fields.len() > MOST_FIELDS {
        let value = fields.into_iter().filter_map(|(_, ty)| ty).reduce(|a, b| common_type(&a, &b));
        return Type::Map(Box::new(Type::Text), Box::new(value.unwrap_or(Type::Text)));
    }
    Type::Struct(fields.into_iter().map(|(name, ty)| Column::new(name, ty.unwrap_or(Type::Text))).collect())
}
