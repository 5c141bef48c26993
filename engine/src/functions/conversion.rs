//! Functions that read values from text, print them, or tell whether they could be read.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use thalweg_connectors::value::calendar::SECOND;
use thalweg_connectors::value::{Converted, DatePattern, Rounding, read_numbers};
use thalweg_dsl::Type;

use super::call::known;
use super::dates::in_micros;
use super::rows::Tried;
use super::{Call, Function, clock, mask};
use crate::expression::{Expression, Faults, Kernel};
use crate::mistakes::{Checked, all, both};
use crate::typing::{cast, type_named};

/// The precision of `to_decimal`, as in Data Services.
const USUAL_PRECISION: i64 = 28;

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "cast(value, type)",
        help: "`cast(value as type)` with the type in quotes. Numbers round half away from zero, and other loss fails. \
               Data Services cuts off instead.",
        examples: &[("cast(2.675, 'decimal(5,2)')", "2.68")],
        bind: |call| match call.constant(1, &call.text(1)?)? {
            Some(name) => cast(&call.arguments[0], &type_named(&name, &call.arguments[1].span)?),
            None => Ok(Expression::null(&call.arguments[0].value.ty)),
        },
    },
    Function {
        signature: "to_date(value[, pattern])",
        help: "Reads text by a pattern of `YYYY`, `YY`, `MM`, `MON`, `MONTH`, `DD`, `HH24`, `MI`, `SS` and `FF`. \
               Smaller units may follow, and are dropped; `PM` or an offset after a time fails. \
               A constant pattern decides between date, time and timestamp. \
               Text that does not fit fails, where Data Services gives NULL. `YY` is 1969 to 2068. \
               Without a pattern, it casts text, or gives a timestamp's day.",
        examples: &[
            ("to_date('Jan 8, 1968', 'mon dd, yyyy')", "1968-01-08"),
            ("to_date('1805', 'HH24MI')", "18:05:00"),
        ],
        bind: |call| match &call.arguments[0] {
            _ if call.has(1) => read_moment(call, None),
            text if text.value.ty.is_text() => cast(text, &Type::Date),
            _ => clock::keep(call, call.moment(0), Type::Date),
        },
    },
    Function {
        signature: "to_time(value[, pattern])",
        help: "As `to_date`, for the time of day.",
        examples: &[("to_time(timestamp '2024-03-09 18:05:07')", "18:05:07")],
        bind: |call| match &call.arguments[0] {
            _ if call.has(1) => read_moment(call, Some(Type::Time)),
            text if text.value.ty.is_text() => cast(text, &Type::Time),
            _ => clock::keep(call, call.moment_or_time(0), Type::Time),
        },
    },
    Function {
        signature: "to_timestamp(value[, pattern])",
        help: "As `to_date`, for a timestamp. A number counts seconds since 1970.",
        examples: &[("to_timestamp('31.12.9999', 'DD.MM.YYYY')", "9999-12-31 00:00:00")],
        bind: |call| to_timestamp(call, SECOND),
    },
    Function {
        signature: "to_timestamp_seconds(number)",
        help: "The timestamp that many seconds after the start of 1970.",
        examples: &[("to_timestamp_seconds(86400.5)", "1970-01-02 00:00:00.5")],
        bind: |call| to_timestamp(call, SECOND),
    },
    Function {
        signature: "to_timestamp_millis(number)",
        help: "The same for milliseconds.",
        examples: &[("to_timestamp_millis(1500)", "1970-01-01 00:00:01.5")],
        bind: |call| to_timestamp(call, 1000),
    },
    Function {
        signature: "to_timestamp_micros(number)",
        help: "The same for microseconds.",
        examples: &[("to_timestamp_micros(-1)", "1969-12-31 23:59:59.999999")],
        bind: |call| to_timestamp(call, 1),
    },
    Function {
        signature: "to_unixtime(timestamp)",
        help: "The whole seconds since the start of 1970.",
        examples: &[("to_unixtime('9999-12-31')", "253402214400")],
        bind: |call| {
            call.rows([call.moment(0)])?.values::<Int64Type, _>(Type::BigInt, |row| row.moment(0).div_euclid(SECOND))
        },
    },
    Function {
        signature: "to_char(value[, pattern])",
        help: "Prints a date, timestamp or time by a pattern as in `to_date`, or rounds a number to a mask. \
               In a mask, `9` is a digit, `0` a digit or a zero, `.` the point, `,` a separator, \
               a first or last `-` or `S` the sign's place, and `x` or `X` a hexadecimal digit. \
               No blanks are added, and a number too long for its mask fails.",
        examples: &[
            ("to_char(date '2024-03-09', 'DD MON YYYY')", "09 MAR 2024"),
            ("to_char(-1234.567, '999,999.99-')", "1,234.57-"),
            ("to_char(255, '0xxx')", "00ff"),
        ],
        bind: to_char,
    },
    Function {
        signature: "to_decimal(text, point, separator, scale)",
        help: "Reads a number with this decimal mark and thousands separator, and rounds it to a decimal of 28 digits. \
               A minus may come last. Text that is no number fails, where Data Services gives 0.",
        examples: &[("to_decimal('1.234,565-', ',', '.', 2)", "-1234.57")],
        bind: |call| to_decimal(call, Ok(Expression::integer(USUAL_PRECISION)), 3),
    },
    Function {
        signature: "to_decimal_ext(text, point, separator, precision, scale)",
        help: "As `to_decimal`, with a precision.",
        examples: &[("to_decimal_ext('99,567.99', '.', ',', 38, 3)", "99567.990")],
        bind: |call| to_decimal(call, call.integer(3), 4),
    },
    Function {
        signature: "is_valid_date(text, pattern)",
        help: "1 if the whole text is a date or time in this pattern, else 0.",
        examples: &[("is_valid_date('02/29/2023', 'mm/dd/yyyy')", "0")],
        bind: |call| {
            let rows = call.rows([call.text(0), call.text(1)])?.parsing(1..2, |given| date_pattern(given[0]))?;
            rows.ints(|row| i32::from(row.pattern.parse(row.text(0)).is_ok()))
        },
    },
    Function {
        signature: "is_valid_int(text[, format])",
        help: "1 if the text is a number that an int holds, else 0. \
               The format, `'#,###'` or `'#.###'`, shows the thousands separator.",
        examples: &[("is_valid_int('1.234', '#.###')", "1"), ("is_valid_int('1.234', '#,###')", "0")],
        bind: |call| is_valid(call, Type::Int),
    },
    Function {
        signature: "is_valid_decimal(text[, format])",
        help: "1 if the text is a number, else 0. The format, such as `'#.###,##'`, shows the decimal mark.",
        examples: &[("is_valid_decimal('1.234,5-', '#.###,##-')", "1"), ("is_valid_decimal('12,34', '#,###.##')", "0")],
        bind: |call| is_valid(call, Type::Decimal { precision: 38, scale: 6 }),
    },
    Function {
        signature: "is_valid_double(text[, format])",
        help: "As `is_valid_decimal`, within the range of a double.",
        examples: &[("is_valid_double('1e300')", "1")],
        bind: |call| is_valid(call, Type::Double),
    },
    Function {
        signature: "is_valid_real(text[, format])",
        help: "As `is_valid_decimal`, within the range of a real.",
        examples: &[("is_valid_real('1e300')", "0")],
        bind: |call| is_valid(call, Type::Real),
    },
];

fn date_pattern(source: &str) -> Tried<DatePattern> {
    let pattern = Some(DatePattern::new(source)?).filter(|pattern| pattern.has_date() || pattern.has_time());
    Ok(pattern.ok_or("the date pattern has no codes; write one such as DD.MM.YYYY")?)
}

/// Without a type, the pattern decides it.
fn read_moment(call: &Call, ty: Option<Type>) -> Checked<Expression> {
    let (is_constant, is_time) = (call.arguments[1].value.as_constant().is_some(), ty == Some(Type::Time));
    let may_be_time = is_time || ty.is_none() && is_constant;
    let rows = call.rows([call.text(0), call.text(1)])?.parsing(1..2, move |given| {
        let whole = |pattern: &DatePattern| pattern.has("year") || may_be_time && !pattern.has_date();
        Ok(Some(date_pattern(given[0])?)
            .filter(whole)
            .ok_or("the date pattern lacks the year; add it to the text too")?)
    })?;
    let ty = ty.unwrap_or(match rows.constant_pattern() {
        Some(pattern) if !pattern.has_time() => Type::Date,
        Some(pattern) if !pattern.has_date() => Type::Time,
        _ => Type::Timestamp,
    });
    rows.moments(ty, |row| Ok(row.pattern.parse_start(row.text(0))?))
}

fn to_timestamp(call: &Call, unit: i64) -> Checked<Expression> {
    match &call.arguments[0] {
        _ if call.has(1) => read_moment(call, Some(Type::Timestamp)),
        count if count.value.ty.is_number() => {
            call.rows([in_micros(call, 0, unit)])?.moments(Type::Timestamp, |row| Ok(row.integer(0)))
        }
        other => cast(other, &Type::Timestamp),
    }
}

fn to_char(call: &Call) -> Checked<Expression> {
    let given = &call.arguments[0];
    if !call.has(1) {
        return Ok(given.value.convert(&Type::Text));
    }
    if given.value.ty.is_number() {
        return mask::print(call);
    }
    if given.is_untyped_null() {
        return call.text(1).map(|_| given.value.clone());
    }
    let value = call.moment_or_time(0);
    let is_time = value.as_ref().is_ok_and(|value| value.ty == Type::Time);
    let rows = call.rows([value, call.text(1)])?.parsing(1..2, move |given| {
        Ok(Some(date_pattern(given[0])?)
            .filter(|pattern| !is_time || !pattern.has_date())
            .ok_or("a time has no date to print")?)
    })?;
    rows.texts(|row, out| row.pattern.print(row.moment(0), &mut out.bytes))
}

fn to_decimal(call: &Call, precision: Checked<Expression>, scale_at: usize) -> Checked<Expression> {
    let digits = all([precision, call.integer(scale_at)])?;
    both(call.constant(3, &digits[0]), call.constant(scale_at, &digits[1]))?;
    let Some((precision, scale)) = known(&digits[0]).zip(known(&digits[1])) else {
        return call.text(0).map(|_| Expression::null(&Type::Decimal { precision: USUAL_PRECISION as u8, scale: 0 }));
    };
    let ty = type_named(&format!("decimal({precision},{scale})"), &call.arguments[scale_at].span)?;
    let marks = [call.text(1)?, call.text_or_empty(2)?];
    let has_comma = call.rows(marks.clone().map(Ok))?.parsing(0..2, has_decimal_comma)?.booleans(|row| *row.pattern)?;
    let number = read(call, has_comma, &ty, Rounding::HalfAwayFromZero, Faults::check)?;
    if marks[1].spelling().is_some_and(|separator| matches!(&*separator, "." | ",")) {
        return Ok(number);
    }
    // The reader takes the other mark for a separator, where it may well be meant as the decimal one.
    let checked = call.rows([call.text(0)].into_iter().chain(marks.map(Ok)))?.ints(|row| -> Tried<i32> {
        let is_foreign = |mark: &&str| row.text(0).contains(*mark) && row.text(1) != *mark && row.text(2) != *mark;
        [".", ","].into_iter().find(is_foreign).map_or(Ok(0), |mark| {
            Err(format!("`{mark}` is neither the decimal mark nor the separator; correct the value or the call").into())
        })
    })?;
    Ok(number.after(&[checked]))
}

fn has_decimal_comma(marks: &[&str]) -> Tried<bool> {
    match marks {
        [point @ ("." | ","), separator @ ("." | "," | " " | "'" | "")] if point != separator => Ok(*point == ","),
        _ => {
            Err("the decimal mark is '.' or ',', and the separator the other one, a blank, an apostrophe or ''".into())
        }
    }
}

fn is_valid(call: &Call, ty: Type) -> Checked<Expression> {
    let is_whole = ty.is_integer();
    let has_comma = call.rows([call.text_or(1, "#")])?.parsing(0..1, move |format| {
        if !format[0].contains(['#', '9', '0']) || format[0].contains(|next| !"#90.,' +-".contains(next)) {
            return Err("a number's format looks like '#,###.##' or '#.###,##-'".into());
        }
        let marks: Vec<&str> = format[0].matches(['.', ',']).collect();
        let digits_after = format[0].rsplit(['.', ',']).next().unwrap_or_default().trim_end_matches(['-', '+']).len();
        // The last mark is the decimal one, unless it can only set off thousands.
        Ok(match marks[..] {
            [] => false,
            [.., before, last] if before != last => last == ",",
            [last] if !is_whole && (last == "." || digits_after != 3) => last == ",",
            [.., last] => last == ".",
        })
    });
    let rounding = if is_whole { Rounding::Refuse } else { Rounding::HalfAwayFromZero };
    let number = read(call, has_comma?.booleans(|row| *row.pattern)?, &ty, rounding, |read| Ok(read.values))?;
    let is_read = number.is_null().not().convert(&Type::Int);
    call.rows([Ok(is_read), call.text(0), call.text_or(1, "")])?.ints(|row| row.native::<i32>(0))
}

/// The first argument as numbers of this type, each read with its row's decimal mark.
fn read(
    call: &Call,
    has_comma: Expression,
    ty: &Type,
    rounding: Rounding,
    finish: fn(Converted) -> datafusion::error::Result<ArrayRef>,
) -> Checked<Expression> {
    let text = call.text(0)?;
    let with_mark = |mark: u8| {
        let to = ty.clone();
        let kernel = Kernel::fallible(call.name, move |arguments| {
            finish(read_numbers(arguments.array(0)?.as_string_view(), &to, mark, rounding))
        });
        kernel.apply([text.clone(), Expression::text(&char::from(mark).to_string())], ty.clone())
    };
    Ok(match has_comma.spelling() {
        Some(has_comma) => with_mark(if has_comma == "true" { b',' } else { b'.' }),
        None => {
            Expression::case([(has_comma.not(), with_mark(b'.')), (has_comma, with_mark(b','))], Expression::null(ty))
        }
    })
}
