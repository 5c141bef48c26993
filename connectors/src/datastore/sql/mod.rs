//! What SQL databases share: an extraction as one SELECT, and keyed reads and edits through a temporary table.
//! A [`Dialect`] says where one database differs.

mod command;
mod dialect;
pub mod keyed;
mod select;

pub use command::{BoundValue, Command, Execution, Executor};
pub use dialect::{Dialect, Operand, Rendered, Staging, Tested, like_pattern, quoted, standard};
pub use select::{FIRST_ALIAS, Select};

use super::{Object, ObjectColumn};
use crate::{Error, Rows};

/// Holds the number that the last commit carried for each subscription. The digit is the version of its format.
pub const CHECKPOINTS: &str = "thalweg_checkpoints_1";

/// A user's query as a table. The line break ends a comment at its end.
pub fn subquery(sql: &str) -> String {
    format!("({}\n)", sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace()))
}

/// The names of some columns, quoted and set off by commas.
pub fn names<'a>(dialect: &dyn Dialect, columns: impl IntoIterator<Item = &'a ObjectColumn>) -> String {
    columns.into_iter().map(|column| dialect.name(&column.name)).collect::<Vec<_>>().join(", ")
}

/// The statement that makes a table whose columns have their native types.
pub fn create_table(dialect: &dyn Dialect, object: &Object) -> String {
    let column = |column: &ObjectColumn| {
        let not_null = column.not_null || object.key.contains(&column.name);
        format!("{} {}{}", dialect.name(&column.name), column.native, if not_null { " NOT NULL" } else { "" })
    };
    let key: Vec<String> = object.key.iter().map(|name| dialect.name(name)).collect();
    let key = (!key.is_empty()).then(|| format!("PRIMARY KEY ({})", key.join(", ")));
    let parts: Vec<String> = object.columns.iter().map(column).chain(key).collect();
    format!("CREATE TABLE {} ({})", dialect.table(object), parts.join(", "))
}

pub fn columns_of(table: &Object, rows: &Rows) -> Vec<ObjectColumn> {
    rows.columns.iter().map(|column| table.columns[*column].clone()).collect()
}

/// For [`crate::Transaction::clear`], when a foreign key of `child` is in the way.
pub fn would_cascade(table: &Object, child: &str) -> Error {
    Error::Mismatch {
        file: table.name.as_str().into(),
        cause: format!("`replace` deletes every row, which would reach {child} through its foreign key"),
        fix: "use `mode: mirror`, which deletes only the rows that the input lacks".to_owned(),
    }
}
