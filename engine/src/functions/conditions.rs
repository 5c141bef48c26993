//! Functions that choose between values. One that is not chosen is not computed.

use arrow::array::AsArray;
use arrow::compute::{is_not_null, nullif};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr_common::datum::apply_cmp;
use thalweg_dsl::Type;

use super::{Call, Function, builtin};
use crate::expression::{Expression, Kernel};
use crate::mistakes::{Checked, all, both};
use crate::typing::{Operand, comparable, unify};

pub const FUNCTIONS: &[Function] = &[
    Function {
        signature: "decode(condition, value, default[, ...])",
        help: "Conditions and values in turn, then a default. Gives the value after the first true condition. \
               An integer is true unless it is 0. The result's type holds all the values; \
               in Data Services it is that of the first.",
        examples: &[("decode(5 > 9, 'high', 5 > 3, 'middle', 'low')", "middle")],
        bind: decode,
    },
    Function {
        signature: "ifthenelse(condition, value, otherwise)",
        help: "`decode` with one condition.",
        examples: &[("ifthenelse(0 = 0, 1, 1 % 0)", "1"), ("ifthenelse(isweekend('2024-01-06'), 'off', 'on')", "off")],
        bind: decode,
    },
    Function {
        signature: "coalesce(value[, ...])",
        help: "The first value that is not NULL.",
        examples: &[("coalesce(NULL, 2, 1 % 0)", "2")],
        bind: coalesce,
    },
    Function {
        signature: "nvl(value, otherwise)",
        help: "`coalesce` of two values. `''` is not NULL.",
        examples: &[("nvl(NULL, 'none')", "none")],
        bind: coalesce,
    },
    Function {
        signature: "nvl2(tested, value, otherwise)",
        help: "`value`, or `otherwise` if `tested` is NULL.",
        examples: &[("nvl2('x', 1, 1 % 0)", "1")],
        bind: |call| {
            let values = unify(&call.arguments[1..])?;
            Ok(Expression::case([(call.arguments[0].value.is_null(), values[1].clone())], values[0].clone()))
        },
    },
    Function {
        signature: "nullif(value, other)",
        help: "NULL if the two are equal, else `value`.",
        examples: &[("1 / nullif(0, 0)", "NULL"), ("nullif(2, 2.5)", "2")],
        bind: null_if,
    },
    Function {
        signature: "greatest(value[, ...])",
        help: "The greatest of the values that are not NULL.",
        examples: &[("greatest(2, 2.5, NULL)", "2.5")],
        bind: extreme,
    },
    Function {
        signature: "least(value[, ...])",
        help: "The least of the values that are not NULL.",
        examples: &[("least(date '9999-12-31', timestamp '2024-01-01 08:00:00')", "2024-01-01 08:00:00")],
        bind: extreme,
    },
];

fn decode(call: &Call) -> Checked<Expression> {
    let (pairs, [default]) = call.arguments.as_chunks::<2>() else {
        return Err(call.error("`decode` lacks its default").help("add a last argument, such as NULL").into());
    };
    let condition = |[written, _]: &[Operand; 2]| match &written.value {
        flag if flag.ty.is_integer() => Ok(flag.compare(Operator::NotEq, &Expression::integer(0).convert(&flag.ty))),
        _ => written.condition(),
    };
    // Oracle's `decode(x, 1, 'a', 2, 'b')` has the same shape, but constants where the conditions should be.
    let is_searched =
        |[written, _]: &[Operand; 2]| written.value.ty.is_integer() && written.span.text().parse::<i64>().is_ok();
    if pairs.iter().skip(1).any(is_searched) {
        let error = call.error("`decode` takes conditions, not values to search for");
        return Err(error.help("write `decode(x = 1, 'a', x = 2, 'b', NULL)`").into());
    }
    let results: Vec<Operand> = pairs.iter().map(|[_, result]| result).chain([default]).cloned().collect();
    let (conditions, results) = both(all(pairs.iter().map(condition)), unify(&results))?;
    let default = results[pairs.len()].clone();
    Ok(Expression::case(conditions.into_iter().zip(results), default))
}

fn coalesce(call: &Call) -> Checked<Expression> {
    let values = unify(&call.arguments)?;
    Ok(values[0].or_else(&values[1..]))
}

fn null_if(call: &Call) -> Checked<Expression> {
    let (mut arguments, written) = (comparable(&call.arguments)?, &call.arguments[0]);
    // The two may meet in a wider type, which the result does not take.
    if !written.untyped && written.value.ty.plain() != arguments[0].ty.plain() {
        arguments.push(written.value.clone());
    }
    let ty = arguments.get(2).unwrap_or(&arguments[0]).ty.plain();
    let kernel = Kernel::new("nullif", |arguments| {
        let compared = arguments.array(0)?;
        let other = arguments.array_for(1, &is_not_null(&compared)?)?;
        let equal = apply_cmp(Operator::Eq, &compared.clone().into(), &other.into())?.into_array(arguments.rows())?;
        let values = if arguments.count() > 2 { arguments.array(2)? } else { compared };
        Ok(nullif(&values, equal.as_boolean())?)
    });
    Ok(kernel.apply(arguments, ty))
}

fn extreme(call: &Call) -> Checked<Expression> {
    call.arguments.iter().try_for_each(|argument| argument.key().map(drop))?;
    let values = unify(&call.arguments)?;
    let ty = values[0].ty.clone();
    if ty == Type::Interval {
        return Err(call.error(format!("`{}` does not take values of type {ty}", call.name)).into());
    }
    Ok(builtin::bind_to(call, values)?.typed(ty))
}
