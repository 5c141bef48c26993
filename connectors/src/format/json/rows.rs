//! Reads the objects of a piece into a block.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use parking_lot::Mutex;
use thalweg_dsl::{Column, same_name};

use super::framing::{Framing, pass_line};
use super::node::{Built, Finishing, Wider};
use super::object::Object;
use super::scanner::{Flaw, Scanner, Stops};
use crate::format::Binding;
use crate::format::text::{Missing, Parser, Piece, Rows, row_refusal};
use crate::limits::COLUMNS;
use crate::value::Notation;
use crate::{Block, Error, Refusal, Result};

/// In the order in which they are met, each with a type for its first values.
pub type LateColumns = Arc<Mutex<Vec<Column>>>;

pub struct File {
    pub framing: Framing,
    pub notation: Notation,
    pub binding: Binding,
    /// Each parser starts with a copy.
    pub row: Object,
    pub missing: Missing,
    /// Takes the late keys, which otherwise end the reading.
    pub late: Option<LateColumns>,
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
