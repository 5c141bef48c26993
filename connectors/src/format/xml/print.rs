//! A batch's rows as elements.

use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, RecordBatch, StructArray};
use thalweg_dsl::{Column, Type};

use super::name::escape;
use super::{OWN_TEXT, XmlWriter};
use crate::format::TextEncoder;
use crate::value::{Fault, Printer};
use crate::{Refusal, Result};

impl TextEncoder for XmlWriter {
    fn encode(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<Vec<Refusal>> {
        let parts = self.parts(&self.columns, batch.columns());
        let (tags, mut refused) = (Tags::new(&self.row, false), Vec::new());
        for row in 0..batch.num_rows() {
            let start = out.len();
            match write_struct(&tags, &parts, row, out) {
                Ok(()) => out.push(b'\n'),
                Err(refusal) => {
                    out.truncate(start);
                    refused.push(Refusal { row, ..*refusal });
                }
            }
        }
        Ok(refused)
    }
}

impl XmlWriter {
    /// Attributes come first.
    fn parts<'a>(&'a self, columns: &[Column], arrays: &'a [Arc<dyn Array>]) -> Vec<Part<'a>> {
        let part = |(slot, (column, array)): (usize, (&Column, &'a Arc<dyn Array>))| {
            let (name, values) = (escape(&column.name), self.values(&column.ty, array.as_ref()));
            let form = match () {
                () if self.is_attribute(column) => Form::Attribute(format!(" {name}=\"")),
                () if column.name == OWN_TEXT && !column.ty.is_nested() => Form::Text,
                () => Form::Element(Tags::new(&name, self.has_nil)),
            };
            Part { slot, form, values }
        };
        let mut parts: Vec<Part> = columns.iter().zip(arrays).enumerate().map(part).collect();
        parts.sort_by_key(|part| !matches!(part.form, Form::Attribute(_)));
        parts
    }

    fn values<'a>(&'a self, ty: &Type, array: &'a dyn Array) -> Values<'a> {
        match (ty, array.as_list_opt::<i32>(), array.as_struct_opt()) {
            (Type::List(item), Some(list), _) => {
                Values::List(list, Box::new(self.values(item, list.values().as_ref())))
            }
            (Type::Struct(fields), _, Some(all)) => Values::Struct(all, self.parts(fields, all.columns())),
            _ => {
                let printer = Printer::new(array, ty, &self.notation);
                let needs_t = matches!(ty, Type::Timestamp | Type::TimestampTz) && self.format.date.is_none();
                let is_plain = !b"<&\"\t\n".iter().any(|&byte| printer.may_contain(byte));
                Values::Leaf(Leaf { faults: printer.faults(), printer, needs_t, is_plain })
            }
        }
    }
}

/// A column or a field, in one batch.
struct Part<'a> {
    slot: usize,
    form: Form,
    values: Values<'a>,
}

enum Form {
    /// With what precedes its value.
    Attribute(String),
    Text,
    Element(Tags),
}

struct Tags {
    /// Without the `>`.
    start: String,
    end: String,
    nil: String,
}

impl Tags {
    fn new(name: &str, has_nil: bool) -> Self {
        let nil = if has_nil { format!("<{name} xsi:nil=\"true\"/>") } else { String::new() };
        Self { start: format!("<{name}"), end: format!("</{name}>"), nil }
    }
}

enum Values<'a> {
    Leaf(Leaf<'a>),
    List(&'a ListArray, Box<Values<'a>>),
    Struct(&'a StructArray, Vec<Part<'a>>),
}

struct Leaf<'a> {
    printer: Printer<'a>,
    faults: Vec<Fault>,
    /// XML Schema has a `T` between date and time.
    needs_t: bool,
    /// Whether no value needs escaping.
    is_plain: bool,
}

type Written = Result<(), Box<Refusal>>;

fn write_struct(tags: &Tags, parts: &[Part], index: usize, out: &mut Vec<u8>) -> Written {
    out.extend_from_slice(tags.start.as_bytes());
    let mut is_in_tag = true;
    for Part { slot, form, values } in parts {
        if is_in_tag && !matches!(form, Form::Attribute(_)) {
            out.push(b'>');
            is_in_tag = false;
        }
        match (form, values) {
            (Form::Element(tags), _) => write_element(tags, values, index, out),
            (Form::Attribute(before), Values::Leaf(leaf)) if !leaf.printer.is_null(index) => {
                out.extend_from_slice(before.as_bytes());
                leaf.write(index, true, out).map(|()| out.push(b'"'))
            }
            (Form::Text, Values::Leaf(leaf)) => leaf.write(index, false, out),
            _ => Ok(()),
        }
        .map_err(|refusal| Box::new(Refusal { column: Some(*slot), ..*refusal }))?;
    }
    out.extend_from_slice(if is_in_tag { b"/>" } else { tags.end.as_bytes() });
    Ok(())
}

fn write_element(tags: &Tags, values: &Values, index: usize, out: &mut Vec<u8>) -> Written {
    match values {
        Values::Leaf(leaf) if !leaf.printer.is_null(index) => {
            out.extend_from_slice(tags.start.as_bytes());
            out.push(b'>');
            leaf.write(index, false, out)?;
            out.extend_from_slice(tags.end.as_bytes());
        }
        Values::Struct(all, parts) if all.is_valid(index) => write_struct(tags, parts, index, out)?,
        Values::List(list, items) if list.is_valid(index) => {
            let offsets = list.value_offsets();
            (offsets[index]..offsets[index + 1]).try_for_each(|item| write_element(tags, items, item as usize, out))?;
        }
        Values::List(..) => {}
        Values::Leaf(_) | Values::Struct(..) => out.extend_from_slice(tags.nil.as_bytes()),
    }
    Ok(())
}

impl Leaf<'_> {
    fn write(&self, index: usize, in_attribute: bool, out: &mut Vec<u8>) -> Written {
        let refusal = |value, reason| Box::new(Refusal { row: index, column: None, value, reason, place: None });
        if let Ok(at) = self.faults.binary_search_by_key(&index, |fault| fault.row) {
            return Err(refusal(self.faults[at].value.clone(), self.faults[at].reason.to_string()));
        }
        let start = out.len();
        self.printer.write(index, out);
        if self.needs_t {
            out[start..].iter_mut().filter(|byte| **byte == b' ').for_each(|blank| *blank = b'T');
        }
        // U+FFFE and U+FFFF start with 0xef.
        let is_special =
            |found: bool, byte: &u8| found | (*byte < 0x20) | matches!(byte, b'<' | b'>' | b'&' | b'"' | 0xef);
        if self.is_plain || !out[start..].iter().fold(false, is_special) {
            return Ok(());
        }
        let value = String::from_utf8_lossy(&out.split_off(start)).into_owned();
        for character in value.chars() {
            let mut bytes = [0; 4];
            let escaped = match character {
                '<' => "&lt;",
                '>' => "&gt;",
                '&' => "&amp;",
                '\r' => "&#13;",
                '"' if in_attribute => "&quot;",
                '\t' if in_attribute => "&#9;",
                '\n' if in_attribute => "&#10;",
                '\t' | '\n' | ' '..='\u{fffd}' | '\u{10000}'.. => character.encode_utf8(&mut bytes),
                _ => {
                    let reason = format!("XML cannot hold the character U+{:04X}; replace it", character as u32);
                    return Err(refusal(Some(value.clone()), reason));
                }
            };
            out.extend_from_slice(escaped.as_bytes());
        }
        Ok(())
    }
}
