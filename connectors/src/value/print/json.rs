//! Values as JSON, which is also the text of a list, struct or map.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;

use super::{Printer, Values};

pub(super) enum Nested<'a> {
    List { offsets: &'a [i32], items: Printer<'a> },
    Struct(Vec<(&'a str, Printer<'a>)>),
    Map { offsets: &'a [i32], keys: Printer<'a>, values: Printer<'a> },
}

impl<'a> Nested<'a> {
    pub fn of(array: &'a dyn Array) -> Option<Self> {
        Some(match array.data_type() {
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                Nested::List { offsets: list.value_offsets(), items: Printer::plain(list.values()) }
            }
            DataType::Struct(fields) => {
                let columns = fields.iter().zip(array.as_struct().columns());
                Nested::Struct(columns.map(|(field, column)| (field.name().as_str(), Printer::plain(column))).collect())
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let (keys, values) = (Printer::plain(map.keys()), Printer::plain(map.values()));
                Nested::Map { offsets: map.value_offsets(), keys, values }
            }
            _ => return None,
        })
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        let entries = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match self {
            Nested::List { offsets, items } => {
                between(b"[]", entries(offsets), out, |at, out| items.write_json(at, out))
            }
            Nested::Struct(fields) => between(b"{}", fields, out, |(name, values), out| member(name, values, row, out)),
            Nested::Map { offsets, keys, values } => between(b"{}", entries(offsets), out, |at, out| {
                member(&keys.spell(at).unwrap_or_default(), values, at, out);
            }),
        }
    }
}

fn between<T>(
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (at, item) in items.into_iter().enumerate() {
        if at > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

fn member(name: &str, values: &Printer, row: usize, out: &mut Vec<u8>) {
    string(name, out);
    out.push(b':');
    values.write_json(row, out);
}

fn string(text: &str, out: &mut Vec<u8>) {
    // Writing a string to memory cannot fail.
    let _ = serde_json::to_writer(out, text);
}

impl Printer<'_> {
    /// The quote, or nothing, around what [`Self::write`] gives, if that makes JSON of every finite value.
    pub fn json_quote(&self) -> Option<&'static str> {
        match self.values {
            Values::Text(_) | Values::Foreign(_) => None,
            Values::Date(_) | Values::Timestamp { .. } => self.pattern.is_none().then_some("\""),
            Values::Binary(_) | Values::Dats(_) | Values::Time(_) | Values::Tims(_) | Values::Interval(_) => Some("\""),
            Values::Boolean(_) | Values::SmallInt(_) | Values::Int(_) | Values::BigInt(_) | Values::Nested(_) => {
                Some("")
            }
            Values::Decimal(..) | Values::WideDecimal(..) | Values::Real(_) | Values::Double(_) => Some(""),
        }
    }

    /// Appends one value as JSON. Numbers have a point in any notation; NaN and infinities, which JSON lacks, are strings.
    pub fn write_json(&self, row: usize, out: &mut Vec<u8>) {
        let quoted = match self.values {
            _ if self.is_null(row) => return out.extend_from_slice(b"null"),
            Values::Text(text) => return string(text.value(row), out),
            Values::Real(all) => !all[row].is_finite(),
            Values::Double(all) => !all[row].is_finite(),
            _ => match self.json_quote() {
                Some(quote) => !quote.is_empty(),
                None => return string(&self.spell(row).unwrap_or_default(), out),
            },
        };
        out.extend(quoted.then_some(b'"'));
        self.write_rows(row..row + 1, b'.', out, |_, _| ());
        out.extend(quoted.then_some(b'"'));
    }
}
