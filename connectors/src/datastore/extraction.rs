//! The work of `abap` steps, described so that a datastore can do it.
//!
//! Every operation has the engine's meaning: SQL's logic of NULL, exact arithmetic, and text that compares byte by
//! byte in UTF-8, with letter case and blanks at its end counting.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thalweg_dsl::{Column, Type};

use super::Object;
use super::object::{parse, spell};
use crate::{Error, Size, Source};

/// A datastore that filters, joins or groups rows itself.
pub trait Extractor {
    /// A source of exactly these rows and columns. Connects no sooner than [`Source::read`].
    fn extract(&self, extraction: &Extraction) -> Result<Arc<dyn Source>, Unable>;
}

/// The rows that `abap` steps want of one object. Its service is told, but not trusted: the engine filters again.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// All must be true.
    pub conditions: Vec<Term>,
    /// The columns that must equal those of one of the entries, which come with the read.
    pub entries: Vec<usize>,
}

/// What a datastore cannot do with the engine's result, in words that follow "cannot", such as "compute `upper`".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot {0}")]
pub struct Unable(pub String);

/// One SELECT. Its parts apply in this order.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extraction {
    pub from: Input,
    /// A right or full join comes first, after an extraction that has the keys of its side as columns.
    pub joins: Vec<Join>,
    /// All must be true.
    pub conditions: Vec<Term>,
    /// With no terms, all rows are one group.
    pub group_by: Option<Vec<Term>>,
    pub columns: Vec<(String, Term)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Object(Arc<Object>),
    Extraction(Box<Extraction>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub kind: JoinKind,
    pub input: Extraction,
    /// All must be true.
    pub on: Vec<Term>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Term {
    #[serde(rename = "type", serialize_with = "spell", deserialize_with = "parse")]
    pub ty: Type,
    pub form: Form,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// Input 0 is `from`, and each join adds one.
    Column {
        input: usize,
        position: usize,
    },
    /// In its plain spelling, or NULL. ABAP's initial date is the day before the year 1, `0000-12-31`.
    Value(Option<String>),
    Apply(Operation, Vec<Term>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// Of two values of one type.
    Compare(Comparison),
    And,
    Or,
    Not,
    IsNull,
    /// A value, then the constants that it is looked for in.
    In,
    /// Whether the whole of a text matches.
    Like(Vec<Wildcard>),
    /// Conditions and results in turn, then the default.
    Case,
    Coalesce,
    /// To the term's type: a number to a number, a date to a timestamp, or an integer or a date to text. An exact number
    /// is rounded half away from zero, and a float becomes no exact number. Text becomes a number only where the datastore holds it as one.
    Convert,
    /// A date as eight digits, and NULL as `00000000`.
    Dats,
    /// Of numbers. Exact ones may differ in scale, and the result has the term's.
    Add,
    Subtract,
    Multiply,
    /// An exact quotient is rounded half away from zero. Division by zero fails.
    Divide,
    /// Texts one after the other, or NULL if one is.
    Concatenate,
    /// In characters.
    Length,
    /// The characters from `start` on, which counts from 1.
    Substring {
        start: u32,
        length: Option<u32>,
    },
    /// By Unicode's rules.
    Upper,
    Lower,
    /// Drops blanks.
    TrimStart,
    TrimEnd,
    /// Of a date or timestamp, in UTC.
    Year,
    Month,
    Day,
    /// Of the rows in a group, or of those with a value.
    Count,
    CountDistinct,
    Sum,
    Least,
    Greatest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wildcard {
    Exactly(char),
    AnyCharacter,
    AnyText,
}

impl Extraction {
    /// All rows and columns.
    pub fn of(object: &Object) -> Self {
        let columns = object.columns.iter().enumerate();
        Self {
            columns: columns.map(|(at, column)| (column.name.clone(), Term::column(0, at, &column.ty))).collect(),
            from: Input::Object(Arc::new(object.clone())),
            joins: Vec::new(),
            conditions: Vec::new(),
            group_by: None,
        }
    }

    /// The columns of its [`Source`]. Only one that comes straight from an object is known not to be NULL.
    pub fn plain_columns(&self) -> Vec<Column> {
        let not_null = |term: &Term| match (&term.form, self.object()) {
            (Form::Column { position, .. }, Some(object)) => object.columns[*position].not_null,
            _ => false,
        };
        let column =
            |(name, term): &(String, Term)| Column { not_null: not_null(term), ..Column::new(name, term.ty.clone()) };
        self.columns.iter().map(column).collect()
    }

    /// The object, if each row is one of its rows.
    pub fn object(&self) -> Option<&Object> {
        match &self.from {
            Input::Object(object) if self.joins.is_empty() && self.group_by.is_none() => Some(object),
            _ => None,
        }
    }

    /// Conditions are left out of account, as they are for files.
    pub fn size(&self) -> Size {
        Size { rows: self.object().and_then(|object| object.rows.0), bytes: None }
    }

    /// The object that its rows start from.
    pub fn first_object(&self) -> &Object {
        match &self.from {
            Input::Object(object) => object,
            Input::Extraction(inner) => inner.first_object(),
        }
    }
}

impl Term {
    pub fn column(input: usize, position: usize, ty: &Type) -> Self {
        Self { ty: ty.clone(), form: Form::Column { input, position } }
    }

    pub fn apply(operation: Operation, arguments: Vec<Term>, ty: Type) -> Self {
        Self { ty, form: Form::Apply(operation, arguments) }
    }

    /// The positions of the columns that the terms read from one input.
    pub fn reads<'a>(terms: impl IntoIterator<Item = &'a Term>, wanted: usize) -> BTreeSet<usize> {
        let (mut positions, mut open) = (BTreeSet::new(), Vec::from_iter(terms));
        while let Some(term) = open.pop() {
            match &term.form {
                Form::Column { input, position } if *input == wanted => drop(positions.insert(*position)),
                Form::Apply(_, arguments) => open.extend(arguments),
                _ => {}
            }
        }
        positions
    }
}

impl Operation {
    /// For a datastore that has no way to do this.
    pub fn unable(&self, arguments: impl IntoIterator<Item = Type>) -> Unable {
        let name = format!("{self:?}").to_lowercase();
        let name = name.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let types: Vec<String> = arguments.into_iter().map(|ty| ty.to_string()).collect();
        Unable(format!("compute `{name}` of {}", types.join(" and ")))
    }
}

impl Unable {
    /// For an extraction that nobody checked.
    pub fn reading(self, extraction: &Extraction) -> Error {
        Error::Failed {
            action: "read",
            object: extraction.first_object().name.as_str().into(),
            cause: self.to_string(),
        }
    }
}
