//! What ABAP does to values on their way to and from the screen.

use arrow::datatypes::Decimal128Type;
use thalweg_dsl::Type;

use super::call::known;
use super::rows::Tried;
use super::{Call, Function};
use crate::expression::Expression;
use crate::expression::arithmetic::Arithmetic;
use crate::mistakes::{Checked, both};

/// The places with which SAP stores every amount.
const STORED_PLACES: i64 = 2;
/// The most places that TCURX gives a currency.
const MOST_PLACES: i64 = 5;

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "alpha_in(text, length)",
        help: "Pads a key of digits with zeros to the length, and fails if it is too long. Other text stays as it is.",
        examples: &[("alpha_in('4711', 10)", "0000004711"), ("alpha_in('A4711', 10)", "A4711")],
        bind: |call| {
            call.rows([key(call), call.integer(1)])?.texts(|row, out| -> Tried<()> {
                let Some(digits) = digits(row.text(0)) else { return out.repeat(row.text(0), 1) };
                let zeros = usize::try_from(row.integer(1)).ok().and_then(|length| length.checked_sub(digits.len()));
                out.repeat("0", zeros.ok_or("the key has more digits than the length; correct one of them")?)?;
                out.repeat(digits, 1)
            })
        },
    },
    Function {
        signature: "alpha_out(text)",
        help: "Drops the leading zeros of a key of digits, and keeps one digit. Other text stays as it is.",
        examples: &[("alpha_out('0000004711')", "4711"), ("alpha_out('00A1')", "00A1")],
        bind: |call| call.rows([key(call)])?.parts(|row| digits(row.text(0)).or(Some(row.text(0)))),
    },
    Function {
        signature: "currency_shift(amount, decimals)",
        help: "The true amount, from one that SAP stored with two places and the currency's decimals in TCURX, 0 to 5. \
               NULL decimals are 2, as for a currency that TCURX lacks.",
        examples: &[("currency_shift(10.00, 0)", "1000"), ("currency_shift(10.00, 3)", "1.000")],
        bind: currency_shift,
    },
    Function {
        signature: "dataflow_name()",
        help: "The flow's name.",
        examples: &[("dataflow_name() is null", "false")],
        bind: |call| Ok(Expression::text(call.flow)),
    },
];

/// A key without zeros in front may have been read as a number.
fn key(call: &Call) -> Checked<Expression> {
    let given = &call.arguments[0].value;
    if matches!(given.ty.digits(), Some((_, 0))) { Ok(given.convert(&Type::Text)) } else { call.text(0) }
}

/// The digits from the first that counts, if the text has only digits between its blanks.
#[inline]
fn digits(text: &str) -> Option<&str> {
    let text = Some(text.trim_ascii()).filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()))?;
    let last = text.len().checked_sub(1)?;
    Some(&text[text.bytes().position(|digit| digit != b'0').unwrap_or(last)..])
}

fn currency_shift(call: &Call) -> Checked<Expression> {
    const RANGE: &str = "a currency has 0 to 5 decimals";
    let (amount, decimals) = both(call.number(0), call.integer(1))?;
    let decimals = decimals.or_else(&[Expression::integer(STORED_PLACES).convert(&decimals.ty)]);
    let constant = known(&decimals);
    if constant.is_some_and(|decimals| !(0..=MOST_PLACES).contains(&decimals)) {
        return Err(call.error_at(1, RANGE).into());
    }
    let thousandths = Type::Decimal { precision: 6, scale: (MOST_PLACES - STORED_PLACES) as u8 };
    let factor = call.rows([Ok(decimals)])?.values::<Decimal128Type, _>(thousandths, |row| -> Tried<i128> {
        let decimals = Some(row.integer(0)).filter(|decimals| (0..=MOST_PLACES).contains(decimals)).ok_or(RANGE)?;
        Ok(10_i128.pow((MOST_PLACES - decimals) as u32))
    })?;
    let shifted = Arithmetic::Multiply.apply(&amount, &factor);
    let shifted = shifted.ok_or_else(|| call.error_at(0, "this has too many decimal places"))?;
    Ok(match (shifted.ty.digits(), constant) {
        (Some((precision, scale)), Some(decimals)) => {
            let spare = scale.min((MOST_PLACES - decimals) as u8);
            shifted.convert(&Type::Decimal { precision: precision - spare, scale: scale - spare })
        }
        _ => shifted,
    })
}
