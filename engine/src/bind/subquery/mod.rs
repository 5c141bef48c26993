//! Subqueries in expressions. Each becomes a join that adds columns to the outer rows, and never rows.
//!
//! One that can fail in a branch is computed only for the outer rows that take the branch.

mod table;

use std::rc::Rc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::logical_expr::Operator;
use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::{Code, Diagnostic, Span, Type};

use super::prelude::{Prelude, Reach};
use super::query::Reader;
use super::select::{Bound, Condition};
use super::{Binder, Operand, Sql, comparable};
use crate::compile::{Checked, all, both};
use crate::expression::{Expression, Faults, Kernel};
use crate::plan::{Plan, Slot};
pub use table::Table;

struct Subquery {
    bound: Bound,
    /// The outer values that it reads, under its own names for them.
    parameters: Vec<(Slot, Expression)>,
    span: Span,
    /// Whether it can fail, and must not unless a row reaches it.
    is_deferred: bool,
}

impl Binder<'_, '_> {
    fn subquery(&mut self, sql: &Rc<Sql>, query: &ast::Query, span: &Span) -> Checked<Subquery> {
        let in_branch = self.in_branch || self.compiler.scope.in_branch;
        let scope = self.compiler.scope.below(self.fields, in_branch);
        let mut bound = self.compiler.within(scope.clone(), |compiler| Reader { compiler, sql }.query(query, true))?;
        let used = scope.parameters();
        self.uses.extend(used.iter().map(|used| (used.outer.clone(), used.span.clone())));
        let parameters = used.into_iter().map(|used| (used.slot, Expression::column(&used.outer))).collect();
        let is_deferred = in_branch && bound.can_fail() && bound.can_wait();
        let subquery = Subquery { bound, parameters, span: span.clone(), is_deferred };
        subquery.check_correlation()?;
        Ok(subquery)
    }

    /// Has `fetch` add the `outputs` to the outer rows. `extra` are further outer values, as parameters.
    fn ask(
        &mut self,
        subquery: Subquery,
        extra: Vec<(Slot, Expression)>,
        outputs: Vec<Slot>,
        wants: table::Wants,
        fetch: impl FnOnce(&Plan, Table) -> Plan + 'static,
    ) {
        let Subquery { mut bound, parameters, span, is_deferred } = subquery;
        // It takes a second reading of the outer rows, which changes do not allow.
        let is_gated = is_deferred && bound.can_fail() && !self.compiler.reads_changes();
        let reach = if is_gated { Reach::OtherTableIfUsed } else { Reach::OtherTable };
        let own = parameters.len();
        let (slots, inputs): (Vec<Slot>, _) = parameters.into_iter().chain(extra).unzip();
        let attach = Box::new(move |rows: &Plan, mut values: Vec<Expression>| {
            let is_used = values.pop_if(|_| is_gated);
            let outer: Vec<_> = slots.into_iter().zip(values).collect();
            let table = Table::of(bound, rows, &outer[..own], is_used, wants);
            fetch(rows, Table { outer, ..table })
        });
        self.preludes.0.push(Prelude { reach, span, outputs, inputs, attach });
    }

    /// For a correlated or deferred aggregate without groups: whether its one row stays, and that row's values. They are computed
    /// among the outer rows, since an outer row that matches nothing has a total too.
    fn totals(&mut self, mut subquery: Subquery) -> Checked<(Expression, Vec<Operand>)> {
        let (bound, mut operands) = (&mut subquery.bound, Vec::new());
        let Condition { mut parts, .. } = std::mem::take(&mut bound.having);
        parts.append(&mut bound.qualify.parts);
        parts.extend(bound.limit.take().map(|rows| Expression::boolean(rows.contains(&0))));
        bound.operands()?;
        operands.extend(bound.columns.drain(..).filter_map(|column| column.value));
        (bound.distinct, bound.first_of, bound.order) = (false, Vec::new(), Vec::new());

        let (mut taken, mut meanings) = (Vec::new(), subquery.parameters.clone());
        for (slot, measure) in bound.grouping.iter().flat_map(|grouping| &grouping.measures) {
            let fetched = Expression::column(slot).slot(slot.name());
            meanings.push((slot.clone(), measure.or_empty(Expression::column(&fetched))));
            taken.push((fetched, Expression::column(slot)));
        }
        if !taken.is_empty() {
            let outputs = taken.iter().map(|(slot, _)| slot.clone()).collect();
            self.ask(subquery, Vec::new(), outputs, table::Wants::Any, |rows, table| table.fetch(rows, &[], taken));
        }
        operands.iter_mut().for_each(|operand| operand.value = operand.value.substitute(&meanings));
        Ok((Expression::all(&parts).substitute(&meanings).is_true(), operands))
    }

    pub(super) fn exists(&mut self, sql: &Rc<Sql>, query: &ast::Query, span: &Span) -> Checked<Expression> {
        let mut subquery = self.subquery(sql, query, span)?;
        if subquery.is_total() {
            return Ok(self.totals(subquery)?.0);
        }
        let bound = &mut subquery.bound;
        bound.limit.take_if(|rows| rows.contains(&0));
        if bound.limit.is_none() {
            (bound.columns, bound.order, bound.first_of, bound.distinct) = Default::default();
        }
        let found = mark();
        let is_found = Expression::column(&found).is_true();
        self.ask(subquery, Vec::new(), vec![found.clone()], table::Wants::Any, |rows, table| {
            table.mark(rows, &[], found)
        });
        Ok(is_found)
    }

    pub(super) fn scalar(&mut self, sql: &Rc<Sql>, query: &ast::Query, span: &Span) -> Checked<Expression> {
        let subquery = self.subquery(sql, query, span)?;
        let value = subquery.columns(1)?.remove(0).value;
        if subquery.is_total() {
            let (stays, values) = self.totals(subquery)?;
            return Ok(Expression::case([(stays, values[0].value.clone())], Expression::null(&value.ty)));
        }
        let (fetched, count) = (value.slot(span.text()), Slot::derived("rows", Type::BigInt, []));
        let (result, outputs) = (Expression::column(&fetched), vec![fetched.clone(), count.clone()]);
        if subquery.bound.limit.as_ref().is_some_and(|rows| rows.len() <= 1) || subquery.bound.is_total() {
            let fetch = |rows: &Plan, table: Table| table.fetch(rows, &[], vec![(fetched, value)]);
            self.ask(subquery, Vec::new(), outputs[..1].to_vec(), table::Wants::First, fetch);
            return Ok(result);
        }
        let checked = only_one(result, Expression::column(&count));
        self.ask(subquery, Vec::new(), outputs, table::Wants::Counted, |rows, mut table| {
            let matches = table.count();
            table.fetch(rows, &[], vec![(fetched, value), (count, matches)])
        });
        Ok(checked)
    }

    /// `in`, with SQL's logic: NULL where a NULL on either side might have been a match.
    /// Without `with_doubt` it is false there.
    pub(super) fn is_in(
        &mut self,
        sql: &Rc<Sql>,
        value: &Expr,
        query: &ast::Query,
        span: &Span,
        with_doubt: bool,
    ) -> Checked<Expression> {
        let values = self.bind_all(sql, super::operators::row(value));
        let (values, mut subquery) = both(values, self.subquery(sql, query, span))?;
        let columns = subquery.columns(values.len())?;
        let pair = |(value, column): (&Operand, Operand)| comparable(&[value.clone(), column]);
        let equal = |sides: &Vec<Expression>| sides[0].compare(Operator::Eq, &sides[1]);
        if subquery.is_total() {
            let (stays, columns) = self.totals(subquery)?;
            let equalities: Vec<_> = all(values.iter().zip(columns).map(pair))?.iter().map(equal).collect();
            return Ok(Expression::case([(stays, Expression::all(&equalities))], Expression::boolean(false)));
        }
        if subquery.bound.limit.is_none() {
            subquery.bound.distinct = false;
            subquery.bound.order.retain(|_| !subquery.bound.first_of.is_empty());
        }
        let (mut pairs, mut sought, mut risky) = (all(values.iter().zip(columns).map(pair))?, Vec::new(), Vec::new());
        for sides in &mut pairs {
            let slot = sides[0].slot("");
            sought.push((slot.clone(), sides[0].or_null()));
            risky.push(std::mem::replace(&mut sides[0], Expression::column(&slot)));
        }
        let [found, null_here, null_there] = [(); 3].map(|()| mark());
        let is_set = |mark: &Slot| Expression::column(mark).is_true();
        let mut otherwise = Expression::boolean(false);
        let mut outputs = vec![found.clone()];
        if with_doubt {
            let doubt = Expression::any(&[is_set(&null_here), is_set(&null_there)]);
            otherwise = Expression::case([(doubt, Expression::null(&Type::Boolean))], otherwise);
            outputs.extend([null_here.clone(), null_there.clone()]);
        }
        let result = Expression::any(&[is_set(&found), otherwise.after(&risky)]);
        self.ask(subquery, sought, outputs, table::Wants::Any, move |rows, mut table| {
            let equalities: Vec<Expression> = pairs.iter().map(equal).collect();
            if !with_doubt {
                return table.mark(rows, &equalities, found);
            }
            let has_null =
                |side: usize| Expression::any(&Vec::from_iter(pairs.iter().map(|sides| sides[side].is_null())));
            // As a key, this keeps the rows without a NULL from being compared with the whole table.
            let gate = has_null(0).compare(Operator::Eq, &table.constant(Expression::boolean(true)));
            let undecided = Vec::from_iter((pairs.len() > 1).then(|| Expression::all(&equalities).is_null()));
            let rows = table.mark(rows, &equalities, found);
            let rows = table.mark(&rows, &[&[gate], &undecided[..]].concat(), null_here);
            table.mark(&rows, &[&[has_null(1)], &undecided[..]].concat(), null_there)
        });
        Ok(result)
    }
}

impl Subquery {
    fn columns(&self, wanted: usize) -> Checked<Vec<Operand>> {
        let columns = self.bound.operands()?;
        if columns.len() != wanted {
            let message = format!("this subquery must select {wanted} of its {} columns", columns.len());
            return Err(Diagnostic::error(Code::TypeMismatch, &self.span, message).into());
        }
        Ok(columns)
    }

    fn is_total(&self) -> bool {
        (self.is_deferred || !self.parameters.is_empty()) && self.bound.is_total()
    }

    fn check_correlation(&self) -> Checked<()> {
        let Bound { filter, grouping, having, qualify, .. } = &self.bound;
        let refuse = |span: &Span, what: &str| {
            let message = format!("a subquery that uses the outer query's columns cannot have {what}");
            Err(Diagnostic::error(Code::Unsupported, span, message).help("compute it in `from` or in `with`").into())
        };
        let late = || [&having.preludes, &qualify.preludes].into_iter();
        let all = late().chain([&filter.preludes]).chain(grouping.as_ref().map(|grouping| &grouping.preludes));
        let is_outer = |slot: &Slot| self.parameters.iter().any(|(parameter, _)| parameter == slot);
        let mut measures = grouping.iter().flat_map(|grouping| &grouping.measures).map(|(_, measure)| measure.slots());
        if self.parameters.is_empty() {
            Ok(())
        } else if let Some(prelude) = all.filter_map(|preludes| preludes.across_rows()).next() {
            refuse(&prelude.span, "a window or a row-order function")
        } else if let Some(prelude) = late().find_map(|preludes| preludes.0.first()).filter(|_| self.is_total()) {
            refuse(&prelude.span, "this beside an aggregate")
        } else if grouping.as_ref().is_some_and(|grouping| grouping.sets.len() > 1) {
            refuse(&self.span, "grouping sets")
        } else if measures.any(|read| !read.is_empty() && read.iter().all(is_outer)) {
            refuse(&self.span, "an aggregate of those columns alone")
        } else {
            Ok(())
        }
    }
}

impl Bound {
    /// A total has a row even for no input, so what follows it must be fit to be computed among the outer rows.
    fn can_wait(&mut self) -> bool {
        let has_sets = self.grouping.as_ref().is_some_and(|grouping| grouping.sets.len() > 1);
        let is_plain = self.having.preludes.0.is_empty()
            && self.qualify.preludes.0.is_empty()
            && !self.after_grouping().any(|value| value.is_volatile());
        !has_sets && (is_plain || !self.is_total())
    }

    fn is_total(&self) -> bool {
        self.grouping.as_ref().is_some_and(|grouping| grouping.keys.is_empty() && grouping.sets.len() == 1)
    }
}

/// True for a row that found a partner, and NULL for any other.
pub fn mark() -> Slot {
    Slot::derived("found", Type::Boolean, [])
}

fn only_one(value: Expression, count: Expression) -> Expression {
    let kernel = Kernel::fallible("only_one", |arguments| {
        let (counts, mut faults) = (arguments.array(1)?, Faults::new(arguments.rows()));
        for (row, count) in counts.as_primitive::<Int64Type>().iter().enumerate() {
            if let Some(count @ 2..) = count {
                let reason =
                    format!("a subquery gave {count} rows where one value is needed; aggregate them, or add `limit 1`");
                faults.push(row, None, reason);
            }
        }
        faults.or(arguments.array(0)?)
    });
    let ty = value.ty.clone();
    kernel.apply([value, count], ty)
}
