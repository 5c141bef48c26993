//! The column of a change log that tells what each row does.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use thalweg_dsl::flow::Changes;
use thalweg_dsl::{Text, Type};

use super::capture::mistake;
use crate::compile::{Checked, all, both};
use crate::expression::{Expression, Kernel};
use crate::plan::Slot;
use crate::typing::typed_constant;

pub struct Flag {
    pub column: Slot,
    pub deletes: Expression,
    pub ignores: Option<Expression>,
}

impl Flag {
    pub fn new(column: Slot, settings: &Changes) -> Checked<Self> {
        let usual: &[&str] = match column.ty() {
            Type::Boolean => &["true"],
            ty if ty.is_text() => &["D", "DELETE"],
            _ => &[],
        };
        let usual =
            Vec::from_iter(usual.iter().map(|word| Text { value: (*word).into(), span: settings.by.span.clone() }));
        let delete = if settings.delete.is_empty() { &usual } else { &settings.delete };
        if delete.is_empty() {
            let message = format!("it is not clear which values of `{}` mark a delete", column.name());
            return Err(mistake(&settings.by.span, message, "list them in `delete`"));
        }
        if let Some(word) =
            settings.ignore.iter().find(|word| delete.iter().any(|other| other.value.eq_ignore_ascii_case(&word.value)))
        {
            return Err(mistake(&word.span, format!("`{}` marks a delete too", word.value), "list it only once"));
        }
        let ignores = (!settings.ignore.is_empty()).then(|| is_among(&column, &settings.ignore)).transpose();
        let (deletes, ignores) = both(is_among(&column, delete), ignores)?;
        Ok(Self { column, deletes, ignores })
    }
}

/// Never NULL. In text, letter case and blanks do not count, and NULL is empty.
fn is_among(column: &Slot, words: &[Text]) -> Checked<Expression> {
    if !column.ty().is_text() {
        let values = all(words.iter().map(|word| typed_constant(&word.value, column.ty(), &word.span)))?;
        return Ok(Expression::column(column).is_in(&values).is_true());
    }
    let words: Vec<String> = words.iter().map(|word| word.value.trim().to_ascii_uppercase()).collect();
    let kernel = Kernel::new(&format!("among [{}]", words.join(", ")), move |arguments| {
        let flags = arguments.array(0)?;
        let is_listed = |flag: &str| words.iter().any(|word| word.eq_ignore_ascii_case(flag.trim_ascii()));
        let flags = flags.as_string_view();
        let listed = |row: usize| is_listed(if flags.is_valid(row) { flags.value(row) } else { "" });
        // Most logs have a letter for a flag. A view holds the length in its first four bytes, and then the text.
        let letters: [bool; 128] =
            std::array::from_fn(|letter| is_listed(char::from(letter as u8).encode_utf8(&mut [0])));
        let (views, has_nulls) = (flags.views(), flags.null_count() > 0);
        let of_row = |row: usize| match (views[row] as u32, letters.get((views[row] >> 32) as u8 as usize)) {
            (1, Some(letter)) if !has_nulls => *letter,
            _ => listed(row),
        };
        Ok(Arc::new(BooleanArray::from(BooleanBuffer::collect_bool(flags.len(), of_row))))
    });
    Ok(kernel.apply([Expression::column(column)], Type::Boolean))
}
