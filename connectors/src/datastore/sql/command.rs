//! A statement of a script, in the datastore's own dialect.

use thalweg_dsl::Type;

use crate::Result;

pub trait Executor {
    /// A connection for one command. If this fails, nothing was sent.
    fn connect(&self) -> Result<Execution<'_>>;
}

/// Runs a command and commits. Gives the first column of its last result, as text.
pub type Execution<'a> = Box<dyn FnOnce(&Command) -> Result<Vec<Option<String>>> + 'a>;

#[derive(Debug, Clone, Default)]
pub struct Command {
    pub sql: String,
    /// In the order of their places.
    pub values: Vec<BoundValue>,
    /// How many rows of the result are wanted. All of the statement takes effect all the same.
    pub rows: usize,
}

/// A value that travels beside the statement, and so is never read as SQL.
#[derive(Debug, Clone)]
pub struct BoundValue {
    /// The byte of the statement before which it stands.
    pub place: usize,
    /// In its plain spelling; `None` is NULL.
    pub spelling: Option<String>,
    pub ty: Type,
}

impl Command {
    /// The statement with a marker for each value, which is given its number from 1.
    pub fn marked(&self, marker: impl Fn(usize, &Type) -> String) -> String {
        let (mut marked, mut done) = (String::new(), 0);
        for (number, value) in (1..).zip(&self.values) {
            marked += &format!("{} {} ", &self.sql[done..value.place], marker(number, &value.ty));
            done = value.place;
        }
        marked + self.sql[done..].trim_end_matches(|c: char| c == ';' || c.is_whitespace())
    }
}
