//! Named points at which a test can end the process as a kill would.

/// In a debug build, ends the process at once, with no clean-up, if `THALWEG_CRASH_AT` is `name`. A release build has
/// no such switch.
pub fn crash_point(name: &str) {
    if cfg!(debug_assertions) && std::env::var_os("THALWEG_CRASH_AT").is_some_and(|wanted| wanted == name) {
        std::process::exit(137);
    }
}
