//! Makes `sum`, `avg` and `median` of exact numbers exact, with accumulators that would wrap or truncate.

use std::sync::Arc;

use arrow::array::{Array, AsArray, PrimitiveArray};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::{ArrowPrimitiveType, Float64Type, Int64Type};
use datafusion::functions_aggregate::{count::count_udaf, sum::sum_udaf};
use datafusion::logical_expr::AggregateUDF;
use thalweg_connectors::value::Rounding;
use thalweg_dsl::{Span, Type};

use super::{Operand, unsupported};
use crate::compile::Checked;
use crate::expression::arithmetic::{Arithmetic, decimal_for};
use crate::expression::{Expression, Kernel};
use crate::functions::builtin;
use crate::operators::aggregate::Measure;

/// The digits that a sum has beyond those of its values. It would take ten trillion rows to use them up.
const SUM_ROOM: u8 = 13;

/// Has a measure computed, and gives its value.
pub type Add<'a> = dyn FnMut(Measure, Type) -> Expression + 'a;

/// The call with another function and these arguments.
pub fn measured(
    call: &Measure,
    function: Arc<AggregateUDF>,
    arguments: &[Operand],
    span: &Span,
    add: &mut Add,
) -> Checked<Expression> {
    let (arguments, fields) = builtin::coerce(function.name(), &*function, arguments, span)?;
    let ty = match (function.name(), &arguments[0].0.ty) {
        ("min" | "max" | "first_value" | "last_value", own) => own.clone(),
        (name, _) => builtin::result_type(name, function.return_field(&fields), span)?,
    };
    Ok(add(Measure { function, arguments, ..call.clone() }, ty))
}

/// Spells a call out in measures that cannot wrap or truncate.
pub fn exactly(call: Measure, arguments: &[Operand], span: &Span, add: &mut Add) -> Checked<Expression> {
    let mut measure = |function, arguments: &[Operand]| measured(&call, function, arguments, span, add);
    let name = call.function.name();
    if let ([only], "min" | "max") = (arguments, name)
        && only.value.ty.is_float()
    {
        // DataFusion's groups start from the greatest finite number, and so miss infinity and NaN.
        let ordered = reinterpret::<Float64Type, Int64Type>(only.value.widen(&Type::Double), Type::BigInt);
        let best = measure(call.function.clone(), &[Operand::typed(ordered, &only.span)])?;
        return Ok(reinterpret::<Int64Type, Float64Type>(best, Type::Double).widen(&only.value.ty));
    }
    let ([only], "sum" | "avg" | "median") = (arguments, name) else {
        return measure(call.function.clone(), arguments);
    };
    let value = only.number()?;
    let as_type = |ty: Type| [Operand::typed(value.widen(&ty), &only.span)];
    let Some((precision, scale)) = value.ty.digits() else {
        if name != "avg" {
            return measure(call.function.clone(), &as_type(Type::Double));
        }
        let (sum, count) = (measure(sum_udaf(), &as_type(Type::Double))?, measure(count_udaf(), arguments)?);
        return Arithmetic::Divide.apply(&sum, &count).ok_or_else(|| unsupported(span));
    };
    if name == "median" {
        // One more place holds the mean of the two middle values, and one more digit their sum.
        let scale = (scale + 1).min(Type::MAX_PRECISION);
        let precision = (precision + 2).min(Type::MAX_PRECISION);
        let ty = Type::Decimal { precision, scale };
        // A double holds these and their halves exactly, in half the memory.
        let work = if matches!(value.ty, Type::SmallInt | Type::Int) { Type::Double } else { ty.clone() };
        return Ok(measure(call.function.clone(), &as_type(work))?.cast(&ty, Rounding::HalfAwayFromZero));
    }
    // The accumulator does not check for overflow, so it gets a type in which there can be none.
    let roomy = Type::Decimal { precision: (precision + SUM_ROOM).min(Type::MAX_PRECISION), scale };
    let most = (Type::MAX_PRECISION - SUM_ROOM).max(scale);
    let bounded =
        if precision > most { value.convert(&Type::Decimal { precision: most, scale }) } else { value.clone() };
    let sum = measure(sum_udaf(), &[Operand::typed(bounded.convert(&roomy), &only.span)])?;
    if name == "avg" {
        let count = measure(count_udaf(), arguments)?;
        let mean = Arithmetic::Divide.apply(&sum, &count).ok_or_else(|| unsupported(span))?;
        let places = mean.ty.digits().map_or(scale, |(_, places)| places);
        return Ok(mean.convert(&decimal_for(precision - scale, places, precision)).as_quotient_like(&mean));
    }
    Ok(sum.convert(&if value.ty.is_integer() {
        Type::BigInt
    } else {
        decimal_for(precision - scale + SUM_ROOM, scale, precision)
    }))
}

/// Turns doubles into integers that compare as they do, and back.
fn reinterpret<From: ArrowPrimitiveType, To: ArrowPrimitiveType>(value: Expression, to: Type) -> Expression {
    let kernel = Kernel::new("reinterpret", |arguments| {
        let values = arguments.array(0)?;
        let bits = ScalarBuffer::<i64>::from(values.as_primitive::<From>().values().inner().clone());
        let flipped: Buffer = bits.iter().map(|bits| if *bits < 0 { bits ^ i64::MAX } else { *bits }).collect();
        Ok(Arc::new(PrimitiveArray::<To>::new(flipped.into(), values.nulls().cloned())))
    });
    kernel.apply([value], to)
}
