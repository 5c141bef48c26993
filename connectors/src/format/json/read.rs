//! Reads the rows of a JSON file.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use parking_lot::Mutex;
use thalweg_dsl::{Column, Format, FormatType, same_name};

use super::framing::{Framing, pass_line};
use super::node::{Built, Finishing, Node, Wider};
use super::object::{Object, Unknown};
use super::scanner::{Flaw, Scanner, Stops};
use super::shape::Fields;
use crate::format::text::{
    self, Cutter, Missing, Parser, Piece, Rows, SAMPLE_ROWS, Sizes, line_breaks, row_refusal, too_many_columns,
};
use crate::format::{Binding, Description, Input, Reader, Scan, Typing};
use crate::limits::COLUMNS;
use crate::value::Notation;
use crate::{Block, Error, Place, Refusal, Result, Units};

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
                true => fields.types(&self.notation),
                false => fields.list.iter().map(|(name, _)| (name.clone(), None)).collect(),
            };
            let rows = input.size().and_then(|size| size.checked_div(bytes.checked_div(*rows)? as u64));
            Ok(Description { columns, typing: Typing::Sampled, rows })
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

/// In the order in which they are met, each with a type for its first values.
type LateColumns = Arc<Mutex<Vec<Column>>>;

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

struct File {
    framing: Framing,
    notation: Notation,
    binding: Binding,
    /// Each parser starts with a copy.
    row: Object,
    missing: Missing,
    /// Takes the late keys, which otherwise end the reading.
    late: Option<LateColumns>,
}

impl Rows for File {
    const IF_ENDLESS: &'static str = "a row is one object, on a line of its own or in the file's outermost array";

    fn last_end(&self, text: &[u8]) -> Option<usize> {
        self.framing.last_end(text)
    }

    fn can_be_sliced(&self) -> bool {
        self.framing == Framing::Lines && self.missing.is_settled()
    }

    fn columns(&self) -> usize {
        self.binding.fields().len()
    }

    fn parser(self: Arc<Self>) -> impl Parser {
        Objects {
            row: self.row.clone(),
            file: self,
            stops: Stops::default(),
            starts: Vec::new(),
            copied: String::new(),
        }
    }
}

struct Objects {
    file: Arc<File>,
    row: Object,
    stops: Stops,
    starts: Vec<usize>,
    copied: String,
}

impl Parser for Objects {
    fn parse(&mut self, piece: &Piece) -> Result<(Block, usize)> {
        let Self { file, row, stops, starts, copied } = self;
        let framing = file.framing;
        stops.find(piece.text);
        row.truncate(0);
        starts.clear();
        let mut scanner = Scanner::new(piece.text, stops, framing != Framing::Lines);
        let (mut refused, mut empty_rows) = (Vec::new(), 0);
        while starts.len() < piece.most_rows {
            let Some(start) = framing.next_row(&mut scanner, &mut empty_rows) else {
                if framing == Framing::Array {
                    close_array(&mut scanner, piece)?;
                }
                break;
            };
            let read =
                if scanner.peek() == b'{' { row.read(&mut scanner, starts.len(), 0) } else { Err(Flaw::NoObject) };
            if let Err(flaw) = read.and_then(|()| framing.end_row(&mut scanner)) {
                row.truncate(starts.len());
                refused.push(set_aside(framing, &mut scanner, piece, start, flaw, starts.len())?);
            }
            starts.push(start);
        }
        if framing == Framing::Array && piece.last && scanner.rest().is_empty() && starts.len() == piece.most_rows {
            close_array(&mut scanner, piece)?;
        }
        file.missing.check(row.names(), &row.seen, piece, scanner.at, starts.len() > refused.len())?;

        let mut finishing = Finishing { scanner, notation: &file.notation, copied };
        let widen = |column: &str, Wider { index, value, ty }| Error::Widen {
            place: piece.place(starts[index]),
            column: column.into(),
            value,
            wider: ty,
        };
        for (name, wider) in row.late(&finishing) {
            let mut late = file.late.as_ref().ok_or_else(|| widen(&name, wider.clone()))?.lock();
            if late.len() <= COLUMNS && !late.iter().any(|column| same_name(&column.name, &name)) {
                late.push(Column::new(name, wider.ty));
            }
        }
        let built = row.finish(starts.len(), &mut finishing);
        let mut arrays = Vec::with_capacity(built.len());
        for (field, built) in file.binding.fields().iter().zip(built) {
            arrays.push(refuse_misfits(
                built.map_err(|wider| widen(&field.column.name, wider))?,
                field.slot,
                &mut refused,
            ));
        }
        let block = file.binding.block(arrays, starts.len(), refused, |row| piece.line(starts[row]))?;
        Ok((Block { empty_rows, ..block }, scanner.at))
    }
}

/// The scanner stands after the last row of a piece.
fn close_array(scanner: &mut Scanner, piece: &Piece) -> Result<()> {
    match scanner.rest().trim_ascii_end() {
        b"]" if piece.last => scanner.at = piece.text.len(),
        b"" if !piece.last => {}
        b"" => {
            let end = piece.text.trim_ascii_end().len();
            return Err(piece.damaged(end, "the file ends before its array is closed", "get the whole file"));
        }
        _ => {
            return Err(piece.damaged(scanner.at, "more follows the array that ends here", "keep one array in a file"));
        }
    }
    Ok(())
}

/// Moves past a row that has a flaw, if its end can be known.
#[cold]
fn set_aside(
    framing: Framing,
    scanner: &mut Scanner,
    piece: &Piece,
    start: usize,
    flaw: Flaw,
    row: usize,
) -> Result<Refusal> {
    let spot = scanner.at;
    scanner.at = start;
    let end = if framing == Framing::Lines {
        pass_line(scanner)
    } else if let Err(flaw) = scanner.value(0) {
        return Err(piece.damaged(scanner.at, format!("this is not JSON: {flaw}"), "correct the file there"));
    } else {
        scanner.at
    };
    let before = piece.text.as_bytes()[start..spot.min(end)].iter().filter(|byte| **byte & 0xc0 != 0x80).count();
    Ok(row_refusal(row, &piece.text[start..end], format!("{flaw}, at character {} of the row", before + 1)))
}

/// A nested value is refused whole for any of its parts.
pub(super) fn refuse_misfits(
    Built { values, mut misfits }: Built,
    slot: usize,
    refused: &mut Vec<Refusal>,
) -> ArrayRef {
    if misfits.is_empty() {
        return values;
    }
    misfits.sort_by_key(|misfit| misfit.index);
    misfits.dedup_by_key(|misfit| misfit.index);
    let mut spoilt = vec![false; values.len()];
    for misfit in misfits {
        spoilt[misfit.index] = true;
        refused.push(Refusal {
            row: misfit.index,
            column: Some(slot),
            value: misfit.value,
            reason: misfit.reason,
            place: None,
        });
    }
    arrow::compute::nullif(&values, &BooleanArray::from(spoilt)).unwrap_or(values)
}
