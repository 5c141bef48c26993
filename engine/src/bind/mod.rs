//! Gives SQL its meaning: finds each name, checks each type, and makes every conversion explicit.

mod aggregate;
mod call;
mod literal;
mod operand;
mod operators;
mod select;
mod sql;

use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::{Code, Diagnostic, Span, Text, Type, same_name};

pub use literal::type_named;
pub use operand::{Operand, cast_advice, comparable, typed_constant, unify};
pub use operators::field_at;
pub use select::{Item, Select, SortTerm};
pub use sql::{Sql, Term};

use crate::compile::{Checked, Compiler, Mistakes};
use crate::expression::Expression;
use crate::operators::aggregate::Measure;
use crate::plan::{Field, Plan, Slot};

/// How deep an expression may be. Chains of `and`, `or` and `||` count as one level.
const MAX_DEPTH: usize = 128;

/// An operator that must run before an expression can be computed, such as the join behind a `lookup`.
pub struct Prelude {
    /// The column that it adds, which the expression reads.
    pub output: Slot,
    pub inputs: Vec<Expression>,
    /// Gets the inputs in terms of the plan, which may have been grouped since.
    pub attach: Box<dyn FnOnce(&Plan, Vec<Expression>) -> Plan>,
}

/// Binds the expressions that see one set of columns.
pub struct Binder<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    pub fields: &'a [Field],
    pub preludes: Vec<Prelude>,
    /// The aggregate calls met so far, or `None` where there may be none.
    measures: Option<Vec<(Slot, Measure)>>,
    /// Selected values, which a name means if no column has it.
    aliases: Vec<(String, Option<Expression>)>,
    /// Where each column was named outside an aggregate.
    uses: Vec<(Slot, Span)>,
    depth: usize,
}

impl<'a, 'c> Binder<'a, 'c> {
    pub fn new(compiler: &'a mut Compiler<'c>, fields: &'a [Field]) -> Self {
        Self { compiler, fields, preludes: Vec::new(), measures: None, aliases: Vec::new(), uses: Vec::new(), depth: 0 }
    }

    /// Its [`Self::preludes`] must be attached to the plan that it is computed on.
    pub fn text(&mut self, text: &Text) -> Checked<Operand> {
        self.term(&Term::parse(text)?)
    }

    pub fn term(&mut self, term: &Term) -> Checked<Operand> {
        self.bind(&term.sql, &term.ast)
    }

    /// An expression that depends on its own row alone.
    pub fn row_wise(&mut self, text: &Text) -> Checked<Operand> {
        self.row_wise_term(&Term::parse(text)?)
    }

    pub fn row_wise_term(&mut self, term: &Term) -> Checked<Operand> {
        let (before, operand) = (self.preludes.len(), self.term(term)?);
        if self.preludes.len() > before {
            let error = Diagnostic::error(
                Code::Unsupported,
                &operand.span,
                "this looks at other rows, which it cannot do here",
            );
            return Err(error.help("compute it in a `query` step of its own").into());
        }
        Ok(operand)
    }

    /// The plan with what the expressions bound so far need.
    pub fn prepare(&mut self, plan: &Plan) -> Plan {
        self.preludes.drain(..).fold(plan.clone(), |plan, prelude| (prelude.attach)(&plan, prelude.inputs))
    }

    pub fn bind(&mut self, sql: &Rc<Sql>, expression: &Expr) -> Checked<Operand> {
        if self.depth >= MAX_DEPTH {
            return Err(sql::too_deep(&sql.text.span).into());
        }
        self.depth += 1;
        let span = sql.span(expression);
        let value = self.value(sql, expression, &span);
        self.depth -= 1;
        Ok(Operand { value: value?, span, untyped: is_untyped(expression) })
    }

    pub fn bind_all<'e>(
        &mut self,
        sql: &Rc<Sql>,
        expressions: impl IntoIterator<Item = &'e Expr>,
    ) -> Checked<Vec<Operand>> {
        crate::compile::all(expressions.into_iter().map(|expression| self.bind(sql, expression)))
    }

    fn value(&mut self, sql: &Rc<Sql>, expression: &Expr, span: &Span) -> Checked<Expression> {
        match expression {
            Expr::Identifier(name) => self.name(sql, std::slice::from_ref(name)),
            Expr::CompoundIdentifier(names) => self.name(sql, names),
            Expr::Nested(inner) => Ok(self.bind(sql, inner)?.value),
            Expr::Value(value) => self.constant(&value.value, span),
            Expr::TypedString(ast::TypedString { data_type, value, .. }) => {
                let text = value.value.clone().into_string().ok_or_else(|| unsupported(span))?;
                typed_constant(&text, &type_named(&data_type.to_string(), span)?, span)
            }
            Expr::Interval(ast::Interval { value, leading_field, last_field: None, .. }) => {
                let amount = self.bind(sql, value)?.value.spelling().ok_or_else(|| unsupported(span))?;
                literal::interval(&amount, leading_field.as_ref(), span)
            }
            Expr::Function(function) => self.function(sql, function, span),
            _ => self.special_call(sql, expression, span).unwrap_or_else(|| self.operation(sql, expression, span)),
        }
    }

    fn constant(&self, value: &ast::Value, span: &Span) -> Checked<Expression> {
        match value {
            ast::Value::Number(digits, _) => literal::number(digits, span),
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::NationalStringLiteral(text) => Ok(Expression::text(text)),
            ast::Value::HexStringLiteral(digits) => typed_constant(digits, &Type::Binary, span),
            ast::Value::Boolean(value) => Ok(Expression::boolean(*value)),
            ast::Value::Null => Ok(Expression::null(&Type::Text)),
            ast::Value::Placeholder(name) if name.starts_with('$') => self.compiler.variable(&name[1..], span),
            _ => Err(unsupported(span)),
        }
    }

    /// `column` or `input.column`, and after it any fields of a struct.
    fn name(&mut self, sql: &Sql, names: &[ast::Ident]) -> Checked<Expression> {
        let is_column = |name: &str| self.fields.iter().any(|field| same_name(field.slot.name(), name));
        let is_input = |name: &str| self.fields.iter().any(|field| field.belongs_to(name));
        let (input, name, parts) = match names {
            [input, name, parts @ ..] if is_input(&input.value) || !is_column(&input.value) => {
                (Some(input), name, parts)
            }
            [name, parts @ ..] => (None, name, parts),
            [] => return Err(Mistakes::reported()),
        };
        let span = sql.at(input.filter(|input| !is_input(&input.value)).unwrap_or(name).span);
        let value = match self
            .aliases
            .iter()
            .find(|(alias, _)| input.is_none() && !is_column(alias) && same_name(alias, &name.value))
        {
            Some((_, selected)) => selected.clone().ok_or_else(Mistakes::reported)?,
            None => {
                let field = Field::find(self.fields, input.map(|input| &*input.value), &name.value, &span)?;
                self.uses.push((field.slot.clone(), span));
                Expression::column(&field.slot)
            }
        };
        parts.iter().try_fold(value, |value, part| operators::field_of(&value, &part.value, &sql.at(part.span)))
    }
}

fn is_untyped(expression: &Expr) -> bool {
    match expression {
        Expr::Nested(inner) => is_untyped(inner),
        Expr::Value(value) => matches!(value.value, ast::Value::Null | ast::Value::SingleQuotedString(_)),
        _ => false,
    }
}

pub fn unsupported(span: &Span) -> Mistakes {
    Diagnostic::error(Code::Unsupported, span, "Thalweg does not have this form of SQL")
        .help("see docs/expressions.md")
        .into()
}
