//! The native half of the Python package. `python/thalweg` gives it its types: reports, events and errors cross as JSON.

mod capsule;
mod definition;
mod error;
mod portable;
mod session;
mod stream;
mod table;
mod threads;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _thalweg {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        definition::Definition, stream::Reader, stream::close_streams, table::Table, threads::end_idle_threads,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command, and gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| thalweg_cli::main(arguments))
    }
}
