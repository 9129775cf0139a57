//! Building and running a program for one oneAPI release.

use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};
use std::process::Command;

use ferrule_tests::{Program, build};
use xtask::program::joined;

/// Puts a release's libraries before those of 2025.3, from which the OpenCL driver comes.
pub fn under<'a>(prefix: &Path, command: &'a mut Command) -> &'a mut Command {
    let others = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "LD_LIBRARY_PATH"));
    let folders = [prefix.join("lib")].into_iter().chain(split_paths(others.unwrap_or_default()));
    command.env("LD_LIBRARY_PATH", join_paths(folders).unwrap())
}

/// A SYCL program with no device code of its own, which the system's compiler can build for any release.
pub fn host_program(source: &str, prefix: &Path) -> PathBuf {
    let (include, lib) = (prefix.join("include"), prefix.join("lib"));
    let paths = [joined("-isystem", &include), joined("-L", &lib), joined("-Wl,-rpath-link=", &lib)];
    let flags = ["-O0", "-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING", "-lsycl"];
    build(Program::cxx(source).flags(paths).flags(flags))
}
