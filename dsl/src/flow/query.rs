//! The `query` step.

use crate::{Name, Spanned, Text};

#[derive(Debug, Clone)]
pub struct Query {
    pub from: Name,
    pub join: Vec<Join>,
    pub filter: Option<Text>,
    pub group_by: Vec<Text>,
    pub having: Option<Text>,
    /// Empty when left out, which selects all columns.
    pub select: Vec<Selection>,
    pub distinct: bool,
    /// Expressions, each optionally with `asc`, `desc` and `nulls first` or `nulls last`.
    pub order_by: Vec<Text>,
    /// A number or a variable.
    pub limit: Option<Text>,
}

/// `column`, `step.column`, `step.*` or `*`; or, with a name, any expression.
#[derive(Debug, Clone)]
pub struct Selection {
    pub name: Option<Name>,
    pub expression: Text,
}

/// Has `on` or `using`, never both.
#[derive(Debug, Clone)]
pub struct Join {
    pub kind: JoinKind,
    pub input: Name,
    pub alias: Option<Name>,
    pub on: Option<Text>,
    pub using: Vec<Name>,
    pub expect: Option<Spanned<Expect>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    Asof,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    /// A row that matches more than once is refused.
    One,
}
