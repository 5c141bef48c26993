//! The `thalweg` command.

mod allocator;

#[allow(unsafe_code)]
fn main() {
    // SAFETY: there is no other thread yet.
    unsafe {
        allocator::give_back_sooner();
        allocator::serve_sqlite();
    }
    let status = thalweg_cli::main(std::env::args_os());
    // SAFETY: all output is flushed. A usual exit would first have the allocator give back its pages one by one.
    unsafe { libc::_exit(status.into()) }
}
