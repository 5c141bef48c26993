//! `union`, `intersect` and `except`. Rows are equal here even where both have NULL.

use datafusion::logical_expr::Operator;
use datafusion::sql::sqlparser::ast::{SetExpr, SetOperator, SetQuantifier, Spanned};
use thalweg_dsl::flow::JoinKind;
use thalweg_dsl::{Code, Diagnostic, Span, Type, same_name};

use super::Reader;
use crate::bind::{Operand, Select, unify};
use crate::compile::{Checked, all, both};
use crate::expression::Expression;
use crate::expression::arithmetic::Arithmetic;
use crate::operators::aggregate::Measure;
use crate::operators::join::Join;
use crate::operators::window::{Frame, Function, Window};
use crate::plan::{Plan, Relation, Slot};
use crate::run::StepId;

struct Branch {
    plan: Plan,
    columns: Vec<(String, Operand)>,
    span: Span,
}

impl Reader<'_, '_> {
    pub(super) fn set(&mut self, body: &SetExpr, positional: bool) -> Checked<Relation> {
        let Branch { plan, columns, .. } = self.branch(body, positional)?;
        Ok(Relation::new(plan, columns.iter().filter_map(|(_, column)| column.value.as_column().cloned())))
    }

    fn branch(&mut self, body: &SetExpr, positional: bool) -> Checked<Branch> {
        let SetExpr::SetOperation { left, op, set_quantifier, right } = body else {
            let bound = self.rows(body, Select { positional, ..Select::default() })?;
            let names = bound.columns.iter().map(|column| column.slot.name().to_owned());
            let columns = names.zip(bound.operands()?).collect();
            return Ok(Branch { plan: bound.plan(&[]), columns, span: self.sql.first_word(body.span()) });
        };
        // A chain of unions is one operator, whose columns' types follow from all branches.
        let (mut first, mut others) = (&**left, vec![&**right]);
        while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier: same, right } = first
            && *op == SetOperator::Union
            && same == set_quantifier
        {
            first = left;
            others.push(right);
        }
        use SetQuantifier::{All, AllByName, ByName, DistinctByName};
        let by_name = matches!(set_quantifier, ByName | AllByName | DistinctByName);
        let first = self.branch(first, positional && !by_name);
        let (first, others) = both(first, all(others.into_iter().rev().map(|other| self.branch(other, !by_name))))?;
        let (span, mut branches) = (first.span.clone(), Vec::from_iter([first].into_iter().chain(others)));
        if by_name {
            align_by_name(&mut branches, *op == SetOperator::Union)?;
        }
        let (slots, inputs) = typed_alike(&branches)?;
        let (step, keeps_repeats) = (self.compiler.step, matches!(set_quantifier, All | AllByName));
        let mut plan = match op {
            SetOperator::Union => Plan::union(step, &slots, inputs),
            _ => {
                all(branches[0].columns.iter().map(|(_, column)| column.key()))?;
                let compare = if keeps_repeats { by_count } else { by_presence };
                compare(step, *op == SetOperator::Intersect, &slots, inputs)
            }
        };
        if !keeps_repeats {
            plan = plan.distinct(step, slots.iter().cloned().collect());
        }
        let column = |(slot, (name, first)): (&Slot, &(String, Operand))| {
            (name.clone(), Operand::typed(Expression::column(slot), &first.span))
        };
        Ok(Branch { plan, columns: slots.iter().zip(&branches[0].columns).map(column).collect(), span })
    }
}

/// Gives each branch all columns, in one order. In a union, a column that it lacks is NULL.
fn align_by_name(branches: &mut [Branch], may_lack: bool) -> Checked<()> {
    let mut names: Vec<String> = Vec::new();
    for (name, _) in branches.iter().flat_map(|branch| &branch.columns) {
        names.extend((!names.iter().any(|known| same_name(known, name))).then(|| name.clone()));
    }
    for Branch { columns, span, .. } in branches {
        *columns = all(names.iter().map(|name| {
            let mut found = columns.iter().filter(|(own, _)| same_name(own, name));
            let (code, message) = match (found.next(), found.next()) {
                (Some(column), None) => return Ok(column.clone()),
                (None, _) if may_lack => {
                    let null = Operand { value: Expression::null(&Type::Text), span: span.clone(), untyped: true };
                    return Ok((name.clone(), null));
                }
                (None, _) => (Code::UnknownColumn, format!("this query has no column `{name}`")),
                _ => (Code::AmbiguousName, format!("this query has two columns named `{name}`")),
            };
            Err(Diagnostic::error(code, span, message).into())
        }))?;
    }
    Ok(())
}

type Inputs = Vec<(Plan, Vec<Expression>)>;

/// The result's columns, and each branch's values for them.
fn typed_alike(branches: &[Branch]) -> Checked<(Vec<Slot>, Inputs)> {
    let Branch { columns: named, span: first, .. } = &branches[0];
    all(branches.iter().filter(|branch| branch.columns.len() != named.len()).map(|branch| -> Checked<()> {
        let message = format!("this query has {} columns, but the first has {}", branch.columns.len(), named.len());
        let error = Diagnostic::error(Code::TypeMismatch, &branch.span, message).related(first, "the first");
        Err(error.help("select as many, or pair them with `by name`").into())
    }))?;
    let column = |column: usize| unify(&Vec::from_iter(branches.iter().map(|branch| branch.columns[column].1.clone())));
    let columns = all((0..named.len()).map(column))?;
    let slot = |(values, (name, _)): (&Vec<Expression>, &(String, _))| {
        Slot::derived(name, values[0].ty.clone(), &Expression::slots_of(values))
    };
    let input = |(position, branch): (usize, &Branch)| {
        (branch.plan.clone(), columns.iter().map(|values| values[position].clone()).collect())
    };
    Ok((columns.iter().zip(named).map(slot).collect(), branches.iter().enumerate().map(input).collect()))
}

/// The first input's rows that the second has too if `shared`, or else that it lacks.
fn by_presence(step: StepId, shared: bool, slots: &[Slot], inputs: Inputs) -> Plan {
    let copies: Vec<Slot> = slots.iter().map(|slot| Expression::column(slot).slot(slot.name())).collect();
    let [left, right] = [(slots, &inputs[0]), (&copies, &inputs[1])]
        .map(|(slots, (plan, values))| plan.project(step, slots.iter().cloned().zip(values.clone()).collect()));
    let same = |(slot, copy)| Expression::column(slot).compare(Operator::IsNotDistinctFrom, &Expression::column(copy));
    let same = Expression::all(&Vec::from_iter(slots.iter().zip(&copies).map(same)));
    Join::new(step, if shared { JoinKind::Semi } else { JoinKind::Anti }).of(&left, &right, &same)
}

/// As [`by_presence`], where each row of the second input answers for one of the first.
fn by_count(step: StepId, shared: bool, slots: &[Slot], mut inputs: Inputs) -> Plan {
    // Among equal rows the second input's come first, then as many that are shared, then the rest.
    inputs.reverse();
    inputs[0].1.push(Expression::boolean(true));
    inputs[1].1.push(Expression::boolean(false));
    let (is_second, seconds) = (Slot::derived("", Type::Boolean, []), Slot::derived("", Type::BigInt, []));
    let count = Measure { filter: Some(Expression::column(&is_second)), ..Measure::rows() };
    let window = Window { partition: slots.iter().map(Expression::column).collect(), order: Vec::new() };
    let (plan, number) = Plan::union(step, &[slots, &[is_second]].concat(), inputs)
        .window(step, window.clone(), seconds.clone(), Function::Measure(count, Frame::WHOLE))
        .numbered_within(step, window);
    let seconds = Expression::column(&seconds);
    let in_first = Arithmetic::Subtract.on_integers(&number, &seconds);
    let is_shared = [number.compare(Operator::Gt, &seconds), in_first.compare(Operator::LtEq, &seconds)];
    plan.filter(step, &if shared { Expression::all(&is_shared) } else { is_shared[1].not() })
}
