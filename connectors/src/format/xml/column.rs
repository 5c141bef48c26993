//! From a tree's items to typed columns. An element that repeats is a list, and one with parts is a struct.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::error::ArrowError;
use foldhash::HashMap;
use thalweg_dsl::{Column, Type, fold};

use super::OWN_TEXT;
use super::tree::Tree;
use crate::format::text::Cell;
use crate::types;
use crate::value::{ColumnReader, Notation, Origin, Sample, Typing, column_readers};

/// An item that gives a field its value.
#[derive(Debug, Clone, Copy)]
pub struct Occurrence {
    /// Which of the field's values it belongs to. Occurrences come by ascending owner.
    pub owner: u32,
    pub item: u32,
    /// Whether only the item's own text is meant.
    is_text: bool,
}

/// The rows, each its own owner.
pub fn rows(tree: &Tree) -> Vec<Occurrence> {
    tree.rows.iter().zip(0..).map(|(&(item, _), owner)| Occurrence { owner, item, is_text: false }).collect()
}

/// The parts of some elements, by the field that each belongs to.
#[derive(Default)]
pub struct Fields {
    pub names: Vec<String>,
    pub occurrences: Vec<Vec<Occurrence>>,
}

impl Fields {
    /// Starts with the `known` fields, which other letter case matches too, and adds the others unless `skips` them.
    pub fn of<'a>(
        tree: &Tree,
        elements: &[Occurrence],
        known: impl IntoIterator<Item = &'a String>,
        skips: impl Fn(&str) -> bool,
    ) -> Self {
        let names: Vec<String> = known.into_iter().cloned().collect();
        let mut exact: HashMap<String, usize> = names.iter().cloned().zip(0..).collect();
        let alike: HashMap<String, usize> = names.iter().enumerate().rev().map(|(at, name)| (fold(name), at)).collect();
        let mut fields = Self { occurrences: vec![Vec::new(); names.len()], names };
        // By the tree's names, and last for own text.
        let mut chosen: Vec<Option<Option<usize>>> = vec![None; tree.names.len() + 1];
        let mut add = |name: usize, occurrence| {
            let field = *chosen[name].get_or_insert_with(|| {
                let name = tree.names.get(name).map_or(OWN_TEXT, String::as_str);
                exact.get(name).or_else(|| alike.get(&fold(name))).copied().or_else(|| {
                    (!skips(name)).then(|| {
                        fields.names.push(name.into());
                        fields.occurrences.push(Vec::new());
                        *exact.entry(name.into()).or_insert(fields.names.len() - 1)
                    })
                })
            });
            if let Some(field) = field {
                fields.occurrences[field].push(occurrence);
            }
        };
        for &Occurrence { owner, item: element, is_text } in elements {
            for item in tree.parts(element).filter(|_| !is_text) {
                add(tree.item(item).name as usize, Occurrence { owner, item, is_text: false });
            }
            if tree.text(element).is_some_and(|text| !text.trim_ascii().is_empty()) {
                add(tree.names.len(), Occurrence { owner, item: element, is_text: true });
            }
        }
        fields
    }
}

/// How a file writes numbers and dates.
#[derive(Debug, Clone)]
pub struct Spelling {
    pub notation: Notation,
    pub origin: Origin,
    /// How a type is inferred where none is known.
    pub unknown: Typing,
}

impl Spelling {
    fn reader(&self, typing: Typing, tree: &Tree, found: &[Occurrence]) -> ColumnReader {
        let values = found.iter().filter_map(|one| tree.text(one.item)).filter(|text| !text.is_empty()).collect();
        column_readers(&[Sample { typing, values }], &self.notation, self.origin).swap_remove(0)
    }

    /// The narrowest type that holds all of `known` and these occurrences. `None` if they hold no value.
    pub fn infer(&self, known: Option<&Type>, tree: &Tree, found: &[Occurrence]) -> Option<Type> {
        match known {
            Some(Type::List(item)) => self.infer_one(Some(item), tree, found).map(|item| Type::List(item.into())),
            _ if first_repeat(found).is_some() => {
                Some(Type::List(self.infer_one(known, tree, found).unwrap_or(Type::Text).into()))
            }
            _ => self.infer_one(known, tree, found),
        }
    }

    fn infer_one(&self, known: Option<&Type>, tree: &Tree, found: &[Occurrence]) -> Option<Type> {
        let columns = match known {
            Some(Type::Struct(columns)) => columns.clone(),
            _ if found.iter().any(|one| has_parts(tree, one)) => {
                known.map(|ty| Column::new(OWN_TEXT, ty.clone())).into_iter().collect()
            }
            None if found.iter().all(|one| tree.text(one.item).is_none_or(str::is_empty)) => return None,
            _ => {
                let cells: Vec<Cell> = found.iter().map(|one| tree.item(one.item).value).collect();
                let reader = self.reader(known.cloned().map_or(self.unknown.clone(), Typing::Inferred), tree, found);
                return Some(
                    reader.read_cells(&tree.values, &cells).map_or_else(|late| late.wider, |_| reader.ty().clone()),
                );
            }
        };
        let fields = Fields::of(tree, &renumbered(found), columns.iter().map(|column| &column.name), |_| false);
        let field = |(at, (name, found)): (usize, (String, Vec<Occurrence>))| {
            Column::new(name, self.infer(columns.get(at).map(|column| &column.ty), tree, &found).unwrap_or(Type::Text))
        };
        Some(Type::Struct(fields.names.into_iter().zip(fields.occurrences).enumerate().map(field).collect()))
    }
}

fn has_parts(tree: &Tree, one: &Occurrence) -> bool {
    !one.is_text && tree.parts(one.item).next().is_some()
}

fn first_repeat(found: &[Occurrence]) -> Option<&Occurrence> {
    found.windows(2).find(|pair| pair[0].owner == pair[1].owner).map(|pair| &pair[1])
}

/// Each as a value of its own.
fn renumbered(found: &[Occurrence]) -> Vec<Occurrence> {
    found.iter().zip(0..).map(|(one, owner)| Occurrence { owner, ..*one }).collect()
}

/// An item that its declared type cannot hold, or that breaks its inferred type.
pub struct Misfit {
    pub item: u32,
    pub reason: String,
}

/// Reads one type.
#[derive(Debug)]
pub struct Node {
    ty: Type,
    inferred: bool,
    inner: Inner,
}

#[derive(Debug)]
enum Inner {
    Leaf(ColumnReader),
    List(Box<Node>),
    Struct(Vec<Column>, Vec<Node>),
}

impl Node {
    /// The occurrences in the file's first rows show its notation.
    pub fn new(ty: &Type, inferred: bool, spelling: &Spelling, tree: &Tree, found: &[Occurrence]) -> Self {
        let inner = match ty {
            Type::List(item) => Inner::List(Box::new(Self::new(item, inferred, spelling, tree, found))),
            Type::Struct(columns) => {
                let fields = Fields::of(tree, found, columns.iter().map(|column| &column.name), |_| true);
                let node = |(column, found): (&Column, &Vec<_>)| Self::new(&column.ty, inferred, spelling, tree, found);
                Inner::Struct(columns.clone(), columns.iter().zip(&fields.occurrences).map(node).collect())
            }
            _ if inferred => Inner::Leaf(spelling.reader(Typing::Inferred(ty.clone()), tree, found)),
            _ => Inner::Leaf(spelling.reader(Typing::Declared(ty.clone()), tree, found)),
        };
        Self { ty: ty.clone(), inferred, inner }
    }

    /// Makes `len` values. They are not to be used where there is a misfit.
    pub fn read(
        &self,
        tree: &Tree,
        found: &[Occurrence],
        len: usize,
        misfits: &mut Vec<Misfit>,
    ) -> Result<ArrayRef, ArrowError> {
        let name = |item| &tree.names[tree.item(item).name as usize];
        let single;
        let found = if first_repeat(found).is_some() && !matches!(self.inner, Inner::List(_)) {
            let repeats = found.windows(2).filter(|pair| pair[0].owner == pair[1].owner).map(|pair| pair[1].item);
            let reason = |item| format!("`{}` occurs more than once; declare it as a list", name(item));
            misfits.extend(repeats.map(|item| Misfit { item, reason: reason(item) }));
            single = found.chunk_by(|a, b| a.owner == b.owner).map(|same| same[0]).collect::<Vec<_>>();
            &single
        } else {
            found
        };
        Ok(match &self.inner {
            Inner::Leaf(reader) => {
                let mut cells = vec![Cell::NULL; len];
                for one in found {
                    let item = tree.item(one.item);
                    if has_parts(tree, one) && (self.inferred || item.has_children) {
                        let reason = format!("`{}` holds other elements; declare it as a struct", name(one.item));
                        misfits.push(Misfit { item: one.item, reason });
                    } else {
                        cells[one.owner as usize] = item.value;
                    }
                }
                let item_of = |owner| found.get(found.partition_point(|one| (one.owner as usize) < owner));
                let mut misfit =
                    |owner, reason| misfits.extend(item_of(owner).map(|one| Misfit { item: one.item, reason }));
                match reader.read_cells(&tree.values, &cells) {
                    Ok(converted) => {
                        converted.faults.iter().for_each(|fault| misfit(fault.row, fault.reason.to_string()));
                        converted.values
                    }
                    Err(late) => {
                        misfit(late.row, format!("it is not a {}", self.ty));
                        new_null_array(&types::to_arrow(&self.ty), len)
                    }
                }
            }
            Inner::List(node) => {
                let mut lengths = vec![0; len];
                found.iter().for_each(|one| lengths[one.owner as usize] += 1);
                let items = node.read(tree, &renumbered(found), found.len(), misfits)?;
                let field = Arc::new(types::field(&Column::new("item", node.ty.clone())));
                Arc::new(ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), items, None)?)
            }
            Inner::Struct(columns, nodes) => {
                let mut valid = vec![false; len];
                found.iter().for_each(|one| valid[one.owner as usize] = !tree.item(one.item).is_nil);
                let fields = Fields::of(tree, found, columns.iter().map(|column| &column.name), |_| !self.inferred);
                let late = fields.occurrences[columns.len()..].iter().flatten().take(1);
                misfits
                    .extend(late.map(|one| Misfit { item: one.item, reason: format!("`{}` is new", name(one.item)) }));
                let arrays =
                    nodes.iter().zip(&fields.occurrences).map(|(node, found)| node.read(tree, found, len, misfits));
                let (fields, nulls) = (columns.iter().map(types::field).collect(), Some(NullBuffer::from(valid)));
                Arc::new(StructArray::try_new_with_length(fields, arrays.collect::<Result<_, _>>()?, nulls, len)?)
            }
        })
    }
}
