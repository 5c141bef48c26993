//! Checks the shape of each row, before the columns are converted one by one.

use std::sync::Arc;

use super::column::ColumnCells;
use super::dialect::{Dialect, Field};
use super::header::Header;
use super::tokens::{Row, Tokens};
use crate::format::text::{Cell, Conversion, Parser, Piece, Rows, after_break, row_refusal};
use crate::{Block, Error, Place, Refusal, Result};

const CLOSE_IT: &str = "close it, or put the whole value in quotes and write the quote within them twice";

pub fn unclosed(place: Place) -> Error {
    Error::Damaged { place, cause: "the quote that opens a field here is never closed".into(), fix: CLOSE_IT.into() }
}

pub struct File {
    pub header: Header,
    pub conversion: Conversion,
    pub null: String,
    /// Whether a row of empty fields is one of NULLs, rather than no row.
    pub keeps_null_rows: bool,
}

impl File {
    fn has_one_column(&self) -> bool {
        self.header.names.len() == 1
    }
}

/// The length of `text` without the empty lines at its end.
fn without_empty_lines(text: &[u8]) -> usize {
    text.iter().rposition(|byte| !matches!(byte, b'\n' | b'\r')).map_or(0, |last| after_break(text, last + 1))
}

impl Rows for File {
    const IF_ENDLESS: &'static str = "look there for a quote that is never closed";

    fn last_end(&self, text: &[u8]) -> Option<usize> {
        const LONGEST_TAIL: usize = 1 << 20;
        let end = self.header.dialect.last_end(text)?;
        if !self.has_one_column() {
            return Some(end);
        }
        // Empty lines go with what follows, which shows whether they are NULLs or the file's tail.
        Some(without_empty_lines(&text[..end])).filter(|end| *end > 0).or((end > LONGEST_TAIL).then_some(end))
    }

    fn columns(&self) -> usize {
        self.conversion.fields().len()
    }

    fn parser(self: Arc<Self>) -> impl Parser {
        let (tokens, shape, cells, copied) = Default::default();
        Splitter { file: self, tokens, shape, cells, copied }
    }
}

/// How the worst field of a column is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Tidy,
    /// With doubled quotes.
    Escaped,
    /// With more than its value and its quotes between the ends that the tokens give.
    Untidy,
}

/// The rows of a block.
#[derive(Default)]
pub struct Shape {
    pub starts: Vec<u32>,
    /// The number of each row's first field. A refused row has [`Shape::REFUSED`].
    pub firsts: Vec<u32>,
    /// By position.
    pub forms: Vec<Form>,
    refused: Vec<Refusal>,
    empty_rows: u64,
}

impl Shape {
    /// Lies past all fields.
    const REFUSED: u32 = u32::MAX / 2;

    fn mark(&mut self, position: usize, form: Form) {
        if let Some(worst) = self.forms.get_mut(position) {
            *worst = form.max(*worst);
        }
    }
}

struct Splitter {
    file: Arc<File>,
    tokens: Tokens,
    shape: Shape,
    cells: Vec<Cell>,
    /// The values of a column that could not stay where they were.
    copied: Vec<u8>,
}

impl Parser for Splitter {
    fn parse(&mut self, piece: &Piece) -> Result<(Block, usize)> {
        self.tokens.find(piece.text, &self.file.header.dialect);
        let taken = self.check_rows(piece)?;
        let Self { file, tokens, shape, cells, copied } = self;
        if tokens.open {
            let quote = file.header.dialect.open_quote(piece.text.as_bytes()).unwrap_or_default();
            return Err(unclosed(piece.place(quote)));
        }
        let refused = std::mem::take(&mut shape.refused);
        let column = ColumnCells { file, text: piece.text, tokens, shape };
        let block = file
            .conversion
            .block(piece, &shape.starts, refused, |position, reader| column.read(position, reader, cells, copied))?;
        Ok((Block { empty_rows: shape.empty_rows, ..block }, taken))
    }
}

impl Splitter {
    /// Fills `shape`, and says how many bytes its rows take.
    fn check_rows(&mut self, piece: &Piece) -> Result<usize> {
        let Self { file, tokens, shape, .. } = self;
        let (text, header, dialect) = (piece.text, &file.header, &file.header.dialect);
        let width = header.names.len();
        shape.starts.clear();
        shape.firsts.clear();
        shape.forms.clear();
        shape.forms.resize(width, if dialect.delimiter.len() > 1 { Form::Untidy } else { Form::Tidy });
        shape.empty_rows = 0;
        // An empty row before this offset is a NULL.
        let values_end = match (file.has_one_column(), piece.last) {
            _ if file.keeps_null_rows => text.len(),
            (true, true) => without_empty_lines(text.as_bytes()),
            (true, false) => text.len(),
            (false, _) => 0,
        };
        let longest_empty = (*header.fields.end() - 1) * dialect.delimiter.len()
            + if dialect.spaced { *header.fields.end() } else { 0 };
        let (mut escaped, mut untidy) = (&tokens.escaped[..], &tokens.untidy[..]);
        for row in tokens.rows(text) {
            if shape.starts.len() == piece.most_rows {
                return Ok(row.start);
            }
            let mut fault = None;
            while let Some(position) = take_position(&mut escaped, &row) {
                shape.mark(position, Form::Escaped);
            }
            while let Some(position) = take_position(&mut untidy, &row) {
                shape.mark(position, Form::Untidy);
                fault = fault.or(broken_quote(piece, tokens.raw(text, dialect, &row, position), dialect)?);
            }
            let surplus = row.fields.wrapping_sub(width);
            let only_delimiters_follow = || tokens.ends[row.first + width] as usize + surplus == row.end;
            let fits = surplus == 0 || header.fields.contains(&row.fields) && only_delimiters_follow();
            if !fits || row.end - row.start <= longest_empty {
                let fields = || (0..row.fields).map(|position| tokens.raw(text, dialect, &row, position));
                let is_blank = |raw: &str| raw.is_empty() || (!fits || dialect.spaced) && raw.trim().is_empty();
                if fields().all(is_blank) && !(fits && row.start < values_end) {
                    shape.empty_rows += 1;
                    continue;
                }
                let is_empty = |raw| dialect.field(raw).text().trim().is_empty();
                if !header.fields.contains(&row.fields) || !fields().skip(width).all(is_empty) {
                    fault = fault.or_else(|| Some(wrong_width(row.fields, header)));
                }
            }
            shape.firsts.push(if fault.is_some() { Shape::REFUSED } else { row.first as u32 });
            if let Some(reason) = fault {
                shape.refused.push(row_refusal(shape.starts.len(), &text[row.start..row.end], reason));
            }
            shape.starts.push(row.start as u32);
        }
        Ok(text.len())
    }
}

/// Takes the first of `fields` if it lies in this row.
#[inline]
fn take_position(fields: &mut &[u32], row: &Row) -> Option<usize> {
    let position = Some(*fields.first()? as usize - row.first).filter(|position| *position < row.fields)?;
    *fields = &fields[1..];
    Some(position)
}

/// Text after a closing quote spoils its row. If the field spans lines, the quote may well have swallowed rows.
fn broken_quote(piece: &Piece, raw: &str, dialect: &Dialect) -> Result<Option<String>> {
    match dialect.field(raw) {
        Field::Broken(_) if raw.contains(['\n', '\r']) => {
            let offset = raw.as_ptr().addr() - piece.text.as_ptr().addr();
            Err(piece.damaged(offset, "the quote that opens a field here is not closed at the end of one", CLOSE_IT))
        }
        Field::Broken(_) => Ok(Some("text follows a closing quote; a quote within quotes is written twice".into())),
        _ => Ok(None),
    }
}

#[cold]
fn wrong_width(fields: usize, header: &Header) -> String {
    let (width, delimiter) = (header.names.len(), header.dialect.delimiter.escape_debug());
    let count = if fields == 1 { "1 field".into() } else { format!("{fields} fields") };
    let fix = if fields > width {
        format!("a value with `{delimiter}` in it needs quotes")
    } else {
        "an empty field needs its delimiter, and a value with a line break needs quotes".into()
    };
    format!("the row has {count}, not {width}; {fix}")
}
