//! Gathers the values of one column in a tree that mirrors its type, and makes an array of them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Field, FieldRef};
use thalweg_dsl::Type;

use super::leaf::{Leaf, Respell};
use super::object::{Object, Unknown};
use super::scanner::{Flaw, Kind, Scanner};
use super::shape::{Shape, object_type};
use crate::format::text::Cell;
use crate::value::{Notation, Typing};

pub struct Built {
    pub values: ArrayRef,
    pub misfits: Vec<Misfit>,
}

/// A value that its declared type cannot hold.
pub struct Misfit {
    pub index: usize,
    pub value: Option<String>,
    pub reason: String,
}

/// A value that breaks an inferred type, and the type that holds it.
#[derive(Clone)]
pub struct Wider {
    pub index: usize,
    pub value: String,
    pub ty: Type,
}

/// What the nodes of a block need to finish.
pub struct Finishing<'a> {
    pub scanner: Scanner<'a>,
    pub notation: &'a Notation,
    pub copied: &'a mut String,
}

#[derive(Clone)]
pub enum Node {
    Leaf(Leaf),
    Nested(Box<Nested>),
}

#[derive(Clone)]
pub struct Nested {
    ty: Type,
    inferred: bool,
    valid: Vec<bool>,
    /// Values that are not of this nesting at all.
    others: Vec<(usize, Cell)>,
    inner: Inner,
}

#[derive(Clone)]
enum Inner {
    Struct(Object),
    /// A list, or with keys a map. `ends` has one entry for each value.
    Items {
        ends: Vec<i32>,
        keys: Option<Leaf>,
        items: Node,
    },
}

impl Node {
    pub fn new(ty: &Type, inferred: bool, shape: Option<&Shape>, notation: &Notation) -> Self {
        let nothing = Shape::default();
        let shape = shape.unwrap_or(&nothing);
        let child = |ty, shape| Node::new(ty, inferred, shape, notation);
        let inner = match ty {
            Type::List(item) => {
                Inner::Items { ends: Vec::new(), keys: None, items: child(item, shape.item.as_deref()) }
            }
            Type::Map(_, value) => {
                let keys = Leaf::new(nothing.reader(Typing::Declared(Type::Text), notation), false);
                let first = shape.fields.as_ref().and_then(|fields| fields.list.first());
                Inner::Items { ends: Vec::new(), keys: Some(keys), items: child(value, first.map(|(_, shape)| shape)) }
            }
            Type::Struct(columns) => {
                let shape_of = |name| shape.fields.as_ref().and_then(|fields| fields.get(name));
                let fields =
                    columns.iter().map(|column| (column.name.clone(), child(&column.ty, shape_of(&column.name))));
                Inner::Struct(Object::new(fields, if inferred { Unknown::Late } else { Unknown::Skipped }))
            }
            _ => {
                let typing = if inferred { Typing::Inferred(ty.clone()) } else { Typing::Declared(ty.clone()) };
                return Node::Leaf(Leaf::new(shape.reader(typing, notation), inferred));
            }
        };
        Node::Nested(Box::new(Nested { ty: ty.clone(), inferred, valid: Vec::new(), others: Vec::new(), inner }))
    }

    /// Gives each leaf the respelling for its type.
    pub fn respell(&mut self, of: fn(&Type) -> Option<Respell>) {
        match self {
            Node::Leaf(leaf) => leaf.respell = of(leaf.reader.ty()),
            Node::Nested(nested) => match &mut nested.inner {
                Inner::Struct(object) => object.respell(of),
                Inner::Items { items, .. } => items.respell(of),
            },
        }
    }

    pub fn is_inferred(&self) -> bool {
        match self {
            Node::Leaf(leaf) => leaf.inferred,
            Node::Nested(nested) => nested.inferred,
        }
    }

    fn ty(&self) -> &Type {
        match self {
            Node::Leaf(leaf) => leaf.reader.ty(),
            Node::Nested(nested) => &nested.ty,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Node::Leaf(leaf) => leaf.cells.len(),
            Node::Nested(nested) => nested.valid.len(),
        }
    }

    /// Adds the next value.
    #[inline(always)]
    pub fn read(&mut self, scanner: &mut Scanner, depth: usize) -> Result<(), Flaw> {
        match self {
            Node::Leaf(leaf) => scanner.value(depth).map(|value| leaf.push(value)),
            Node::Nested(nested) => {
                let mut copy = *scanner;
                let result = nested.read(&mut copy, depth);
                scanner.at = copy.at;
                result
            }
        }
    }

    /// Adds NULLs, or forgets values and whatever was read of one more.
    pub fn resize(&mut self, len: usize) {
        let nested = match self {
            Node::Leaf(leaf) => return leaf.resize(len),
            Node::Nested(nested) => nested,
        };
        let kept = len.min(nested.valid.len());
        nested.valid.resize(len, false);
        nested.others.truncate(nested.others.partition_point(|(index, _)| *index < len));
        match &mut nested.inner {
            Inner::Struct(object) => object.truncate(kept),
            Inner::Items { ends, keys, items } => {
                let end = ends[..kept].last().copied().unwrap_or(0);
                ends.resize(len, end);
                keys.iter_mut().for_each(|keys| keys.resize(end as usize));
                items.resize(end as usize);
            }
        }
    }

    pub fn finish(&mut self, finishing: &mut Finishing) -> Result<Built, Wider> {
        match self {
            Node::Leaf(leaf) => leaf.finish(finishing.scanner.text, finishing.copied),
            Node::Nested(nested) => nested.finish(finishing),
        }
    }
}

impl Nested {
    #[inline(never)]
    fn read(&mut self, scanner: &mut Scanner, depth: usize) -> Result<(), Flaw> {
        let index = self.valid.len();
        let first = scanner.peek();
        let start = scanner.at;
        let mut valid = true;
        match (&mut self.inner, first) {
            (Inner::Struct(object), b'{') => object.read(scanner, index, depth)?,
            (Inner::Items { keys: None, items, .. }, b'[') => {
                while scanner.next_item(scanner.at == start, b']')? {
                    items.read(scanner, depth + 1)?;
                }
            }
            (Inner::Items { keys: Some(keys), items, .. }, b'{') => {
                let mut names = Vec::new();
                while scanner.next_item(scanner.at == start, b'}')? {
                    let key = scanner.key()?;
                    names.push(scanner.content(key)?);
                    keys.push(key);
                    items.read(scanner, depth + 1)?;
                }
                names.sort_unstable();
                if names.windows(2).any(|pair| pair[0] == pair[1]) {
                    return Err(Flaw::RepeatedKey);
                }
            }
            _ => {
                valid = false;
                if scanner.value(depth)?.0 != Kind::Null {
                    self.others.push((index, Cell::new(start..scanner.at)));
                }
            }
        }
        self.valid.push(valid);
        if let Inner::Items { ends, items, .. } = &mut self.inner {
            ends.push(items.len() as i32);
        }
        Ok(())
    }

    fn finish(&mut self, finishing: &mut Finishing) -> Result<Built, Wider> {
        let raw = |cell: &Cell| finishing.scanner.text[cell.range().unwrap_or_default()].to_owned();
        if let Some((index, cell)) = self.others.first().filter(|_| self.inferred) {
            return Err(Wider { index: *index, value: raw(cell), ty: Type::Text });
        }
        let misfit = |(index, cell): &(usize, Cell)| Misfit {
            index: *index,
            value: Some(raw(cell)),
            reason: format!("it is not a {}", self.ty),
        };
        let misfits: Vec<Misfit> = self.others.iter().map(misfit).collect();
        let nulls = Some(NullBuffer::from(&self.valid[..])).filter(|nulls| nulls.null_count() > 0);
        let mut built = match &mut self.inner {
            Inner::Struct(object) => finish_struct(object, self.valid.len(), nulls, finishing)?,
            Inner::Items { ends, keys, items } => finish_items(ends, keys.as_mut(), items, nulls, finishing)?,
        };
        built.misfits.extend(misfits);
        Ok(built)
    }
}

fn field(name: &str, values: &dyn Array, nullable: bool) -> FieldRef {
    Arc::new(Field::new(name, values.data_type().clone(), nullable))
}

fn finish_struct(
    object: &mut Object,
    len: usize,
    nulls: Option<NullBuffer>,
    finishing: &mut Finishing,
) -> Result<Built, Wider> {
    let (built, late) = (object.finish(len, finishing), object.late(finishing));
    let (mut fields, mut arrays, mut misfits, mut types, mut cause) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new(), None);
    let late = late.into_iter().map(|(name, wider)| (name, Err(wider)));
    for (index, (name, built)) in object.names().iter().cloned().zip(built).chain(late).enumerate() {
        let ty = match built {
            Ok(built) => {
                fields.push(field(&name, &built.values, true));
                arrays.push(built.values);
                misfits.extend(built.misfits);
                object.nodes()[index].ty()
            }
            Err(wider) => &cause.insert(wider).ty,
        };
        types.push((name, Some(ty.clone())));
    }
    let values = match cause {
        Some(cause) => return Err(Wider { ty: object_type(types), ..cause }),
        None if arrays.is_empty() => StructArray::new_empty_fields(len, nulls),
        None => StructArray::new(fields.into(), arrays, nulls),
    };
    Ok(Built { values: Arc::new(values), misfits })
}

fn finish_items(
    ends: &[i32],
    keys: Option<&mut Leaf>,
    items: &mut Node,
    nulls: Option<NullBuffer>,
    finishing: &mut Finishing,
) -> Result<Built, Wider> {
    let owner = |item: usize| ends.partition_point(|end| *end as usize <= item);
    let Built { values: items, misfits } = items.finish(finishing).map_err(|Wider { index, value, ty }| {
        let ty = if keys.is_some() { Type::Map(Box::new(Type::Text), Box::new(ty)) } else { Type::List(Box::new(ty)) };
        Wider { index: owner(index), value, ty }
    })?;
    let offsets = OffsetBuffer::new(std::iter::once(0).chain(ends.iter().copied()).collect());
    let values: ArrayRef = match keys {
        None => Arc::new(ListArray::new(field("item", &items, true), offsets, items, nulls)),
        Some(keys) => {
            let keys = keys.finish(finishing.scanner.text, finishing.copied)?.values;
            let entries =
                StructArray::from(vec![(field("key", &keys, false), keys), (field("value", &items, true), items)]);
            Arc::new(MapArray::new(field("entries", &entries, false), offsets, entries, nulls, false))
        }
    };
    let misfits = misfits.into_iter().map(|misfit| Misfit { index: owner(misfit.index), ..misfit }).collect();
    Ok(Built { values, misfits })
}
