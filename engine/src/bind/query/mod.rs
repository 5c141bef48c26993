//! A whole SELECT. What the parser takes and we do not honour is refused at its place.

mod from;
mod grouping_sets;
mod sets;

use std::ops::Range;
use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{self, Expr, SetExpr, Spanned};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;
use thalweg_connectors::limits::COLUMNS;
use thalweg_dsl::{Code, Diagnostic, Name, Span, Text, same_name};

use super::select::Bound;
use super::{Binder, Item, Select, SortTerm, Sql, Term};
use crate::compile::{Checked, Compiler, Mistakes, all, both};
use crate::plan::{Field, Relation};

/// The `sql` step.
pub fn statement(compiler: &mut Compiler, text: &Text) -> Checked<Relation> {
    let parsed = Sql::parse(text, |parser| {
        let first = parser.peek_token();
        let begins_query = match &first.token {
            Token::Word(word) => matches!(word.keyword, Keyword::SELECT | Keyword::WITH | Keyword::VALUES),
            token => *token == Token::LParen,
        };
        if !begins_query {
            return parser.expected("a SELECT, since a step only reads", first);
        }
        let query = parser.parse_query()?;
        let _ = parser.consume_token(&Token::SemiColon);
        Ok(query)
    });
    let (sql, query) = parsed?;
    Ok(Reader { compiler, sql: &sql }.query(&query, false)?.into_relation())
}

/// Reads the queries of one text.
pub(super) struct Reader<'a, 'c> {
    pub compiler: &'a mut Compiler<'c>,
    pub sql: &'a Rc<Sql>,
}

impl Reader<'_, '_> {
    /// If `positional`, two columns may have one name.
    pub fn query(&mut self, query: &ast::Query, positional: bool) -> Checked<Bound> {
        let around = self.compiler.scope.clone();
        let bound = self.with(query.with.as_ref()).and_then(|()| self.body(query, positional));
        self.compiler.scope = around;
        bound
    }

    fn with(&mut self, with: Option<&ast::With>) -> Checked<()> {
        let Some(ast::With { with_token, recursive, cte_tables }) = with else { return Ok(()) };
        if *recursive {
            let error = Diagnostic::error(Code::Unsupported, &self.sql.at(with_token.0.span), "`with` cannot recurse");
            return Err(error.help("a `hierarchy` step flattens parents and children").into());
        }
        for (position, table) in cte_tables.iter().enumerate() {
            let name = self.name(&table.alias.name);
            if cte_tables[..position].iter().any(|earlier| same_name(&earlier.alias.name.value, &name)) {
                let message = format!("two tables are named `{}`", name.value);
                return Err(Diagnostic::error(Code::RepeatedName, &name.span, message).into());
            }
            self.refuse(&table.alias, [(table.from.is_some(), "from")])?;
            let rows = self.table(&table.query).and_then(|rows| self.aliased(rows, &table.alias));
            let rows = self.compiler.report(rows);
            self.compiler.scope = self.compiler.scope.with_table(&name, rows);
        }
        Ok(())
    }

    /// A query that cannot see the columns of those around it.
    fn table(&mut self, query: &ast::Query) -> Checked<Relation> {
        self.sealed(|reader| Ok(reader.query(query, true)?.into_relation()))
    }

    fn sealed<T>(&mut self, work: impl FnOnce(&mut Reader) -> T) -> T {
        let sql = self.sql;
        self.compiler.within(self.compiler.scope.sealed(), |compiler| work(&mut Reader { compiler, sql }))
    }

    fn body(&mut self, query: &ast::Query, positional: bool) -> Checked<Bound> {
        let ast::Query {
            with: _,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let limit_by =
            matches!(limit_clause, Some(ast::LimitClause::LimitOffset { limit_by, .. }) if !limit_by.is_empty());
        let lacking = [
            (!locks.is_empty() || for_clause.is_some(), "for"),
            (settings.is_some(), "settings"),
            (format_clause.is_some(), "format"),
            (!pipe_operators.is_empty(), "|>"),
            (limit_by, "limit by"),
            (order_by.as_ref().is_some_and(|order| order.interpolate.is_some()), "interpolate"),
            (fetch.as_ref().is_some_and(|fetch| fetch.with_ties), "with ties"),
            (fetch.as_ref().is_some_and(|fetch| fetch.percent), "percent"),
        ];
        let refused = self.refuse(&**body, lacking);
        self.compiler.report(refused);
        let keys = match order_by.as_ref().map(|order| &order.kind) {
            Some(ast::OrderByKind::Expressions(keys)) => &keys[..],
            other => self.refuse(&**body, [(other.is_some(), "order by all")]).map(|()| &[][..])?,
        };
        let order_by = keys.iter().map(|key| SortTerm { sql: self.sql.clone(), ast: key.clone() }).collect();
        let limit = self.limit(limit_clause.as_ref(), fetch.as_ref());
        let limit = self.compiler.report(limit).flatten();
        self.rows(body, Select { order_by, limit, positional, ..Select::default() })
    }

    /// `select` has the clauses that stand after the body.
    fn rows(&mut self, body: &SetExpr, select: Select) -> Checked<Bound> {
        let rows = match body {
            SetExpr::Select(clauses) => return self.select(clauses, select),
            SetExpr::Query(query) if select.order_by.is_empty() && select.limit.is_none() => {
                return self.query(query, select.positional);
            }
            SetExpr::Query(query) => self.sealed(|reader| reader.query(query, select.positional))?.into_relation(),
            SetExpr::SetOperation { .. } => self.sealed(|reader| reader.set(body, select.positional))?,
            SetExpr::Values(values) => self.sealed(|reader| reader.values(values))?,
            _ => {
                let message = "a step only reads: this must be a SELECT";
                return Err(Diagnostic::error(Code::Unsupported, &self.sql.first_word(body.span()), message).into());
            }
        };
        let star = Item::Star { input: None, except: Vec::new(), span: self.sql.first_word(body.span()) };
        Ok(Select { items: vec![star], ..select }.bind(self.compiler, vec![rows.plan], &rows.fields))
    }

    fn select(&mut self, clauses: &ast::Select, mut select: Select) -> Checked<Bound> {
        let lacking = [
            (clauses.top.is_some(), "top"),
            (clauses.exclude.is_some(), "exclude"),
            (clauses.into.is_some(), "into"),
            (!clauses.lateral_views.is_empty(), "lateral view"),
            (clauses.prewhere.is_some(), "prewhere"),
            (!clauses.connect_by.is_empty(), "connect by"),
            (!clauses.cluster_by.is_empty(), "cluster by"),
            (!clauses.distribute_by.is_empty(), "distribute by"),
            (!clauses.sort_by.is_empty(), "sort by"),
            (clauses.value_table_mode.is_some(), "as"),
        ];
        let from = self.sealed(|reader| reader.from(&clauses.from));
        let ((), (inputs, fields)) = both(self.refuse(clauses, lacking), from)?;
        if let Some(surplus) = clauses.projection.get(COLUMNS) {
            let message = format!("a query selects at most {COLUMNS} columns");
            return Err(Diagnostic::error(Code::PastLimit, &self.sql.at(surplus.span()), message).into());
        }
        let items = all(clauses.projection.iter().map(|item| self.items(item, &fields)))?;
        select.items = items.into_iter().flatten().collect();
        (select.group_by, select.grouping) = self.group_by(clauses)?;
        [select.filter, select.having, select.qualify] =
            [&clauses.selection, &clauses.having, &clauses.qualify].map(|clause| Some(self.term(clause.as_ref()?)));
        select.windows = clauses.named_window.clone();
        match &clauses.distinct {
            Some(ast::Distinct::On(keys)) if !keys.is_empty() => {
                select.distinct_on = keys.iter().map(|key| self.term(key)).collect();
            }
            Some(ast::Distinct::On(_)) => self.refuse(clauses, [(true, "on ()")])?,
            other => select.distinct = matches!(other, Some(ast::Distinct::Distinct)),
        }
        Ok(select.bind(self.compiler, inputs, &fields))
    }

    fn items(&self, item: &ast::SelectItem, fields: &[Field]) -> Checked<Vec<Item>> {
        let value = |name: Option<&ast::Ident>, value| Item::Value {
            name: name.map(|name| self.name(name)),
            term: Some(Box::new(self.term(value))),
        };
        let (input, options) = match item {
            ast::SelectItem::UnnamedExpr(expr) => return Ok(vec![value(None, expr)]),
            ast::SelectItem::ExprWithAlias { expr, alias } => return Ok(vec![value(Some(alias), expr)]),
            ast::SelectItem::Wildcard(options) => (None, options),
            ast::SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(input), options) => {
                (Some(self.plain_name(input)?), options)
            }
            _ => return Err(super::unsupported(&self.sql.at(item.span()))),
        };
        let ast::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let lacking = [(opt_ilike.is_some(), "ilike"), (opt_rename.is_some(), "rename"), (opt_alias.is_some(), "as")];
        self.refuse(item, lacking)?;
        let mut except = match opt_exclude {
            Some(ast::ExcludeSelectItem::Single(name)) => vec![self.plain_name(name)?],
            Some(ast::ExcludeSelectItem::Multiple(names)) => all(names.iter().map(|name| self.plain_name(name)))?,
            None => Vec::new(),
        };
        let listed =
            opt_except.iter().flat_map(|list| [&list.first_element].into_iter().chain(&list.additional_elements));
        except.extend(listed.map(|name| self.name(name)));
        let replaced = opt_replace.iter().flat_map(|replace| &replace.items);
        let starred = input.as_ref().map(|input| input.as_str());
        let names = replaced.clone().map(|with| self.name(&with.column_name));
        all(names.map(|name| Field::find(fields, starred, &name, &name.span)))?;
        let star = Item::Star { input, except, span: self.sql.at(wildcard_token.0.span) };
        Ok([star].into_iter().chain(replaced.map(|with| value(Some(&with.column_name), &with.expr))).collect())
    }

    fn limit(
        &mut self,
        clause: Option<&ast::LimitClause>,
        fetch: Option<&ast::Fetch>,
    ) -> Checked<Option<Range<usize>>> {
        let (limit, offset) = match clause {
            Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            None => (None, None),
        };
        if let Some(limit) = limit.filter(|_| fetch.is_some()) {
            let message = "a query takes `limit` or `fetch`, not both";
            return Err(Diagnostic::error(Code::BadExpression, &self.sql.span(limit), message).into());
        }
        let mut count = |count: Option<&Expr>| {
            let term = count.map(|count| self.term(count));
            term.map(|term| self.sealed(|reader| Binder::new(reader.compiler, &[]).count(&term.sql, &term.ast)))
                .transpose()
        };
        let (rows, skipped) = both(count(limit.or(fetch.and_then(|fetch| fetch.quantity.as_ref()))), count(offset))?;
        let (rows, start) = (rows.or(fetch.map(|_| 1)), skipped.unwrap_or(0));
        Ok(rows.or(skipped).map(|_| start..start.saturating_add(rows.unwrap_or(usize::MAX))))
    }

    /// Refuses the clauses that are present. Each is looked for by its first word, from the start of `near` on.
    fn refuse<const N: usize>(&self, near: &impl Spanned, clauses: [(bool, &str); N]) -> Checked<()> {
        let refusal = |(_, clause): (bool, &str)| -> Checked<()> {
            Err(lacks(&self.sql.words_from(near.span().start, clause), &format!("`{clause}`")))
        };
        all(clauses.into_iter().filter(|(present, _)| *present).map(refusal)).map(drop)
    }

    fn term(&self, expression: &Expr) -> Term {
        Term { sql: self.sql.clone(), ast: expression.clone() }
    }

    fn name(&self, name: &ast::Ident) -> Name {
        self.sql.name(name)
    }

    fn plain_name(&self, name: &ast::ObjectName) -> Checked<Name> {
        if let [ast::ObjectNamePart::Identifier(only)] = &name.0[..] {
            return Ok(self.name(only));
        }
        let error = Diagnostic::error(Code::UnknownInput, &self.sql.at(name.span()), "a plain name is needed here");
        Err(error.help("a query reads sources and earlier steps; declare a table under `sources`").into())
    }
}

fn lacks(span: &Span, what: &str) -> Mistakes {
    let error = Diagnostic::error(Code::Unsupported, span, format!("Thalweg's SQL does not have {what} here"));
    error.help("docs/sql.md says what it has").into()
}
