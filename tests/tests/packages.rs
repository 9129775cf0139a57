//! The tarball and the wheel work wherever they are put, and need only glibc 2.28.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ferrule_tests::{Part, Run, Software, installed, paths, software, staged};
use tempfile::TempDir;
use xtask::dist::Profile;
use xtask::package::{self, Packages};
use xtask::program::joined;

const BUILD_TOOLS: Software = Software::conda("build-tools", &["cmake=3", "make", "pkg-config"]);

static PACKAGES: LazyLock<Packages> = LazyLock::new(|| {
    let is_release = std::env::var_os(xtask::test::STAGED).is_some_and(|profile| profile == "release");
    let profile = if is_release { Profile::Release } else { Profile::Debug };
    package::build(&paths::target().join("package-test"), profile).unwrap()
});

/// The tarball's install, moved to `name` in a folder outside the checkout.
fn unpacked(name: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let install = folder.path().join(name);
    fs::create_dir(&install).unwrap();
    Command::new("tar")
        .args(["--strip-components=1", "-xf"])
        .arg(&PACKAGES.tarball)
        .current_dir(&install)
        .succeeds();
    (folder, install)
}

/// A command with no environment at all, away from the checkout.
fn bare(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir("/");
    command
}

/// Checks that the programs in `bin` work, on the libraries in `lib` and on no others of ours.
fn works(bin: &Path, lib: &Path) {
    let listed = bare(bin.join("ferrule")).args(["ls", "--json"]).succeeds();
    let listing: serde_json::Value = serde_json::from_str(&listed.stdout).unwrap();
    assert!(listing["devices"].as_array().unwrap().iter().any(|device| device["backend"] == "native_cpu"));

    let logged = bare(bin.join("ferrule")).arg("ls").env("UR_LOG_LOADER", "level:info").succeeds();
    let adapter = "libur_adapter_native_cpu.so.0";
    let loaded = logged.stderr.lines().find_map(|line| line.split_once("native_cpu: loaded "));
    let loaded = Path::new(loaded.unwrap_or_else(|| panic!("{logged}")).1);
    assert_eq!(loaded.canonicalize().unwrap(), lib.join(adapter).canonicalize().unwrap());

    bare(bin.join("ferrule-conformance")).env("SYCL_BE", "native_cpu").arg("platform").succeeds();

    let folder = tempfile::tempdir().unwrap();
    let mut check = bare(bin.join("ferrule"));
    check.args(["check", "context::"]).current_dir(folder.path());
    check.env("LD_LIBRARY_PATH", staged(Part::MockCuda).parent().unwrap()).succeeds();
    let report = fs::read_to_string(folder.path().join("ferrule-check.txt")).unwrap();
    assert!(report.contains("cuda:0 with native kernels: "), "{report}");
}

/// Runs a build of the demo with Intel's loader on the search path, as every oneAPI user has it.
fn runs_the_demo(demo: PathBuf) {
    let intels = installed(software::ONEAPI).join("lib");
    let run = bare(demo).env("SYCL_BE", "native_cpu").env("LD_LIBRARY_PATH", intels).succeeds();
    assert!(run.stdout.contains("which is right"), "{run}");
}

#[test]
fn nothing_needs_more_than_glibc_2_28() {
    let files =
        ["bin", "lib"].into_iter().flat_map(|folder| paths::entries(&PACKAGES.tree.join(folder)).unwrap());
    let binaries: Vec<_> = files.filter(|file| file.is_file() && !file.is_symlink()).collect();
    assert_eq!(binaries.len(), Part::PRODUCT.len());
    for binary in binaries {
        let tables =
            Command::new("readelf").args(["--dynamic", "--version-info"]).arg(&binary).succeeds().stdout;
        let versions = tables.lines().filter_map(|line| line.split_once("Name: GLIBC_")?.1.split(' ').next());
        let minor = |version: &str| version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
        let newest = versions.map(|version| minor(version).unwrap_or(u32::MAX)).max();
        assert!(newest.is_some_and(|minor| minor <= 28), "{binary:?} needs glibc 2.{newest:?}");

        let of_the_system =
            ["libc.", "libm.", "libdl.", "libpthread.", "librt.", "libutil.", "libgcc_s.", "ld-linux"];
        for needed in tables.lines().filter_map(|line| Some(line.split_once("Shared library: [")?.1)) {
            assert!(of_the_system.iter().any(|name| needed.starts_with(name)), "{binary:?} needs {needed}");
        }
        assert!(!tables.contains("PATH)"), "{binary:?} has a search path of the machine that built it");
    }
}

#[test]
fn the_tarball_works_anywhere_with_an_empty_environment() {
    let (_folder, install) = unpacked("my tools, 2");
    works(&install.join("bin"), &install.join("lib"));
}

#[test]
fn the_wheel_installs_works_and_uninstalls() {
    assert!(PACKAGES.wheel.to_str().unwrap().ends_with("-py3-none-manylinux_2_28_x86_64.whl"));
    let folder = tempfile::tempdir().unwrap();
    let venv = folder.path();
    Command::new(xtask::software::python().unwrap()).args(["-m", "venv"]).arg(venv).succeeds();
    Command::new(venv.join("bin/pip")).args(["install", "--no-index"]).arg(&PACKAGES.wheel).succeeds();
    works(&venv.join("bin"), &venv.join("libexec/ferrule/lib"));

    bare(venv.join("bin/ferrule")).arg("install").env("VIRTUAL_ENV", venv).succeeds();
    works(&venv.join("lib/ferrule/bin"), &venv.join("lib"));
    bare(venv.join("bin/ferrule")).arg("uninstall").arg(venv).succeeds();
    Command::new(venv.join("bin/pip")).args(["uninstall", "--yes", "ferrule"]).succeeds();
    assert!(
        ["bin/ferrule", "lib/ferrule", "libexec/ferrule/lib"].iter().all(|path| !venv.join(path).exists())
    );
}

#[test]
fn pkg_config_builds_the_c_example() {
    let (folder, install) = unpacked("ferrule");
    let ask = |questions: &[&str]| {
        let mut pkg_config = Command::new(installed(BUILD_TOOLS).join("bin/pkg-config"));
        pkg_config.env("PKG_CONFIG_PATH", install.join("lib/pkgconfig")).args(questions).arg("ferrule");
        pkg_config.succeeds().stdout
    };
    assert_eq!(ask(&["--modversion"]).trim(), env!("CARGO_PKG_VERSION"));
    let demo = folder.path().join("demo");
    let mut compile = Command::new("cc");
    compile.arg(paths::root().join("examples/c/demo.c")).arg("-o").arg(&demo);
    compile.args(ask(&["--cflags", "--libs"]).split_whitespace()).succeeds();
    runs_the_demo(demo);
}

#[test]
fn cmake_builds_the_c_example() {
    let (folder, install) = unpacked("my tools");
    let (tools, build) = (installed(BUILD_TOOLS).join("bin"), folder.path().join("build"));
    let mut configure = Command::new(tools.join("cmake"));
    configure.arg("-S").arg(paths::root().join("examples/c")).arg("-B").arg(&build);
    configure.arg(joined("-DCMAKE_PREFIX_PATH=", &install));
    configure.arg(joined("-DCMAKE_MAKE_PROGRAM=", &tools.join("make"))).succeeds();
    Command::new(tools.join("cmake")).arg("--build").arg(&build).args(["--target", "demo"]).succeeds();
    runs_the_demo(build.join("demo"));
}
