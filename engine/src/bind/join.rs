//! One join, whether it is written in SQL or as a clause of a step.

use datafusion::logical_expr::Operator;
use thalweg_dsl::flow::JoinKind;
use thalweg_dsl::{Code, Diagnostic, Name, Span};

use super::{Binder, Operand, Term, comparable, unify};
use crate::compile::{Checked, Compiler, Mistakes, all, both};
use crate::expression::Expression;
use crate::operators::join::{Join, Partners};
use crate::plan::{Field, Relation};

pub struct Joining<'a> {
    pub kind: JoinKind,
    /// The right input's name or alias.
    pub name: &'a Name,
    pub on: Option<Term>,
    pub using: &'a [Name],
    /// The right input's own name, if a row may match only one of its rows.
    pub expect_one: Option<String>,
}

impl Joining<'_> {
    fn not_asof(&self) -> Diagnostic {
        let spot = self.on.as_ref().map_or_else(|| self.name.span.clone(), Term::span);
        Diagnostic::error(
            Code::BadExpression,
            &spot,
            "an `asof` join needs exactly one inequality between its two sides",
        )
        .help("write `on` as equalities and one of `>=`, `>`, `<=` or `<`, joined by `and`")
    }

    pub fn plan(&self, compiler: &mut Compiler, left: Relation, right: Relation) -> Checked<Relation> {
        let (step, name) = (compiler.step, self.name);
        refuse_repeated(&left.fields, &right, &name.span)?;
        let right = right.apart_from(&left.plan, step);
        let mut fields = [&left.fields[..], &right.fields].concat();
        let shared = all(self.using.iter().map(|name| {
            let (a, b) = both(left.column(name), right.column(name))?;
            let sides =
                [a, b].map(|slot| Operand { value: Expression::column(slot), span: name.span.clone(), untyped: false });
            let values = comparable(&sides)?;
            Ok((values[0].compare(Operator::Eq, &values[1]), sides))
        }));
        let shared = compiler.report(shared).unwrap_or_default();
        let on = self.on.as_ref().map(|on| Binder::new(compiler, &fields).row_wise_term(on)?.condition());
        let on = on.and_then(|on| compiler.report(on));
        let flawed = on.is_none() && self.using.is_empty();
        let condition = Expression::all(&shared.iter().map(|(equal, _)| equal.clone()).chain(on).collect::<Vec<_>>());

        let mut join = Join::new(step, self.kind);
        if let Some(input) = &self.expect_one {
            if join.partners != Partners::All {
                return Err(Diagnostic::error(
                    Code::BadValue,
                    &name.span,
                    format!("a `{}` join takes no `expect`", self.kind),
                )
                .into());
            }
            join.partners = Partners::AtMostOne(input.clone());
        }
        let plan = match self.kind {
            JoinKind::Asof => left.plan.asof(step, &right.plan, &condition, self.expect_one.clone()),
            _ => Some(join.of(&left.plan, &right.plan, &condition)),
        };
        let plan = plan.ok_or_else(|| if flawed { Mistakes::reported() } else { self.not_asof().into() })?;
        if matches!(self.kind, JoinKind::Semi | JoinKind::Anti) {
            return Ok(Relation { plan, fields: left.fields });
        }

        // `using` makes one column of each pair, from the side that every row has.
        let mut computed = Vec::new();
        for (_, sides) in &shared {
            let position = |side: &Operand| fields.iter().position(|field| side.value.as_column() == Some(&field.slot));
            let [Some(a), Some(b)] = sides.each_ref().map(position) else { continue };
            fields[b].merged = true;
            if matches!(self.kind, JoinKind::Right | JoinKind::Full) {
                let values = unify(sides)?;
                let either = values[0].or_else(&values[1..]);
                let slot = either.slot(fields[a].slot.name());
                fields[a].merged = true;
                fields.insert(a, Field::new(slot.clone()));
                computed.push((slot, either));
            }
        }
        Ok(Relation { plan: plan.compute(step, computed), fields })
    }
}

/// Each input of a query needs a name of its own.
pub fn refuse_repeated(earlier: &[Field], rows: &Relation, span: &Span) -> Checked<()> {
    let mut inputs: Vec<&str> = rows.fields.iter().filter_map(|field| field.input.as_deref()).collect();
    inputs.dedup();
    let Some(name) = inputs.iter().find(|name| earlier.iter().any(|field| field.belongs_to(name))) else {
        return Ok(());
    };
    let twice = Diagnostic::error(Code::RepeatedName, span, format!("`{name}` is an input here already"));
    Err(twice.help("give this one another name with `as`").into())
}
