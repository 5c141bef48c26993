//! `percentile_cont` and `percentile_disc`, picked from the list of a group's values with exact arithmetic.

use std::rc::Rc;

use arrow::array::{Array, AsArray, UInt32Array};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::Int64Type;
use datafusion::functions_aggregate::{array_agg::array_agg_udaf, count::count_udaf};
use datafusion::logical_expr::Operator;
use thalweg_dsl::Type;

use super::clauses::Clauses;
use super::exact::{Add, measured};
use super::operators::arithmetic;
use super::{Binder, Operand, Sql, unify};
use crate::compile::{Checked, both};
use crate::expression::arithmetic::Arithmetic::{Add as Plus, Multiply, Remainder, Subtract};
use crate::expression::{Expression, Kernel};
use crate::operators::aggregate::Measure;
use crate::operators::sort::Codes;

pub fn bind(binder: &mut Binder, sql: &Rc<Sql>, call: &Clauses, add: &mut Add) -> Checked<Expression> {
    let (arguments, span) = (call.arguments()?, call.span);
    let ([fraction], [key], [], false) = (&arguments[..], call.within_group, call.order, call.distinct) else {
        return Err(call.error(&format!("is written `{}(0.9) within group (order by x)`", call.name)).into());
    };
    let (fraction, key) = both(binder.bind(sql, fraction), binder.sort_key(sql, key))?;
    let is_fraction = |text: String| text.parse().is_ok_and(|number: f64| (0.0..=1.0).contains(&number));
    if fraction.number()?.as_constant().is_none() || !fraction.value.spelling().is_none_or(is_fraction) {
        return Err(call.error("needs a constant from 0 to 1").into());
    }
    let mut values = [Operand::typed(key.value.clone(), &sql.span(&call.within_group[0].expr))];
    let filter = binder.aggregate_filter(sql, call, &mut values, Some(key.value.is_null().not()))?;
    let known = Measure { filter, ..Measure::rows() };
    let list = measured(&known, array_agg_udaf(), &values, span, add)?;
    let count = measured(&known, count_udaf(), &values, span, add)?;

    let typed = |value: &Expression| Operand::typed(value.clone(), span);
    let calculate = |operator, a: &Expression, b: &Expression| arithmetic(operator, &typed(a), &typed(b), span);
    let (one, continuous) = (Expression::integer(1), call.name == "percentile_cont");
    let steps = if continuous { calculate(Subtract, &count, &one)? } else { count };
    let position = calculate(Multiply, &fraction.number()?, &steps)?;
    let part = calculate(Remainder, &position, &one)?;
    let whole = calculate(Subtract, &position, &part)?.convert(&Type::BigInt);
    let is_whole = part.compare(Operator::Eq, &Expression::integer(0).convert(&part.ty));
    let nth = |position: Expression| nth(list.clone(), position, key.options.descending, key.value.ty.clone());
    if !continuous {
        return Ok(nth(Expression::case([(is_whole, calculate(Subtract, &whole, &one)?)], whole)));
    }
    values[0].number()?;
    let (low, high) = (nth(whole.clone()), nth(calculate(Plus, &whole, &one)?));
    let between = calculate(Plus, &low, &calculate(Multiply, &calculate(Subtract, &high, &low)?, &part)?)?;
    let results = unify(&[typed(&low), typed(&between)])?;
    Ok(Expression::case([(is_whole, results[0].clone())], results[1].clone()))
}

/// The value that would be at this position, or at the nearest end, if the list were sorted.
fn nth(list: Expression, position: Expression, descending: bool, ty: Type) -> Expression {
    let kernel = Kernel::new(if descending { "nth_greatest" } else { "nth_least" }, move |arguments| {
        let (lists, positions) = (arguments.array(0)?, arguments.array(1)?);
        let (lists, mut rows) = (lists.as_list::<i32>(), Vec::new());
        let (first, last) = (lists.offsets()[0] as usize, lists.offsets()[lists.len()] as usize);
        let values = lists.values().slice(first, last - first);
        let codes = Codes::new(&values, Some(SortOptions::default().with_descending(descending)))?.values;
        let pick = |(ends, position): (&[i32], Option<i64>)| {
            rows.clear();
            rows.extend((ends[0] as usize - first..ends[1] as usize - first).map(|row| (codes[row], row as u32)));
            let position = (position?.max(0) as usize).min(rows.len().checked_sub(1)?);
            Some(rows.select_nth_unstable(position).1.1)
        };
        let picked: UInt32Array =
            lists.offsets().windows(2).zip(positions.as_primitive::<Int64Type>()).map(pick).collect();
        Ok(take(&values, &picked, None)?)
    });
    kernel.apply([list, position], ty)
}
