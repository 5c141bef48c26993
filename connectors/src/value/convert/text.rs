//! From and to text, by way of the readers and the printer.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use thalweg_dsl::Type;

use crate::value::notation::number::Numbers;
use crate::value::{CellBuffer, Converted, Printer, Rounding, texts_ending_at};

pub fn from_text(values: &ArrayRef, to: &Type, rounding: Rounding) -> Converted {
    let text = values.as_string_view();
    if is_already(text, to) {
        Converted::exact(values.clone())
    } else {
        text.iter().collect::<CellBuffer>().cast(to, Numbers::PLAIN, rounding)
    }
}

fn is_already(text: &StringViewArray, ty: &Type) -> bool {
    let within = |limit| {
        text.lengths().all(|bytes| bytes <= limit)
            || text.iter().flatten().all(|value| value.chars().count() <= limit as usize)
    };
    match *ty {
        Type::Text => true,
        Type::Varchar(limit) => within(limit),
        Type::Char(limit) => within(limit) && !text.iter().flatten().any(|value| value.ends_with(' ')),
        Type::Numc(width) => text
            .iter()
            .flatten()
            .all(|value| value.len() == width as usize && value.bytes().all(|byte| byte.is_ascii_digit())),
        _ => false,
    }
}

pub fn to_text(values: &ArrayRef, to: &Type) -> Converted {
    let (mut bytes, mut bounds) = (Vec::new(), Vec::new());
    Printer::plain(values).write_all(&mut bytes, &mut bounds);
    from_text(
        &(Arc::new(texts_ending_at(&bytes, &bounds[1..], values.nulls().cloned())) as ArrayRef),
        to,
        Rounding::Refuse,
    )
}
