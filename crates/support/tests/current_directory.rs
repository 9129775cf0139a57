//! Drivers are found as the dynamic linker finds them, but never in the current directory.

use std::process::Command;
use std::{env, fs};

use ferrule_support::library::Library;

const TEST: &str = "relative_search_entries_are_skipped";

/// The linker reads its search path at start-up, so each case runs this test again in a child.
#[test]
fn relative_search_entries_are_skipped() {
    if let Ok(name) = env::var("LIBRARY_TO_OPEN") {
        // SAFETY: the parent names only the C library's parts, or copies of them.
        return println!("opened: {}", unsafe { Library::open(&[&name]) }.is_ok());
    }

    let directory = tempfile::tempdir().unwrap();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let libgcc = maps.split_whitespace().find(|word| word.contains("/libgcc_s")).unwrap();
    fs::copy(libgcc, directory.path().join("libdriver.so.1")).unwrap();
    fs::write(directory.path().join("libresolv.so.2"), "the linker would stop at this file").unwrap();
    let opens = |name: &str, search_path: &str| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([TEST, "--nocapture"]).current_dir(&directory);
        let output = child.env("LIBRARY_TO_OPEN", name).env("LD_LIBRARY_PATH", search_path).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).contains("opened: true")
    };

    for search_path in [":", "/opt/none:", ".", "/opt/none::/opt/other"] {
        assert!(!opens("libdriver.so.1", search_path), "{search_path}");
        assert!(opens("libresolv.so.2", search_path), "{search_path}");
    }
    assert!(!opens("./libdriver.so.1", ""));
    assert!(opens("libdriver.so.1", &format!(":{}", directory.path().display())));
}
