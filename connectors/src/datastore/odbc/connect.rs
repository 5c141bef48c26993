//! From the settings to a connection, and from a driver's faults to errors.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use thalweg_dsl::Text;
use thalweg_dsl::datastore::Odbc as Settings;

use super::dialect::Sql;
use super::driver::{Answer, Catalog, Connection, Fault};
use super::product::Product;
use crate::datastore::{Context, Secret};
use crate::{Error, Result};

const SQLITE_CONSTRAINT: i32 = 19;

#[derive(Debug)]
pub struct Database {
    pub name: Arc<str>,
    attributes: Secret,
    binary_collation: bool,
    product: OnceLock<Product>,
    /// Whether this run may be reading it.
    pub is_source: AtomicBool,
}

#[derive(Clone)]
pub struct Session {
    pub connection: Connection,
    pub sql: Sql,
    datastore: Arc<str>,
}

impl Database {
    pub fn new(settings: &Settings, context: &Context) -> Result<Self> {
        let given = settings.connection.as_ref().map(|given| context.secret(given));
        let given = given.as_ref().map_or("", |given| given.expose().trim().trim_end_matches(';'));
        passwords(given).for_each(|password| drop(Secret::new(password)));
        let secret =
            |setting: &Option<Text>| setting.as_ref().map(|setting| context.secret(setting).expose().to_owned());
        let dsn = settings.dsn.as_ref().map(|dsn| context.text(dsn));
        let mut attributes = if given.is_empty() { String::new() } else { format!("{given};") };
        for (key, name, value) in [
            ("dsn", "DSN", dsn),
            ("user", "UID", secret(&settings.user)),
            ("password", "PWD", secret(&settings.password)),
        ] {
            let Some(value) = value else { continue };
            let value = escaped(&value).ok_or_else(|| {
                let cause = format!(
                    "`{key}` holds a NUL, or text like `;name=` that a driver could take for another attribute"
                );
                context.mismatch(cause, "change it, or keep it in the data source's own definition")
            })?;
            attributes += &format!("{name}={value};");
        }
        Ok(Self {
            name: context.name.clone(),
            attributes: Secret::new(attributes),
            binary_collation: settings.binary_collation,
            product: OnceLock::new(),
            is_source: AtomicBool::new(false),
        })
    }

    /// The attributes that say where the database is.
    pub fn address(&self) -> String {
        const PLACES: [&str; 10] =
            ["dsn", "filedsn", "server", "servername", "servernode", "host", "port", "database", "databasename", "dbq"];
        let attributes = self.attributes.expose().split(';').filter_map(|attribute| attribute.split_once('='));
        let attributes = attributes.map(|(name, value)| (name.trim().to_lowercase(), value.trim()));
        let places = attributes.filter(|(name, _)| PLACES.contains(&name.as_str()));
        let places: std::collections::BTreeSet<String> =
            places.map(|(name, value)| format!("{name}={value};")).collect();
        format!("odbc://{}", String::from_iter(places))
    }

    /// The SQL of this database, as far as it is known without a connection.
    pub fn sql(&self) -> Sql {
        let product = self.product.get().copied().unwrap_or_default();
        Sql { product, quote: '"', sorts_bytes: self.binary_collation || product.sorts_bytes() }
    }

    pub fn connect(&self) -> Result<Session> {
        self.session().map_err(|fault| Error::Unreachable { datastore: self.name.clone(), cause: fault.message })
    }

    fn session(&self) -> Answer<Session> {
        let attributes = self.sql().product.attributes();
        let connection = Connection::open(&format!("{}{attributes}", self.attributes.expose()))?;
        let product = Product::named(&connection.product_name()?);
        // Only a first connection tells which attributes the driver needs.
        if self.product.get_or_init(|| product).attributes() != attributes {
            drop(connection);
            return self.session();
        }
        let sql = Sql { quote: connection.quote()?.unwrap_or('"'), ..self.sql() };
        Ok(Session { connection, sql, datastore: self.name.clone() })
    }
}

impl Session {
    /// A connection for a user's query. It never commits, and where it can it refuses to write.
    pub fn read_only(self) -> Result<Self> {
        if self.sql.product == Product::Postgres {
            self.execute("SET TRANSACTION READ ONLY").map_err(self.failed("read", &self.datastore))?;
        }
        Ok(self)
    }

    /// As [`Self::read_only`], for one long result. Within a transaction, SQLite's driver would hold all of it in memory.
    pub fn streaming(self) -> Result<Self> {
        if self.sql.product == Product::Sqlite {
            let streams = self.connection.autocommit().and_then(|()| self.execute("PRAGMA query_only = ON"));
            streams.map_err(self.failed("read", &self.datastore))?;
        }
        self.read_only()
    }

    /// Tells how many rows it changed.
    pub fn execute(&self, sql: &str) -> Answer<u64> {
        self.connection.run(sql, &[])?.changed_rows()
    }

    /// The first value of a result, or empty text.
    pub fn value(&self, sql: &str) -> Answer<String> {
        Ok(self
            .connection
            .run(sql, &[])?
            .texts(self.sql.product.text_wire())?
            .into_iter()
            .flatten()
            .next()
            .unwrap_or_default())
    }

    /// The rows of a catalog function, each with at least the columns that ODBC prescribes.
    pub fn catalog<const COLUMNS: usize>(&self, question: Catalog) -> Answer<Vec<[String; COLUMNS]>> {
        let padded = |row: Vec<String>| {
            let mut values = row.into_iter();
            std::array::from_fn(|_| values.next().unwrap_or_default())
        };
        Ok(self.connection.catalog(question)?.texts(self.sql.product.text_wire())?.into_iter().map(padded).collect())
    }

    pub fn failed(&self, action: &'static str, object: &str) -> impl Fn(Fault) -> Error + Send + use<> {
        let (datastore, object, product) = (self.datastore.clone(), Arc::<str>::from(object), self.sql.product);
        move |Fault { state, code, message: cause }| match state.get(..2) {
            Some("08") => Error::Unreachable { datastore: datastore.clone(), cause },
            Some("23") => Error::Constraint { object: object.clone(), cause },
            _ if product == Product::Sqlite && code == SQLITE_CONSTRAINT => {
                Error::Constraint { object: object.clone(), cause }
            }
            _ if state == "40001" && action == "load" => Error::Moved { object: object.clone() },
            _ => Error::Failed { action, object: object.clone(), cause },
        }
    }
}

/// A value as it stands in a connection string. Some drivers know no braces, so it must be harmless without them too.
fn escaped(value: &str) -> Option<String> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c.is_whitespace());
    let has_attribute = value.split(';').skip(1).filter_map(|part| part.split_once('=')).any(|(name, _)| is_name(name));
    let is_plain = value.trim() == value && !value.contains([';', '{', '}', '=', '+', '%']);
    (!has_attribute && !value.contains('\0'))
        .then(|| if is_plain { value.to_owned() } else { format!("{{{}}}", value.replace('}', "}}")) })
}

/// The passwords that a connection string holds, or the start of each if it has a semicolon.
fn passwords(attributes: &str) -> impl Iterator<Item = &str> {
    let pairs = attributes.split(';').filter_map(|attribute| attribute.split_once('='));
    let secret = pairs.filter(|(name, _)| ["pwd", "password"].contains(&name.trim().to_lowercase().as_str()));
    secret.map(|(_, value)| value.trim().trim_matches(['{', '}']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_end_its_attribute() {
        assert_eq!(escaped("my source").as_deref(), Some("my source"));
        assert_eq!(escaped("a};b").as_deref(), Some("{a}};b}"));
        assert_eq!(escaped(" 1+1=2").as_deref(), Some("{ 1+1=2}"));
        assert_eq!([escaped("x};Database=other"), escaped("x; Port =1"), escaped("x\0")], [None, None, None]);
    }

    #[test]
    fn passwords_are_found_in_a_connection_string() {
        assert_eq!(Vec::from_iter(passwords("DSN=a;Pwd={b c}; password = d;UID=e")), ["b c", "d"]);
    }
}
