//! Gives the library the SONAME and the symbol version by which libsycl finds it.

fn main() {
    let versions = concat!(env!("CARGO_MANIFEST_DIR"), "/versions.map");
    println!("cargo::rustc-link-arg=-Xlinker");
    println!("cargo::rustc-link-arg=--version-script={versions}");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libur_loader.so.0");
    // Every handle points to a table that this library owns, so `dlclose` must leave it in place.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=versions.map");
}
