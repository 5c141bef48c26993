//! The calls into the driver manager. Every value travels as bytes, in one of the forms of [`Wire`].
//!
//! The safe types of `odbc_api` will not do: they panic when a lost connection is dropped, take an array of parameters
//! in which some rows failed for a success, and cannot fetch the rest of a value that outgrew its buffer.
#![allow(unsafe_code)]

mod connection;
mod cursor;
mod parameters;

use std::ptr::null_mut;
use std::sync::Arc;

use odbc_api::sys::{self, CDataType, CompletionType, HandleType, Pointer, SqlDataType, SqlReturn};

pub use connection::{Catalog, Connection};
pub use cursor::{Cursor, Output};
pub use parameters::Parameter;

const TEXT_BYTES: usize = 4096;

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
