//! What a query sees besides its own inputs: the tables of `with`, and the columns of the queries around it.

use std::cell::RefCell;
use std::rc::Rc;

use thalweg_dsl::{Code, Diagnostic, Name, Span, same_name};

use super::{Checked, Compiler, Mistakes};
use crate::expression::Expression;
use crate::plan::{Field, Relation, Slot};

#[derive(Clone, Default)]
pub struct Scope {
    tables: Option<Rc<Table>>,
    outer: Option<Rc<Outer>>,
    /// Set where the outer columns are known only in order to say that they cannot be used.
    sealed: bool,
    /// Whether it lies in a subquery that only some rows reach.
    pub in_branch: bool,
}

struct Table {
    name: String,
    /// `None` after a mistake.
    rows: Option<Relation>,
    earlier: Option<Rc<Table>>,
}

struct Outer {
    fields: Vec<Field>,
    scope: Scope,
    parameters: RefCell<Vec<Parameter>>,
}

/// A column of the outer query, as a subquery knows it.
#[derive(Clone)]
pub struct Parameter {
    pub slot: Slot,
    pub outer: Slot,
    /// Its first use.
    pub span: Span,
}

impl Scope {
    pub fn with_table(&self, name: &str, rows: Option<Relation>) -> Self {
        let table = Table { name: name.to_owned(), rows, earlier: self.tables.clone() };
        Self { tables: Some(Rc::new(table)), ..self.clone() }
    }

    /// For a subquery of the query that has these columns.
    pub fn below(&self, fields: &[Field], in_branch: bool) -> Self {
        let outer = Outer { fields: fields.to_vec(), scope: self.clone(), parameters: RefCell::default() };
        Self { tables: self.tables.clone(), outer: Some(Rc::new(outer)), sealed: false, in_branch }
    }

    pub fn sealed(&self) -> Self {
        Self { sealed: true, ..self.clone() }
    }

    pub fn is_subquery(&self) -> bool {
        self.outer.is_some() && !self.sealed
    }

    /// The outer columns used so far.
    pub fn parameters(&self) -> Vec<Parameter> {
        self.outer.as_ref().filter(|_| !self.sealed).map(|outer| outer.parameters.borrow().clone()).unwrap_or_default()
    }

    /// `None` if no query around has such an input or column. `span` is where the reference begins.
    pub fn column(&self, input: Option<&str>, name: &Name, span: &Span) -> Option<Checked<Slot>> {
        let outer = self.outer.as_ref()?;
        let found = if knows(&outer.fields, input, name) {
            Field::find(&outer.fields, input, name, &name.span).map(|field| field.slot.clone())
        } else {
            outer.scope.column(input, name, span)?
        };
        if self.sealed {
            let message = "this belongs to an outer query, which cannot be seen from here";
            let error = Diagnostic::error(Code::Unsupported, span, message);
            return Some(Err(error
                .help("move the condition to the `where` of the subquery's outermost `select`")
                .into()));
        }
        let mut parameters = outer.parameters.borrow_mut();
        Some(found.map(|outer| match parameters.iter().find(|known| known.outer == outer) {
            Some(known) => known.slot.clone(),
            None => {
                let slot = Expression::column(&outer).slot(outer.name());
                parameters.push(Parameter { slot: slot.clone(), outer, span: span.clone() });
                slot
            }
        }))
    }
}

/// Whether a name is meant for these fields rather than for those further out.
pub fn knows(fields: &[Field], input: Option<&str>, name: &str) -> bool {
    fields.iter().any(|field| input.map_or_else(|| same_name(field.slot.name(), name), |input| field.belongs_to(input)))
}

impl Compiler<'_> {
    pub fn within<T>(&mut self, scope: Scope, work: impl FnOnce(&mut Self) -> T) -> T {
        let around = std::mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = around;
        result
    }

    /// A table of `with`, or else a source or an earlier step.
    pub fn table(&mut self, name: &Name) -> Checked<Relation> {
        let mut tables = std::iter::successors(self.scope.tables.as_deref(), |table| table.earlier.as_deref());
        match tables.find(|table| same_name(&table.name, name)) {
            Some(table) => Ok(table.rows.clone().ok_or_else(Mistakes::reported)?.named(name)),
            None => self.read(name),
        }
    }
}
