//! The `thalweg` command.

mod allocator;

use std::process::ExitCode;

#[allow(unsafe_code)]
fn main() -> ExitCode {
    // SAFETY: there is no other thread yet.
    unsafe { allocator::serve_sqlite() };
    thalweg_cli::main(std::env::args_os()).into()
}
