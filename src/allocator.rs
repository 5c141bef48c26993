//! The command's allocator, which serves SQLite too. The C library's would grow by a system call for each cached page.
#![allow(unsafe_code)]

use std::alloc::{Layout, alloc, dealloc, realloc};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use rusqlite::ffi;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rust allocates before `main`, and the first huge page alone can take longer to clear than a small flow to run.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn small_pages() {
        thalweg_cli::pages::use_huge(false);
    }
    small_pages
};

/// Has freed memory go back to the system after a tenth of a second. After the usual second, a peak is a tenth higher.
///
/// # Safety
/// There may be no other thread.
pub unsafe fn give_back_sooner() {
    /// The crate has no name for `mi_option_purge_delay`.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: no other thread reads the options.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, 100) };
}

/// Before each block stands its size, which SQLite does not pass when it frees one.
const HEADER: usize = 8;

/// # Safety
/// No other thread may be using SQLite.
pub unsafe fn serve_sqlite() {
    let methods = ffi::sqlite3_mem_methods {
        xMalloc: Some(allocate),
        xFree: Some(free),
        xRealloc: Some(resize),
        xSize: Some(size),
        xRoundup: Some(round_up),
        xInit: Some(start),
        xShutdown: None,
        pAppData: null_mut(),
    };
    // SAFETY: each option gets the argument that it takes, and SQLite copies the methods.
    unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods);
        // Its statistics take a lock for each block.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, c_int::from(false));
    }
}

fn layout(bytes: c_int) -> Layout {
    // SAFETY: SQLite asks for more than 0 and less than 2^31 - 256 bytes.
    unsafe { Layout::from_size_align_unchecked(HEADER + bytes as usize, HEADER) }
}

/// Takes a new allocation of `layout(bytes)`, or null.
unsafe fn past_header(start: *mut u8, bytes: c_int) -> *mut c_void {
    if start.is_null() {
        return null_mut();
    }
    // SAFETY: the allocation is aligned, and has room for the header.
    unsafe {
        start.cast::<c_int>().write(bytes);
        start.add(HEADER).cast()
    }
}

unsafe extern "C" fn allocate(bytes: c_int) -> *mut c_void {
    // SAFETY: the layout is not empty.
    unsafe { past_header(alloc(layout(bytes)), bytes) }
}

unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: SQLite passes only blocks that it got from here, and never null.
    unsafe { dealloc(block.byte_sub(HEADER).cast(), layout(size(block))) }
}

unsafe extern "C" fn resize(block: *mut c_void, bytes: c_int) -> *mut c_void {
    // SAFETY: as in `free`.
    unsafe { past_header(realloc(block.byte_sub(HEADER).cast(), layout(size(block)), layout(bytes).size()), bytes) }
}

unsafe extern "C" fn size(block: *mut c_void) -> c_int {
    // SAFETY: as in `free`.
    unsafe { block.byte_sub(HEADER).cast::<c_int>().read() }
}

extern "C" fn round_up(bytes: c_int) -> c_int {
    (bytes + 7) & !7
}

extern "C" fn start(_: *mut c_void) -> c_int {
    ffi::SQLITE_OK
}
