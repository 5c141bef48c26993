//! The `query` step, written as clauses.

use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::flow::{Query, Selection};
use thalweg_dsl::{Code, Diagnostic, Spanned, Text, Type};

use super::join;
use crate::bind::{self, Item, Select, SortTerm, Sql, Term};
use crate::compile::{Checked, Compiler};
use crate::plan::Relation;

pub fn plan(compiler: &mut Compiler, query: &Query) -> Checked<Relation> {
    let mut select = select(compiler, query.filter.as_ref(), &query.group_by, &query.select, &query.from.span);
    select.having = query.having.as_ref().and_then(|having| compiler.report(Term::parse(having)));
    select.distinct = query.distinct;
    let sort_term =
        |text| Sql::parse(text, |parser| parser.parse_order_by_expr()).map(|(sql, ast)| SortTerm { sql, ast });
    select.order_by = query.order_by.iter().filter_map(|text| compiler.report(sort_term(text))).collect();
    select.limit = query.limit.as_ref().and_then(|limit| compiler.report(count(compiler, limit))).map(|rows| 0..rows);

    let from = compiler.read(&query.from);
    let input = join::all(compiler, from, &query.join, Compiler::read)?;
    Ok(select.plan(compiler, &input))
}

/// The clauses that `abap` steps have too. `step` is where a missing `select` would be pointed at.
pub fn select(
    compiler: &mut Compiler,
    filter: Option<&Text>,
    group_by: &[Text],
    selections: &[Selection],
    step: &thalweg_dsl::Span,
) -> Select {
    let filter = filter.and_then(|filter| compiler.report(Term::parse(filter)));
    let keys: Vec<Term> = group_by.iter().filter_map(|key| compiler.report(Term::parse(key))).collect();
    let mut items: Vec<Item> = selections.iter().map(|selection| item(compiler, selection)).collect();
    if items.is_empty() {
        items.push(Item::Star { input: None, except: Vec::new(), span: step.clone() });
    }
    Select { filter, flawed: keys.len() < group_by.len(), group_by: keys, items, ..Select::default() }
}

fn item(compiler: &mut Compiler, Selection { name, expression }: &Selection) -> Item {
    let span = expression.span.clone();
    if name.is_none() && expression.value.trim_end().ends_with('*') {
        match Sql::parse(expression, |parser| parser.parse_wildcard_expr()) {
            Ok((_, Expr::Wildcard(_))) => return Item::Star { input: None, except: Vec::new(), span },
            Ok((sql, Expr::QualifiedWildcard(input, _))) => {
                if let [ast::ObjectNamePart::Identifier(input)] = &input.0[..] {
                    let input = Spanned { value: input.value.clone(), span: sql.at(input.span) };
                    return Item::Star { input: Some(input), except: Vec::new(), span };
                }
            }
            _ => {}
        }
    }
    let term = Term::parse(expression).and_then(|term| match term.ast {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => Ok(term),
        Expr::Function(ast::Function { args: ast::FunctionArguments::None, .. }) => Ok(term),
        _ if name.is_some() => Ok(term),
        _ => Err(Diagnostic::error(Code::MissingKey, &span, "a computed column needs a name")
            .help(format!("write `- name: {}`", expression.value))
            .into()),
    });
    Item::Value { name: name.clone(), term: compiler.report(term).map(Box::new) }
}

/// A number of rows, as typed or from a variable.
pub fn count(compiler: &Compiler, text: &Text) -> Checked<usize> {
    bind::count(&compiler.value_or_variable(text, &Type::BigInt)?, &text.span)
}
