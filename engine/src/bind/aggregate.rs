//! Aggregate functions. `sum`, `avg` and `median` of exact numbers are exact; the accumulators are DataFusion's.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::functions_aggregate::{all_default_aggregate_functions, count::count_udaf, sum::sum_udaf};
use datafusion::logical_expr::AggregateUDF;
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::{Binder, Operand, Sql, unsupported};
use crate::compile::{Checked, all};
use crate::expression::Expression;
use crate::expression::arithmetic::{Arithmetic, decimal_for};
use crate::functions::builtin;
use crate::operators::aggregate::Measure;
use crate::plan::Slot;

/// The digits that a sum has beyond those of its values. It would take ten trillion rows to use them up.
const SUM_ROOM: u8 = 13;
/// Data Services' name for `count(distinct ...)`.
const COUNT_DISTINCT: &str = "count_distinct";

pub fn find(name: &str) -> Option<Arc<AggregateUDF>> {
    let name = if name == COUNT_DISTINCT { "count" } else { name };
    let named =
        |function: &Arc<AggregateUDF>| function.name() == name || function.aliases().iter().any(|alias| alias == name);
    all_default_aggregate_functions().into_iter().find(named).filter(|function| function.name() != "grouping")
}

pub fn names() -> impl Iterator<Item = String> {
    all_default_aggregate_functions()
        .into_iter()
        .map(|function| function.name().to_owned())
        .chain([COUNT_DISTINCT.to_owned()])
}

impl Binder<'_, '_> {
    pub(super) fn aggregate(
        &mut self,
        sql: &Rc<Sql>,
        function: &Arc<AggregateUDF>,
        call: &ast::Function,
        list: &ast::FunctionArgumentList,
        span: &Span,
    ) -> Checked<Expression> {
        let Some(mut measures) = self.measures.take() else {
            let error = Diagnostic::error(Code::NotGrouped, span, "an aggregate cannot stand here");
            return Err(error
                .help("aggregates go in a query's `select`, `having` and `order_by`, and not inside each other")
                .into());
        };
        let uses = self.uses.len();
        let value = self.measure(sql, function, call, list, span).and_then(|(measure, arguments)| {
            let other_order = |(_, other): &(Slot, Measure)| !other.order.is_empty() && other.order != measure.order;
            if !measure.order.is_empty() && measures.iter().any(other_order) {
                return Err(Diagnostic::error(
                    Code::Unsupported,
                    span,
                    "the aggregates of one query must have the same `order by`",
                )
                .into());
            }
            exactly(measure, &arguments, span, &mut |measure, ty| {
                let known = measures.iter().position(|(_, known)| *known == measure).unwrap_or_else(|| {
                    measures.push((Slot::derived(span.text(), ty, &measure.slots()), measure));
                    measures.len() - 1
                });
                Expression::column(&measures[known].0)
            })
        });
        self.uses.truncate(uses);
        self.measures = Some(measures);
        value
    }

    /// The call's clauses, and its arguments, which are yet to be typed.
    pub(super) fn measure(
        &mut self,
        sql: &Rc<Sql>,
        function: &Arc<AggregateUDF>,
        call: &ast::Function,
        list: &ast::FunctionArgumentList,
        span: &Span,
    ) -> Checked<(Measure, Vec<Operand>)> {
        let mut arguments = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if function.name() == "count" => {
                vec![Operand { value: Expression::integer(1), span: span.clone(), untyped: false }]
            }
            _ => self.arguments(sql, list, span)?,
        };
        let order = match (&list.clauses[..], &call.within_group[..], call.null_treatment) {
            ([], [], None) => Vec::new(),
            ([FunctionArgumentClause::OrderBy(keys)], [], None) => all(keys.iter().map(|key| self.sort_key(sql, key)))?,
            _ => return Err(unsupported(span)),
        };
        let filter = call.filter.as_ref().map(|filter| self.bind(sql, filter)?.condition()).transpose()?;
        for argument in arguments.iter_mut().filter(|argument| argument.value.can_fail()) {
            let only_where = filter.iter().map(|filter| (filter.clone(), argument.value.clone()));
            let otherwise =
                if filter.is_some() { Expression::null(&argument.value.ty) } else { argument.value.clone() };
            argument.value = Expression::case(only_where.collect::<Vec<_>>(), otherwise);
        }
        let distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct)
            || call.name.to_string().eq_ignore_ascii_case(COUNT_DISTINCT);
        Ok((Measure { function: function.clone(), arguments: Vec::new(), distinct, filter, order }, arguments))
    }
}

/// Spells a call out in measures that cannot wrap or truncate. `add` has one computed, and gives its value.
pub(super) fn exactly(
    call: Measure,
    arguments: &[Operand],
    span: &Span,
    add: &mut dyn FnMut(Measure, Type) -> Expression,
) -> Checked<Expression> {
    let mut measure = |function: Arc<AggregateUDF>, arguments: &[Operand]| -> Checked<Expression> {
        let (arguments, fields) = builtin::coerce(function.name(), &*function, arguments, span)?;
        let ty = builtin::result_type(function.name(), function.return_field(&fields), span)?;
        let ty = match arguments.first() {
            Some((value, _)) if matches!(function.name(), "min" | "max") && !value.ty.is_nested() => value.ty.plain(),
            _ => ty,
        };
        Ok(add(Measure { function, arguments, ..call.clone() }, ty))
    };
    let name = call.function.name();
    let ([only], "sum" | "avg" | "median") = (arguments, name) else {
        return measure(call.function.clone(), arguments);
    };
    let value = only.number()?;
    let as_type = |ty: Type| [Operand { value: value.widen(&ty), span: only.span.clone(), untyped: false }];
    let Some((precision, scale)) = value.ty.digits() else {
        return measure(call.function.clone(), &as_type(Type::Double));
    };
    if name == "median" {
        // One more place holds the mean of the two middle values, and one more digit their sum.
        let scale = (scale + 1).min(Type::MAX_PRECISION);
        return measure(
            call.function.clone(),
            &as_type(Type::Decimal { precision: (precision + 2).min(Type::MAX_PRECISION), scale }),
        );
    }
    // The accumulator does not check for overflow, so it gets a type in which there can be none.
    let roomy = Type::Decimal { precision: (precision + SUM_ROOM).min(Type::MAX_PRECISION), scale };
    let bounded =
        value.convert(&Type::Decimal { precision: precision.min((Type::MAX_PRECISION - SUM_ROOM).max(scale)), scale });
    let operand = Operand { value: bounded.convert(&roomy), span: only.span.clone(), untyped: false };
    let sum = measure(sum_udaf(), &[operand])?;
    if name == "avg" {
        let count = measure(count_udaf(), arguments)?;
        let mean = Arithmetic::Divide.apply(&sum, &count).ok_or_else(|| unsupported(span))?;
        let places = mean.ty.digits().map_or(scale, |(_, places)| places);
        return Ok(mean.convert(&decimal_for(precision - scale, places, precision)));
    }
    Ok(sum.convert(&if value.ty.is_integer() {
        Type::BigInt
    } else {
        decimal_for(precision - scale + SUM_ROOM, scale, precision)
    }))
}
