//! Runs a script's statements.

use std::error::Error;
use std::pin::pin;

use bytes::BytesMut;
use futures::TryStreamExt;
use thalweg_dsl::Type;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::{self, Format, IsNull, ToSql, to_sql_checked};

use super::connect::Connection;
use super::types::to_native;
use crate::Result;
use crate::datastore::sql::Command;

pub fn execute(connection: &Connection, command: &Command) -> Result<Vec<Option<String>>> {
    // Text takes the type that its place calls for, as it would in quotes.
    let sql = command.marked(|number, ty| match ty {
        Type::Binary => format!("decode(${number}, 'hex')"),
        _ if ty.is_text() => format!("${number}"),
        _ => format!("${number}::{}", to_native(ty)),
    });
    let (values, wanted) =
        (Vec::from_iter(command.values.iter().map(|value| Spelled(value.spelling.clone()))), command.rows);
    connection.run(|client| async move {
        let mut found = Vec::new();
        // Only this way takes several statements, which it runs as one transaction.
        if values.is_empty() {
            let mut messages = pin!(client.simple_query_raw(&sql).await?);
            while let Some(message) = messages.try_next().await? {
                match message {
                    SimpleQueryMessage::RowDescription(_) => found.clear(),
                    SimpleQueryMessage::Row(row) if found.len() < wanted => {
                        found.push(row.try_get(0)?.map(str::to_owned));
                    }
                    _ => {}
                }
            }
            return Ok(found);
        }
        let statement = client.prepare(&sql).await?;
        if statement.columns().is_empty() || wanted == 0 {
            return client.execute_raw(&statement, values).await.map(|_| found);
        }
        let as_text = format!("WITH result (value) AS ({sql}\n) SELECT value::text FROM result");
        let mut rows = pin!(client.query_raw(&as_text, values).await?);
        while let Some(row) = rows.try_next().await? {
            found.extend((found.len() < wanted).then_some(row.try_get(0)?));
        }
        Ok(found)
    })
}

/// A parameter of any type, which the server reads from its text.
#[derive(Debug)]
struct Spelled(Option<String>);

impl ToSql for Spelled {
    fn to_sql(&self, _: &types::Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        self.0.to_sql(&types::Type::TEXT, out)
    }

    fn accepts(_: &types::Type) -> bool {
        true
    }

    fn encode_format(&self, _: &types::Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
