//! Aggregate functions: which there are, where they may stand, and what they take.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::functions_aggregate::all_default_aggregate_functions;
use datafusion::logical_expr::AggregateUDF;
use datafusion::sql::sqlparser::ast::{FunctionArg, FunctionArgExpr};
use thalweg_dsl::{Code, Diagnostic, Type};

use super::clauses::Clauses;
use super::exact::exactly;
use super::select::Marker;
use super::{Binder, Operand, Sql, percentile};
use crate::compile::{Checked, all};
use crate::expression::floats::plain_zeros;
use crate::expression::{Expression, Kernel};
use crate::operators::aggregate::Measure;
use crate::plan::Slot;

/// Each with its number of arguments. DataFusion's approximations are left out: they change with the number of lanes.
const AGGREGATES: [(&str, usize); 32] = [
    ("any_value", 1),
    ("array_agg", 1),
    ("avg", 1),
    ("bit_and", 1),
    ("bit_or", 1),
    ("bit_xor", 1),
    ("bool_and", 1),
    ("bool_or", 1),
    ("corr", 2),
    ("count", 1),
    ("count_distinct", 1),
    ("covar_pop", 2),
    ("covar_samp", 2),
    ("first_value", 1),
    ("grouping", 1),
    ("last_value", 1),
    ("max", 1),
    ("median", 1),
    ("min", 1),
    ("percentile_cont", 1),
    ("percentile_disc", 1),
    ("regr_intercept", 2),
    ("regr_r2", 2),
    ("regr_slope", 2),
    ("stddev", 1),
    ("stddev_pop", 1),
    ("stddev_samp", 1),
    ("string_agg", 2),
    ("sum", 1),
    ("var_pop", 1),
    ("var_samp", 1),
    ("variance", 1),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    AGGREGATES.into_iter().map(|(name, _)| name)
}

fn accumulator(name: &str) -> Option<Arc<AggregateUDF>> {
    let name = match name {
        "any_value" => "first_value",
        "count_distinct" => "count",
        "variance" => "var_samp",
        _ => name,
    };
    let named =
        |function: &Arc<AggregateUDF>| function.name() == name || function.aliases().iter().any(|alias| alias == name);
    all_default_aggregate_functions().into_iter().find(named)
}

impl Binder<'_, '_> {
    pub(super) fn aggregate(&mut self, sql: &Rc<Sql>, call: &Clauses) -> Checked<Expression> {
        let misplaced = || {
            let error = Diagnostic::error(Code::NotGrouped, call.span, "an aggregate cannot stand here");
            error.help("aggregates go in a query's `select`, `having` and `order_by`, and not inside each other").into()
        };
        if self.measures.is_none() {
            return Err(misplaced());
        }
        if call.name == "grouping" {
            return self.marker(sql, call);
        }
        let (mut measures, uses) = (self.measures.take().unwrap_or_default(), self.uses.len());
        let known = measures.len();
        let mut add = |measure: Measure, ty| {
            let position = measures.iter().position(|(_, known)| *known == measure).unwrap_or_else(|| {
                measures.push((Slot::derived(call.span.text(), ty, &measure.slots()), measure));
                measures.len() - 1
            });
            Expression::column(&measures[position].0)
        };
        let value = match call.name {
            "percentile_cont" | "percentile_disc" => percentile::bind(self, sql, call, &mut add),
            _ => self.measure(sql, call).and_then(|(measure, arguments)| {
                if measure.minds_order() && *self.measure_order.get_or_insert(measure.order.clone()) != measure.order {
                    let error = call.error("takes its rows in another order than an aggregate before it");
                    return Err(error.help("give them the same `order by`, or compute them in two steps").into());
                }
                exactly(measure, &arguments, call.span, &mut add)
            }),
        };
        self.uses.truncate(uses);
        let read = measures[known..].iter().flat_map(|(_, measure)| measure.slots()).collect();
        self.measures = Some(measures);
        // An alias can bring one aggregate into another.
        if self.reads_aggregate(read) { Err(misplaced()) } else { value }
    }

    fn marker(&mut self, sql: &Rc<Sql>, call: &Clauses) -> Checked<Expression> {
        let arguments = self.bind_all(sql, call.arguments()?)?;
        if !call.has_only_arguments() || !(1..i64::BITS as usize).contains(&arguments.len()) {
            return Err(call.error("takes from 1 to 63 of the keys in `group by`, and nothing else").into());
        }
        let slot = Slot::derived(call.span.text(), Type::BigInt, []);
        self.markers.push(Marker { slot: slot.clone(), arguments });
        Ok(Expression::column(&slot))
    }

    /// The call's clauses, and its arguments, which are yet to be typed.
    pub(super) fn measure(&mut self, sql: &Rc<Sql>, call: &Clauses) -> Checked<(Measure, Vec<Operand>)> {
        let (name, span) = (call.name, call.span);
        let has_window_form = !matches!(name, "grouping" | "percentile_cont" | "percentile_disc");
        let function = accumulator(name).filter(|_| has_window_form).ok_or_else(|| call.error("takes no `over`"))?;
        let mut arguments = match call.list {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] if name == "count" && !call.distinct => {
                vec![Operand::typed(Expression::integer(1), span)]
            }
            _ => self.bind_all(sql, call.arguments()?)?,
        };
        if name == "string_agg" && arguments.len() == 1 {
            arguments.push(Operand::typed(Expression::text(","), span));
        }
        if !AGGREGATES.contains(&(name, arguments.len())) {
            return Err(call.error(&format!("does not take {} arguments", arguments.len())).into());
        }
        let distinct = call.distinct || name == "count_distinct";
        match function.name() {
            "string_agg" => {
                let separator = arguments[1].expect(&Type::Text)?;
                if separator.as_constant().is_none() {
                    return Err(call.error("needs a constant between its values").into());
                }
                arguments[0].value = arguments[0].value.convert(&Type::Text);
                arguments[1].value = separator.or_else(&[Expression::text("")]);
                arguments.iter_mut().for_each(|argument| argument.untyped = false);
            }
            "min" | "max" => arguments[0] = Operand::typed(arguments[0].key()?, &arguments[0].span),
            "count" | "array_agg" | "first_value" | "last_value" => arguments[0].untyped = false,
            "bool_and" | "bool_or" => arguments[0] = Operand::typed(arguments[0].condition()?, &arguments[0].span),
            _ => arguments = all(arguments.iter().map(|given| Ok(Operand::typed(given.number()?, &given.span))))?,
        }
        if distinct {
            let value = arguments[0].key()?;
            if value.ty.is_float() {
                // DataFusion would count 0 and -0 as two.
                let kernel = Kernel::new("plain_zero", |arguments| Ok(plain_zeros(&arguments.array(0)?)));
                arguments[0].value = kernel.apply([value.clone()], value.ty);
            }
        }
        let order = all(call.order.iter().chain(call.within_group).map(|key| self.sort_key(sql, key)))?;
        let skipped = (call.skips_nulls || name == "any_value").then(|| arguments[0].value.is_null().not());
        let filter = self.aggregate_filter(sql, call, &mut arguments, skipped)?;
        let mut measure = Measure { function, arguments: Vec::new(), distinct, filter, order };
        if !measure.minds_order() {
            measure.order.clear();
        }
        Ok((measure, arguments))
    }

    /// The call's `filter` and a further condition. The arguments are no longer computed for the rows that it drops.
    pub(super) fn aggregate_filter(
        &mut self,
        sql: &Rc<Sql>,
        call: &Clauses,
        arguments: &mut [Operand],
        further: Option<Expression>,
    ) -> Checked<Option<Expression>> {
        let Some(filter) = call.filter else { return Ok(further) };
        let filter = self.bind(sql, filter)?.condition()?.is_true();
        for Operand { value, .. } in arguments.iter_mut().filter(|argument| argument.value.can_fail()) {
            *value = Expression::case([(filter.clone(), value.clone())], Expression::null(&value.ty));
        }
        Ok(Some(Expression::all(&Vec::from_iter([filter].into_iter().chain(further)))))
    }
}
