//! Writes each row as an object, on a line of its own.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use thalweg_dsl::{Column, Format, FormatType};

use super::JsonReader;
use super::framing::Framing;
use crate::format::text::{self, Printed, RowText, Sizes, Texts, printers, write_rows};
use crate::format::{Continuation, Input, Layout, TextEncoder, TextWriter};
use crate::value::{Notation, Printer, text_at};
use crate::vector::{Vectors, WORD};
use crate::{Error, Refusal, Result};

#[derive(Debug, Clone)]
pub struct JsonWriter {
    /// Whether the rows form one array.
    array: bool,
    format: Format,
    notation: Notation,
    columns: Vec<Column>,
    /// What precedes each value, such as `,"name":`, padded to whole words, and its own length.
    keys: Vec<(Vec<u8>, usize)>,
}

impl JsonWriter {
    pub fn new(kind: FormatType, layout: &Layout) -> Result<Self> {
        let key = |(position, column): (usize, &Column)| {
            let key = format!("{}{}:", if position > 0 { "," } else { "" }, serde_json::Value::from(&*column.name));
            let (len, mut bytes) = (key.len(), key.into_bytes());
            bytes.resize(len.next_multiple_of(WORD), 0);
            (bytes, len)
        };
        Ok(Self {
            array: kind != FormatType::Jsonl,
            format: layout.format.clone(),
            notation: text::notation(&layout.format, &layout.file)?,
            columns: layout.columns.clone(),
            keys: layout.columns.iter().enumerate().map(key).collect(),
        })
    }
}

impl TextWriter for JsonWriter {
    fn header(&self) -> Vec<u8> {
        if self.array { b"[".into() } else { Vec::new() }
    }

    fn separator(&self) -> &'static str {
        if self.array { "," } else { "" }
    }

    fn footer(&self) -> Vec<u8> {
        if self.array { b"\n]\n".into() } else { Vec::new() }
    }

    fn encoder(&self) -> Box<dyn TextEncoder> {
        Box::new(Encoder { writer: self.clone(), printed: self.columns.iter().map(|_| Printed::default()).collect() })
    }

    fn append(&self, old: &Input) -> Result<Continuation> {
        let kind = if self.array { FormatType::Json } else { FormatType::Jsonl };
        let (_, (array, has_rows)) =
            JsonReader::new(kind, &Format::default(), old.name(), Sizes::default())?.start(old, |start| {
                let (fields, columns) = (&start.fields, &self.columns);
                let same = fields.list.len() == columns.len()
                    && columns.iter().all(|column| fields.get(&column.name).is_some());
                if start.rows > 0 && !same {
                    return Err(text::other_columns(old, fields.list.iter().map(|(name, _)| name), columns));
                }
                for column in columns.iter().filter(|column| column.ty.is_moment()) {
                    let values = fields.get(&column.name).map_or(&[][..], |shape| &shape.values);
                    text::check_notation(old, &self.format, column, values)?;
                }
                Ok((start.framing == Framing::Array, start.rows > 0))
            })?;
        let keep = array.then(|| rows_end(old)).transpose()?;
        Ok(Continuation { writer: Arc::new(Self { array, ..self.clone() }), keep, has_rows })
    }
}

/// How many bytes precede the blanks and the bracket that close a file's array.
fn rows_end(old: &Input) -> Result<u64> {
    let mut stream = BufReader::with_capacity(1 << 16, old.text()?);
    // The last two bytes that are not blank, each with the offset after it.
    let (mut read, mut last) = (0, [(0, 0); 2]);
    loop {
        let bytes = stream.fill_buf().map_err(|cause| old.failed(cause))?;
        let solid = bytes.iter().enumerate().rev().filter(|(_, byte)| !byte.is_ascii_whitespace());
        for (at, byte) in solid.take(2).collect::<Vec<_>>().into_iter().rev() {
            last = [last[1], (*byte, read + at as u64 + 1)];
        }
        match (bytes.len(), last) {
            (0, [(b'}' | b'[', end), (b']', _)]) => return Ok(end),
            (0, _) => {
                let (cause, fix) = (
                    "its array does not end in an object and `]`".into(),
                    "repair the file, or use `mode: replace`".into(),
                );
                return Err(Error::Mismatch { file: old.name().clone(), cause, fix });
            }
            (len, _) => {
                stream.consume(len);
                read += len as u64;
            }
        }
    }
}

/// The rows that hold NaN or an infinity, at any depth.
fn not_finite(values: &dyn Array) -> Vec<usize> {
    fn rows<T>(values: &[T], test: impl Fn(&T) -> bool) -> Vec<usize> {
        values.iter().enumerate().filter(|(_, value)| test(value)).map(|(row, _)| row).collect()
    }
    let owners = |offsets: &[i32], items: &dyn Array| {
        let owner = |item| offsets.partition_point(|offset| *offset as usize <= item).checked_sub(1);
        not_finite(items).into_iter().filter_map(owner).filter(|row| *row < values.len()).collect()
    };
    let mut found: Vec<usize> = match values.data_type() {
        DataType::Float32 => rows(values.as_primitive::<Float32Type>().values(), |value| !value.is_finite()),
        DataType::Float64 => rows(values.as_primitive::<Float64Type>().values(), |value| !value.is_finite()),
        DataType::List(_) => owners(values.as_list::<i32>().offsets(), values.as_list::<i32>().values()),
        DataType::Map(..) => owners(values.as_map().offsets(), values.as_map().values()),
        DataType::Struct(_) => values.as_struct().columns().iter().flat_map(|field| not_finite(field)).collect(),
        _ => Vec::new(),
    };
    found.retain(|row| values.is_valid(*row));
    found.sort_unstable();
    found.dedup();
    found
}

/// How a column's values get into a row.
enum Way<'a> {
    Text(Texts<'a>),
    Bare(&'a Printed),
    Quoted(&'a Printed),
    OneByOne,
}

struct Encoder {
    writer: JsonWriter,
    printed: Vec<Printed>,
}

impl TextEncoder for Encoder {
    fn encode(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        let (printers, mut refused) = printers(batch, &self.writer.columns, &self.writer.notation);
        for (slot, values) in batch.columns().iter().enumerate() {
            refused.extend(not_finite(values).into_iter().map(|row| Refusal {
                row,
                column: Some(slot),
                value: text_at(values, row),
                reason: "JSON has no NaN or infinity; make it NULL or text first".into(),
                place: None,
            }));
        }
        refused.sort_by_key(|refusal| refusal.row);
        let columns: Vec<_> = printers
            .iter()
            .zip(&mut self.printed)
            .map(|(printer, printed)| {
                let Some(quote) = printer.json_quote() else {
                    return (printer, printer.text().map_or(Way::OneByOne, |values| Way::Text(Texts::new(values))));
                };
                printed.print(printer);
                (printer, if quote.is_empty() { Way::Bare(printed) } else { Way::Quoted(printed) })
            })
            .collect();
        write_rows(Rows(&self.writer, &columns), batch.num_rows(), &refused, out);
        Ok(refused)
    }
}

struct Rows<'a>(&'a JsonWriter, &'a [(&'a Printer<'a>, Way<'a>)]);

impl RowText for Rows<'_> {
    #[inline(always)]
    fn write<V: Vectors>(&self, vectors: V, row: usize, is_first: bool, out: &mut Vec<u8>) {
        let &Self(writer, columns) = self;
        if writer.array {
            out.extend_from_slice(if is_first { b"\n" } else { b",\n" });
        }
        out.push(b'{');
        for ((printer, way), (key, key_len)) in columns.iter().zip(&writer.keys) {
            let start = out.len() + key_len;
            key.as_chunks::<WORD>().0.iter().for_each(|word| out.extend_from_slice(word));
            out.truncate(start);
            match way {
                _ if printer.is_null(row) => out.extend_from_slice(b"null"),
                Way::Bare(printed) => printed.copy(row, out),
                Way::Quoted(printed) => {
                    out.push(b'"');
                    printed.copy(row, out);
                    out.push(b'"');
                }
                Way::Text(texts) => {
                    out.push(b'"');
                    let escapes = texts.copy(
                        row,
                        out,
                        #[inline(always)]
                        |word| vectors.equal(word, b'"') | vectors.equal(word, b'\\') | vectors.controls(word),
                    );
                    out.push(b'"');
                    if escapes {
                        out.truncate(start);
                        printer.write_json(row, out);
                    }
                }
                Way::OneByOne => printer.write_json(row, out),
            }
        }
        out.push(b'}');
        if !writer.array {
            out.push(b'\n');
        }
    }
}
