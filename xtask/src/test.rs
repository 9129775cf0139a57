//! `cargo xtask test`: stages everything once, then runs every test.

use std::thread;

use anyhow::{Result, ensure};

use crate::dist::{self, Part, Profile};
use crate::software::{CUDA_TOOLS, ONEAPI};
use crate::{package, paths, process};

/// Tells the tests that every part is staged. Its value is `release` or `debug`.
pub const STAGED: &str = "FERRULE_STAGED";

/// The programs that the tests need on PATH, and where each comes from. The rest goes into the cache.
const TOOLS: [(&str, &str); 3] = [
    ("c++", "the package g++; Intel's compiler uses its C++ library"),
    ("apt-get", "Debian or Ubuntu; it fetches vendors' headers, without root"),
    ("micromamba", "https://mamba.readthedocs.io; it installs Intel's compiler, without root"),
];

/// Runs `cargo test` with `arguments` on the whole workspace.
pub fn run(profile: Profile, arguments: &[String]) -> Result<()> {
    let missing: String = TOOLS
        .iter()
        .filter(|(tool, _)| process::on_path(tool).is_none())
        .map(|(tool, origin)| format!("\n  {tool}, from {origin}"))
        .collect();
    ensure!(missing.is_empty(), "the tests need programs that are not on PATH:{missing}");

    thread::scope(|scope| {
        // The largest downloads overlap the build. Tests fetch the rest as they need it.
        let fetch =
            scope.spawn(|| [ONEAPI, CUDA_TOOLS].iter().try_for_each(|tools| tools.prefix().map(drop)));
        // The tests run on the very files that the tarball and the wheel hold, so one build serves both.
        dist::lay_out(&paths::dist(), Part::PRODUCT, package::portable_build(profile)?)?;
        dist::stage(Part::TEST_TOOLS, Profile::Debug)?;
        fetch.join().expect("installing does not panic")
    })?;
    let mut test = process::cargo("test");
    test.env(STAGED, if profile == Profile::Release { "release" } else { "debug" });
    process::run(test.args(["--workspace", "--no-fail-fast"]).args(arguments))
}
