//! What a query does after its joins: filter, group, select, sort and limit.

mod bound;
mod group;
mod outputs;

use std::ops::Range;
use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::{Code, Diagnostic, Name, Span};

pub use bound::{Bound, Condition};
pub use group::{GroupBy, Marker};

use super::prelude::Reach;
use super::{Binder, Sql, Term, operators};
use crate::compile::{Checked, Compiler, all};
use crate::expression::Expression;
use crate::operators::sort::SortKey;
use crate::plan::{Field, Plan, Relation, Slots};

#[derive(Default)]
pub struct Select {
    pub filter: Option<Term>,
    pub group_by: Vec<Term>,
    pub grouping: GroupBy,
    pub having: Option<Term>,
    pub windows: Vec<ast::NamedWindowDefinition>,
    pub qualify: Option<Term>,
    pub items: Vec<Item>,
    /// Set where columns count by position, so that two may have one name.
    pub positional: bool,
    pub distinct: bool,
    pub distinct_on: Vec<Term>,
    pub order_by: Vec<SortTerm>,
    /// The rows to keep, counted from 0.
    pub limit: Option<Range<usize>>,
    /// Set if a part of the grouping could not be parsed, so that what follows from that is not reported.
    pub flawed: bool,
}

pub enum Item {
    /// All columns, or those of one input, except some.
    Star { input: Option<Name>, except: Vec<Name>, span: Span },
    /// Without a name it keeps that of its column. Without a term it has a mistake that was reported.
    Value { name: Option<Name>, term: Option<Box<Term>> },
}

pub struct SortTerm {
    pub sql: Rc<Sql>,
    pub ast: ast::OrderByExpr,
}

impl Select {
    /// Reports mistakes and goes on, so that later steps are checked against the columns that it names.
    pub fn plan(&self, compiler: &mut Compiler, input: &Relation) -> Relation {
        self.bind(compiler, vec![input.plan.clone()], &input.fields).into_relation()
    }

    /// Its rows are all combinations of those of `inputs`, which share no column.
    pub(super) fn bind(&self, compiler: &mut Compiler, inputs: Vec<Plan>, fields: &[Field]) -> Bound {
        let mut binder = Binder::new(compiler, fields);
        binder.windows = &self.windows;
        let mut filter = Condition { parts: binder.conditions(self.filter.as_ref()), ..Condition::default() };
        binder.forbid_windows(Expression::slots_of(&filter.parts), "`where`");
        filter.preludes = std::mem::take(&mut binder.preludes);

        binder.measures = Some(Vec::new());
        binder.uses.clear();
        let mut outputs = binder.outputs(&self.items, self.positional);
        if self.having.is_some() || self.qualify.is_some() {
            binder.draw_once(&mut outputs);
        }
        binder.aliases = outputs.iter().map(|output| (output.name.clone(), output.value().ok())).collect();
        let having = Condition { parts: binder.conditions(self.having.as_ref()), ..Condition::default() };
        binder.forbid_windows(Expression::slots_of(&having.parts), "`having`");
        let qualify = Condition { parts: binder.conditions(self.qualify.as_ref()), ..Condition::default() };
        let first_of = |term: &Term| binder.reported(|binder| binder.selected(&term.sql, &term.ast, &outputs));
        let first_of = self.distinct_on.iter().filter_map(first_of).collect();
        let sort_key = |key| binder.reported(|binder| binder.order_by(key, &outputs, self.distinct));
        let order = self.order_by.iter().filter_map(sort_key).collect();

        let (step, distinct, limit) = (binder.compiler.step, self.distinct, self.limit.clone());
        let columns = outputs.iter().map(|output| output.column()).collect();
        let mut bound =
            Bound { step, inputs, filter, grouping: None, having, qualify, columns, distinct, first_of, order, limit };
        binder.group(self, &outputs, &mut bound);
        bound.having.preludes = binder.preludes.split_off(Expression::slots_of(&bound.having.parts));
        bound.qualify.preludes = binder.preludes;
        bound
    }
}

impl Binder<'_, '_> {
    fn reported<T>(&mut self, bind: impl FnOnce(&mut Self) -> Checked<T>) -> Option<T> {
        let bound = bind(self);
        self.compiler.report(bound)
    }

    /// The parts of a clause that keeps rows. It treats false and NULL alike, which spares `in` two joins.
    fn conditions(&mut self, term: Option<&Term>) -> Vec<Expression> {
        let Some(Term { sql, ast }) = term else { return Vec::new() };
        let parts = operators::chain(ast, &ast::BinaryOperator::And).into_iter().enumerate();
        let parts = all(parts.map(|(position, part)| match part {
            Expr::InSubquery { expr, subquery, negated: false } => {
                self.branch_if(position > 0, |binder| binder.is_in(sql, expr, subquery, &sql.span(part), false))
            }
            _ => self.branch_if(position > 0, |binder| binder.bind(sql, part))?.condition(),
        }));
        self.compiler.report(parts).unwrap_or_default().iter().flat_map(Expression::conjuncts).collect()
    }

    fn forbid_windows(&mut self, read: Slots, place: &str) {
        let window = self.preludes.behind(read).find(|prelude| prelude.reach == Reach::Window);
        if let Some(window) = window {
            let error = Diagnostic::error(Code::Unsupported, &window.span, format!("a window cannot stand in {place}"));
            self.compiler.report::<()>(Err(error.help("select it, and use it in `qualify` or in a later step").into()));
        }
    }

    /// NULLs come last in either direction, so that "latest first" never begins with an unknown date.
    pub(super) fn sort_key(&mut self, sql: &Rc<Sql>, key: &ast::OrderByExpr) -> Checked<SortKey> {
        Ok(SortKey { value: self.bind(sql, &key.expr)?.key()?, options: outputs::sort_options(key) })
    }
}
