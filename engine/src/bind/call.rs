//! Calls of functions, in their plain form and in SQL's special ones.

use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments};
use thalweg_dsl::{Code, Diagnostic, Span, fold, same_name};

use super::{Binder, Operand, Sql, aggregate, operators, unsupported};
use crate::compile::{Checked, all};
use crate::expression::Expression;
use crate::functions::{self, Call};

impl Binder<'_, '_> {
    pub(super) fn function(&mut self, sql: &Rc<Sql>, function: &ast::Function, span: &Span) -> Checked<Expression> {
        let [ast::ObjectNamePart::Identifier(written)] = &function.name.0[..] else { return Err(unsupported(span)) };
        let name = fold(&written.value);
        let list = match &function.args {
            // `user` and `current_date` are calls without brackets, unless a column has that name.
            FunctionArguments::None if self.fields.iter().any(|field| same_name(field.slot.name(), &name)) => {
                return self.name(sql, std::slice::from_ref(written));
            }
            FunctionArguments::None => return self.call(&name, Vec::new(), span),
            FunctionArguments::List(list) if function.over.is_none() => list,
            _ => return Err(unsupported(span)),
        };
        if let Some(aggregate) = aggregate::find(&name) {
            return self.aggregate(sql, &aggregate, function, list, span);
        }
        let arguments = self.arguments(sql, list, span);
        if !functions::exists(&name) {
            let unknown = Diagnostic::error(
                Code::UnknownFunction,
                &sql.at(written.span),
                format!("there is no function `{}`", written.value),
            );
            let names = functions::names().chain(aggregate::names()).collect::<Vec<_>>();
            let help = thalweg_dsl::nearest(&name, names.iter().map(String::as_str))
                .map_or_else(|| "docs/functions.md lists them".to_owned(), |near| format!("did you mean `{near}`?"));
            return Err(crate::compile::both::<(), _>(Err(unknown.help(help).into()), arguments)
                .err()
                .unwrap_or_default());
        }
        if list.duplicate_treatment.is_some()
            || !list.clauses.is_empty()
            || function.filter.is_some()
            || !function.within_group.is_empty()
        {
            return Err(Diagnostic::error(
                Code::BadArgument,
                span,
                format!("`{name}` is no aggregate, and takes only arguments"),
            )
            .into());
        }
        self.call(&name, arguments?, span)
    }

    pub(super) fn arguments(
        &mut self,
        sql: &Rc<Sql>,
        list: &ast::FunctionArgumentList,
        span: &Span,
    ) -> Checked<Vec<Operand>> {
        all(list.args.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => self.bind(sql, value),
            _ => Err(unsupported(span)),
        }))
    }

    pub fn call(&mut self, name: &str, arguments: Vec<Operand>, span: &Span) -> Checked<Expression> {
        functions::bind(&Call { name, arguments, span, now: self.compiler.now, flow: self.compiler.flow.name() })
    }

    /// The forms that have words between their arguments, as calls of the function with that meaning.
    pub(super) fn special_call(
        &mut self,
        sql: &Rc<Sql>,
        expression: &Expr,
        span: &Span,
    ) -> Option<Checked<Expression>> {
        let word = |word: String| Expr::value(ast::Value::SingleQuotedString(word.to_lowercase()));
        let one = Expr::value(ast::Value::Number("1".to_owned(), false));
        let unit;
        let no_unit = ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        let (name, arguments): (_, Vec<&Expr>) = match expression {
            Expr::Substring { expr, substring_from, substring_for, shorthand, .. } => {
                let start = substring_from.as_deref().unwrap_or(&one);
                (
                    if *shorthand { "substr" } else { "substring" },
                    [expr, start].into_iter().chain(substring_for.as_deref()).collect(),
                )
            }
            Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                (name, [&**expr].into_iter().chain(trim_what.as_deref()).collect())
            }
            Expr::Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
                ("overlay", [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()).collect())
            }
            Expr::Ceil { expr, field } if *field == no_unit => ("ceil", vec![expr]),
            Expr::Floor { expr, field } if *field == no_unit => ("floor", vec![expr]),
            Expr::Extract { field, expr, .. } => {
                unit = word(field.to_string());
                ("date_part", vec![&unit, expr])
            }
            Expr::AtTimeZone { timestamp, time_zone } => ("timezone", vec![time_zone, timestamp]),
            Expr::Array(array) => ("make_array", array.elem.iter().collect()),
            Expr::CompoundFieldAccess { root, access_chain } => {
                return Some(self.access(sql, root, access_chain, span));
            }
            _ => return None,
        };
        Some(self.bind_all(sql, arguments).and_then(|arguments| self.call(name, arguments, span)))
    }

    /// `items[1].price`
    fn access(&mut self, sql: &Rc<Sql>, root: &Expr, chain: &[ast::AccessExpr], span: &Span) -> Checked<Expression> {
        let dotted = |link: &ast::AccessExpr| {
            if let ast::AccessExpr::Dot(Expr::Identifier(name)) = link { Some(name.clone()) } else { None }
        };
        let (mut value, rest) = match root {
            Expr::Identifier(first) => {
                let names: Vec<_> = [first.clone()].into_iter().chain(chain.iter().map_while(dotted)).collect();
                (self.name(sql, &names)?, &chain[names.len() - 1..])
            }
            _ => (self.bind(sql, root)?.value, chain),
        };
        for link in rest {
            value = match link {
                ast::AccessExpr::Dot(Expr::Identifier(name)) => {
                    operators::field_of(&value, &name.value, &sql.at(name.span))?
                }
                ast::AccessExpr::Subscript(ast::Subscript::Index { index }) => {
                    let arguments = vec![Operand { value, span: span.clone(), untyped: false }, self.bind(sql, index)?];
                    self.call("array_element", arguments, span)?
                }
                _ => return Err(unsupported(span)),
            };
        }
        Ok(value)
    }
}
