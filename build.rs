//! Links the command at a fixed address.
//!
//! Otherwise the loader patches some 300,000 pointers, on a thousand pages, at each start. That takes as long as a small
//! run does. Libraries, the stack and the heap still get random addresses.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") == "linux" && target("ENV") == "gnu" && !target("FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
