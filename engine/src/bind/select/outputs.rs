//! The columns that a query selects, and the ways in which its other clauses refer to them.

use std::collections::HashMap;
use std::rc::Rc;

use arrow::compute::SortOptions;
use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::{Code, Diagnostic, Name, Span, fold, same_name};

use super::bound::Column;
use super::{Item, SortTerm};
use crate::bind::{Binder, Operand, Sql, Term};
use crate::compile::{Checked, Mistakes, all};
use crate::expression::Expression;
use crate::operators::sort::SortKey;
use crate::plan::{Field, Slots};
use crate::slot::trace::{Form, Note};

pub struct Output {
    pub name: String,
    /// `None` after a mistake.
    operand: Option<Operand>,
    /// Where it was named, unless a star brought it.
    named_at: Option<Span>,
}

impl Output {
    pub fn value(&self) -> Checked<Expression> {
        Ok(self.operand.as_ref().ok_or_else(Mistakes::reported)?.value.clone())
    }

    pub fn column(&self) -> Column {
        let column = Column::new(&self.name, self.operand.clone());
        if self.named_at.is_some() { Column { slot: column.slot.named_here(), ..column } } else { column }
    }
}

impl Binder<'_, '_> {
    /// A named column takes the place of those of its name that a star brought.
    pub(super) fn outputs(&mut self, items: &[Item], may_repeat: bool) -> Vec<Output> {
        let mut outputs: Vec<Option<Output>> = Vec::new();
        let (mut named, mut starred) = (HashMap::new(), HashMap::<_, Vec<usize>>::new());
        for item in items {
            match item {
                Item::Star { input, except, span } => {
                    for output in self.reported(|binder| binder.star(input.as_ref(), except, span)).unwrap_or_default()
                    {
                        if !named.contains_key(&fold(&output.name)) {
                            starred.entry(fold(&output.name)).or_default().push(outputs.len());
                            outputs.push(Some(output));
                        }
                    }
                }
                Item::Value { name, term } => {
                    let operand = term.as_ref().and_then(|term| self.reported(|binder| binder.term(term)));
                    let value = operand.as_ref().map(|operand| &operand.value);
                    let unnamed = term.as_deref().filter(|term| name.is_none() && self.name_may_show(term));
                    let Some((name, span)) = output_name(name.as_ref(), term.as_deref(), value) else { continue };
                    if let Some(Term { sql, .. }) = unnamed {
                        let in_sql = sql.whole.range != span.range;
                        self.compiler.note(|| Note::Unnamed { name: name.clone(), span: span.clone(), in_sql });
                    }
                    if let Some(first) = named.insert(fold(&name), span.clone()).filter(|_| !may_repeat) {
                        let twice =
                            Diagnostic::error(Code::RepeatedName, &span, format!("two columns are named `{name}`"));
                        let twice = twice.related(&first, "the first").help("give one another name");
                        self.compiler.report::<()>(Err(twice.into()));
                        continue;
                    }
                    let replaced = starred.remove(&fold(&name)).unwrap_or_default();
                    replaced.iter().for_each(|position| outputs[*position] = None);
                    let output = Some(Output { name, operand, named_at: Some(span) });
                    match replaced.first() {
                        Some(position) => outputs[*position] = output,
                        None => outputs.push(output),
                    }
                }
            }
        }
        self.compiler.note(|| Note::Selects(outputs.iter().flatten().count()));
        outputs.into_iter().flatten().collect()
    }

    /// For a query with conditions that may name these.
    pub(super) fn draw_once(&mut self, outputs: &mut [Output]) {
        for output in outputs {
            output.operand = output.operand.take().map(|operand| self.drawn_once(operand));
        }
    }

    /// Nothing can refer to a computed value of a subquery by its text.
    fn name_may_show(&self, term: &Term) -> bool {
        matches!(term.ast, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) || !self.compiler.scope.is_subquery()
    }

    fn star(&mut self, input: Option<&Name>, except: &[Name], span: &Span) -> Checked<Vec<Output>> {
        let (fields, input_name) = (self.fields, input.map(|input| input.as_str()));
        if let Some(input) = input.filter(|input| !fields.iter().any(|field| field.belongs_to(input))) {
            return Err(Field::unknown_input(fields, input, &input.span).into());
        }
        let chosen = || fields.iter().filter(|field| input.map_or(!field.merged, |input| field.belongs_to(input)));
        all(except.iter().map(|name| match chosen().find(|field| same_name(field.slot.name(), name)) {
            Some(field) => {
                field.slot.mention(&name.span, Form::Sql);
                Ok(())
            }
            None => Field::find(fields, input_name, name, &name.span).map(drop),
        }))?;
        let output = |Field { slot, .. }: &Field| {
            self.uses.push((slot.clone(), span.clone()));
            let operand = (!slot.is_broken()).then(|| Operand::typed(Expression::column(slot), span));
            Output { name: slot.name().to_owned(), operand, named_at: None }
        };
        let kept = chosen().filter(|field| !except.iter().any(|name| same_name(field.slot.name(), name)));
        let outputs: Vec<Output> = kept.map(output).collect();
        if outputs.is_empty() {
            return Err(Diagnostic::error(Code::UnknownColumn, span, "this star stands for no column").into());
        }
        Ok(outputs)
    }

    /// A selected column's name or position, or else an expression.
    pub(super) fn selected(&mut self, sql: &Rc<Sql>, expression: &Expr, outputs: &[Output]) -> Checked<Expression> {
        let named =
            |output: &&Output| matches!(expression, Expr::Identifier(name) if same_name(&name.value, &output.name));
        let value = match (&outputs.iter().filter(named).collect::<Vec<_>>()[..], by_position(sql, expression, outputs))
        {
            (_, Some(value)) => value?,
            ([output], _) => {
                let value = output.value()?;
                if let Some(starred) = value.as_column().filter(|_| output.named_at.is_none()) {
                    starred.mention(&sql.span(expression), Form::Sql);
                }
                value
            }
            ([first, second, ..], _) if first.named_at.is_some() => {
                let message = format!("`{}` could be two columns", second.name);
                return Err(Diagnostic::error(Code::AmbiguousName, &sql.span(expression), message).into());
            }
            _ => self.bind(sql, expression)?.value,
        };
        Operand::typed(value, &sql.span(expression)).key()
    }

    pub(super) fn order_by(&mut self, term: &SortTerm, outputs: &[Output], distinct: bool) -> Checked<SortKey> {
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(name), .. }) = &term.ast.expr {
            let error =
                Diagnostic::error(Code::BadValue, &term.sql.span(&term.ast.expr), "sorting by text sorts nothing");
            return Err(error.help(format!("for a column, write {}", thalweg_dsl::quoted(name))).into());
        }
        let value = self.selected(&term.sql, &term.ast.expr, outputs)?;
        let is_selected = |part: &Expression| {
            let mut selected = outputs.iter().filter_map(|output| output.operand.as_ref());
            selected.any(|output| output.value == *part).then(|| Expression::null(&part.ty))
        };
        if distinct && !value.in_terms_of(&is_selected, &Slots::new()).slots().is_empty() {
            let message = "distinct rows can be sorted only by what is selected";
            return Err(Diagnostic::error(Code::NotGrouped, &term.sql.span(&term.ast.expr), message).into());
        }
        Ok(SortKey { value, options: sort_options(&term.ast) })
    }
}

pub fn sort_options(key: &ast::OrderByExpr) -> SortOptions {
    SortOptions { descending: key.options.asc == Some(false), nulls_first: key.options.nulls_first == Some(true) }
}

/// The selected value that a plain number counts to.
pub fn by_position(sql: &Sql, expression: &Expr, outputs: &[Output]) -> Option<Checked<Expression>> {
    let Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = expression else { return None };
    Some(match digits.parse::<usize>().ok().and_then(|position| outputs.get(position.checked_sub(1)?)) {
        Some(output) => output.value(),
        None => {
            let message = format!("there is no column number {digits}: {} are selected", outputs.len());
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
    let mut written = &term.ast;
    while let Expr::Nested(inner) = written {
        written = inner;
    }
    let name = match written {
        Expr::Identifier(name) => name.value.clone(),
        Expr::CompoundIdentifier(names) => names.last()?.value.clone(),
        _ => span.text().split_whitespace().collect::<Vec<_>>().join(" "),
    };
    let own = value.and_then(Expression::as_column).map(|slot| slot.name()).filter(|own| same_name(own, &name));
    Some((own.map_or(name, str::to_owned), span))
}
