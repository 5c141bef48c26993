//! Values as a service expects them: a NULL field is left out, a time follows RFC 3339, and a number ends at its digits.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use serde_json::value::RawValue;
use thalweg_dsl::{Column, Type};

use super::operation::{NULLABLE, VERBATIM};
use crate::datastore::ObjectColumn;
use crate::value::{Printer, text_at};

pub struct Member<'a> {
    /// With its quotes and its colon.
    key: String,
    pub sends_null: bool,
    required: bool,
    values: Values<'a>,
}

struct Values<'a> {
    array: &'a dyn Array,
    printer: Printer<'a>,
    form: Form<'a>,
}

enum Form<'a> {
    Plain,
    Decimal,
    Float,
    Moment,
    Verbatim,
    List(&'a [i32], Box<Values<'a>>),
    Struct(Vec<Member<'a>>),
}

fn lists(column: &ObjectColumn, fact: &str, path: &str) -> bool {
    let paths = column.facts.get(fact).and_then(|paths| paths.as_array());
    paths.is_some_and(|paths| paths.iter().any(|listed| listed == if path.is_empty() { "." } else { path }))
}

impl<'a> Member<'a> {
    pub fn new(column: &ObjectColumn, array: &'a dyn Array) -> Self {
        Self::within(column, &column.plain(), array, "")
    }

    fn within(column: &ObjectColumn, field: &Column, array: &'a dyn Array, path: &str) -> Self {
        Self {
            key: format!("{}:", serde_json::Value::from(&*field.name)),
            sends_null: lists(column, NULLABLE, path),
            required: field.not_null,
            values: Values::new(column, &field.ty, array, path),
        }
    }
}

impl<'a> Values<'a> {
    fn new(column: &ObjectColumn, ty: &Type, array: &'a dyn Array, path: &str) -> Self {
        let form = match (array.data_type(), ty) {
            (DataType::List(_), Type::List(item)) => {
                let list = array.as_list::<i32>();
                Form::List(list.value_offsets(), Box::new(Self::new(column, item, list.values(), path)))
            }
            (DataType::Struct(_), Type::Struct(fields)) => {
                let member = |(field, array): (&Column, &'a arrow::array::ArrayRef)| {
                    Member::within(column, field, array, &format!("{path}.{}", field.name))
                };
                Form::Struct(fields.iter().zip(array.as_struct().columns()).map(member).collect())
            }
            (DataType::Decimal128(_, 1..) | DataType::Decimal256(_, 1..), _) => Form::Decimal,
            (DataType::Float32 | DataType::Float64, _) => Form::Float,
            (DataType::Timestamp(..), _) => Form::Moment,
            (DataType::Utf8View, _) if lists(column, VERBATIM, path) => Form::Verbatim,
            _ => Form::Plain,
        };
        Self { array, printer: Printer::plain(array), form }
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        match &self.form {
            _ if self.array.is_null(row) => out.extend_from_slice(b"null"),
            Form::List(offsets, items) => {
                out.push(b'[');
                for item in offsets[row]..offsets[row + 1] {
                    out.extend((item > offsets[row]).then_some(b','));
                    items.write(item as usize, out)?;
                }
                out.push(b']');
            }
            Form::Struct(members) => object(members, row, out).map_err(|(_, reason)| reason)?,
            Form::Verbatim => match serde_json::from_str::<&RawValue>(self.array.as_string_view().value(row)) {
                Ok(json) if json.get().starts_with(['{', '[']) => {
                    out.extend(json.get().replace(['\n', '\r'], " ").bytes())
                }
                _ => self.printer.write_json(row, out),
            },
            form => {
                self.printer.write_json(row, out);
                match form {
                    Form::Decimal => {
                        let zeros = out.iter().rev().take_while(|byte| **byte == b'0').count();
                        out.truncate(out.len() - zeros);
                        out.pop_if(|byte| *byte == b'.');
                    }
                    Form::Float if out[start] == b'"' => {
                        return Err(format!("JSON has no {}", text_at(self.array, row).unwrap_or_default()));
                    }
                    Form::Moment => out[start..].iter_mut().filter(|byte| **byte == b' ').for_each(|byte| *byte = b'T'),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// Appends one row. The error has the position of the member at fault.
pub fn object(members: &[Member], row: usize, out: &mut Vec<u8>) -> Result<(), (usize, String)> {
    out.push(b'{');
    let start = out.len();
    for (position, member) in members.iter().enumerate() {
        match member.values.array.is_null(row) {
            true if member.required => {
                return Err((
                    position,
                    format!("the service requires {}, which is NULL", member.key.trim_end_matches(':')),
                ));
            }
            true if !member.sends_null => continue,
            _ => {}
        }
        out.extend((out.len() > start).then_some(b','));
        out.extend_from_slice(member.key.as_bytes());
        member.values.write(row, out).map_err(|reason| (position, reason))?;
    }
    out.push(b'}');
    Ok(())
}
