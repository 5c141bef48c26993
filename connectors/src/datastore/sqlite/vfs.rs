//! SQLite's own file system layer, with a [`Journal`] between it and each rollback journal.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};
use std::sync::Once;

use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

use super::journal::Journal;

const NAME: &CStr = c"thalweg";

/// The layer's name.
pub fn registered() -> &'static CStr {
    static ONCE: Once = Once::new();
    // SAFETY: the layer is never freed, and those of its methods that are copied only read the fields that are too.
    ONCE.call_once(|| unsafe {
        let layer = sqlite3_vfs { zName: NAME.as_ptr(), pNext: null_mut(), xOpen: Some(open), ..*plain() };
        ffi::sqlite3_vfs_register(Box::into_raw(Box::new(layer)), 0);
    });
    NAME
}

fn plain() -> *mut sqlite3_vfs {
    // SAFETY: null asks for the default layer, which a bundled SQLite always has.
    unsafe { ffi::sqlite3_vfs_find(null()) }
}

/// An open journal points to this in place of its methods.
#[repr(C)]
struct Wrapped {
    methods: sqlite3_io_methods,
    plain: &'static sqlite3_io_methods,
    journal: Journal,
}

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    opened_as: *mut c_int,
) -> c_int {
    const NEW_JOURNAL: c_int = ffi::SQLITE_OPEN_MAIN_JOURNAL | ffi::SQLITE_OPEN_CREATE;
    // SAFETY: the arguments are SQLite's. A journal has a name, and an open file has methods, which are static.
    unsafe {
        let layer = plain();
        let code = (*layer).xOpen.map_or(ffi::SQLITE_CANTOPEN, |open| open(layer, name, file, flags, opened_as));
        if code == ffi::SQLITE_OK && flags & NEW_JOURNAL == NEW_JOURNAL {
            let plain = &*(*file).pMethods;
            let methods = sqlite3_io_methods {
                xWrite: Some(write),
                xSync: Some(sync),
                xRead: Some(read),
                xFileSize: Some(size),
                xTruncate: Some(truncate),
                xClose: Some(close),
                ..*plain
            };
            let journal = Journal::new(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into());
            (*file).pMethods = Box::into_raw(Box::new(Wrapped { methods, plain, journal })).cast();
        }
        code
    }
}

/// Takes a file that [`open`] has wrapped. One thread at a time uses it.
unsafe fn parts<'a>(file: *mut sqlite3_file) -> (&'a mut Journal, &'static sqlite3_io_methods) {
    // SAFETY: its methods are the start of a `Wrapped`, until it is closed.
    unsafe {
        let wrapped = (*file).pMethods.cast::<Wrapped>().cast_mut();
        (&mut (*wrapped).journal, (*wrapped).plain)
    }
}

fn code(cause: &io::Error) -> c_int {
    if cause.kind() == io::ErrorKind::StorageFull { ffi::SQLITE_FULL } else { ffi::SQLITE_IOERR_WRITE }
}

unsafe extern "C" fn write(file: *mut sqlite3_file, bytes: *const c_void, count: c_int, offset: i64) -> c_int {
    // SAFETY: the arguments are SQLite's, and what is left to write is the start of its bytes.
    unsafe {
        let (journal, plain) = parts(file);
        match journal.write(std::slice::from_raw_parts(bytes.cast(), count as usize), offset as u64) {
            Ok([]) => ffi::SQLITE_OK,
            Ok(left) => plain.xWrite.map_or(ffi::SQLITE_IOERR, |write| write(file, bytes, left.len() as c_int, offset)),
            Err(cause) => code(&cause),
        }
    }
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, flags: c_int) -> c_int {
    // SAFETY: the arguments are SQLite's.
    unsafe {
        let (journal, plain) = parts(file);
        match journal.settle() {
            Ok(()) => plain.xSync.map_or(ffi::SQLITE_IOERR, |sync| sync(file, flags)),
            Err(cause) => code(&cause),
        }
    }
}

/// A method that goes on after a loss, since a rollback needs the bytes before it. The loss fails any commit.
macro_rules! settled {
    ($name:ident, $method:ident $(, $argument:ident: $type:ty)*) => {
        unsafe extern "C" fn $name(file: *mut sqlite3_file $(, $argument: $type)*) -> c_int {
            // SAFETY: the arguments are SQLite's.
            unsafe {
                let (journal, plain) = parts(file);
                let _ = journal.settle();
                plain.$method.map_or(ffi::SQLITE_IOERR, |method| method(file $(, $argument)*))
            }
        }
    };
}

settled!(read, xRead, bytes: *mut c_void, count: c_int, offset: i64);
settled!(size, xFileSize, size: *mut i64);
settled!(truncate, xTruncate, size: i64);

unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    // SAFETY: the file is SQLite's, which closes it once, and it gets its own methods back.
    unsafe {
        let mut wrapped = Box::from_raw((*file).pMethods.cast::<Wrapped>().cast_mut());
        let _ = wrapped.journal.settle();
        (*file).pMethods = wrapped.plain;
        wrapped.plain.xClose.map_or(ffi::SQLITE_IOERR, |close| close(file))
    }
}
