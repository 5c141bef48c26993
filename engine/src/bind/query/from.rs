//! `from`: tables, joins and `values`.

use arrow::array::ArrayRef;
use datafusion::sql::sqlparser::ast::{self, JoinConstraint, JoinOperator, Spanned, TableFactor};
use thalweg_dsl::flow::JoinKind;
use thalweg_dsl::{Code, Diagnostic, Name, Span, same_name};

use super::{Reader, lacks};
use crate::bind::join::{Joining, refuse_repeated};
use crate::bind::{Binder, Operand, Term, unify};
use crate::compile::{Checked, all, both};
use crate::expression::Expression;
use crate::plan::{Field, Plan, Relation, Slot};

impl Reader<'_, '_> {
    /// The inputs between the commas, and all their columns.
    pub(super) fn from(&mut self, from: &[ast::TableWithJoins]) -> Checked<(Vec<Plan>, Vec<Field>)> {
        let (mut inputs, mut fields): (Vec<Plan>, Vec<Field>) = (Vec::new(), Vec::new());
        for (rows, name) in all(from.iter().map(|tables| self.joined(tables)))? {
            refuse_repeated(&fields, &rows, &name.span)?;
            let rows = inputs.iter().fold(rows, |rows, other| rows.apart_from(other, self.compiler.step));
            inputs.push(rows.plan);
            fields.extend(rows.fields);
        }
        if inputs.is_empty() {
            inputs.push(Plan::values(Vec::new(), 1));
        }
        Ok((inputs, fields))
    }

    /// With the name of the first table.
    fn joined(&mut self, tables: &ast::TableWithJoins) -> Checked<(Relation, Name)> {
        let first = self.factor(&tables.relation);
        let ((first, name), others) = both(first, all(tables.joins.iter().map(|join| self.factor(&join.relation))))?;
        let join = |left, (join, (right, name))| self.join(left, join, right, &name);
        Ok((tables.joins.iter().zip(others).try_fold(first, join)?, name))
    }

    fn join(&mut self, left: Relation, join: &ast::Join, right: Relation, name: &Name) -> Checked<Relation> {
        use JoinOperator as J;
        let (kind, constraint, nearest) = match &join.join_operator {
            _ if join.global => return Err(lacks(&name.span, "a `global` join")),
            J::Join(on) | J::Inner(on) | J::CrossJoin(on) => (JoinKind::Inner, on, None),
            J::Left(on) | J::LeftOuter(on) => (JoinKind::Left, on, None),
            J::Right(on) | J::RightOuter(on) => (JoinKind::Right, on, None),
            J::FullOuter(on) => (JoinKind::Full, on, None),
            J::Semi(on) | J::LeftSemi(on) => (JoinKind::Semi, on, None),
            J::Anti(on) | J::LeftAnti(on) => (JoinKind::Anti, on, None),
            J::AsOf { match_condition, constraint } => (JoinKind::Asof, constraint, Some(match_condition)),
            _ => return Err(lacks(&name.span, "this kind of join")),
        };
        let (mut on, mut using) = (None, Vec::new());
        match constraint {
            JoinConstraint::On(condition) => on = Some(condition.clone()),
            JoinConstraint::Using(names) => using = all(names.iter().map(|name| self.plain_name(name)))?,
            JoinConstraint::Natural => {
                let shared =
                    left.slots().filter(|slot| right.slots().any(|other| same_name(other.name(), slot.name())));
                using.extend(shared.map(|slot| Name { value: slot.name().to_owned(), span: name.span.clone() }));
            }
            JoinConstraint::None => {}
        }
        if on.is_none() && using.is_empty() && nearest.is_none() && !matches!(join.join_operator, J::CrossJoin(_)) {
            let error = Diagnostic::error(Code::MissingKey, &name.span, "nothing says which rows to join");
            return Err(error.help("add `on` or `using`, or write `cross join` for every pair").into());
        }
        let and = |left, right| ast::Expr::BinaryOp {
            left: Box::new(left),
            op: ast::BinaryOperator::And,
            right: Box::new(right),
        };
        let on = nearest.cloned().into_iter().chain(on).reduce(and).map(|ast| Term { sql: self.sql.clone(), ast });
        Joining { kind, name, on, using: &using, expect_one: None }.plan(self.compiler, left, right)
    }

    /// A table whose columns are qualified as the query knows them, and what it is called in messages.
    fn factor(&mut self, factor: &TableFactor) -> Checked<(Relation, Name)> {
        let unnamed = |reader: &Self| Name { value: "subquery".to_owned(), span: reader.sql.first_word(factor.span()) };
        let (rows, name, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_hints,
            } => {
                let name = self.plain_name(name)?;
                if args.is_some() {
                    return Err(lacks(&name.span, "table functions"));
                }
                let hinted = !with_hints.is_empty() || !index_hints.is_empty() || !partitions.is_empty();
                if hinted || version.is_some() || *with_ordinality || json_path.is_some() || sample.is_some() {
                    return Err(lacks(&name.span, "samples, hints or other options of a table"));
                }
                (self.compiler.table(&name)?, name, alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                (self.table(subquery)?, unnamed(self), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let (rows, name) = self.joined(table_with_joins)?;
                (rows, name, alias)
            }
            TableFactor::Derived { lateral: true, .. } => return Err(lacks(&unnamed(self).span, "`lateral`")),
            _ => return Err(lacks(&self.sql.at(factor.span()), "this kind of table")),
        };
        match alias {
            Some(alias) => Ok((self.aliased(rows, alias)?, self.name(&alias.name))),
            None => Ok((rows, name)),
        }
    }

    /// `t`, or `t(a, b)`, which also renames the first columns.
    pub(super) fn aliased(&mut self, rows: Relation, alias: &ast::TableAlias) -> Checked<Relation> {
        let (span, mut slots) = (self.name(&alias.name).span, rows.slots().cloned().collect::<Vec<_>>());
        if alias.at.is_some() || alias.columns.iter().any(|column| column.data_type.is_some()) {
            return Err(lacks(&span, "more than names in an alias"));
        }
        if alias.columns.len() > slots.len() {
            let message = format!("this names {} columns, but there are {}", alias.columns.len(), slots.len());
            return Err(Diagnostic::error(Code::BadValue, &span, message).into());
        }
        let mut renamed = Vec::new();
        for (slot, column) in slots.iter_mut().zip(&alias.columns) {
            let (value, name) = (Expression::column(slot), &column.name.value);
            *slot = if slot.is_broken() { Slot::broken(name) } else { value.slot(name).named_here() };
            renamed.push((slot.clone(), value));
        }
        Ok(Relation::new(rows.plan.compute(self.compiler.step, renamed), slots).named(&alias.name.value))
    }

    pub(super) fn values(&mut self, values: &ast::Values) -> Checked<Relation> {
        let (sql, width) = (self.sql, values.rows.first().map_or(0, |row| row.content.len()));
        let mut binder = Binder::new(self.compiler, &[]);
        let rows = all(values.rows.iter().map(|row| {
            if row.content.len() != width {
                let span = sql.at(row.opening_token.0.span.union(&row.closing_token.0.span));
                let message = format!("this row has {} values, but the first has {width}", row.content.len());
                return Err(Diagnostic::error(Code::BadValue, &span, message).into());
            }
            all(row.content.iter().map(|cell| binder.alone(sql, cell)))
        }))?;
        let columns = all((0..width).map(|column| {
            let cells: Vec<Operand> = rows.iter().map(|row| row[column].clone()).collect();
            let typed = unify(&cells)?;
            let values = all(typed.iter().zip(&cells).map(|(value, cell)| computed(value, &cell.span)))?;
            let values = arrow::compute::concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>());
            let slot = Slot::derived(&format!("column{}", column + 1), typed[0].ty.clone(), []);
            Ok((slot, values.map_err(|error| Diagnostic::error(Code::BadValue, &cells[0].span, error.to_string()))?))
        }))?;
        let slots: Vec<Slot> = columns.iter().map(|(slot, _)| slot.clone()).collect();
        Ok(Relation::new(Plan::values(columns, rows.len()), slots))
    }
}

fn computed(value: &Expression, span: &Span) -> Checked<ArrayRef> {
    let computed = value.as_constant().cloned().map_or_else(|| value.value(), Ok);
    Ok(computed.map_err(|error| Diagnostic::error(Code::AlwaysFails, span, error.to_string()))?)
}
