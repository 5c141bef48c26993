//! What operators and `cast` mean for the types of their operands.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StringViewBuilder, make_array};
use arrow::buffer::NullBuffer;
use datafusion::logical_expr::Operator;
use thalweg_connectors::value::{Fit, Rounding, fit};
use thalweg_dsl::{Code, Diagnostic, Span, Type, same_name};

use super::{Operand, comparable, unsupported};
use crate::expression::arithmetic::Arithmetic;
use crate::expression::{Expression, Kernel, Operation, calendar};
use crate::mistakes::{Checked, both};

pub fn compare(operator: Operator, operands: &[Operand]) -> Checked<Expression> {
    let values = comparable(operands)?;
    Ok(values[0].compare(operator, &values[1]))
}

pub fn arithmetic(operator: Arithmetic, left: &Operand, right: &Operand, span: &Span) -> Checked<Expression> {
    let error = |message: String| Diagnostic::error(Code::TypeMismatch, span, message);
    let on_calendar = |operand: &Operand| operand.value.ty.is_moment() || operand.value.ty == Type::Interval;
    if !on_calendar(left) && !on_calendar(right) {
        let (left, right) = both(left.number(), right.number())?;
        let too_fine =
            || error(format!("this has more than {} decimal places", Type::MAX_PRECISION)).help("round an operand");
        return Ok(operator.apply(&left, &right).ok_or_else(too_fine)?);
    }
    let typed = |operand: &Operand| match operand.untyped {
        true if operand.is_untyped_null() => operand.number(),
        true => operand.moment(),
        false => Ok(operand.value.clone()),
    };
    let (left, right) = both(typed(left), typed(right))?;
    calendar::apply(operator, &left, &right).ok_or_else(|| {
        let undefined = error(format!("{} {} {} has no meaning", left.ty, operator.symbol(), right.ty));
        undefined.help("a date takes whole days or an interval, such as `interval '12 hours'`").into()
    })
}

/// Numbers round half away from zero. Any other value converts without loss, or fails.
pub fn cast(operand: &Operand, to: &Type) -> Checked<Expression> {
    if !operand.is_untyped_null() && fit(&operand.value.ty, to) == Fit::Never {
        let error = Diagnostic::error(
            Code::TypeMismatch,
            &operand.span,
            format!("{} cannot be cast to {to}", operand.value.ty),
        );
        return Err(if to.is_moment() && operand.value.ty.is_number() {
            error.help(operand.cast_advice(to))
        } else {
            error
        }
        .into());
    }
    Ok(operand.value.cast(to, Rounding::HalfAwayFromZero))
}

/// Any values, as text, one after another. NULL if any is.
pub fn concat<'a>(values: impl IntoIterator<Item = &'a Expression>) -> Expression {
    let kernel = Kernel::new("||", |arguments| {
        let arrays = (0..arguments.count()).map(|index| arguments.array(index)).collect::<Result<Vec<_>, _>>()?;
        let parts: Vec<_> = arrays.iter().map(|part| part.as_string_view()).collect();
        let known = parts.iter().fold(None, |known, part| NullBuffer::union(known.as_ref(), part.nulls()));
        let (mut joined, mut text) = (StringViewBuilder::with_capacity(arguments.rows()), String::new());
        for row in 0..arguments.rows() {
            if known.as_ref().is_some_and(|known| known.is_null(row)) {
                joined.append_null();
            } else {
                text.clear();
                text.extend(parts.iter().map(|part| part.value(row)));
                joined.try_append_value(&text)?;
            }
        }
        Ok(Arc::new(joined.finish()))
    });
    kernel.apply(values.into_iter().map(|value| value.convert(&Type::Text)).collect::<Vec<_>>(), Type::Text)
}

pub fn like(operands: &[Operand], escape: Option<String>, ignore_case: bool) -> Checked<Expression> {
    let (text, mut pattern) = both(operands[0].expect(&Type::Text), operands[1].expect(&Type::Text))?;
    if let Some(escape) = escape.filter(|escape| escape != "\\") {
        // Arrow knows only the backslash.
        let written = pattern.spelling().ok_or_else(|| unsupported(&operands[1].span))?;
        let mut escaped = false;
        let translate = |c: char| match (std::mem::take(&mut escaped), c) {
            (false, _) if escape.starts_with(c) => {
                escaped = true;
                String::new()
            }
            (true, _) | (_, '\\') => format!("\\{c}"),
            _ => c.to_string(),
        };
        pattern = Expression::text(&written.chars().map(translate).collect::<String>());
    }
    Ok(Expression::apply(Operation::Like { ignore_case }, vec![text, pattern], Type::Boolean))
}

pub fn field_of(value: &Expression, name: &str, span: &Span) -> Checked<Expression> {
    let Type::Struct(fields) = &value.ty else {
        return Err(Diagnostic::error(Code::TypeMismatch, span, format!("{} has no fields", value.ty)).into());
    };
    let Some(position) = fields.iter().position(|field| same_name(&field.name, name)) else {
        let unknown = Diagnostic::error(Code::UnknownColumn, span, format!("there is no field `{name}`"));
        return Err(unknown.suggest(name, fields.iter().map(|field| &*field.name)).into());
    };
    Ok(field_at(value, position, &fields[position]))
}

pub fn field_at(value: &Expression, position: usize, field: &thalweg_dsl::Column) -> Expression {
    let kernel = Kernel::new(&format!("field_{}", field.name), move |arguments| {
        let structs = arguments.array(0)?;
        let field = structs.as_struct().column(position);
        if structs.null_count() == 0 {
            return Ok(field.clone());
        }
        let known = NullBuffer::union(structs.nulls(), field.nulls());
        Ok(make_array(field.to_data().into_builder().nulls(known).build()?))
    });
    kernel.apply([value.clone()], field.ty.clone())
}
