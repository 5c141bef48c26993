//! Runs a script's statement.

use super::connect::Session;
use super::driver::Answer;
use super::write::value_parameter;
use crate::datastore::sql::Command;

pub fn execute(session: &Session, command: &Command) -> Answer<Vec<Option<String>>> {
    let product = session.sql.product;
    let values: Vec<_> = command.values.iter().map(|value| value_parameter(product, value)).collect();
    // The line break ends a comment at its end, which a driver may add to.
    let statement = session.connection.run(&(command.marked(|_, _| "?".to_owned()) + "\n"), &values)?;
    let rows = match statement.columns()?.is_empty() {
        true => Vec::new(),
        false => statement.cells(product.text_wire(), command.rows)?,
    };
    session.connection.end(true)?;
    Ok(rows.into_iter().map(|row| row.into_iter().next().flatten()).collect())
}
