//! Reads the rows of an XML file.

use std::sync::Arc;

use arrow::array::BooleanArray;
use thalweg_dsl::{Column, Format, Type};

use super::bounds::Bounds;
use super::column::{self, Fields, Misfit, Node, Spelling};
use super::name::local;
use super::outline::{Outline, as_declared};
use super::tree::{Flaw, Tree};
use super::write::unfit;
use crate::format::text::{self, Cutter, Missing, Parser, Piece, Rows, SAMPLE_ROWS, Sizes, line_breaks};
use crate::format::{Binding, Description, Input, Reader, Scan, Typing};
use crate::value::{self, Origin};
use crate::{Block, Error, Place, Refusal, Result, Units};

#[derive(Debug)]
pub struct XmlReader {
    row: Option<String>,
    spelling: Spelling,
    pub(super) sizes: Sizes,
}

/// The first rows of a file.
pub(super) struct Start {
    /// It stands before them.
    cutter: Cutter,
    pub outline: Outline,
    pub tree: Tree,
    bytes: usize,
}

impl XmlReader {
    pub fn new(format: &Format, file: &Arc<str>) -> Result<Self> {
        // XML Schema's numbers have a point.
        let origin = if format.decimal.is_some() { Origin::OtherText } else { Origin::Typed };
        let spelling = Spelling { notation: text::notation(format, file)?, origin, unknown: value::Typing::Unknown };
        Ok(Self { row: format.row.as_deref().map(|row| local(row).into()), spelling, sizes: Sizes::default() })
    }

    pub(super) fn start(&self, input: &Input, declared: &[Column]) -> Result<Start> {
        let mut cutter = Cutter::open(&as_declared(input)?, self.sizes)?;
        let (mut line, outline) = cutter.sample(|text, whole| {
            let outline = Outline::of(text, whole, self.row.as_deref(), declared, input)?;
            Ok(outline.map(|outline| (1 + line_breaks(&text.as_bytes()[..outline.body]), outline)))
        })?;
        cutter.skip(outline.body);
        let (bounds, mut tree) = (Bounds::new(&outline.row), Tree::default());
        loop {
            let (bytes, whole) = cutter.sample(|text, whole| {
                let Some(end) = (if whole { Some(text.len()) } else { bounds.last_end(text.as_bytes()) }) else {
                    return Ok(None);
                };
                let line_at = |at| line + line_breaks(&text.as_bytes()[..at]);
                let bytes =
                    tree.parse(&text[..end], &outline, SAMPLE_ROWS, whole).map_err(|Flaw { at, cause, fix }| {
                        Error::Damaged {
                            place: Place { file: input.name().clone(), line: line_at(at) },
                            cause,
                            fix: fix.into(),
                        }
                    })?;
                line = line_at(bytes);
                Ok(Some((bytes, whole)))
            })?;
            if !tree.rows.is_empty() || (whole && outline.first_child.is_none()) {
                return Ok(Start { cutter, outline, tree, bytes });
            }
            if whole {
                let cause = format!("it has no element `{}`", outline.row);
                let fix = format!("correct `format.row`; the root holds `{}`", outline.first_child.unwrap_or_default());
                return Err(Error::Mismatch { file: input.name().clone(), cause, fix });
            }
            cutter.skip(bytes);
        }
    }
}

impl Reader for XmlReader {
    fn describe(&self, input: &Input, declared: &[Column], infer: bool) -> Result<Description> {
        let Start { tree, bytes, .. } = self.start(input, declared)?;
        let Fields { names, occurrences } = Fields::of(&tree, &column::rows(&tree), [], |_| false);
        let types = occurrences.iter().map(|found| infer.then(|| self.spelling.infer(None, &tree, found)).flatten());
        let rows = input.size().and_then(|size| size.checked_div(bytes.checked_div(tree.rows.len())? as u64));
        Ok(Description { columns: names.into_iter().zip(types).collect(), typing: Typing::Sampled, rows, note: None })
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        let Start { cutter, outline, tree, .. } = self.start(input, scan.declared())?;
        let binding = scan.bind_by_row(input);
        if let Some(error) = binding.fields().iter().find_map(|field| unfit(&field.column, input.name())) {
            return Err(error);
        }
        let names: Vec<String> = binding.fields().iter().map(|field| field.column.name.clone()).collect();
        let first = Fields::of(&tree, &column::rows(&tree), &names, |_| false);
        let sampled = || binding.fields().iter().zip(&first.occurrences);
        let nodes =
            sampled().map(|(field, found)| Node::new(&field.column.ty, field.inferred, &self.spelling, &tree, found));
        // An empty list has no element.
        let unseen = sampled().map(|(field, found)| {
            found.is_empty() && scan.declared().contains(&field.column) && !matches!(field.column.ty, Type::List(_))
        });
        let missing = Missing::new(unseen.collect(), first.names[names.len()..].to_vec());
        let (nodes, bounds) = (nodes.collect(), Bounds::new(&outline.row));
        let spelling = Spelling { unknown: value::Typing::Late, ..self.spelling.clone() };
        Ok(cutter.units(File { outline, bounds, spelling, scan: scan.clone(), binding, names, nodes, missing }))
    }
}

struct File {
    outline: Outline,
    bounds: Bounds,
    spelling: Spelling,
    scan: Arc<Scan>,
    binding: Binding,
    /// By field.
    names: Vec<String>,
    nodes: Vec<Node>,
    missing: Missing,
}

impl Rows for File {
    const IF_ENDLESS: &'static str = "name the element that is one row in `format.row`";

    fn last_end(&self, text: &[u8]) -> Option<usize> {
        self.bounds.last_end(text)
    }

    fn columns(&self) -> usize {
        fn leaves(ty: &Type) -> usize {
            match ty {
                Type::Struct(fields) => fields.iter().map(|field| leaves(&field.ty)).sum(),
                Type::List(item) => leaves(item),
                _ => 1,
            }
        }
        self.binding.fields().iter().map(|field| leaves(&field.column.ty)).sum()
    }

    fn parser(self: Arc<Self>) -> impl Parser {
        Elements { file: self, tree: Tree::default() }
    }
}

struct Elements {
    file: Arc<File>,
    tree: Tree,
}

impl Parser for Elements {
    fn parse(&mut self, piece: &Piece) -> Result<(Block, usize)> {
        let File { outline, spelling, scan, binding, names, nodes, missing, .. } = &*self.file;
        let parsed = self.tree.parse(piece.text, outline, piece.most_rows, piece.last);
        let taken = parsed.map_err(|Flaw { at, cause, fix }| piece.damaged(at, cause, fix))?;
        let (tree, rows) = (&self.tree, self.tree.rows.len());
        // An unwanted column is not to be taken for a wanted one in other letter case.
        let unwanted = tree.names.iter().filter(|name| scan.has(name) && !names.contains(name));
        let known: Vec<&String> = names.iter().chain(unwanted).collect();
        let fields = Fields::of(tree, &column::rows(tree), known.iter().copied(), |name| !scan.is_late(name));
        let seen: Vec<bool> = fields.occurrences.iter().map(|found| !found.is_empty()).collect();
        missing.check(names, &seen, piece, taken, rows > 0)?;

        let row_of = |item| tree.rows.partition_point(|(start, _)| *start <= item) - 1;
        let widen = |column: &str, item, wider| Error::Widen {
            place: piece.place(tree.rows[row_of(item)].1),
            column: column.into(),
            value: tree
                .text(item)
                .map_or_else(|| format!("<{}>", tree.names[tree.item(item).name as usize]), Into::into),
            wider,
        };
        if let Some((name, found)) = fields.names.iter().zip(&fields.occurrences).nth(known.len()) {
            return Err(widen(name, found[0].item, spelling.infer(None, tree, found).unwrap_or(Type::Text)));
        }
        let (mut arrays, mut refused) = (Vec::new(), Vec::new());
        for ((field, node), found) in binding.fields().iter().zip(nodes).zip(&fields.occurrences) {
            let invalid = |cause: arrow::error::ArrowError| piece.damaged(0, cause.to_string(), "declare another type");
            let mut misfits = Vec::new();
            let mut values = node.read(tree, found, rows, &mut misfits).map_err(invalid)?;
            misfits.sort_by_key(|misfit| misfit.item);
            misfits.dedup_by_key(|misfit| row_of(misfit.item));
            if let Some(first) = misfits.first() {
                let wider = field.inferred.then(|| spelling.infer(Some(&field.column.ty), tree, found)).flatten();
                if let Some(wider) = wider {
                    // A block's values may agree with one another, and yet not with the notation of the first rows.
                    let wider = if wider == field.column.ty && !wider.is_nested() { Type::Text } else { wider };
                    if wider != field.column.ty {
                        return Err(widen(&field.column.name, first.item, wider));
                    }
                }
                let mut spoilt = vec![false; rows];
                for Misfit { item, reason } in misfits {
                    let (row, value) = (row_of(item), tree.text(item).map(Into::into));
                    spoilt[row] = true;
                    refused.push(Refusal { row, column: Some(field.slot), value, reason, place: None });
                }
                values = arrow::compute::nullif(&values, &BooleanArray::from(spoilt)).map_err(invalid)?;
            }
            arrays.push(values);
        }
        Ok((binding.block(arrays, rows, refused, |row| piece.line(tree.rows[row].1))?, taken))
    }
}
