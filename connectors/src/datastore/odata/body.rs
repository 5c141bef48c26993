//! Rows as the JSON that an entity set takes.

use arrow::array::{Array, AsArray};
use serde_json::{Map, Number, Value};
use thalweg_dsl::Type;

use super::facts::Version;
use super::notation::in_body;
use crate::value::Printer;

pub struct Values<'a> {
    array: &'a dyn Array,
    version: Version,
    shape: Shape<'a>,
}

enum Shape<'a> {
    Single(&'a Type, Printer<'a>),
    List(&'a [i32], Box<Values<'a>>),
    Struct(Vec<(&'a str, Values<'a>)>),
}

impl<'a> Values<'a> {
    pub fn new(array: &'a dyn Array, ty: &'a Type, version: Version) -> Self {
        let shape = match ty {
            Type::List(item) => {
                let list = array.as_list::<i32>();
                Shape::List(list.value_offsets(), Box::new(Self::new(list.values(), item, version)))
            }
            Type::Struct(fields) => {
                let fields = fields.iter().zip(array.as_struct().columns());
                Shape::Struct(fields.map(|(it, array)| (it.name.as_str(), Self::new(array, &it.ty, version))).collect())
            }
            _ => Shape::Single(ty, Printer::plain(array)),
        };
        Self { array, version, shape }
    }

    /// A nested row leaves out its NULLs, so that the service fills in what the flow does not.
    pub fn at(&self, row: usize) -> Value {
        match &self.shape {
            _ if self.array.is_null(row) => Value::Null,
            Shape::List(ends, items) => (ends[row]..ends[row + 1]).map(|item| items.at(item as usize)).collect(),
            Shape::Struct(fields) => {
                let fields = fields.iter().map(|(name, values)| ((*name).to_owned(), values.at(row)));
                fields.filter(|(_, value)| !value.is_null()).collect::<Map<_, _>>().into()
            }
            Shape::Single(ty, printer) => {
                let plain = printer.spell(row).unwrap_or_default();
                let bare = match ty {
                    Type::Boolean | Type::SmallInt | Type::Int => plain.parse().ok(),
                    // The JSON library's own parser may miss a float's last digit.
                    Type::Real | Type::Double if self.version == Version::V4 => {
                        plain.parse().ok().and_then(Number::from_f64).map(Value::Number)
                    }
                    _ => None,
                };
                bare.unwrap_or_else(|| in_body(ty, &plain, self.version).into())
            }
        }
    }
}
