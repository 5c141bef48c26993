//! The statements that a script may send. Of any other than these, only the tables and the queries within are seen.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Assignment, AssignmentTarget, ConflictTarget, FromTable, Ident, Insert, ObjectName, OnConflict, OnConflictAction,
    OnInsert, Statement, TableObject, UpdateTableFromKind, visit_relations,
};

use super::{Reader, Table};

impl Reader<'_> {
    /// Gives the result's columns.
    pub(super) fn statement(&mut self, statement: &Statement) -> Table {
        if let Statement::Query(query) = statement {
            return self.query(query);
        }
        self.scopes.push(Vec::new());
        let returning = match statement {
            Statement::Insert(insert) => {
                self.insert(insert);
                &insert.returning
            }
            Statement::Update(update) => {
                self.from(std::slice::from_ref(&update.table));
                self.own_columns(assigned(&update.assignments));
                if let Some(UpdateTableFromKind::BeforeSet(from) | UpdateTableFromKind::AfterSet(from)) = &update.from {
                    self.from(from);
                }
                self.expressions(&update.assignments);
                self.expressions(&update.selection);
                &update.returning
            }
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
                self.from(from);
                self.from(delete.using.as_deref().unwrap_or_default());
                self.expressions(&delete.selection);
                &delete.returning
            }
            Statement::Truncate(_) | Statement::Analyze(_) => {
                let _ = visit_relations(statement, |name| {
                    self.table(name);
                    ControlFlow::<()>::Continue(())
                });
                &None
            }
            other => {
                self.expressions(other);
                &None
            }
        };
        let result = self.items(returning.as_deref().unwrap_or_default());
        self.scopes.pop();
        result
    }

    fn insert(&mut self, insert: &Insert) {
        insert.source.iter().for_each(|rows| _ = self.query(rows));
        let TableObject::TableName(name) = &insert.table else { return };
        let mut table = self.table(name);
        if let Some(alias) = &insert.table_alias {
            (table.name, table.written, table.is_renamed) = (alias.alias.value.clone(), self.text(&alias.alias), false);
        }
        let excluded =
            Table { name: "excluded".into(), written: "excluded".into(), is_renamed: false, ..table.clone() };
        self.scopes.pop();
        self.scopes.push(vec![table]);
        self.own_columns(insert.columns.iter().filter_map(last_part));
        let Some(OnInsert::OnConflict(OnConflict { conflict_target, action })) = &insert.on else { return };
        if let Some(ConflictTarget::Columns(key)) = conflict_target {
            self.own_columns(key.iter());
        }
        if let OnConflictAction::DoUpdate(update) = action {
            self.own_columns(assigned(&update.assignments));
            self.scopes.last_mut().into_iter().for_each(|scope| scope.push(excluded.clone()));
            self.expressions(update);
        }
    }

    fn own_columns<'n>(&mut self, names: impl Iterator<Item = &'n Ident>) {
        names.for_each(|name| _ = self.name(std::slice::from_ref(name), &[]));
    }
}

fn assigned(assignments: &[Assignment]) -> impl Iterator<Item = &Ident> {
    let names = assignments.iter().flat_map(|assignment| match &assignment.target {
        AssignmentTarget::ColumnName(name) => std::slice::from_ref(name),
        AssignmentTarget::Tuple(names) => names,
    });
    names.filter_map(last_part)
}

fn last_part(name: &ObjectName) -> Option<&Ident> {
    name.0.last()?.as_ident()
}
