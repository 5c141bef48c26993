//! Functions of lists that DataFusion would compute in floats.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::datatypes::{Decimal256Type, Float64Type};
use thalweg_connectors::value::Reason;
use thalweg_dsl::Type;

use super::{Call, Function};
use crate::expression::arithmetic::decimal_for;
use crate::expression::{Expression, Faults, Kernel};
use crate::mistakes::Checked;

pub const FUNCTIONS: &[Function] = &[Function {
    signature: "array_sum(list)",
    help: "The sum of the items that are not NULL, or NULL if there are none. It is exact for exact numbers.",
    examples: &[("array_sum([0.1, 0.2, NULL])", "0.3")],
    bind: sum,
}];

fn sum(call: &Call) -> Checked<Expression> {
    let (list, doubles) = (&call.arguments[0], Type::List(Box::new(Type::Double)));
    match &list.value.ty {
        Type::List(item) if let Some((precision, scale)) = item.digits() => {
            let wide = Type::Decimal { precision: Type::MAX_PRECISION, scale };
            let ty = if item.is_integer() { Type::BigInt } else { decimal_for(Type::MAX_PRECISION, scale, precision) };
            Ok(sum_as::<Decimal256Type>(&list.value, wide).convert(&ty))
        }
        _ => Ok(sum_as::<Float64Type>(&list.expect(&doubles)?, Type::Double)),
    }
}

fn sum_as<T: ArrowPrimitiveType>(lists: &Expression, ty: Type) -> Expression {
    let overflow = Reason::Overflow(ty.clone());
    let kernel = Kernel::fallible("array_sum", move |arguments| {
        let lists = arguments.array(0)?;
        let (lists, mut faults) = (lists.as_list::<i32>(), Faults::new(arguments.rows()));
        let sum = |(row, items): (usize, Option<ArrayRef>)| {
            let items = items.filter(|items| items.null_count() < items.len())?;
            let sum = items.as_primitive::<T>().iter().flatten().try_fold(T::Native::ZERO, T::Native::add_checked);
            sum.map_err(|_| faults.push(row, None, &overflow)).ok()
        };
        let sums: PrimitiveArray<T> = lists.iter().enumerate().map(sum).collect();
        faults.or(Arc::new(sums.with_data_type(lists.value_type())))
    });
    kernel.apply([lists.convert(&Type::List(Box::new(ty.clone())))], ty)
}
