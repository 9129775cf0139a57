//! The tarball and the wheel. Both need only glibc 2.28, whatever the machine that builds them has.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::dist::{self, Part, Profile};
use crate::program::joined;
use crate::software::Software;
use crate::{paths, process};

const OLD_GLIBC: Software = Software::conda("glibc-2.28", &["sysroot_linux-64=2.28", "libgcc=14"]);
const WHEEL_TOOLS: Software = Software::wheels("wheel-tools", &["wheel==0.45.1"]);

const NAME: &str = concat!("ferrule-", env!("CARGO_PKG_VERSION"));

/// A `cargo build` that links against glibc 2.28.
pub fn portable_build(profile: Profile) -> Result<Command> {
    let prefix = OLD_GLIBC.prefix()?;
    let sysroot = prefix.join("x86_64-conda-linux-gnu/sysroot");
    // `-B` puts these start files and libraries, libgcc_s among them, ahead of the compiler's own.
    let flags =
        [("--sysroot=", sysroot.clone()), ("-B", sysroot.join("usr/lib64")), ("-B", prefix.join("lib"))];
    let flags = flags.map(|(flag, folder)| joined(&format!("-Clink-arg={flag}"), &folder));
    let mut build = profile.build();
    build.arg("--target-dir").arg(paths::target().join("portable"));
    build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f".as_ref()));
    Ok(build)
}

pub struct Packages {
    /// The install that both hold.
    pub tree: PathBuf,
    pub tarball: PathBuf,
    pub wheel: PathBuf,
}

/// Builds both in `folder`, which is emptied first.
pub fn build(folder: &Path, profile: Profile) -> Result<Packages> {
    paths::remove_folder(folder)?;
    let tree = folder.join(NAME);
    dist::lay_out(&tree, Part::PRODUCT, portable_build(profile)?)?;
    Ok(Packages { tarball: tarball(folder)?, wheel: wheel(folder, &tree)?, tree })
}

fn tarball(folder: &Path) -> Result<PathBuf> {
    let tarball = folder.join(format!("{NAME}-linux-x86_64.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--file"]).arg(&tarball);
    process::run(tar.current_dir(folder).arg(NAME))?;
    Ok(tarball)
}

/// Has pip build the wheel as it does from a git URL, but of `tree`, and then tags it as portable.
fn wheel(folder: &Path, tree: &Path) -> Result<PathBuf> {
    let python = WHEEL_TOOLS.prefix()?.join("bin/python");
    let mut pip = Command::new(&python);
    pip.args(["-m", "pip", "wheel", "--no-deps"]).arg(joined("--wheel-dir=", folder)).arg(paths::root());
    process::read(pip.env("FERRULE_PREBUILT", tree))?;

    let find = || {
        let mut files = paths::entries(folder)?.into_iter();
        files.find(|file| file.extension() == Some("whl".as_ref())).context("pip built no wheel")
    };
    let retag = ["-m", "wheel", "tags", "--remove", "--platform-tag=manylinux_2_28_x86_64"];
    process::read(Command::new(python).args(retag).arg(find()?))?;
    find()
}
