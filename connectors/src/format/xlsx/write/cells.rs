//! Spells rows as a sheet's XML. Cells carry no address, so a lane need not know where its rows will stand.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Date32Type, Time64MicrosecondType, TimestampMicrosecondType};
use thalweg_dsl::{Column, Type};

use crate::Refusal;
use crate::format::xlsx::{DIGITS, serial};
use crate::value::Printer;

/// In UTF-16 units.
const CELL_LENGTH: usize = 32_767;

/// How the cells of one column are written.
#[derive(Debug)]
pub struct Cells {
    ty: Type,
    /// What precedes a number, with the column's style.
    open: String,
}

impl Cells {
    pub fn new(column: &Column, style: usize) -> Self {
        let open = if style == 0 { "<c><v>".into() } else { format!(r#"<c s="{style}"><v>"#) };
        Self { ty: column.ty.plain(), open }
    }

    /// Writes as text what a number would not hold exactly. The error is the length of a text that is too long.
    fn write(
        &self,
        array: &dyn Array,
        printer: &Printer,
        row: usize,
        scratch: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) -> Result<(), usize> {
        if printer.is_null(row) {
            out.extend_from_slice(b"<c/>");
            return Ok(());
        }
        if let Some(values) = printer.text() {
            return text(values.value(row), "", out);
        }
        let serial = match self.ty {
            Type::Boolean => {
                let value = b'0' + u8::from(array.as_boolean().value(row));
                out.extend(br#"<c t="b"><v>"#.iter().chain([&value]).chain(b"</v></c>"));
                return Ok(());
            }
            Type::Date => {
                let day = i64::from(array.as_primitive::<Date32Type>().value(row));
                day.checked_mul(serial::MICROS_A_DAY).and_then(serial::of_moment)
            }
            Type::Time => serial::of_time(array.as_primitive::<Time64MicrosecondType>().value(row)),
            Type::Timestamp | Type::TimestampTz => {
                serial::of_moment(array.as_primitive::<TimestampMicrosecondType>().value(row))
            }
            _ => None,
        };
        if let Some(serial) = serial {
            self.number(zmij::Buffer::new().format(serial).trim_end_matches(".0").as_bytes(), out);
            return Ok(());
        }
        scratch.clear();
        printer.write(row, scratch);
        let is_finite_float = self.ty.is_float() && scratch.last().is_some_and(u8::is_ascii_digit);
        let is_short = || scratch.len() <= DIGITS || significant_digits(scratch) <= DIGITS;
        if is_finite_float || self.ty.digits().is_some() && is_short() {
            self.number(scratch, out);
            return Ok(());
        }
        text(&String::from_utf8_lossy(scratch), "", out)
    }

    fn number(&self, digits: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(self.open.as_bytes());
        out.extend_from_slice(digits);
        out.extend_from_slice(b"</v></c>");
    }
}

/// Leaves out, and returns, the rows that have a text longer than a cell holds.
pub fn rows(batch: &RecordBatch, columns: &[Cells], out: &mut Vec<u8>) -> Vec<Refusal> {
    let printers: Vec<_> = batch.columns().iter().map(|array| Printer::plain(array.as_ref())).collect();
    let (mut scratch, mut refused) = (Vec::new(), Vec::new());
    for row in 0..batch.num_rows() {
        let start = out.len();
        out.extend_from_slice(b"<row>");
        let written = columns.iter().zip(batch.columns()).zip(&printers).enumerate().try_for_each(|(slot, column)| {
            let ((cells, array), printer) = column;
            cells.write(array.as_ref(), printer, row, &mut scratch, out).map_err(|length| (slot, length))
        });
        out.extend_from_slice(b"</row>");
        if let Err((slot, length)) = written {
            out.truncate(start);
            let reason =
                format!("{length} characters are more than the {CELL_LENGTH} of a cell; shorten it with `substr`");
            let value = crate::value::text_at(batch.column(slot), row);
            refused.push(Refusal { row, column: Some(slot), value, reason, place: None });
        }
    }
    refused
}

/// Writes a cell that no spreadsheet takes for a formula. The error is the length of a text that is too long.
pub fn text(value: &str, attributes: &str, out: &mut Vec<u8>) -> Result<(), usize> {
    if value.len() > CELL_LENGTH && value.encode_utf16().count() > CELL_LENGTH {
        return Err(value.encode_utf16().count());
    }
    out.extend_from_slice(b"<c");
    out.extend_from_slice(attributes.as_bytes());
    let has_margin = value.trim_ascii().len() < value.len();
    out.extend_from_slice(if has_margin {
        br#" t="inlineStr"><is><t xml:space="preserve">"#
    } else {
        br#" t="inlineStr"><is><t>"#
    });
    escape(value, out);
    out.extend_from_slice(b"</t></is></c>");
    Ok(())
}

/// Escapes for XML, and in the workbook's own way, as `_x0001_`, what XML cannot hold.
fn escape(text: &str, out: &mut Vec<u8>) {
    let is_special = |byte: u8| byte < b' ' || matches!(byte, b'<' | b'>' | b'&' | b'"' | b'_' | 0xef);
    if !text.bytes().fold(false, |found, byte| found | is_special(byte)) {
        return out.extend_from_slice(text.as_bytes());
    }
    let looks_escaped = |rest: &[u8]| matches!(rest, [b'_', b'x', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()));
    for (at, character) in text.char_indices() {
        match character {
            '<' => out.extend_from_slice(b"&lt;"),
            '>' => out.extend_from_slice(b"&gt;"),
            '&' => out.extend_from_slice(b"&amp;"),
            '"' => out.extend_from_slice(b"&quot;"),
            '\r' => out.extend_from_slice(b"&#13;"),
            '\t' | '\n' => out.push(character as u8),
            '_' if !looks_escaped(&text.as_bytes()[at..]) => out.push(b'_'),
            '_' | '\0'..' ' | '\u{fffe}' | '\u{ffff}' => out.extend(format!("_x{:04X}_", u32::from(character)).bytes()),
            _ => out.extend_from_slice(&text.as_bytes()[at..at + character.len_utf8()]),
        }
    }
}

/// How many digits a number has from the first to the last that is not zero.
fn significant_digits(number: &[u8]) -> usize {
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let ends = number.iter().position(is_significant).zip(number.iter().rposition(is_significant));
    ends.map_or(0, |(first, last)| number[first..=last].iter().filter(|byte| byte.is_ascii_digit()).count())
}
