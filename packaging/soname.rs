//! The build script of every adapter. A cdylib has no SONAME, and libsycl finds adapters by it.

fn main() {
    let backend = env!("CARGO_PKG_NAME").trim_start_matches("ferrule-").replace('-', "_");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libur_adapter_{backend}.so.0");
    println!("cargo::rerun-if-changed=../../packaging/soname.rs");
}
