//! `cargo xtask demo`: a C program on the best device present. It needs only Rust and a C compiler.

use std::process::Command;

use anyhow::Result;

use crate::dist::{self, Part, Profile};
use crate::program::Program;
use crate::{paths, process};

pub fn run(profile: Profile) -> Result<()> {
    dist::stage(Part::PRODUCT, profile)?;
    let demo = Program::c("examples/c/demo.c").build()?;
    process::run(Command::new(demo).current_dir(paths::root()))
}
