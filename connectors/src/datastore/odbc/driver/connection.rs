//! A connection, what it tells of its driver, and the statements that it starts.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use odbc_api::sys::{self, CompletionType, HandleType, Pointer, SqlDataType};

use super::{Answer, Fault, Handle, Parameter, Statement, WORD, Word, terminated};

const SERIALIZABLE: usize = 8;

fn length<T: TryFrom<usize>>(text: &str) -> Answer<T> {
    text.len().try_into().map_err(|_| Fault::new("a name, setting or statement is too long for ODBC"))
}

/// It commits only when told to.
#[derive(Clone)]
pub struct Connection(Arc<Handle>);

/// The catalog functions. `table` is a pattern for tables and columns, and a name for keys.
pub enum Catalog<'a> {
    Types,
    Tables {
        schema: Option<&'a str>,
        table: &'a str,
    },
    Columns {
        schema: Option<&'a str>,
        table: &'a str,
    },
    PrimaryKey {
        schema: Option<&'a str>,
        table: &'a str,
    },
    /// The foreign keys that refer to a table.
    Referrers {
        schema: Option<&'a str>,
        table: &'a str,
    },
}

impl Connection {
    pub fn open(settings: &str) -> Answer<Self> {
        let environment = Arc::new(Handle::new(HandleType::Env, None)?);
        let (attribute, version) = (sys::EnvironmentAttribute::OdbcVersion, sys::AttrOdbcVersion::Odbc3);
        // SAFETY: this attribute is a number.
        environment.check(unsafe { sys::SQLSetEnvAttr(environment.raw.as_henv(), attribute, version.into(), 0) })?;
        let connection = Self(Arc::new(Handle::new(HandleType::Dbc, Some(&environment))?));
        let (raw, quiet) = (connection.0.raw.as_hdbc(), sys::DriverConnectOption::NoPrompt);
        let (bytes, terminated) = (length(settings)?, format!("{settings}\0"));
        // SAFETY: the text has the stated length, and no output is asked for.
        let code =
            unsafe { sys::SQLDriverConnect(raw, null_mut(), terminated.as_ptr(), bytes, null_mut(), 0, &mut 0, quiet) };
        connection.0.check(code)?;
        connection.set(sys::ConnectionAttribute::AUTOCOMMIT, 0)?;
        Ok(connection)
    }

    fn set(&self, attribute: sys::ConnectionAttribute, number: usize) -> Answer<()> {
        // SAFETY: both attributes that are set are numbers.
        self.0.check(unsafe { sys::SQLSetConnectAttr(self.0.raw.as_hdbc(), attribute, number as Pointer, 0) }).map(drop)
    }

    /// From now on each statement is a transaction of its own.
    pub fn autocommit(&self) -> Answer<()> {
        self.set(sys::ConnectionAttribute::AUTOCOMMIT, 1)
    }

    pub fn serialize(&self) -> Answer<()> {
        self.set(sys::ConnectionAttribute::TXN_ISOLATION, SERIALIZABLE)
    }

    fn info(&self, kind: sys::InfoType) -> Answer<[u8; 256]> {
        let mut words = [0 as Word; 256 / WORD];
        // SAFETY: the buffer has the stated length, and holds any number.
        self.0.check(unsafe { sys::SQLGetInfo(self.0.raw.as_hdbc(), kind, words.as_mut_ptr().cast(), 256, &mut 0) })?;
        Ok(std::array::from_fn(|at| words[at / WORD].to_ne_bytes()[at % WORD]))
    }

    pub fn product_name(&self) -> Answer<String> {
        Ok(terminated(&self.info(sys::InfoType::DbmsName)?))
    }

    pub fn quote(&self) -> Answer<Option<char>> {
        Ok(terminated(&self.info(sys::InfoType::IdentifierQuoteChar)?).trim().chars().next())
    }

    pub fn has_transactions(&self) -> Answer<bool> {
        Ok(self.info(sys::InfoType::TransactionCapable)?[..2] != [0, 0])
    }

    /// Whether a bound value can be asked for again, and whether that holds within a block of rows too.
    pub(super) fn can_refetch(&self) -> Answer<[bool; 2]> {
        const IN_BLOCK: u32 = 4;
        const BOUND: u32 = 8;
        let [a, b, c, d, ..] = self.info(sys::InfoType::GetDataExtensions)?;
        Ok([BOUND, BOUND | IN_BLOCK].map(|needed| u32::from_ne_bytes([a, b, c, d]) & needed == needed))
    }

    pub fn end(&self, commit: bool) -> Answer<()> {
        let how = if commit { CompletionType::Commit } else { CompletionType::Rollback };
        // SAFETY: the handle is alive.
        self.0.check_rows(unsafe { sys::SQLEndTran(self.0.kind, self.0.raw, how) }, &[]).map(drop)
    }

    fn statement(&self) -> Answer<Statement> {
        Ok(Statement {
            handle: Handle::new(HandleType::Stmt, Some(&self.0))?,
            connection: self.clone(),
            bound: Vec::new(),
        })
    }

    pub fn prepare(&self, sql: &str) -> Answer<Statement> {
        let (statement, bytes, terminated) = (self.statement()?, length(sql)?, format!("{sql}\0"));
        // SAFETY: the text has the stated length.
        statement.handle.check(unsafe { sys::SQLPrepare(statement.raw(), terminated.as_ptr(), bytes) })?;
        Ok(statement)
    }

    /// Runs a statement once, with the first value of each parameter.
    pub fn run(&self, sql: &str, parameters: &[Parameter]) -> Answer<Statement> {
        let mut statement = self.prepare(sql)?;
        statement.execute(parameters, 0..1, 1)?;
        Ok(statement)
    }

    pub fn catalog(&self, question: Catalog) -> Answer<Statement> {
        use Catalog as C;
        let (schema, table) = match question {
            C::Types => (None, ""),
            C::Tables { schema, table }
            | C::Columns { schema, table }
            | C::PrimaryKey { schema, table }
            | C::Referrers { schema, table } => (schema, table),
        };
        let (statement, none) = (self.statement()?, null());
        let (schema_bytes, table_bytes) = (schema.map_or(Ok(0), length)?, length(table)?);
        let (schema, table) = (schema.map(|schema| format!("{schema}\0")), format!("{table}\0"));
        let (raw, schema, table) = (statement.raw(), schema.as_deref().map_or(none, str::as_ptr), table.as_ptr());
        // SAFETY: each text is absent, or has the stated length and outlives the call.
        statement.handle.check(unsafe {
            match question {
                C::Types => sys::SQLGetTypeInfo(raw, SqlDataType::UNKNOWN_TYPE),
                C::Tables { .. } => sys::SQLTables(raw, none, 0, schema, schema_bytes, table, table_bytes, none, 0),
                C::Columns { .. } => sys::SQLColumns(raw, none, 0, schema, schema_bytes, table, table_bytes, none, 0),
                C::PrimaryKey { .. } => sys::SQLPrimaryKeys(raw, none, 0, schema, schema_bytes, table, table_bytes),
                C::Referrers { .. } => sys::SQLForeignKeys(
                    raw,
                    none,
                    0,
                    schema,
                    schema_bytes,
                    table,
                    table_bytes,
                    none,
                    0,
                    none,
                    0,
                    none,
                    0,
                ),
            }
        })?;
        Ok(statement)
    }
}
