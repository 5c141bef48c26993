//! Reads the formats in which each line is sliced into cells on its own, with no quotes and no escapes.

use std::borrow::Cow;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use thalweg_dsl::{Column, Format};

use super::{
    Cell, Columns, Conversion, Cutter, Parser, Piece, Rows, SAMPLE_ROWS, Sizes, column_names, describe, last_line_end,
    lines, no_table, notation, row_refusal,
};
use crate::format::{Description, Input, Reader, Scan};
use crate::value::{Notation, Origin};
use crate::{Block, Result, Units};

pub enum Line {
    Row,
    /// It is empty, or only decorates the rows.
    Skipped,
    Refused(String),
}

/// How the lines of one file are sliced.
pub trait Slicer: Debug + Send + Sync + Sized + 'static {
    /// Whether blanks before text belong to it. Those after it never do.
    const KEEPS_INDENT: bool;

    /// Looks at a file's first lines. Gives nothing if they have no table.
    fn find(text: &str, format: &Format, declared: &[Column], input: &Input) -> Result<Option<Start<Self>>>;

    /// For a row, adds one cell for each column. `line` starts at `offset` of the text that cells refer to.
    fn slice(&self, line: &str, offset: usize, cells: &mut Vec<Cell>) -> Line;
}

pub struct Start<S> {
    pub slicer: S,
    /// At least one. Those of columns without a name are empty.
    pub names: Vec<String>,
    /// Where the rows start.
    pub end: usize,
}

#[derive(Debug)]
pub struct SlicedReader<S> {
    format: Format,
    notation: Notation,
    sizes: Sizes,
    slicer: PhantomData<S>,
}

impl<S: Slicer> SlicedReader<S> {
    pub fn new(format: &Format, file: &Arc<str>, sizes: Sizes) -> Result<Self> {
        let notation = notation(format, file)?;
        Ok(Self { format: format.clone(), notation, sizes, slicer: PhantomData })
    }

    /// Lets `look` at the first rows and their mean length, unless the file has no table.
    pub fn start<T>(
        &self,
        input: &Input,
        declared: &[Column],
        look: impl Fn(&Columns, usize) -> Result<T>,
    ) -> Result<Option<(Cutter, Start<S>, T)>> {
        let mut cutter = Cutter::open(input, self.sizes)?;
        let found = cutter.sample(|text, whole| {
            let text = if whole { text } else { &text[..last_line_end(text.as_bytes()).unwrap_or(0)] };
            let Some(mut start) = S::find(text, &self.format, declared, input)? else {
                return Ok(whole.then_some(None));
            };
            start.names = column_names(start.names, declared, input)?;
            let (text, mut table) = (&text[start.end..], Table::default());
            let bytes = table.slice(&start.slicer, start.names.len(), text, SAMPLE_ROWS);
            if !whole && table.starts.is_empty() {
                return Ok(None);
            }
            let values = |position| {
                let cells = table.column(text, position, !S::KEEPS_INDENT, self.format.null.as_deref());
                cells.filter_map(|cell| Some(Cow::from(&text[cell.range()?]))).collect()
            };
            let columns =
                Columns { names: &start.names, values: &values, notation: &self.notation, origin: Origin::OtherText };
            let seen = look(&columns, bytes.checked_div(table.starts.len()).unwrap_or(0))?;
            Ok(Some(Some((start, seen))))
        })?;
        Ok(found.map(|(start, seen)| (cutter, start, seen)))
    }
}

impl<S: Slicer> Reader for SlicedReader<S> {
    fn describe(&self, input: &Input, declared: &[Column], infer: bool) -> Result<Description> {
        let found =
            self.start(input, declared, |columns, bytes| Ok(describe(columns, declared, infer, input, bytes)))?;
        Ok(found.map(|(_, _, description)| description).unwrap_or_default())
    }

    fn reads_slices(&self) -> bool {
        true
    }

    fn read(&self, input: &Input, scan: &Arc<Scan>) -> Result<Units> {
        let found = self.start(input, scan.declared(), |columns, _| Conversion::new(columns, scan, input))?;
        let Some((mut cutter, Start { slicer, names, end }, conversion)) = found else {
            return no_table(scan, input);
        };
        cutter.skip(end);
        Ok(cutter.units(File { slicer, width: names.len(), conversion, null: self.format.null.clone() }))
    }
}

/// Sliced rows.
#[derive(Default)]
struct Table {
    width: usize,
    /// Row after row.
    cells: Vec<Cell>,
    starts: Vec<u32>,
    refused: Vec<crate::Refusal>,
    skipped: u64,
}

impl Table {
    /// Says how many bytes the rows take.
    fn slice(&mut self, slicer: &impl Slicer, width: usize, text: &str, most_rows: usize) -> usize {
        (self.width, self.skipped) = (width, 0);
        self.cells.clear();
        self.starts.clear();
        for (start, line) in lines(text) {
            let row = self.starts.len();
            if row == most_rows {
                return start;
            }
            match slicer.slice(line, start, &mut self.cells) {
                Line::Row => self.starts.push(start as u32),
                Line::Skipped => {
                    self.cells.truncate(row * width);
                    self.skipped += 1;
                }
                Line::Refused(reason) => {
                    self.cells.truncate(row * width);
                    self.cells.resize((row + 1) * width, Cell::new(start..start));
                    self.refused.push(row_refusal(row, line, reason));
                    self.starts.push(start as u32);
                }
            }
        }
        text.len()
    }

    /// The values at a position, without their padding.
    fn column(&self, text: &str, position: usize, unindent: bool, null: Option<&str>) -> impl Iterator<Item = Cell> {
        self.cells.chunks_exact(self.width).map(move |row| {
            let value = unpadded(text.as_bytes(), row[position], unindent);
            let is_null = value.is_empty() || null.is_some_and(|null| text[value.clone()].trim_ascii_start() == null);
            if is_null { Cell::NULL } else { Cell::new(value) }
        })
    }
}

/// Passes over blanks eight at a time.
#[inline]
fn unpadded(text: &[u8], cell: Cell, unindent: bool) -> Range<usize> {
    let others = |eight: &[u8; 8]| u64::from_le_bytes(*eight) ^ u64::from_le_bytes([b' '; 8]);
    let (mut start, mut end) = (cell.start as usize, cell.end as usize);
    while start < end {
        let one = || usize::from(text[end - 1] == b' ');
        let blanks = text[..end].last_chunk().map_or_else(one, |eight| others(eight).leading_zeros() as usize / 8);
        end -= blanks.min(end - start);
        if blanks == 0 || (blanks < 8 && end >= 8) {
            break;
        }
    }
    while unindent && start < end {
        let Some(eight) = text[start..].first_chunk() else {
            return start + text[start..end].iter().take_while(|byte| **byte == b' ').count()..end;
        };
        start += others(eight).trailing_zeros() as usize / 8;
        if others(eight) != 0 {
            break;
        }
    }
    start..end
}

struct File<S> {
    slicer: S,
    width: usize,
    conversion: Conversion,
    null: Option<String>,
}

impl<S: Slicer> Rows for File<S> {
    const IF_ENDLESS: &'static str = "each row must end in a line break";

    fn last_end(&self, text: &[u8]) -> Option<usize> {
        last_line_end(text)
    }

    fn columns(&self) -> usize {
        self.width
    }

    fn parser(self: Arc<Self>) -> impl Parser {
        Slicing { file: self, table: Table::default(), cells: Vec::new() }
    }
}

struct Slicing<S> {
    file: Arc<File<S>>,
    table: Table,
    cells: Vec<Cell>,
}

impl<S: Slicer> Parser for Slicing<S> {
    fn parse(&mut self, piece: &Piece) -> Result<(Block, usize)> {
        let Self { file, table, cells } = self;
        let taken = table.slice(&file.slicer, file.width, piece.text, piece.most_rows);
        let refused = std::mem::take(&mut table.refused);
        let block = file.conversion.block(piece, &table.starts, refused, |position, reader| {
            let unindent = !(S::KEEPS_INDENT && reader.ty().is_text());
            cells.clear();
            cells.extend(table.column(piece.text, position, unindent, file.null.as_deref()));
            reader.read_cells(piece.text, cells)
        })?;
        Ok((Block { empty_rows: table.skipped, ..block }, taken))
    }
}
