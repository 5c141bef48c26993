//! Writes CSV that reads back the same, with quotes only where they are needed.

use std::sync::Arc;

use arrow::array::RecordBatch;
use thalweg_dsl::{Column, Format, Type, same_name};

use super::CsvReader;
use super::header::Table;
use crate::format::text::{self, Columns, Printed, RowText, Sizes, Texts, printers, write_rows};
use crate::format::{Continuation, Input, Layout, TextEncoder, TextWriter};
use crate::value::{Notation, Printer};
use crate::vector::Vectors;
use crate::{Error, Refusal, Result};

#[derive(Debug, Clone)]
pub struct CsvWriter {
    format: Format,
    notation: Notation,
    columns: Vec<Column>,
    /// The positions in `columns`, as a row has them.
    order: Vec<usize>,
    delimiter: String,
    line_end: &'static str,
    null: String,
}

impl CsvWriter {
    pub fn new(layout: &Layout) -> Result<Self> {
        let Layout { file, extension, format, columns } = layout;
        let delimiter = format.delimiter.unwrap_or(if extension == "tsv" { '\t' } else { ',' });
        let null = format.null.clone().unwrap_or_default();
        if null.contains(['"', '\n', '\r', delimiter]) {
            let cause = "the text for NULL holds a quote, a line break or the delimiter".into();
            return Err(Error::Mismatch { file: file.clone(), cause, fix: "choose another `format.null`".into() });
        }
        Ok(Self {
            format: format.clone(),
            notation: text::notation(format, file)?,
            columns: columns.clone(),
            order: (0..columns.len()).collect(),
            delimiter: delimiter.into(),
            line_end: "\n",
            null,
        })
    }

    fn guards_formulas(&self) -> bool {
        self.format.spreadsheet == Some(true)
    }

    /// Guards and quotes the value that `out` ends with, as far as it needs that.
    fn finish_value(&self, out: &mut Vec<u8>, start: usize, is_text: bool, quote: bool) {
        if is_text && self.guards_formulas() && runs_as_formula(&out[start..]) {
            out.insert(start, b'\'');
        }
        let value = &out[start..];
        let first = self.delimiter.as_bytes()[0];
        let special = value.iter().enumerate().any(|(at, byte)| {
            matches!(byte, b'"' | b'\n' | b'\r') || *byte == first && value[at..].starts_with(self.delimiter.as_bytes())
        });
        if quote || special || value.is_empty() || value.iter().eq(self.null.as_bytes()) {
            let value = out.split_off(start);
            write_quoted(&value, out);
        }
    }

    /// Where the old file has each of its columns in `self.columns`.
    fn old_order(&self, old: &Columns) -> Option<Vec<usize>> {
        let find = |name: &String| {
            let exact = self.columns.iter().position(|column| column.name == *name);
            exact.or_else(|| self.columns.iter().position(|column| same_name(column.name.trim(), name)))
        };
        let order: Vec<usize> = old.names.iter().map(find).collect::<Option<_>>()?;
        let mut sorted = order.clone();
        sorted.sort_unstable();
        (sorted == self.order).then_some(order)
    }

    fn continuing(&self, input: &Input, old: &Columns, table: &Table) -> Result<Self> {
        if old.names.is_empty() {
            return Ok(self.clone());
        }
        let order = self.old_order(old).ok_or_else(|| text::other_columns(input, old.names, &self.columns))?;
        for (position, &index) in order.iter().enumerate() {
            text::check_notation(input, &self.format, &self.columns[index], &(old.values)(position))?;
        }
        let line_end = if table.is_crlf() { "\r\n" } else { "\n" };
        Ok(Self { order, delimiter: table.dialect.delimiter.clone(), line_end, ..self.clone() })
    }
}

fn runs_as_formula(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'\t' | b'\r'))
        || matches!(text.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@'))
}

fn write_quoted(value: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut from = 0;
    for quote in memchr::memchr_iter(b'"', value) {
        out.extend_from_slice(&value[from..=quote]);
        from = quote;
    }
    out.extend_from_slice(&value[from..]);
    out.push(b'"');
}

impl TextWriter for CsvWriter {
    fn header(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if self.format.header != Some(false) {
            for (position, column) in self.columns.iter().enumerate() {
                out.extend(self.delimiter.bytes().filter(|_| position > 0));
                let start = out.len();
                out.extend_from_slice(column.name.as_bytes());
                self.finish_value(&mut out, start, true, column.name.starts_with(' '));
            }
            out.push(b'\n');
        }
        out
    }

    fn encoder(&self) -> Box<dyn TextEncoder> {
        Box::new(Encoder { writer: self.clone(), printed: self.columns.iter().map(|_| Printed::default()).collect() })
    }

    fn append(&self, old: &Input) -> Result<Continuation> {
        let format = Format { header: self.format.header.or(Some(true)), ..self.format.clone() };
        let reader = CsvReader::new(&format, old.name(), Sizes::default())?;
        let found = reader.start(old, &self.columns, |columns, table| self.continuing(old, columns, table))?;
        let writer = found.map_or_else(|| self.clone(), |(_, _, writer)| writer);
        Ok(Continuation { writer: Arc::new(writer), keep: None, has_rows: true })
    }
}

/// How a column's values get into a row.
enum Way<'a> {
    Text(Texts<'a>),
    /// No value needs quotes, and NULL is nothing.
    Plain(&'a Printed),
    Checked(&'a Printed),
}

struct Encoder {
    writer: CsvWriter,
    printed: Vec<Printed>,
}

impl TextEncoder for Encoder {
    fn encode(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        let Self { writer, printed } = self;
        let (printers, refused) = printers(batch, &writer.columns, &writer.notation);
        let columns = writer.order.iter().zip(printed).map(|(&index, printed)| {
            let printer = &printers[index];
            if let Some(values) = printer.text().filter(|_| !writer.guards_formulas() && writer.delimiter.len() == 1) {
                return (printer, Way::Text(Texts::new(values)));
            }
            printed.print(printer);
            let special = writer.delimiter.bytes().chain([b'"']).any(|byte| printer.may_contain(byte));
            let may_be_empty = writer.columns[index].ty == Type::Binary;
            (
                printer,
                if special || may_be_empty || !writer.null.is_empty() {
                    Way::Checked(printed)
                } else {
                    Way::Plain(printed)
                },
            )
        });
        write_rows(Rows(writer, &columns.collect::<Vec<_>>()), batch.num_rows(), &refused, out);
        Ok(refused)
    }
}

struct Rows<'a>(&'a CsvWriter, &'a [(&'a Printer<'a>, Way<'a>)]);

impl RowText for Rows<'_> {
    #[inline(always)]
    fn write<V: Vectors>(&self, vectors: V, row: usize, _: bool, out: &mut Vec<u8>) {
        let &Self(writer, columns) = self;
        let (delimiter, null) = (writer.delimiter.as_bytes(), writer.null.as_bytes());
        let first_byte = delimiter[0];
        for (printer, way) in columns {
            match way {
                Way::Plain(printed) => printed.copy(row, out),
                _ if printer.is_null(row) => out.extend_from_slice(null),
                Way::Text(texts) => {
                    let start = out.len();
                    let special = texts.copy(
                        row,
                        out,
                        #[inline(always)]
                        |word| {
                            let breaks = vectors.equal(word, b'\n') | vectors.equal(word, b'\r');
                            breaks | vectors.equal(word, first_byte) | vectors.equal(word, b'"')
                        },
                    );
                    let len = out.len() - start;
                    if special || len == 0 || len == null.len() && out.ends_with(null) {
                        out.truncate(start);
                        write_quoted(texts.value(row), out);
                    }
                }
                Way::Checked(printed) => {
                    let start = out.len();
                    printed.copy(row, out);
                    writer.finish_value(out, start, printer.text().is_some(), false);
                }
            }
            match delimiter {
                [byte] => out.push(*byte),
                _ => out.extend_from_slice(delimiter),
            }
        }
        out.truncate(out.len().saturating_sub(delimiter.len()));
        writer.line_end.bytes().for_each(|byte| out.push(byte));
    }
}
