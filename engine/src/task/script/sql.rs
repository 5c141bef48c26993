//! The function `sql`.

use std::rc::Rc;
use std::sync::Arc;

use arrow::array::StringViewArray;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use thalweg_dsl::{Code, Diagnostic, Name, Span, Type};

use super::bind::{Call, literal};
use super::effect::Effect;
use super::host::{Host, text};
use super::list::{MAX_ITEMS, list_of, too_many};
use super::statement::{Role, Statement};
use crate::Error;
use crate::bind::{Binder, Sql, chain};
use crate::compile::{Checked, all, both};
use crate::expression::Expression;

impl Binder<'_, '_> {
    /// Gives its first value, or if it `lists` those of all rows.
    pub(super) fn sql_call(
        &mut self,
        host: &Arc<Host>,
        sql: &Rc<Sql>,
        call: &Call,
        span: &Span,
        lists: bool,
    ) -> Checked<Expression> {
        let [datastore, statement] = call.arguments[..] else {
            return Err(call.mistake(span, "sql('datastore', 'statement')"));
        };
        let error = |written: &Expr, message: &str| Diagnostic::error(Code::BadArgument, &sql.span(written), message);
        let name = literal(datastore).ok_or_else(|| error(datastore, "a datastore's name in quotes is needed here"))?;
        let connection = self.compiler.connection(&Name { value: name.to_owned(), span: sql.span(datastore) });
        let parts = all(chain(statement, &BinaryOperator::StringConcat).into_iter().map(|part| match literal(part) {
            Some(text) => self.parts(text, &sql.span(part), false),
            None => Ok(vec![(Role::Written, self.bind(sql, part)?.value)]),
        }));
        let (connection, parts) = both(connection, parts)?;
        if connection.planner.as_ref().is_some_and(|store| store.executor().is_none()) {
            let refused = error(datastore, "this datastore runs no SQL");
            return Err(refused.help("`sql` works on PostgreSQL, SQLite and ODBC").into());
        }
        let (forms, values): (Vec<_>, Vec<_>) = (parts.into_iter().flatten())
            .map(|(role, value)| ((role, value.ty.clone()), if role == Role::Bound { value } else { value.notated() }))
            .unzip();
        let written =
            |((role, _), value): (&(Role, Type), &Expression)| value.spelling().filter(|_| *role == Role::Written);
        let trial = forms.iter().zip(&values).map(|part| written(part).or(Some("0".to_owned())));
        assemble(&forms, trial.collect()).map_err(|cause| error(statement, cause))?;

        let returns = if lists { Type::List(Type::Text.into()) } else { Type::Text };
        let wanted = if lists { MAX_ITEMS + 1 } else { 1 };
        Ok(host.effect(values, returns, move |host, values| {
            let failed = |cause: &str| Error::Failed { what: "`sql`".to_owned(), cause: cause.to_owned() };
            let command = assemble(&forms, values).map_err(failed)?.finish(wanted);
            let executor = connection.store.as_ref().and_then(|store| store.executor());
            let execute = executor.ok_or_else(|| failed("the datastore's settings lack a value"))?.connect()?;
            let rows = match &host.progress {
                Some(progress) => progress.send(Effect::of(&command.sql), || execute(&command))?.unwrap_or_default(),
                None => execute(&command)?,
            };
            match lists {
                true if rows.len() > MAX_ITEMS => Err(too_many("sql")),
                true => list_of(Arc::new(StringViewArray::from_iter(rows)), Type::Text),
                false => Ok(text(rows.into_iter().next().flatten())),
            }
        }))
    }
}

fn assemble(forms: &[(Role, Type)], values: Vec<Option<String>>) -> Result<Statement, &'static str> {
    let mut statement = Statement::default();
    forms.iter().zip(values).try_for_each(|((role, ty), value)| statement.push(*role, value, ty))?;
    Ok(statement)
}
