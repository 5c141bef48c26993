//! Calls of functions, in their plain form and in SQL's special ones.

use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{self, Expr, FunctionArguments};
use thalweg_dsl::{Code, Diagnostic, Span, fold, same_name};

use super::aggregate;
use super::clauses::Clauses;
use super::{Binder, Operand, Sql, branch, field_of, lookup, row_order, unsupported, window};
use crate::compile::{Checked, both};
use crate::expression::Expression;
use crate::functions::{self, Call};

impl Binder<'_, '_> {
    pub(super) fn function(&mut self, sql: &Rc<Sql>, function: &ast::Function, span: &Span) -> Checked<Expression> {
        let [ast::ObjectNamePart::Identifier(written)] = &function.name.0[..] else { return Err(unsupported(span)) };
        let name = fold(&written.value);
        if function.args == FunctionArguments::None {
            // `user` and `current_date` are calls without brackets, unless a column has that name.
            return match self.fields.iter().any(|field| same_name(field.slot.name(), &name)) {
                true => self.name(sql, std::slice::from_ref(written)),
                false => self.call(&name, Vec::new(), span),
            };
        }
        let call = Clauses::of(&name, function, span)?;
        if let Some(own) = self.compiler.options.functions.iter().rfind(|own| same_name(&own.name, &name)) {
            if function.over.is_some() || !call.has_only_arguments() {
                return Err(call.error("is no aggregate, and takes only arguments").into());
            }
            return own.call(&self.bind_all(sql, call.arguments()?)?, span);
        }
        let (is_aggregate, is_window) = (aggregate::names().any(|own| own == name), window::NAMES.contains(&&*name));
        let special = || aggregate::names().chain(window::NAMES).chain(row_order::NAMES).chain([lookup::NAME]);
        if !special().any(|own| own == name) && !functions::exists(&name) {
            let message = format!("there is no function `{}`", written.value);
            let unknown = Diagnostic::error(Code::UnknownFunction, &sql.at(written.span), message);
            let own = self.compiler.options.functions.iter().map(|own| own.name.clone());
            let names = functions::names().chain(special().map(str::to_owned)).chain(own).collect::<Vec<_>>();
            let help = thalweg_dsl::nearest(&name, names.iter().map(String::as_str))
                .map_or_else(|| "docs/functions.md lists them".to_owned(), |near| format!("did you mean `{near}`?"));
            let arguments = self.bind_all(sql, call.arguments().unwrap_or_default());
            return Err(both::<(), _>(Err(unknown.help(help).into()), arguments).err().unwrap_or_default());
        }
        match &function.over {
            Some(over) if is_aggregate || is_window => self.window_call(sql, &call, over),
            None if is_aggregate => self.add_aggregate(|binder| binder.aggregate(sql, &call)),
            None if is_window => {
                Err(call.error("needs a window").help("add `over (partition by ... order by ...)`").into())
            }
            over if over.is_some() || !call.has_only_arguments() => {
                Err(call.error("is no aggregate, and takes only arguments").into())
            }
            _ if name == lookup::NAME => self.lookup(sql, &call.arguments()?, span),
            _ if branch::CHOOSING.contains(&&*name) => {
                let arguments = self.bind_in_turn(sql, call.arguments()?)?;
                self.call(&name, arguments, span)
            }
            _ => match self.bind_all(sql, call.arguments()?)? {
                arguments if row_order::NAMES.contains(&&*name) => self.row_order(&name, &arguments, span),
                arguments => self.call(&name, arguments, span),
            },
        }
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
                ast::AccessExpr::Dot(Expr::Identifier(name)) => field_of(&value, &name.value, &sql.at(name.span))?,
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
