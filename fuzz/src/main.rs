//! All fuzz targets in one binary, since each would take long to link. `FUZZ_TARGET` names one; see the README.
//!
//! A target takes any bytes, and panics if the product gets them wrong.

#![cfg_attr(fuzzing, no_main)]

mod check;
mod delimited;
mod fixed;
mod flow;
mod json;
mod odata;
mod pgoutput;
mod sap_list;
mod script;
mod table;
mod vector;

use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match &*std::env::var("FUZZ_TARGET").unwrap_or_default() {
    "delimited" => delimited::run,
    "fixed" => fixed::run,
    "json" => json::run,
    "sap_list" => sap_list::run,
    "flow" => flow::run,
    "script" => script::run,
    "check" => check::run,
    "pgoutput" => pgoutput::run,
    "odata" => odata::run,
    "vector" => vector::run,
    other => panic!("FUZZ_TARGET is `{other}`, which names no target"),
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| TARGET(data));

/// So that the whole workspace also builds without libFuzzer.
#[cfg(not(fuzzing))]
fn main() -> Result<(), &'static str> {
    Err("this build has no fuzzer; use fuzz/run")
}
