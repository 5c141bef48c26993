//! Pads numbers on the left, and all else on the right.

use std::sync::Arc;

use arrow::array::RecordBatch;
use thalweg_dsl::{Column, Format, same_name};

use super::Fixed;
use crate::format::text::{self, Printed, Sizes, SlicedReader, lines, printers};
use crate::format::{Continuation, Input, Layout, TextEncoder, TextWriter};
use crate::value::Notation;
use crate::{Error, Refusal, Result};

#[derive(Debug, Clone)]
pub struct FixedWriter {
    format: Format,
    notation: Notation,
    columns: Vec<Column>,
    widths: Vec<usize>,
    header: Vec<u8>,
}

impl FixedWriter {
    pub fn new(Layout { file, format, columns, .. }: &Layout) -> Result<Self> {
        let widths = super::widths(format, columns, file)?;
        if widths.len() != columns.len() {
            return Err(super::miscounted(file, widths.len(), columns.len()));
        }
        let mut header = Vec::new();
        if format.header == Some(true) {
            for (Column { name, .. }, width) in columns.iter().zip(&widths) {
                pad(name.as_bytes(), *width, false, &mut header)
                    .map_err(|reason| super::mismatch(file, format!("the name `{name}` does not fit: {reason}")))?;
            }
            header.push(b'\n');
        }
        Ok(Self {
            format: format.clone(),
            notation: text::notation(format, file)?,
            columns: columns.clone(),
            widths,
            header,
        })
    }
}

/// Appends a value at its width, or gives the reason why it cannot stand there.
#[inline]
fn pad(value: &[u8], width: usize, on_left: bool, out: &mut Vec<u8>) -> Result<(), String> {
    let (mut length, mut breaks) = (0, false);
    for byte in value {
        length += usize::from(byte & 0xc0 != 0x80);
        breaks |= (*byte == b'\n') | (*byte == b'\r');
    }
    if breaks {
        return Err("it has a line break, which would end the row".into());
    }
    let blanks =
        width.checked_sub(length).ok_or_else(|| format!("it has {length} characters, and its width is {width}"))?;
    let start = out.len() + if on_left { blanks } else { 0 };
    out.resize(out.len() + blanks + value.len(), b' ');
    out[start..start + value.len()].copy_from_slice(value);
    Ok(())
}

impl TextWriter for FixedWriter {
    fn header(&self) -> Vec<u8> {
        self.header.clone()
    }

    fn encoder(&self) -> Box<dyn TextEncoder> {
        Box::new(Encoder { writer: self.clone(), printed: self.columns.iter().map(|_| Printed::default()).collect() })
    }

    fn append(&self, old: &Input) -> Result<Continuation> {
        let width: usize = self.widths.iter().sum();
        let first_length = |text: &str| lines(text).next().map(|(_, line)| line.chars().count());
        let length = text::Cutter::open(old, text::Sizes::default())?
            .sample(|text, whole| Ok(first_length(text).or(whole.then_some(width))))?;
        if length != width {
            let cause = format!("its first line has {length} characters, but the new rows have {width}");
            return Err(Error::Mismatch {
                file: old.name().clone(),
                cause,
                fix: "give the target the file's `widths`".into(),
            });
        }
        SlicedReader::<Fixed>::new(&self.format, old.name(), Sizes::default())?.start(
            old,
            &self.columns,
            |found, _| {
                for (position, (name, column)) in found.names.iter().zip(&self.columns).enumerate() {
                    if !same_name(name, &column.name) {
                        return Err(text::other_columns(old, found.names, &self.columns));
                    }
                    text::check_notation(old, &self.format, column, &(found.values)(position))?;
                }
                Ok(())
            },
        )?;
        Ok(Continuation { writer: Arc::new(self.clone()), keep: None, has_rows: true })
    }
}

struct Encoder {
    writer: FixedWriter,
    printed: Vec<Printed>,
}

impl TextEncoder for Encoder {
    fn encode(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        let FixedWriter { format, notation, columns, widths, .. } = &self.writer;
        let (printers, mut refused) = printers(batch, columns, notation);
        self.printed.iter_mut().zip(&printers).for_each(|(printed, printer)| printed.print(printer));
        let null = format.null.as_deref().unwrap_or_default().as_bytes();
        let mut misfits = Vec::new();
        for row in text::rows_without(batch.num_rows(), &refused) {
            let start = out.len();
            for (slot, printed) in self.printed.iter().enumerate() {
                let (is_null, value) = (printers[slot].is_null(row), printed.value(row));
                let padded = if !is_null && !null.is_empty() && value.trim_ascii() == null {
                    Err("it would be read as NULL; choose another `format.null`".into())
                } else {
                    pad(if is_null { null } else { value }, widths[slot], columns[slot].ty.is_number(), out)
                };
                if let Err(reason) = padded {
                    misfits.push(Refusal {
                        row,
                        column: Some(slot),
                        value: printers[slot].spell(row),
                        reason,
                        place: None,
                    });
                    break;
                }
            }
            match misfits.last() {
                Some(misfit) if misfit.row == row => out.truncate(start),
                _ => out.push(b'\n'),
            }
        }
        refused.append(&mut misfits);
        refused.sort_by_key(|refusal| refusal.row);
        Ok(refused)
    }
}
