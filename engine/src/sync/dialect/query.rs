//! Follows the names through a query: its inputs, its subqueries and its result.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, Expr, GroupByExpr, Ident, JoinConstraint, JoinOperator, OrderBy, OrderByKind, Query, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, TableAlias, TableFactor, TableWithJoins, Visit, Visitor,
};
use thalweg_dsl::same_name;

use super::{Column, Reader, Table};

impl Reader<'_> {
    pub(super) fn query(&mut self, query: &Query) -> Table {
        let outside = self.named.len();
        for (with, table) in query.with.iter().flat_map(|with| with.cte_tables.iter().map(move |table| (with, table))) {
            if let (true, SetExpr::SetOperation { left, .. }) = (with.recursive, &*table.query.body) {
                let first = self.rows(left, None);
                let first = self.aliased(first, Some(&table.alias));
                self.named.push(first);
            }
            let rows = self.query(&table.query);
            let rows = self.aliased(rows, Some(&table.alias));
            self.named.push(rows);
        }
        let result = self.rows(&query.body, query.order_by.as_ref());
        self.expressions(&query.limit_clause);
        self.named.truncate(outside);
        result
    }

    fn rows(&mut self, body: &SetExpr, order: Option<&OrderBy>) -> Table {
        let result = match body {
            SetExpr::Select(select) => return self.select(select, order),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { left, right, .. } => (self.rows(left, None), self.rows(right, None)).0,
            SetExpr::Insert(statement) | SetExpr::Update(statement) | SetExpr::Delete(statement) => {
                self.statement(statement)
            }
            other => {
                self.expressions(other);
                Table { is_open: true, ..Table::default() }
            }
        };
        self.scopes.push(vec![result.clone()]);
        order.into_iter().for_each(|order| self.expressions(order));
        self.scopes.pop();
        result
    }

    fn select(&mut self, select: &ast::Select, order: Option<&OrderBy>) -> Table {
        self.scopes.push(Vec::new());
        self.from(&select.from);
        let result = self.items(&select.projection);
        self.expressions(&select.selection);
        self.expressions(&select.having);
        self.expressions(&select.qualify);
        self.expressions(&select.named_window);
        if let GroupByExpr::Expressions(keys, _) = &select.group_by {
            self.expressions(keys);
        }
        let mut keys: Vec<&Expr> = match order.map(|order| &order.kind) {
            Some(OrderByKind::Expressions(keys)) => keys.iter().map(|key| &key.expr).collect(),
            _ => Vec::new(),
        };
        if let Some(ast::Distinct::On(first_of)) = &select.distinct {
            keys.extend(first_of);
        }
        // A bare name here means a selected value before it means a column.
        for key in keys {
            match key {
                Expr::Identifier(name) if result.column(name).is_some_and(|it| it.of.is_none() && it.new.is_none()) => {
                    self.explain(name);
                }
                Expr::Identifier(name) => _ = self.name(std::slice::from_ref(name), &result.columns),
                other => self.expressions(other),
            }
        }
        self.scopes.pop();
        result
    }

    pub(super) fn items(&mut self, items: &[SelectItem]) -> Table {
        let (mut result, inputs) = (Table::default(), self.scopes.last().cloned().unwrap_or_default());
        let named = |name: &Ident| Column { name: name.value.clone(), new: None, of: None };
        for item in items {
            let mut starred = inputs.clone();
            match item {
                SelectItem::Wildcard(_) => {}
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    let Some(name) = table.0.last().and_then(|part| part.as_ident()) else { continue };
                    starred.retain(|table| same_name(&table.name, &name.value));
                    let bytes = self.explain(name);
                    if let Some(table) = starred.first().filter(|table| table.is_renamed) {
                        self.replace(bytes, table.written.clone());
                    }
                }
                SelectItem::UnnamedExpr(value) => {
                    starred.clear();
                    let Some((parts @ [.., name], is_bare)) = column_in(value) else {
                        self.expressions(value);
                        continue;
                    };
                    let new = self.name(parts, &[]).and_then(|column| column.new);
                    let (bytes, old) = (self.offsets.of(name.span), self.text(name));
                    match self.reading.edits.get_mut(&(bytes.start, bytes.end)).filter(|_| is_bare && new.is_some()) {
                        Some(edit) => {
                            *edit += &format!(" as {old}");
                            result.columns.push(named(name));
                        }
                        None => result.columns.push(Column { new, ..named(name) }),
                    }
                }
                other => {
                    starred.clear();
                    self.expressions(other);
                    if let SelectItem::ExprWithAlias { alias, .. } = other {
                        self.explain(alias);
                        result.columns.push(named(alias));
                    }
                }
            }
            result.is_open |= starred.iter().any(|table| table.is_open);
            result.columns.extend(starred.into_iter().flat_map(|table| table.columns));
        }
        result
    }

    /// Adds the tables to the innermost scope.
    pub(super) fn from(&mut self, from: &[TableWithJoins]) {
        for TableWithJoins { relation, joins } in from {
            self.factor(relation);
            for join in joins {
                self.factor(&join.relation);
                self.expressions(&join.join_operator);
                self.shared_columns(&join.join_operator);
            }
        }
    }

    fn factor(&mut self, factor: &TableFactor) {
        let (table, alias) = match factor {
            TableFactor::Table { name, alias, args: None, .. } => (self.table(name), alias.as_ref()),
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                let beside = self.scopes.last_mut().filter(|_| !lateral).map(std::mem::take);
                let rows = self.query(subquery);
                self.scopes.last_mut().into_iter().for_each(|scope| scope.extend(beside.clone().unwrap_or_default()));
                (rows, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.from(std::slice::from_ref(table_with_joins));
            }
            other => {
                self.expressions(other);
                (Table { is_open: true, ..Table::default() }, None)
            }
        };
        let table = self.aliased(table, alias);
        self.scopes.last_mut().into_iter().for_each(|scope| scope.push(table.clone()));
    }

    fn aliased(&mut self, mut table: Table, alias: Option<&TableAlias>) -> Table {
        let Some(alias) = alias else { return table };
        for (column, own) in table.columns.iter_mut().zip(&alias.columns) {
            *column = Column { name: own.name.value.clone(), new: None, of: None };
            self.explain(&own.name);
        }
        self.explain(&alias.name);
        Table { name: alias.name.value.clone(), written: self.text(&alias.name), is_renamed: false, ..table }
    }

    /// A join by name stays one only if the name changes on both sides.
    fn shared_columns(&mut self, join: &JoinOperator) {
        use JoinOperator as J;
        let (J::Join(by)
        | J::Inner(by)
        | J::Left(by)
        | J::LeftOuter(by)
        | J::Right(by)
        | J::RightOuter(by)
        | J::FullOuter(by)) = join
        else {
            return;
        };
        let tables = self.scopes.last().cloned().unwrap_or_default();
        match by {
            JoinConstraint::Natural if tables.iter().any(Table::changes) => self.refuse("it has a natural join".into()),
            JoinConstraint::Using(names) => {
                for name in names.iter().filter_map(|name| name.0.last()?.as_ident()) {
                    let mut new: Vec<_> = tables.iter().filter_map(|table| Some(&table.column(name)?.new)).collect();
                    let sides = new.len();
                    new.dedup();
                    if new.len() > 1 || sides < 2 && new.iter().any(|new| new.is_some()) {
                        self.refuse(format!("it joins with `using ({})`", name.value));
                    }
                    self.name(std::slice::from_ref(name), &[]);
                }
            }
            _ => {}
        }
    }

    /// All names and subqueries within a part of a statement.
    pub(super) fn expressions(&mut self, part: &impl Visit) {
        let _ = part.visit(&mut Walk { reader: self, depth: 0 });
    }
}

/// The column from which a value takes its name, and whether the value is nothing more.
fn column_in(value: &Expr) -> Option<(&[Ident], bool)> {
    match value {
        Expr::Identifier(name) => Some((std::slice::from_ref(name), true)),
        Expr::CompoundIdentifier(parts) => Some((parts, true)),
        Expr::Nested(inner) | Expr::Cast { expr: inner, .. } | Expr::Collate { expr: inner, .. } => {
            Some((column_in(inner)?.0, false))
        }
        _ => None,
    }
}

struct Walk<'a, 'r> {
    reader: &'a mut Reader<'r>,
    /// In subqueries, which the reader walks by itself.
    depth: usize,
}

impl Visitor for Walk<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if self.depth == 0 {
            self.reader.query(query);
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, value: &Expr) -> ControlFlow<()> {
        if let (0, Some((parts, true))) = (self.depth, column_in(value)) {
            self.reader.name(parts, &[]);
        }
        ControlFlow::Continue(())
    }
}
