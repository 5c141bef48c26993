//! Data Services' `lookup`, as a join with the table's first matching row.

use std::rc::Rc;

use datafusion::logical_expr::Operator;
use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::{Code, Diagnostic, Name, Span};

use super::prelude::{Prelude, Reach};
use super::subquery::{Table, mark};
use super::{Binder, Operand, Sql, comparable, unify};
use crate::compile::{Checked, all, both};
use crate::expression::Expression;
use crate::plan::Plan;

pub const NAME: &str = "lookup";
const SIGNATURE: &str = "it is `lookup(table, result_column, default[, cache], column, value[, column, value ...])`";
/// The table is always read once, whichever is named.
const CACHES: [&str; 3] = ["NO_CACHE", "PRE_LOAD_CACHE", "DEMAND_LOAD_CACHE"];

impl Binder<'_, '_> {
    pub(super) fn lookup(&mut self, sql: &Rc<Sql>, arguments: &[&Expr], span: &Span) -> Checked<Expression> {
        let wrong = |span: &Span, message: &str| Diagnostic::error(Code::BadArgument, span, message).help(SIGNATURE);
        let [table, result, default, rest @ ..] = arguments else {
            return Err(wrong(span, "`lookup` takes at least 5 arguments").into());
        };
        let (cache, pairs) = rest.split_at(rest.len() % 2);
        let is_cache = |argument| name(sql, argument).is_ok_and(|name| CACHES.contains(&&*name.to_uppercase()));
        if pairs.is_empty() || !cache.iter().copied().all(is_cache) {
            return Err(wrong(span, "each column that `lookup` compares needs a value").into());
        }
        let table = self.compiler.table(&name(sql, table)?)?;
        let column = |written: &Expr| -> Checked<Operand> {
            let name = name(sql, written)?;
            Ok(Operand::typed(Expression::column(table.column(&name)?), &name.span))
        };
        let ends = both(column(result), self.bind(sql, default));
        let keys = all(pairs.chunks_exact(2).map(|pair| {
            let (column, value) = both(column(pair[0]), self.bind(sql, pair[1]))?;
            comparable(&[column, value])
        }));
        let ((result, default), keys) = both(ends, keys)?;

        let (fetched, found) = (result.value.slot(span.text()), mark());
        let values = unify(&[Operand::typed(Expression::column(&fetched), &result.span), default])?;
        let (columns, sought): (Vec<_>, Vec<_>) = keys.iter().map(|sides| (sides[0].clone(), sides[1].clone())).unzip();
        let (otherwise, is_found) = (values[1].after(&sought), Expression::column(&found));
        let (step, outputs) = (self.compiler.step, vec![fetched.clone(), found.clone()]);
        let attach = Box::new(move |rows: &Plan, sought: Vec<Expression>| {
            let outer: Vec<_> = sought.into_iter().map(|value| (value.slot(""), value)).collect();
            let equal =
                |(column, (slot, _)): (&Expression, &(_, _))| column.compare(Operator::Eq, &Expression::column(slot));
            let link = columns.iter().zip(&outer).map(equal).collect();
            let table = Table { step, plan: table.plan, link, outer, per: Vec::new(), in_order: true };
            table.fetch(rows, &[], vec![(fetched, result.value), (found, Expression::boolean(true))])
        });
        let inputs = sought.iter().map(Expression::or_null).collect();
        self.preludes.0.push(Prelude { reach: Reach::OtherTable, span: span.clone(), outputs, inputs, attach });
        if otherwise.is_null_constant() {
            return Ok(values[0].clone());
        }
        Ok(Expression::case([(is_found, values[0].clone())], otherwise))
    }
}

/// A table's or column's name, bare or in quotes of either kind.
fn name(sql: &Sql, written: &Expr) -> Checked<Name> {
    match written {
        Expr::Identifier(name) => Ok(sql.name(name)),
        Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(name), .. }) => {
            Ok(Name { value: name.clone(), span: sql.span(written) })
        }
        _ => Err(Diagnostic::error(Code::BadArgument, &sql.span(written), "a plain name is needed here")
            .help("the table is a source or an earlier step, and its columns are named without it")
            .into()),
    }
}
