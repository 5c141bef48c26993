//! Functions of text.

use std::sync::Arc;

use arrow::array::{AsArray, StringViewArray};
use thalweg_connectors::value::{ascii_in_case, parts_of};
use thalweg_dsl::Type;

use super::{Call, Function};
use crate::compile::Checked;
use crate::expression::{Expression, Kernel};

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "ltrim(text[, characters])",
        help: "Removes any of the characters, or blanks, from the start.",
        examples: &[("ltrim('00120', '0')", "120")],
        bind: |call| trim(call, true),
    },
    Function {
        signature: "rtrim(text[, characters])",
        help: "Removes any of the characters, or blanks, from the end.",
        examples: &[("rtrim('00120', '0')", "0012")],
        bind: |call| trim(call, false),
    },
    Function {
        signature: "upper(text)",
        help: "In capitals.",
        examples: &[("upper('Köln')", "KÖLN")],
        bind: |call| in_case(call, true),
    },
    Function {
        signature: "lower(text)",
        help: "In small letters.",
        examples: &[("lower('KÖLN')", "köln")],
        bind: |call| in_case(call, false),
    },
];

fn trim(call: &Call, start: bool) -> Checked<Expression> {
    let text = call.arguments[0].expect(&Type::Text)?;
    let given = call.arguments.get(1).map_or(Ok(Expression::text(" ")), |given| given.expect(&Type::Text))?;
    let Some(characters) = given.spelling().filter(|characters| characters.is_ascii()) else {
        return super::builtin::bind(call);
    };
    let mut dropped = [false; 256];
    characters.bytes().for_each(|byte| dropped[usize::from(byte)] = true);
    let kernel = Kernel::new(call.name, move |arguments| {
        let kept = |byte: u8| !dropped[usize::from(byte)];
        Ok(Arc::new(parts_of(arguments.array(0)?.as_string_view(), |_, text| match start {
            true => text.bytes().position(kept).unwrap_or(text.len())..text.len(),
            false => 0..text.bytes().rposition(kept).map_or(0, |last| last + 1),
        })))
    });
    Ok(kernel.apply([text, given], Type::Text))
}

fn in_case(call: &Call, upper: bool) -> Checked<Expression> {
    let kernel = Kernel::new(call.name, move |arguments| {
        let texts = arguments.array(0)?;
        let texts = texts.as_string_view();
        let convert = if upper { str::to_uppercase } else { str::to_lowercase };
        let each = || texts.iter().map(|text| text.map(convert)).collect::<StringViewArray>();
        Ok(Arc::new(ascii_in_case(texts, upper).unwrap_or_else(each)))
    });
    Ok(kernel.apply([call.arguments[0].expect(&Type::Text)?], Type::Text))
}
