//! What a query does after its joins: filter, group, select, sort and limit.

use std::ops::Range;
use std::rc::Rc;

use arrow::compute::SortOptions;
use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::{Code, Diagnostic, Name, Span, same_name};

use super::{Binder, Prelude, Sql, Term};
use crate::compile::{Checked, Compiler, all};
use crate::expression::Expression;
use crate::operators::sort::SortKey;
use crate::plan::{Field, Plan, Relation, Slot, Slots};

#[derive(Default)]
pub struct Select {
    pub filter: Option<Term>,
    pub group_by: Vec<Term>,
    pub having: Option<Term>,
    pub items: Vec<Item>,
    pub distinct: bool,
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
    Value { name: Option<Name>, term: Option<Term> },
}

pub struct SortTerm {
    pub sql: Rc<Sql>,
    pub ast: ast::OrderByExpr,
}

struct Output {
    name: String,
    /// `None` after a mistake.
    value: Option<Expression>,
    /// Where it was named, unless a star brought it.
    named_at: Option<Span>,
}

impl Select {
    /// Reports mistakes and goes on, so that later steps are checked against the columns that it names.
    pub fn plan(&self, compiler: &mut Compiler, input: &Relation) -> Relation {
        let step = compiler.step;
        let mut binder = Binder::new(compiler, &input.fields);
        let filter = self.filter.as_ref().and_then(|filter| binder.reported(|binder| binder.term(filter)?.condition()));
        let mut plan = binder.prepare(&input.plan);
        plan = filter.map_or(plan.clone(), |filter| plan.filter(step, &filter));

        binder.measures = Some(Vec::new());
        binder.uses.clear();
        let mut outputs = binder.outputs(&self.items);
        binder.aliases = outputs.iter().map(|output| (output.name.clone(), output.value.clone())).collect();
        let mut having =
            self.having.as_ref().and_then(|having| binder.reported(|binder| binder.term(having)?.condition()));
        let sort_key = |key| binder.reported(|binder| binder.order_by(key, &outputs, self.distinct));
        let mut order: Vec<SortKey> = self.order_by.iter().filter_map(sort_key).collect();

        let measures = binder.measures.take().unwrap_or_default();
        if !self.group_by.is_empty() || !measures.is_empty() || self.having.is_some() {
            let selected = outputs.iter().map(|output| output.value.clone()).collect::<Vec<_>>();
            let values = outputs.iter_mut().flat_map(|output| &mut output.value).chain(&mut having);
            let values = values.chain(order.iter_mut().map(|key| &mut key.value)).collect();
            let grouped = binder.group(self, &plan, &selected, measures, values);
            plan = binder.compiler.report(grouped).unwrap_or(plan);
        }
        plan = having.map_or(plan.clone(), |having| plan.filter(step, &having));
        plan = binder.prepare(&plan);

        let mut computed = Vec::new();
        let mut slots: Vec<Slot> = Vec::new();
        for Output { name, value, .. } in outputs {
            slots.push(match value {
                None => Slot::broken(&name),
                Some(value) => match value.as_column().filter(|slot| slot.name() == name && *slot.ty() == value.ty) {
                    Some(slot) => slot.clone(),
                    None => {
                        let slot = value.slot(&name);
                        order
                            .iter_mut()
                            .filter(|key| key.value == value)
                            .for_each(|key| key.value = Expression::column(&slot));
                        computed.push((slot.clone(), value));
                        slot
                    }
                },
            });
        }
        plan = plan.compute(step, computed);
        if self.distinct {
            plan = plan.distinct(slots.iter().cloned().collect());
        }
        if !order.is_empty() {
            plan = plan.sort(
                step,
                order,
                self.limit.as_ref().map(|rows| rows.end).filter(|end| (1..usize::MAX).contains(end)),
            );
        }
        Relation::new(self.limit.clone().map_or(plan.clone(), |rows| plan.limit(step, rows)), slots)
    }
}

impl Binder<'_, '_> {
    fn reported<T>(&mut self, bind: impl FnOnce(&mut Self) -> Checked<T>) -> Option<T> {
        let bound = bind(self);
        self.compiler.report(bound)
    }

    fn outputs(&mut self, items: &[Item]) -> Vec<Output> {
        let mut outputs: Vec<Output> = Vec::new();
        for item in items {
            match item {
                Item::Star { input, except, span } => {
                    let starred = self.reported(|binder| binder.star(input.as_ref(), except, span)).unwrap_or_default();
                    let is_named = |name: &str| {
                        outputs.iter().any(|output| output.named_at.is_some() && same_name(&output.name, name))
                    };
                    let new: Vec<Output> = starred.into_iter().filter(|output| !is_named(&output.name)).collect();
                    outputs.extend(new);
                }
                Item::Value { name, term } => {
                    let value = term
                        .as_ref()
                        .and_then(|term| self.reported(|binder| binder.term(term)))
                        .map(|operand| operand.value);
                    let Some((name, span)) = output_name(name.as_ref(), term.as_ref(), value.as_ref()) else {
                        continue;
                    };
                    let same = |output: &Output| same_name(&output.name, &name);
                    if let Some(first) =
                        outputs.iter().filter(|output| same(output)).find_map(|output| output.named_at.as_ref())
                    {
                        let twice =
                            Diagnostic::error(Code::RepeatedName, &span, format!("two columns are named `{name}`"));
                        self.compiler
                            .report::<()>(Err(twice.related(first, "the first").help("give one another name").into()));
                        continue;
                    }
                    let position = outputs.iter().position(same).unwrap_or(outputs.len());
                    outputs.retain(|output| !same(output));
                    outputs.insert(position, Output { name, value, named_at: Some(span) });
                }
            }
        }
        outputs
    }

    fn star(&mut self, input: Option<&Name>, except: &[Name], span: &Span) -> Checked<Vec<Output>> {
        let fields = self.fields;
        if let Some(input) = input.filter(|input| !fields.iter().any(|field| field.belongs_to(input))) {
            return Err(Field::unknown_input(fields, input, &input.span).into());
        }
        let left_out = all(except
            .iter()
            .map(|name| Ok(&Field::find(fields, input.map(|input| input.as_str()), name, &name.span)?.slot)))?;
        let chosen = fields.iter().filter(|field| input.map_or(!field.merged, |input| field.belongs_to(input)));
        let output = |Field { slot, .. }: &Field| {
            self.uses.push((slot.clone(), span.clone()));
            Output {
                name: slot.name().to_owned(),
                value: (!slot.is_broken()).then(|| Expression::column(slot)),
                named_at: None,
            }
        };
        Ok(chosen.filter(|field| !left_out.contains(&&field.slot)).map(output).collect())
    }

    /// NULLs come last in either direction, so that "latest first" never begins with an unknown date.
    pub(super) fn sort_key(&mut self, sql: &Rc<Sql>, key: &ast::OrderByExpr) -> Checked<SortKey> {
        Ok(SortKey { value: self.bind(sql, &key.expr)?.value, options: sort_options(key) })
    }

    /// A selected column's name or position, or else an expression.
    fn order_by(&mut self, SortTerm { sql, ast }: &SortTerm, outputs: &[Output], distinct: bool) -> Checked<SortKey> {
        let selected: Vec<_> = outputs.iter().map(|output| output.value.clone()).collect();
        let named =
            |output: &&Output| matches!(&ast.expr, Expr::Identifier(name) if same_name(&name.value, &output.name));
        let value =
            match (&outputs.iter().filter(named).collect::<Vec<_>>()[..], by_position(sql, &ast.expr, &selected)) {
                (_, Some(value)) => value?,
                ([output], _) => output.value.clone().ok_or_else(crate::compile::Mistakes::reported)?,
                _ => self.bind(sql, &ast.expr)?.value,
            };
        let is_selected = |part: &Expression| {
            selected.iter().flatten().any(|output| output == part).then(|| Expression::null(&part.ty))
        };
        if distinct && !value.replace(&is_selected).slots().is_empty() {
            let error = Diagnostic::error(
                Code::NotGrouped,
                &sql.span(&ast.expr),
                "distinct rows can be sorted only by what is selected",
            );
            return Err(error.into());
        }
        Ok(SortKey { value, options: sort_options(ast) })
    }

    /// Groups the plan, and rewrites `values` and the remaining preludes in terms of its keys and measures.
    fn group(
        &mut self,
        select: &Select,
        plan: &Plan,
        selected: &[Option<Expression>],
        measures: Vec<(Slot, crate::operators::aggregate::Measure)>,
        values: Vec<&mut Expression>,
    ) -> Checked<Plan> {
        let uses = std::mem::take(&mut self.uses);
        let keys = all(select.group_by.iter().map(|term| {
            let key = by_position(&term.sql, &term.ast, selected).unwrap_or_else(|| Ok(self.term(term)?.value))?;
            if measures.iter().any(|(slot, _)| key.slots().contains(slot)) {
                return Err(Diagnostic::error(
                    Code::NotGrouped,
                    &term.span(),
                    "rows cannot be grouped by an aggregate",
                )
                .into());
            }
            Ok((key.slot(key.as_column().map_or(&key.to_string(), Slot::name)), key))
        }))?;

        // A prelude comes before the grouping if a key or a measure needs it.
        let mut needed: Slots = Expression::slots_of(keys.iter().map(|(_, key)| key));
        needed.extend(measures.iter().flat_map(|(_, measure)| measure.slots()));
        for prelude in self.preludes.iter().rev() {
            if needed.contains(&prelude.output) {
                needed.extend(Expression::slots_of(&prelude.inputs));
            }
        }
        let (before, mut after): (Vec<Prelude>, Vec<_>) =
            self.preludes.drain(..).partition(|prelude| needed.contains(&prelude.output));
        self.preludes = before;
        let grouped = self.prepare(plan).aggregate(self.compiler.step, keys.clone(), measures);

        let available: Slots =
            grouped.slots.iter().chain(after.iter().map(|prelude| &prelude.output)).cloned().collect();
        let as_key = |part: &Expression| {
            keys.iter()
                .find(|(_, key)| key == part && key.as_constant().is_none())
                .map(|(slot, _)| Expression::column(slot))
        };
        let mut ungrouped = Slots::new();
        for value in
            after.iter_mut().flat_map(|prelude| &mut prelude.inputs).chain(values.into_iter().map(|value| &mut *value))
        {
            *value = value.replace(&as_key);
            ungrouped.extend(value.slots().difference(&available).cloned());
        }
        self.preludes = after;
        if select.flawed {
            return Ok(grouped);
        }
        let mut spots = Vec::new();
        all(ungrouped.iter().map(|slot| {
            let used = uses.iter().find(|(used, _)| used == slot).map(|(_, span)| span.clone());
            let span =
                used.or_else(|| select.group_by.first().map(Term::span)).or_else(|| Some(uses.first()?.1.clone()));
            let Some(span) = span.filter(|span| !spots.contains(span)) else { return Ok(()) };
            spots.push(span.clone());
            let error =
                Diagnostic::error(Code::NotGrouped, &span, format!("`{}` has many values in a group", slot.name()));
            Err(error.help(format!("add it to `group_by`, or aggregate it, as in `max({})`", slot.name())).into())
        }))?;
        Ok(grouped)
    }
}

fn sort_options(key: &ast::OrderByExpr) -> SortOptions {
    SortOptions { descending: key.options.asc == Some(false), nulls_first: key.options.nulls_first == Some(true) }
}

/// The selected value that a plain number counts to.
fn by_position(sql: &Sql, expression: &Expr, selected: &[Option<Expression>]) -> Option<Checked<Expression>> {
    let Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = expression else { return None };
    Some(match digits.parse::<usize>().ok().and_then(|position| selected.get(position.checked_sub(1)?)) {
        Some(value) => value.clone().ok_or_else(crate::compile::Mistakes::reported),
        None => {
            let message = format!("there is no column number {digits}: {} are selected", selected.len());
            Err(Diagnostic::error(Code::UnknownColumn, &sql.span(expression), message).into())
        }
    })
}

/// A column keeps the spelling that it has, and any other value is named as it was written.
fn output_name(name: Option<&Name>, term: Option<&Term>, value: Option<&Expression>) -> Option<(String, Span)> {
    if let Some(name) = name {
        return Some((name.value.clone(), name.span.clone()));
    }
    let (term, span) = (term?, term?.span());
    let name = match &term.ast {
        Expr::Identifier(name) => &name.value,
        Expr::CompoundIdentifier(names) => &names.last()?.value,
        _ => span.text(),
    };
    let own = value.and_then(Expression::as_column).map(Slot::name).filter(|own| same_name(own, name));
    Some((own.unwrap_or(name).to_owned(), span))
}
