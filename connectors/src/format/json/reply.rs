//! JSON that is in memory as a whole, as a service's reply is, and whose types are declared.

use std::ops::Range;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use thalweg_dsl::{Column, Type};

use super::document::Document;
use super::leaf::Respell;
use super::node::{Finishing, Node};
use super::object::{Object, Unknown};
use super::rows::refuse_misfits;
use super::scanner::{Flaw, Kind, Scanner, Stops};
use crate::format::text::row_refusal;
use crate::limits::NESTING;
use crate::value::Notation;
use crate::{Block, Refusal, types};

/// Where the members of an object lie, and those of the objects within it. Lists are only counted.
pub struct Envelope<'a> {
    stops: Stops,
    text: &'a str,
    root: Member,
}

#[derive(Debug)]
pub struct Member {
    pub range: Range<usize>,
    /// If it is a list.
    pub items: Option<usize>,
    members: HashMap<String, Member>,
}

impl<'a> Envelope<'a> {
    pub fn of(text: &'a str) -> Result<Self, Flaw> {
        let mut stops = Stops::default();
        stops.find(text);
        let mut scanner = Scanner::new(text, &stops, true);
        let root = Member::read(&mut scanner, 0)?;
        end(scanner).map(|()| root).map(|root| Self { stops, text, root })
    }

    /// The empty path leads to the whole value.
    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<&Member> {
        path.iter().try_fold(&self.root, |member, key| member.members.get(key.as_ref()))
    }

    /// What a string, number or boolean says.
    pub fn text(&self, path: &[impl AsRef<str>]) -> Option<String> {
        let mut scanner = Scanner::new(self.text, &self.stops, true);
        scanner.at = self.get(path)?.range.start;
        let value = scanner.value(0).ok().filter(|(kind, _)| !matches!(kind, Kind::Null | Kind::Nested))?;
        Some(scanner.content(value).ok()?.into_owned())
    }
}

impl Member {
    fn read(scanner: &mut Scanner, depth: usize) -> Result<Self, Flaw> {
        let first = scanner.peek();
        let (start, mut items, mut members) = (scanner.at, None, HashMap::default());
        match first {
            b'{' if depth < NESTING => {
                while scanner.next_item(scanner.at == start, b'}')? {
                    let key = scanner.key()?;
                    if members.insert(scanner.content(key)?.into_owned(), Self::read(scanner, depth + 1)?).is_some() {
                        return Err(Flaw::RepeatedKey);
                    }
                }
            }
            b'[' => {
                let count = items.insert(0);
                while scanner.next_item(scanner.at == start, b']')? {
                    scanner.value(depth + 1)?;
                    *count += 1;
                }
            }
            _ => drop(scanner.value(depth)?),
        }
        Ok(Self { range: start..scanner.at, items, members })
    }
}

fn end(mut scanner: Scanner) -> Result<(), Flaw> {
    scanner.peek();
    if scanner.rest().is_empty() { Ok(()) } else { Err(Flaw::Surplus) }
}

/// Turns objects into rows. A key that is no column is passed over, and a column that an object lacks is NULL.
#[derive(Clone)]
pub struct JsonRows {
    schema: SchemaRef,
    row: Object,
}

impl JsonRows {
    pub fn new(columns: &[Column]) -> Self {
        let node = |column: &Column| (column.name.clone(), Node::new(&column.ty, false, None, Notation::PLAIN));
        Self { schema: types::schema(columns), row: Object::new(columns.iter().map(node), Unknown::Skipped) }
    }

    /// Reads a list of objects, or one alone. The refusals have no place.
    pub fn read(&mut self, text: &str) -> Result<Block, Flaw> {
        let mut stops = Stops::default();
        stops.find(text);
        let mut scanner = Scanner::new(text, &stops, true);
        self.row.truncate(0);
        let (is_list, mut rows, mut refused) = (scanner.peek() == b'[', 0, Vec::new());
        while if is_list { scanner.next_item(rows == 0, b']')? } else { rows == 0 } {
            refused.extend(self.add(&mut scanner, rows)?);
            rows += 1;
        }
        end(scanner)?;
        Ok(Block { bytes: text.len() as u64, ..self.finish(scanner, rows, refused)? })
    }

    /// Reads the objects that begin at `starts`.
    pub fn read_at(&mut self, document: &Document, starts: &[usize]) -> Result<Block, Flaw> {
        self.row.truncate(0);
        let mut refused = Vec::new();
        for (row, start) in starts.iter().enumerate() {
            refused.extend(self.add(&mut document.scanner(*start), row)?);
        }
        self.finish(document.scanner(0), starts.len(), refused)
    }

    /// For a service that spells the values of some types in its own way.
    pub fn respelled(mut self, of: fn(&Type) -> Option<Respell>) -> Self {
        self.row.respell(of);
        self
    }

    /// For each column, whether any object so far had its key.
    pub fn seen(&self) -> &[bool] {
        &self.row.seen
    }

    fn add(&mut self, scanner: &mut Scanner, row: usize) -> Result<Option<Refusal>, Flaw> {
        let first = scanner.peek();
        let start = scanner.at;
        let Err(flaw) = (if first == b'{' { self.row.read(scanner, row, 0) } else { Err(Flaw::NoObject) }) else {
            return Ok(None);
        };
        self.row.truncate(row);
        scanner.at = start;
        scanner.value(0)?;
        Ok(Some(row_refusal(row, &scanner.text[start..scanner.at], flaw.to_string())))
    }

    fn finish(&mut self, scanner: Scanner, rows: usize, mut refused: Vec<Refusal>) -> Result<Block, Flaw> {
        let mut finishing = Finishing { scanner, notation: Notation::PLAIN, copied: &mut String::new() };
        // Only an inferred type widens, and each array is of its column's type.
        let built = self.row.finish(rows, &mut finishing).into_iter().flatten().enumerate();
        let arrays = built.map(|(slot, built)| refuse_misfits(built, slot, &mut refused)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch =
            RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options).map_err(|_| Flaw::NoValue)?;
        refused.sort_by_key(|refusal| refusal.row);
        Ok(Block { refused, ..batch.into() })
    }
}
