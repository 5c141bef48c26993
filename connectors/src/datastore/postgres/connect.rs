//! Connections, which run on the threads that also talk to object stores. Every call here blocks.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use tokio_postgres::config::Host;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Config, Row};

use super::address::Address;
use super::tls::Tls;
use crate::datastore::Context;
use crate::file::Pending;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Types that are read as text are then spelled so that any server reads the same value back.
pub const SESSION: &str =
    "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex";

pub struct Server {
    pub name: Arc<str>,
    pub config: Config,
    pub tls: Tls,
    /// Is kept from one description to the next.
    idle: Mutex<Option<Connection>>,
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Server {
    pub fn new(context: &Context, address: Address) -> Result<Self, String> {
        let mut config: Config = address.for_driver().parse().map_err(|cause| words(&cause))?;
        if address.get("connect_timeout").is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("thalweg");
        }
        if config.get_hosts().is_empty() {
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        Ok(Self { name: context.name.clone(), config, tls: Tls::new(&address, &context.root)?, idle: Mutex::default() })
    }

    pub fn connect(&self) -> Result<Connection> {
        let tls = self.tls.connector().map_err(|cause| self.unreachable(cause))?;
        let (mut config, attempts) = (self.config.clone(), self.tls.attempts);
        // The driver's own limit ends once a socket is open, and a server may still never answer.
        let patience = config
            .get_connect_timeout()
            .map_or(Duration::MAX, |each| each.saturating_mul(config.get_hosts().len() as u32));
        let connecting = async move {
            let mut causes = Vec::new();
            for mode in attempts {
                match tokio::time::timeout(patience, config.ssl_mode(*mode).connect(tls.clone())).await? {
                    Ok((client, driver)) => return Ok((client, Pending::start(async { Ok(driver.await.is_ok()) }))),
                    Err(cause) => causes.push(words(&cause)),
                }
            }
            causes.dedup();
            Err(io::Error::other(causes.join("; and then ")))
        };
        let (client, driver) = Pending::start(connecting).wait().map_err(|cause| self.unreachable(cause))?;
        let subject = Subject { datastore: self.name.clone(), action: "describe", object: self.name.clone() };
        let connection = Connection { client: Arc::new(client), subject, _driver: driver };
        connection.execute(SESSION)?;
        Ok(connection)
    }

    pub fn unreachable(&self, cause: impl fmt::Display) -> Error {
        Error::Unreachable { datastore: self.name.clone(), cause: format!("{}: {cause}", self.hosts()) }
    }

    /// For what leaves nothing behind in the session.
    pub fn ask<T>(&self, question: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let connection = self.take()?;
        let answer = question(&connection);
        *self.idle.lock() = Some(connection);
        answer
    }

    /// The connection that described the objects, whose server process knows them by now, or else a new one.
    pub fn take(&self) -> Result<Connection> {
        let idle = self.idle.lock().take().filter(|connection| !connection.client.is_closed());
        idle.map_or_else(|| self.connect(), Ok)
    }

    pub fn address(&self) -> String {
        format!("postgresql://{}/{}", self.hosts(), self.config.get_dbname().or(self.config.get_user()).unwrap_or(""))
    }

    fn hosts(&self) -> String {
        let ports = self.config.get_ports();
        let host = |(at, host): (usize, &Host)| {
            let name = match host {
                Host::Tcp(name) => name.clone(),
                Host::Unix(folder) => folder.display().to_string(),
            };
            format!("{name}:{}", ports.get(at).or(ports.first()).unwrap_or(&5432))
        };
        self.config.get_hosts().iter().enumerate().map(host).collect::<Vec<_>>().join(", ")
    }
}

/// Dropped, it is cut, and the server undoes its transaction.
pub struct Connection {
    pub client: Arc<Client>,
    pub subject: Subject,
    _driver: Pending<bool>,
}

impl Connection {
    pub fn to(mut self, action: &'static str, object: &str) -> Self {
        (self.subject.action, self.subject.object) = (action, object.into());
        self
    }

    pub fn run<T: Send + 'static, F>(&self, request: impl FnOnce(Arc<Client>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, tokio_postgres::Error>> + Send + 'static,
    {
        let request = request(self.client.clone());
        let reply = Pending::start(async { Ok(request.await) }).wait().map_err(|cause| self.subject.failure(cause))?;
        reply.map_err(|cause| self.subject.error(&cause))
    }

    /// Any number of statements.
    pub fn execute(&self, sql: &str) -> Result<()> {
        let sql = sql.to_owned();
        self.run(|client| async move { client.batch_execute(&sql).await })
    }

    /// Tells how many rows one statement changed.
    pub fn change(&self, sql: &str) -> Result<u64> {
        let sql = sql.to_owned();
        self.run(|client| async move { client.execute_typed(&sql, &[]).await })
    }

    /// What `read` makes of each row. Every parameter is text.
    pub fn query<T>(
        &self,
        sql: &str,
        parameters: &[Option<&str>],
        read: impl FnMut(Row) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>> {
        let (sql, parameters) =
            (sql.to_owned(), Vec::from_iter(parameters.iter().map(|text| (text.map(str::to_owned), Type::TEXT))));
        let rows = self.run(|client| async move {
            futures::TryStreamExt::try_collect::<Vec<Row>>(client.query_typed_raw(&sql, parameters).await?).await
        })?;
        rows.into_iter().map(read).collect::<Result<_, _>>().map_err(|cause| self.subject.error(&cause))
    }

    /// The first value of the first row, unless it is NULL.
    pub fn value<T: tokio_postgres::types::FromSqlOwned>(
        &self,
        sql: &str,
        parameters: &[Option<&str>],
    ) -> Result<Option<T>> {
        Ok(self.query(sql, parameters, |row| row.try_get::<_, Option<T>>(0))?.into_iter().next().flatten())
    }
}

/// What a connection is for, to name in its errors.
#[derive(Debug, Clone)]
pub struct Subject {
    pub datastore: Arc<str>,
    pub action: &'static str,
    pub object: Arc<str>,
}

impl Subject {
    pub fn error(&self, error: &tokio_postgres::Error) -> Error {
        let cause = words(error);
        let is_cut = error.is_closed() || error.source().is_some_and(|source| source.is::<io::Error>());
        match error.code().map(|code| code.code()) {
            Some(code) if code.starts_with("23") => Error::Constraint { object: self.object.clone(), cause },
            code if is_cut || code.is_some_and(|code| code.starts_with("57P")) => {
                Error::Unreachable { datastore: self.datastore.clone(), cause }
            }
            _ => self.failure(cause),
        }
    }

    pub fn failure(&self, cause: impl ToString) -> Error {
        Error::Failed { action: self.action, object: self.object.clone(), cause: cause.to_string() }
    }
}

pub fn words(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => {
            let parts = [Some(said.message()), said.detail(), said.where_(), said.hint()];
            parts
                .into_iter()
                .flatten()
                .map(|part| part.trim_end_matches('.').replace('\n', "; "))
                .collect::<Vec<_>>()
                .join("; ")
        }
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
