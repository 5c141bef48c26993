//! Turns the panic of a library that met a damaged file into an error.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `decode`, whose state the caller must drop after an error. Its panic prints nothing; all others still do.
pub fn contain<T, E>(decode: impl FnOnce() -> Result<T, E>, error: impl FnOnce(&dyn Display) -> E) -> Result<T, E> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CONTAINED.get() {
                report(info);
            }
        }));
    });
    let outer = CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    CONTAINED.set(outer);
    result.unwrap_or_else(|_| Err(error(&"its parts contradict each other")))
}
