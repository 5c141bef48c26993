//! Starts to read a JSON file.

use std::sync::Arc;

use thalweg_dsl::{Column, Format, FormatType};

use super::framing::{Framing, pass_line};
use super::node::Node;
use super::object::{Object, Unknown};
use super::rows::{File, LateColumns};
use super::scanner::{Flaw, Scanner, Stops};
use super::shape::Fields;
use crate::format::text::{self, Cutter, Missing, SAMPLE_ROWS, Sizes, line_breaks, too_many_columns};
use crate::format::{Description, Input, Reader, Scan, Typing};
use crate::limits::COLUMNS;
use crate::value::{self, Notation};
use crate::{Error, Place, Result, Units};

#[derive(Debug)]
pub struct JsonReader {
    named_lines: bool,
    notation: Notation,
    sizes: Sizes,
}

/// The first rows of a file.
pub(super) struct Start<'a> {
    pub framing: Framing,
    pub fields: Fields<'a>,
    pub rows: usize,
    bytes: usize,
    /// Of the first row that has one, with its line.
    flaw: Option<(u64, Flaw)>,
}

impl JsonReader {
    pub fn new(kind: FormatType, format: &Format, file: &Arc<str>, sizes: Sizes) -> Result<Self> {
        Ok(Self { named_lines: kind == FormatType::Jsonl, notation: text::notation(format, file)?, sizes })
    }

    /// Lets `look` at the first rows, and gives a cutter that stands before them.
    pub(super) fn start<T>(&self, input: &Input, look: impl Fn(&Start) -> Result<T>) -> Result<(Cutter, T)> {
        let mut cutter = Cutter::open(input, self.sizes)?;
        let (skipped, seen) = cutter.sample(|text, whole| {
            if whole && !self.named_lines && text.trim_ascii().is_empty() {
                let place = Place { file: input.name().clone(), line: 1 };
                return Err(Error::Damaged {
                    place,
                    cause: "the file is empty".into(),
                    fix: "JSON without rows is `[]`".into(),
                });
            }
            let (framing, skipped) = Framing::of(text, self.named_lines);
            let (before, text) = text.split_at(skipped);
            let end = if whole { Some(text.len()) } else { framing.last_end(text.as_bytes()) };
            let Some(text) = end.map(|end| &text[..end]).filter(|text| whole || !text.trim_ascii().is_empty()) else {
                return Ok(None);
            };
            let mut stops = Stops::default();
            stops.find(text);
            let mut scanner = Scanner::new(text, &stops, framing != Framing::Lines);
            let mut start = Start { framing, fields: Fields::default(), rows: 0, bytes: 0, flaw: None };
            while start.rows < SAMPLE_ROWS && framing.next_row(&mut scanner, &mut 0).is_some() {
                // A row with a flaw says nothing about the others.
                let mut row = scanner;
                let passed = scanner.value(0).and_then(|_| framing.end_row(&mut scanner));
                let object = if row.peek() == b'{' { passed } else { Err(Flaw::NoObject) };
                let Err(flaw) = object.and_then(|()| start.fields.add(&mut row, 0)) else {
                    (start.rows, start.bytes) = (start.rows + 1, scanner.at);
                    continue;
                };
                let line = || 1 + line_breaks(before.as_bytes()) + line_breaks(&text.as_bytes()[..row.at]);
                start.flaw.get_or_insert_with(|| (line(), flaw));
                match (passed, framing) {
                    (Ok(()), _) => {}
                    (Err(_), Framing::Lines) => _ = pass_line(&mut scanner),
                    (Err(_), _) => break,
                }
            }
            Ok(Some((skipped, look(&start)?)))
        })?;
        cutter.skip(skipped);
        Ok((cutter, seen))
    }
}

impl Reader for JsonReader {
    fn describe(&self, input: &Input, _declared: &[Column], infer: bool) -> Result<Description> {
        let (_, description) = self.start(input, |Start { fields, rows, bytes, flaw, .. }| {
            if let (0, true, Some((line, flaw))) = (rows, infer, *flaw) {
                let (place, fix) = (Place { file: input.name().clone(), line }, "check the file's format".into());
                return Err(Error::Damaged { place, cause: format!("no row can be read: {flaw}"), fix });
            }
            let columns = match infer {
                true if fields.list.len() > COLUMNS => return Err(too_many_columns(input)),
                true => fields.types(&value::Typing::Unknown, &self.notation),
                false => fields.list.iter().map(|(name, _)| (name.clone(), None)).collect(),
            };
            let rows = input.size().and_then(|size| size.checked_div(bytes.checked_div(*rows)? as u64));
            Ok(Description { columns, typing: Typing::Sampled, rows, note: None })
        })?;
        Ok(description)
    }

    fn reads_slices(&self) -> bool {
        self.named_lines
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        self.units(input, scan, None)
    }

    fn late_columns(&self, input: &Input, scan: &Arc<Scan>) -> Result<Vec<Column>> {
        let late = LateColumns::default();
        for unit in self.units(input, scan, Some(&late))? {
            unit?.try_for_each(|block| block.map(drop))?;
            if late.lock().len() > COLUMNS {
                return Err(too_many_columns(input));
            }
        }
        Ok(std::mem::take(&mut late.lock()))
    }
}

impl JsonReader {
    fn units(&self, input: &Input, scan: &Arc<Scan>, late: Option<&LateColumns>) -> Result<Units> {
        let (cutter, file) = self.start(input, |start| {
            let binding = scan.bind_by_row(input);
            let nodes = binding.fields().iter().map(|field| {
                let Column { name, ty, .. } = &field.column;
                (name.clone(), Node::new(ty, field.inferred, start.fields.get(name), &self.notation))
            });
            let is_declared = |name: &String| scan.declared().iter().any(|column| column.name == *name);
            let row = Object::new(nodes, Unknown::AsIn(scan.clone()));
            let unseen = row.names().iter().map(|name| start.fields.get(name).is_none() && is_declared(name));
            let keys = start.fields.list.iter().map(|(name, _)| name.clone()).collect();
            let missing = Missing::new(unseen.collect(), keys);
            Ok(File {
                framing: start.framing,
                notation: self.notation.clone(),
                binding,
                row,
                missing,
                late: late.cloned(),
            })
        })?;
        Ok(cutter.units(file))
    }
}
