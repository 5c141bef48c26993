//! Gives SQL its meaning: finds each name, checks each type, and makes every conversion explicit.

mod aggregate;
mod branch;
mod call;
mod clauses;
mod exact;
mod join;
mod lookup;
mod operators;
mod percentile;
mod places;
mod prelude;
mod query;
mod row_order;
mod select;
mod sql;
mod subquery;
mod window;

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::sql::sqlparser::ast::{self, Expr};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Text, Type, same_name};

pub use join::Joining;
pub use operators::chain;
pub use places::Sql;
pub use query::statement;
pub use select::{Item, Select, SortTerm};
pub use sql::{Term, with_deep_stack};

use crate::compile::{Checked, Compiler, Mistakes, scope};
use crate::expression::Expression;
use crate::operators::aggregate::Measure;
use crate::operators::sort::SortKey;
use crate::plan::{Field, Plan, Slot};
pub use crate::typing::{Operand, typed_constant};
use crate::typing::{comparable, field_of, literal, type_named, unify, unsupported};
use prelude::Preludes;

/// How deep an expression may be. Chains of `and`, `or` and `||` count as one level.
const MAX_DEPTH: usize = 128;
/// How many parts it may have. `between`, `in` and `case` repeat their subject, which nesting makes exponential.
const MAX_PARTS: usize = 250_000;

/// Forms that an expression has only in some places, as in a script.
pub trait Dialect {
    /// `None` for what means the same everywhere.
    fn form(
        self: Arc<Self>,
        binder: &mut Binder,
        sql: &Rc<Sql>,
        expression: &Expr,
        span: &Span,
    ) -> Option<Checked<Expression>>;
}

/// Binds the expressions that see one set of columns.
pub struct Binder<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    pub fields: &'a [Field],
    pub dialect: Option<Arc<dyn Dialect>>,
    preludes: Preludes,
    /// The expressions bound so far that are no part of another.
    wholes: Vec<Expression>,
    /// The calls that have preludes, so that one written twice is computed once and can be a group's key.
    repeatable: Vec<(Expr, Expression)>,
    windows: &'a [ast::NamedWindowDefinition],
    /// The aggregate calls met so far, or `None` where there may be none.
    measures: Option<Vec<(Slot, Measure)>>,
    /// The order in which aggregates such as `string_agg` get their rows.
    measure_order: Option<Vec<SortKey>>,
    markers: Vec<select::Marker>,
    /// Selected values, which a name means if no column has it.
    aliases: Vec<(String, Option<Expression>)>,
    /// Where each column was named outside an aggregate.
    uses: Vec<(Slot, Span)>,
    /// Whether only some rows reach what is being bound.
    in_branch: bool,
    depth: usize,
}

impl<'a, 'c> Binder<'a, 'c> {
    pub fn new(compiler: &'a mut Compiler<'c>, fields: &'a [Field]) -> Self {
        Self {
            compiler,
            fields,
            dialect: None,
            preludes: Preludes::default(),
            wholes: Vec::new(),
            repeatable: Vec::new(),
            windows: &[],
            measures: None,
            measure_order: None,
            markers: Vec::new(),
            aliases: Vec::new(),
            uses: Vec::new(),
            in_branch: false,
            depth: 0,
        }
    }

    /// It must be computed on a plan from [`Self::prepare`].
    pub fn text(&mut self, text: &Text) -> Checked<Operand> {
        self.term(&Term::parse(text)?)
    }

    /// As [`Self::text`], where a plain number or quoted text can only be meant as a column's name.
    pub fn column(&mut self, text: &Text) -> Checked<Operand> {
        let term = Term::parse(text)?;
        if let Expr::Value(ast::ValueWithSpan { value, .. }) = &term.ast
            && let ast::Value::Number(name, _) | ast::Value::SingleQuotedString(name) = value
        {
            let error = Diagnostic::error(Code::BadValue, &text.span, "this is a constant, the same for every row");
            return Err(error.help(format!("for a column, write `'{}'`", thalweg_dsl::quoted(name))).into());
        }
        self.term(&term)
    }

    pub fn term(&mut self, term: &Term) -> Checked<Operand> {
        self.bind(&term.sql, &term.ast)
    }

    /// An expression that depends on its own row alone.
    pub fn row_wise(&mut self, text: &Text) -> Checked<Operand> {
        self.row_wise_term(&Term::parse(text)?)
    }

    pub fn row_wise_term(&mut self, term: &Term) -> Checked<Operand> {
        self.alone(&term.sql, &term.ast)
    }

    fn alone(&mut self, sql: &Rc<Sql>, expression: &Expr) -> Checked<Operand> {
        let (before, operand) = (self.preludes.0.len(), self.bind(sql, expression)?);
        if let Some(prelude) = self.preludes.0.get(before) {
            let message = "this looks at other rows, which it cannot do here";
            let error = Diagnostic::error(Code::Unsupported, &prelude.span, message);
            return Err(error.help("compute it in a `query` step of its own").into());
        }
        Ok(operand)
    }

    fn count(&mut self, sql: &Rc<Sql>, expression: &Expr) -> Checked<usize> {
        let Operand { value, span, .. } = self.alone(sql, expression)?;
        count(&value, &span)
    }

    /// The plan with what the expressions bound so far need.
    pub fn prepare(&mut self, plan: &Plan) -> Plan {
        self.wholes.extend(self.preludes.inputs().map(|input| input.clone()));
        std::mem::take(&mut self.preludes).attach(plan, &self.wholes)
    }

    pub fn bind(&mut self, sql: &Rc<Sql>, expression: &Expr) -> Checked<Operand> {
        if self.depth >= MAX_DEPTH {
            return Err(sql::too_deep(&sql.whole).into());
        }
        let (span, preludes) = (sql.span(expression), self.preludes.0.len());
        let repeatable = self.measures.is_some()
            && matches!(
                expression,
                Expr::Function(_) | Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. }
            );
        if let Some((_, value)) = self.repeatable.iter().find(|(known, _)| repeatable && known == expression) {
            return Ok(Operand::typed(value.clone(), &span));
        }
        self.depth += 1;
        let value = self.value(sql, expression, &span);
        self.depth -= 1;
        let value = value?;
        if value.parts().nth(MAX_PARTS).is_some() {
            return Err(Diagnostic::error(Code::PastLimit, &span, format!("this has more than {MAX_PARTS} parts"))
                .help("spread it over several steps, or put a long list in a file and join that")
                .into());
        }
        if repeatable && self.preludes.0.len() > preludes {
            self.repeatable.push((expression.clone(), value.clone()));
        }
        self.wholes.extend((self.depth == 0).then(|| value.clone()));
        Ok(Operand { value, span, untyped: is_untyped(expression) })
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
            _ if let Some(value) =
                self.dialect.clone().and_then(|dialect| dialect.form(self, sql, expression, span)) =>
            {
                value
            }
            Expr::Identifier(name) => self.name(sql, std::slice::from_ref(name)),
            Expr::CompoundIdentifier(names) => self.name(sql, names),
            Expr::Nested(inner) => Ok(self.bind(sql, inner)?.value),
            Expr::Value(value) => self.constant(&value.value, span),
            Expr::TypedString(ast::TypedString { data_type, value, .. }) => {
                let text = value.value.clone().into_string().ok_or_else(|| unsupported(span))?;
                typed_constant(&text, &type_named(&data_type.to_string(), span)?, span)
            }
            Expr::Interval(ast::Interval {
                value,
                leading_field,
                leading_precision: None,
                last_field: None,
                fractional_seconds_precision: None,
            }) => {
                let amount = self.bind(sql, value)?.value;
                amount.as_constant().ok_or_else(|| unsupported(span))?;
                let null = || Ok(Expression::null(&Type::Interval));
                amount.spelling().map_or_else(null, |amount| literal::interval(&amount, leading_field.as_ref(), span))
            }
            Expr::Subquery(query) => self.scalar(sql, query, span),
            Expr::Exists { subquery, negated } => Ok(self.exists(sql, subquery, span)?.not_if(*negated)),
            Expr::InSubquery { expr, subquery, negated } => {
                Ok(self.is_in(sql, expr, subquery, span, true)?.not_if(*negated))
            }
            Expr::AnyOp { left, compare_op, right, .. } | Expr::AllOp { left, compare_op, right } => {
                match (matches!(expression, Expr::AllOp { .. }), compare_op, &**right) {
                    (all @ false, ast::BinaryOperator::Eq, Expr::Subquery(query))
                    | (all @ true, ast::BinaryOperator::NotEq, Expr::Subquery(query)) => {
                        Ok(self.is_in(sql, left, query, span, true)?.not_if(all))
                    }
                    _ => Err(Diagnostic::error(
                        Code::Unsupported,
                        span,
                        "of these, Thalweg has `= any` and `<> all` with a subquery",
                    )
                    .help("compare with the subquery's `min` or `max`, or use `exists`")
                    .into()),
                }
            }
            Expr::Function(function) => self.function(sql, function, span),
            _ => self.special_call(sql, expression, span).unwrap_or_else(|| self.operation(sql, expression, span)),
        }
    }

    fn constant(&self, value: &ast::Value, span: &Span) -> Checked<Expression> {
        match value {
            ast::Value::Number(digits, _) => literal::number(digits, span),
            ast::Value::SingleQuotedString(text) if let Some(name) = self.compiler.variable_in_quotes(text) => {
                let error = Diagnostic::error(Code::BadExpression, span, "in quotes this is text, not the variable");
                Err(error.help(format!("write `${name}` without quotes; for that text, write `E'{text}'`")).into())
            }
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::NationalStringLiteral(text) => Ok(Expression::text(text)),
            // Elsewhere `0x10` is a number.
            ast::Value::HexStringLiteral(digits) if !span.text().starts_with('0') => {
                typed_constant(digits, &Type::Binary, span)
            }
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
        let (written, input, name) = (name.span, input.map(|input| &*input.value), &*name.value);
        let is_own = scope::knows(self.fields, input, name);
        let alias = self.aliases.iter().find(|(alias, _)| !is_own && input.is_none() && same_name(alias, name));
        let value = if let Some((_, selected)) = alias {
            selected.clone().ok_or_else(Mistakes::reported)?
        } else if !is_own
            && let Some(outer) =
                self.compiler.scope.column(input, &Name { value: name.to_owned(), span: sql.at(written) }, &span)
        {
            Expression::column(&outer?)
        } else {
            let field = Field::find(self.fields, input, name, &span)?;
            self.uses.push((field.slot.clone(), span));
            Expression::column(&field.slot)
        };
        parts.iter().try_fold(value, |value, part| field_of(&value, &part.value, &sql.at(part.span)))
    }
}

/// A number of rows, as typed or from a variable.
pub fn count(value: &Expression, span: &Span) -> Checked<usize> {
    let whole = value.ty.is_number().then(|| value.convert(&Type::BigInt));
    let count = whole.as_ref().and_then(|whole| whole.as_constant()?.as_primitive::<Int64Type>().iter().next());
    // A check meets NULL for a variable that the run will set.
    let count = count.and_then(|count| count.or(span.text().contains('$').then_some(1))?.try_into().ok());
    count.ok_or_else(|| {
        Diagnostic::error(Code::BadValue, span, "this must be a constant whole number, and not negative").into()
    })
}

fn is_untyped(expression: &Expr) -> bool {
    match expression {
        Expr::Nested(inner) => is_untyped(inner),
        Expr::Value(value) => matches!(value.value, ast::Value::Null | ast::Value::SingleQuotedString(_)),
        _ => false,
    }
}
