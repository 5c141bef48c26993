//! Finds the header at the start of a file.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::RangeInclusive;

use thalweg_dsl::{Column, Format};

use super::delimiter::best_table;
use super::dialect::{Dialect, Field};
use super::rows::unclosed;
use super::tokens::{Row, Tokens};
use crate::format::Input;
use crate::format::text::{Grid, SAMPLE_ROWS, SEARCHED_ROWS, after_break, check_titles, column_names, line_breaks};
use crate::{Place, Result};

#[derive(Debug, Clone)]
pub struct Header {
    pub dialect: Dialect,
    /// None if the file is empty.
    pub names: Vec<String>,
    /// How many fields a row may have. Those past the names must be empty.
    pub fields: RangeInclusive<usize>,
    /// How many rows a guess has taken for its title.
    pub titles: usize,
    /// Where the rows start.
    pub end: usize,
}

/// The start of a file, split by one delimiter.
pub struct Table<'a> {
    text: &'a str,
    /// How much of the file precedes `text`.
    offset: usize,
    pub dialect: Dialect,
    tokens: Tokens,
    /// Those with content. Once the header is found, those below it.
    pub rows: Vec<Row>,
}

impl<'a> Table<'a> {
    pub fn new(text: &'a str, offset: usize, delimiter: char) -> Self {
        let (dialect, mut tokens) = (Dialect::new(delimiter), Tokens::default());
        tokens.find(text, &dialect);
        let has_content = |row: &Row| text[row.start..row.end].chars().any(|c| c != delimiter && !c.is_whitespace());
        let rows = tokens.rows(text).filter(has_content).take(SEARCHED_ROWS + SAMPLE_ROWS).collect();
        Self { text, offset, dialect, tokens, rows }
    }

    /// The first values of a column, without NULLs.
    pub fn values(&self, header: &Header, position: usize, null: &str) -> Vec<Cow<'a, str>> {
        let rows = self.rows.iter().take(SAMPLE_ROWS).filter(|row| header.fields.contains(&row.fields));
        let fields = rows.map(|row| self.dialect.field(self.raw(row, position)));
        fields.filter(|field| !field.is_null(null)).map(Field::text).collect()
    }

    /// The mean length of a row.
    pub fn row_bytes(&self) -> usize {
        let ends = self.rows.first().zip(self.rows.last());
        ends.map_or(0, |(first, last)| (last.end + 1 - first.start) / self.rows.len())
    }

    pub fn is_crlf(&self) -> bool {
        self.tokens.rows(self.text).next().is_some_and(|row| self.text[row.end..].starts_with("\r\n"))
    }

    fn raw(&self, row: &Row, position: usize) -> &'a str {
        self.tokens.raw(self.text, &self.dialect, row, position)
    }

    fn cell(&self, row: &Row, position: usize) -> Cow<'a, str> {
        self.dialect.field(self.raw(row, position)).text()
    }

    fn cells(&self, row: &Row) -> impl DoubleEndedIterator<Item = Cow<'a, str>> + ExactSizeIterator {
        (0..row.fields).map(move |position| self.cell(row, position))
    }

    /// The number of fields up to the last that holds something.
    fn used(&self, row: &Row) -> usize {
        self.cells(row).rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    pub fn searched(&self) -> &[Row] {
        &self.rows[..self.rows.len().min(SEARCHED_ROWS)]
    }

    /// The commonest number of fields, and how many rows have it. A tie goes to the first that is not one.
    pub fn usual_fields(&self) -> (usize, usize) {
        let mut counts: Vec<(usize, usize)> = Vec::new();
        for row in self.searched() {
            match counts.iter_mut().find(|(fields, _)| *fields == row.fields) {
                Some((_, count)) => *count += 1,
                None => counts.push((row.fields, 1)),
            }
        }
        counts.into_iter().min_by_key(|(fields, count)| (Reverse(*count), *fields == 1)).unwrap_or_default()
    }

    /// Without a header, the declared columns come first.
    fn unnamed(&self, declared: &[Column]) -> Vec<String> {
        let (fields, _) = self.usual_fields();
        let width = if declared.is_empty() { fields } else { self.width().max(declared.len().min(fields)) };
        (0..width)
            .map(|position| declared.get(position).map(|column| column.name.clone()).unwrap_or_default())
            .collect()
    }

    /// Takes a row as the header.
    fn named(&mut self, index: usize) -> Vec<String> {
        let row = self.rows[index];
        let named = self.used(&row);
        self.dialect.spaced = named > 1 && (1..named).all(|position| self.raw(&row, position).starts_with(' '));
        self.rows.drain(..=index);
        // A last column without a name counts only if it has values.
        let alike = self.rows.iter().filter(|below| named < row.fields && below.fields == row.fields);
        let width = alike.map(|below| self.used(below)).fold(named.max(1), usize::max);
        self.cells(&row).take(width).map(|cell| cell.trim().to_owned()).collect()
    }
}

impl Grid for Table<'_> {
    fn height(&self) -> usize {
        self.searched().len()
    }

    fn width(&self) -> usize {
        let (fields, _) = self.usual_fields();
        self.searched().iter().filter(|row| row.fields == fields).map(|row| self.used(row)).max().unwrap_or(0)
    }

    fn texts(&self, row: usize) -> impl Iterator<Item = Cow<'_, str>> {
        self.cells(&self.rows[row])
    }

    fn is_set_off(&self, row: usize) -> bool {
        let above = &self.rows[row - 1];
        self.rows[row].first > above.first + above.fields
    }
}

/// `whole` says that `text` is all of the file.
pub fn find<'a>(
    text: &'a str,
    whole: bool,
    format: &Format,
    declared: &[Column],
    input: &Input,
) -> Result<(Header, Table<'a>)> {
    let (mut table, named_row) = best_table(text, format, declared, input);
    let mut titles = 0;
    let (names, end, header_fields) = if table.rows.is_empty() {
        if whole && let Some(quote) = table.dialect.open_quote(table.text.as_bytes()) {
            let line = 1 + line_breaks(&text.as_bytes()[..table.offset + quote]);
            return Err(unclosed(Place { file: input.name().clone(), line }));
        }
        let named = declared.iter().filter(|_| format.header == Some(false));
        (named.map(|column| column.name.clone()).collect(), 0, 0)
    } else if format.header == Some(false) {
        (table.unnamed(declared), 0, 0)
    } else {
        let index = format.skip.map(|_| 0).or(named_row).map_or_else(|| table.guess_header(format, input), Ok)?;
        let row = table.rows[index];
        check_titles(&table, index..=index, named_row.is_none(), input, || {
            let lines = line_breaks(&text.as_bytes()[..table.offset + row.start]);
            format!("move the header to the top, or leave out what is above it with `format: {{skip: {lines}}}`")
        })?;
        titles = if named_row.is_none() { index } else { 0 };
        (table.named(index), after_break(table.text.as_bytes(), row.end), row.fields)
    };
    // A surplus empty field hints at a shifted value, unless the rows usually have one.
    let (usual, _) = table.usual_fields();
    let trailing = usual > names.len() && table.width() <= names.len();
    let fields = names.len()..=header_fields.max(if trailing { usual } else { names.len() });
    let names = column_names(names, declared, input)?;
    Ok((Header { dialect: table.dialect.clone(), names, fields, titles, end: table.offset + end }, table))
}
