//! The calls into the driver manager. Every value travels as bytes, in one of the forms of [`Wire`].
//!
//! The safe types of `odbc_api` will not do: they panic when a lost connection is dropped, take an array of parameters
//! in which some rows failed for a success, and cannot fetch the rest of a value that outgrew its buffer.
#![allow(unsafe_code)]

mod cursor;
mod parameters;

use std::ptr::{null, null_mut};
use std::sync::Arc;

use odbc_api::sys::{self, CDataType, CompletionType, HandleType, Pointer, SqlDataType, SqlReturn};

pub use cursor::{Cursor, Output};
pub use parameters::Parameter;

const TEXT_BYTES: usize = 4096;
const SERIALIZABLE: usize = 8;

/// What a driver said.
#[derive(Debug, Clone, Default, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub state: String,
    pub code: i32,
    pub message: String,
}

pub type Answer<T> = Result<T, Fault>;

impl Fault {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Utf8,
    Utf16,
    Binary,
    Double,
}

impl Wire {
    fn c_type(self) -> CDataType {
        match self {
            Wire::Utf8 => CDataType::Char,
            Wire::Utf16 => CDataType::WChar,
            Wire::Binary => CDataType::Binary,
            Wire::Double => CDataType::Double,
        }
    }

    /// The zeros that a driver writes after a value.
    fn terminator(self) -> usize {
        match self {
            Wire::Utf8 => 1,
            Wire::Utf16 => 2,
            Wire::Binary | Wire::Double => 0,
        }
    }

    /// The words that a value of so many bytes takes in a buffer. A driver finds doubles by their own size.
    fn words(self, bytes: usize) -> usize {
        if self == Wire::Double { 1 } else { (bytes + self.terminator()).div_ceil(WORD).max(1) }
    }
}

/// Buffers are made of words, so that they are aligned for any type.
type Word = u64;
const WORD: usize = size_of::<Word>();

/// It keeps its parent alive.
struct Handle {
    kind: HandleType,
    raw: sys::Handle,
    _parent: Option<Arc<Handle>>,
}

// SAFETY: ODBC lets any thread use any handle, and the driver manager locks it for each call.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    fn new(kind: HandleType, parent: Option<&Arc<Handle>>) -> Answer<Self> {
        let mut raw = sys::Handle::null();
        // SAFETY: the parent is alive, or absent for an environment.
        let code =
            unsafe { sys::SQLAllocHandle(kind, parent.map_or(sys::Handle::null(), |parent| parent.raw), &mut raw) };
        match parent {
            Some(parent) => drop(parent.check(code)?),
            None if code != SqlReturn::SUCCESS => return Err(Fault::new("the ODBC driver manager does not start")),
            None => {}
        }
        Ok(Self { kind, raw, _parent: parent.cloned() })
    }

    /// False if there was no data.
    fn check(&self, code: SqlReturn) -> Answer<bool> {
        match code {
            SqlReturn::SUCCESS | SqlReturn::SUCCESS_WITH_INFO => Ok(true),
            SqlReturn::NO_DATA => Ok(false),
            _ => {
                let fault = self.records().find(|record| !is_warning(record)).or_else(|| self.records().next());
                Err(fault.unwrap_or_else(|| Fault::new("the driver failed without a message")))
            }
        }
    }

    /// For a call on many rows, which only warns when some of them fail, or when it `changes` a value.
    fn check_rows(&self, code: SqlReturn, changes: &[&str]) -> Answer<bool> {
        let is_fatal = |record: &Fault| !is_warning(record) || changes.contains(&record.state.as_str());
        match (code == SqlReturn::SUCCESS_WITH_INFO).then(|| self.records().find(is_fatal)).flatten() {
            Some(fault) => Err(fault),
            None => self.check(code),
        }
    }

    fn records(&self) -> impl Iterator<Item = Fault> {
        (1..i16::MAX).map_while(|number| {
            let (mut state, mut code, mut message) = ([0; 6], 0, [0; TEXT_BYTES]);
            // SAFETY: the state has room for five characters and a zero, and the message for the stated length.
            let found = unsafe {
                let (state, message) = (state.as_mut_ptr(), message.as_mut_ptr());
                sys::SQLGetDiagRec(self.kind, self.raw, number, state, &mut code, message, TEXT_BYTES as i16, &mut 0)
            };
            matches!(found, SqlReturn::SUCCESS | SqlReturn::SUCCESS_WITH_INFO).then(|| Fault {
                state: terminated(&state),
                code,
                message: terminated(&message).split_whitespace().collect::<Vec<_>>().join(" "),
            })
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: its children are gone, since each holds it. A failure here can only be ignored.
        unsafe {
            if self.kind == HandleType::Dbc {
                let _ = sys::SQLEndTran(self.kind, self.raw, CompletionType::Rollback);
                let _ = sys::SQLDisconnect(self.raw.as_hdbc());
            }
            let _ = sys::SQLFreeHandle(self.kind, self.raw);
        }
    }
}

fn is_warning(record: &Fault) -> bool {
    record.state.starts_with("00") || record.state.starts_with("01")
}

fn terminated(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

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

/// A column as its driver describes it.
#[derive(Debug, Clone, Default)]
pub struct Described {
    pub name: String,
    pub native: String,
    pub code: i16,
    pub size: i64,
    pub digits: Option<i16>,
    pub counts_itself: bool,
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
    fn can_refetch(&self) -> Answer<[bool; 2]> {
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

/// Values side by side at equal distances, and the length of each.
struct Buffer {
    words: Vec<Word>,
    lengths: Vec<sys::Len>,
    /// The bytes from one value to the next.
    stride: usize,
}

impl Buffer {
    fn new(wire: Wire, bytes: usize, rows: usize) -> Self {
        let words = wire.words(bytes);
        Self { words: vec![0; words * rows], lengths: vec![0; rows], stride: words * WORD }
    }

    fn value(&mut self, row: usize) -> &mut [u8] {
        // SAFETY: words may be read and written as bytes, and no driver uses them between calls.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.words.len() * WORD) };
        &mut bytes[row * self.stride..][..self.stride]
    }
}

pub struct Statement {
    /// It is freed before the buffers that it points to.
    handle: Handle,
    connection: Connection,
    bound: Vec<Buffer>,
}

impl Statement {
    fn raw(&self) -> sys::HStmt {
        self.handle.raw.as_hstmt()
    }

    /// # Safety
    /// The value is a number, or points to memory that outlives the statement, as the attribute demands.
    unsafe fn set(&self, attribute: sys::StatementAttribute, value: Pointer) -> Answer<()> {
        // SAFETY: up to the caller.
        self.handle.check(unsafe { sys::SQLSetStmtAttr(self.raw(), attribute, value, 0) }).map(drop)
    }

    fn width(&self) -> Answer<u16> {
        let mut count = 0;
        // SAFETY: the handle is alive.
        self.handle.check(unsafe { sys::SQLNumResultCols(self.raw(), &mut count) })?;
        Ok(count.unsigned_abs())
    }

    pub fn columns(&self) -> Answer<Vec<Described>> {
        (1..=self.width()?).map(|column| self.column(column)).collect()
    }

    fn column(&self, column: u16) -> Answer<Described> {
        let (mut name, mut native, room) = ([0u8; TEXT_BYTES], [0u8; TEXT_BYTES], TEXT_BYTES as i16);
        let (mut code, mut size, mut digits, mut nulls) = (SqlDataType::UNKNOWN_TYPE, 0, 0, sys::Nullability::UNKNOWN);
        let (raw, mut counts) = (self.raw(), 0);
        // SAFETY: the buffers have the stated length, and the rest are numbers of the right size.
        unsafe {
            let (name, native) = (name.as_mut_ptr(), native.as_mut_ptr().cast());
            self.handle.check(sys::SQLDescribeCol(
                raw,
                column,
                name,
                room,
                &mut 0,
                &mut code,
                &mut size,
                &mut digits,
                &mut nulls,
            ))?;
            self.handle.check(sys::SQLColAttribute(raw, column, sys::Desc::TypeName, native, room, &mut 0, &mut 0))?;
            self.handle.check(sys::SQLColAttribute(
                raw,
                column,
                sys::Desc::AutoUniqueValue,
                null_mut(),
                0,
                &mut 0,
                &mut counts,
            ))?;
        }
        let (name, native) = (terminated(&name), terminated(&native));
        Ok(Described {
            name,
            native,
            code: code.0,
            size: size as i64,
            digits: Some(digits),
            counts_itself: counts == 1,
        })
    }
}
