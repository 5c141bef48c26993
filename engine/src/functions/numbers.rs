//! Functions of numbers.

use thalweg_connectors::value::Rounding;
use thalweg_dsl::Type;

use super::Function;

pub const FUNCTIONS: &[Function] = &[Function {
    signature: "round(number[, places])",
    help: "Rounds half away from zero.",
    examples: &[("round(-2.5, 0)", "-3")],
    bind: |call| {
        let value = call.arguments[0].number()?;
        let places = call.arguments.get(1).map_or(Some(0), |places| places.value.spelling()?.parse::<u8>().ok());
        let Some(((precision, scale), places)) = value.ty.digits().zip(places) else {
            return super::builtin::bind(call);
        };
        if places >= scale {
            return Ok(value);
        }
        let ty = Type::Decimal { precision: precision - scale + 1 + places, scale: places };
        Ok(value.cast(&ty, Rounding::HalfAwayFromZero))
    },
}];
